"""Replays, runners, pauses and batches."""
