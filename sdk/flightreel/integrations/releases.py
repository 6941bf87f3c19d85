"""Which release of a library is installed."""

import re


def installed(distribution: str) -> str:
    """Empty if it was not installed as a distribution."""
    from importlib.metadata import PackageNotFoundError, version

    try:
        return version(distribution)
    except PackageNotFoundError:
        return ""


def is_at_least(distribution: str, oldest: str) -> bool:
    """A copy with no version counts as new."""
    release = re.match(r"[\d.]+", installed(distribution))
    return release is None or _numbers(release[0]) >= _numbers(oldest)


def _numbers(release: str) -> list[int]:
    return [int(part) for part in [*filter(None, release.split(".")), "0", "0"][:3]]
