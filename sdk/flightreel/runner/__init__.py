"""Executes the replays that a collector hands out, each in a child process."""
