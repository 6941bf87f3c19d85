"""One replay in progress: its session, clock and resources."""
