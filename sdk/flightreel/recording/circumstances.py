"""What a run met with that is no call: chance, the order of its sets, and the files that it read.

It is written when the run ends, since only then is it known which draws may be behind a masked value.
"""

from __future__ import annotations

import hashlib
import uuid
from collections.abc import Callable, Collection
from typing import Any, NamedTuple

import orjson

from flightreel import values
from flightreel.core import spanformat
from flightreel.core.context_variables import ContextVar
from flightreel.core.spanformat import Json
from flightreel.recording import clock
from flightreel.recording.context import current_step
from flightreel.values.secret_memory import SecretMemory

MOST_DRAWS = 5000
MOST_FILES = 200
_MOST_SETS = 200
IDS = ("uuid", "objectid")

of_process: dict[str, Any] = {spanformat.IMPORTED_AT: clock.now_ns() / 1e9}
"""What each run's root says of how its process started."""
writing: ContextVar[tuple[Circumstances, str] | None] = ContextVar("flightreel.circumstances", default=None)
"""With the step's id, while a payload is written, which may happen outside that step."""


class Draw(NamedTuple):
    step_id: str
    site: str
    """The function that drew, as `module:name`."""
    kind: str
    """One of IDS, `float`, or a number of bits."""
    value: str | float
    secrets: int
    """How many the run had masked before."""


class Circumstances:
    __slots__ = ("draws", "files", "orders", "written")

    def __init__(self) -> None:
        self.draws: list[Draw] = []
        self.files: dict[str, str] = {}
        """By path, a checksum of each file as it was first read."""
        self.written: set[str] = set()
        self.orders: dict[str, list[tuple[str, list[int]]]] = {}
        """By a set's digest: each step that saw it in a new order, with that order."""

    def note_order(self, step_id: str, members: list[Any]) -> None:
        digest, order = set_digest(members)
        if digest in self.orders or len(self.orders) < _MOST_SETS:
            seen = self.orders.setdefault(digest, [])
            if len(seen) < _MOST_SETS and (not seen or seen[-1][1] != order):
                seen.append((step_id, order))

    def attributes(
        self, secrets: SecretMemory, withheld: Collection[str], stored: Callable[[], bytes]
    ) -> dict[str, str]:
        if not (self.draws or self.files or self.orders):
            return {}
        draws: dict[str, dict[str, list[Json]]] = {}
        for draw, kept in zip(self.draws, self._harmless(secrets, withheld, stored), strict=False):
            by_site = draws.setdefault(draw.step_id, {})
            by_site.setdefault(f"{draw.site} {draw.kind}", []).append(draw.value if kept else None)
        orders = {} if withheld else self.orders  # a digest says something of the members
        found = {spanformat.DRAWS: draws, spanformat.FILES: self.files, spanformat.SET_ORDERS: orders}
        return {name: orjson.dumps(json).decode() for name, json in found.items() if json}

    def _harmless(
        self, secrets: SecretMemory, withheld: Collection[str], stored: Callable[[], bytes]
    ) -> list[bool]:
        """Any secret that came after a draw may have been made from it.

        An id that the run shows in the clear anyway gives nothing more away.
        """
        doubted = any(draw.secrets != secrets.learned and draw.kind in IDS for draw in self.draws)
        text = stored() if doubted else b""

        def is_harmless(draw: Draw) -> bool:
            if draw.step_id in withheld:
                return False
            if draw.secrets == secrets.learned:
                return True
            if draw.kind not in IDS:
                return False
            drawn = str(draw.value)
            forms = (drawn, str(uuid.UUID(drawn))) if draw.kind == "uuid" else (drawn,)
            return any(each.encode() in text for each in forms) and not any(map(secrets.overlaps, forms))

        return list(map(is_harmless, self.draws))


def note_order(members: list[Any]) -> None:
    if place := writing.get():
        place[0].note_order(place[1], members)
    elif step := current_step():
        step.run.circumstances.note_order(step.id, members)


def set_digest(members: list[Any]) -> tuple[str, list[int]]:
    """The same in any order of the members; and for each of them, its place among the sorted ones."""
    texts = [values.dumps(member) for member in members]
    ranked = sorted(range(len(texts)), key=texts.__getitem__)
    places = [0] * len(texts)
    for place, at in enumerate(ranked):
        places[at] = place
    return hashlib.blake2b(b"\0".join(sorted(texts)), digest_size=8).hexdigest(), places
