"""How `allow`, `stubs` and `read_only` name calls."""

import functools
import re
from collections.abc import Collection, Iterable

from flightreel.calls.call import Call
from flightreel.core import settings
from flightreel.core.spanformat import Kind


def naming(call: Call, patterns: Iterable[str]) -> str | None:
    """The first pattern that names this call. `*` stands for any text."""
    for pattern in patterns:
        if any(map(_compiled(pattern).fullmatch, call.aliases())):
            return pattern
    return None


def unnamed(names: Iterable[str], patterns: Collection[str]) -> list[str]:
    return [name for name in names if not any(_compiled(pattern).fullmatch(name) for pattern in patterns)]


def is_read_only(call: Call) -> bool:
    if call.read_only:
        return True
    return call.kind is not Kind.MODEL and naming(call, settings.current().read_only) is not None


@functools.lru_cache(maxsize=1024)
def _compiled(pattern: str) -> re.Pattern[str]:
    plain = re.sub(r"^(\S+) +https?://", r"\1 ", pattern.strip())
    return re.compile(".*".join(map(re.escape, plain.split("*"))), re.DOTALL)
