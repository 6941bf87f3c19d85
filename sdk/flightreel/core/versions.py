"""Which releases of flightreel can execute each other's replays."""

from functools import cache
from importlib.metadata import version


@cache
def own() -> str:
    return version("flightreel")


def mismatch(*, runner: str | None, collector: str | None) -> str | None:
    """A sentence, unless only their patch numbers differ. None stands for 0.1.0, which gave no version."""
    if runner and collector and runner.split(".")[:2] == collector.split(".")[:2]:
        return None
    here, there = (release[:40] if release else "0.1.0 or older" for release in (runner, collector))
    return (
        f"Replays would run on flightreel {here}, and the collector has {there}. "
        "Their rules differ between releases: install the same one for both."
    )
