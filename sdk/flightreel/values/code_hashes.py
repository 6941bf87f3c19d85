"""Reads the hashes of code that `fingerprint` makes."""


def source_part(digest: str) -> str:
    """It is the same for a function that is made for each request, around that request's values."""
    return digest.partition(".")[0]


def code_differs(then: str | None, now: str | None) -> bool:
    """Whether two hashes show a change. What one of them does not cover shows none."""
    return bool(then and now and not (then.startswith(now) or now.startswith(then)))
