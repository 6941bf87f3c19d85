"""`flightreel demo`: a food-ordering agent with a bug, and everything needed to find it."""
