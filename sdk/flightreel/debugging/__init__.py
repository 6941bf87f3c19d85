"""What this process is doing, and how a step waits for a person."""
