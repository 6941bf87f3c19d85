"""OTLP for traces: its encodings, its limits and its two transports."""
