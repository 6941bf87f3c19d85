"""What an operator sees of a collector: its metrics and its log."""
