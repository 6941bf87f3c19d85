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


def is_newer(release: str, than: str) -> bool:
    """To as many places as `than` has."""
    digits, places = re.match(r"[\d.]+", release), than.count(".") + 1
    return digits is not None and _numbers(digits[0])[:places] > _numbers(than)[:places]


def _numbers(release: str) -> list[int]:
    return [int(part) for part in [*filter(None, release.split(".")), "0", "0"][:3]]
