"""Checks spans, adds them up and writes them."""
