"""OTLP for traces: its encodings and its limits."""
