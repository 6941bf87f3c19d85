"""Spans that the collector refused, each kept as an OTLP request for `flightreel flush` to send again."""

import hashlib
from contextlib import suppress
from pathlib import Path

from flightreel.recording import folders

_MAX_BYTES = 64 * 2**20


def folder_of(area: Path) -> Path:
    return area / "refused.d"


def files_in(area: Path) -> list[Path]:
    return sorted(folder_of(area).glob("*.otlp"))


def set_aside(area: Path, request: bytes) -> bool:
    """Whether there was room."""
    # Named by content, so that a batch which is tried again adds no second copy.
    path = folder_of(area) / f"{hashlib.sha256(request).hexdigest()[:16]}.otlp"
    with suppress(OSError):
        folders.make_private(area)
        path.parent.mkdir(0o700, exist_ok=True)
        if sum(each.stat().st_size for each in files_in(area) if each != path) + len(request) <= _MAX_BYTES:
            partial = path.with_suffix(".part")
            partial.touch(0o600)
            partial.write_bytes(request)
            partial.replace(path)
            return True
    return False
