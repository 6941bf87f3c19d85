"""The tables behind graphs, runners, replays, pauses and batches, and their upkeep."""
