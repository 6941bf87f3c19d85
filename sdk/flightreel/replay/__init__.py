"""Runs a recorded step again: today's code in yesterday's world."""
