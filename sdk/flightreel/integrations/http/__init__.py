"""HTTP requests. `exchange` is what they all share; each other module adapts one library to it."""
