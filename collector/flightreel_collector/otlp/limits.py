"""What one request may cost. Each limit is far above what an exporter's batch holds."""

from flightreel_collector.errors import Problem, TooLarge

MAX_BODY = 64 * 2**20
"""Bytes, both as sent and after decompression."""
MAX_PARTS = 1_000_000
"""Spans, attributes, values, events and links: two bytes of them can take a hundred in memory."""


class Malformed(Problem):
    status = 400


class Unsupported(Problem):
    status = 415


def too_many_bytes() -> TooLarge:
    return TooLarge(f"The request is larger than {MAX_BODY >> 20} MiB. Send smaller batches.")


def too_many_parts() -> TooLarge:
    return TooLarge(f"The request has more than {MAX_PARTS:,} spans and values. Send smaller batches.")
