"""Draws from `random` and `uuid4`, and the order of sets: recorded in a run, and given again in its replay.

Single draws are kept, never the generator's state, which would tell every later one.
"""

from __future__ import annotations

import os
import random
import sys
import uuid
from collections import deque
from collections.abc import Iterator
from functools import lru_cache
from types import CodeType, FrameType
from typing import TYPE_CHECKING, Any

from flightreel.core import code_origin, faults, spanformat
from flightreel.core.slots import Slot
from flightreel.debugging.state import this_process
from flightreel.integrations.hooks import Hook, Replace, like_built_in
from flightreel.recording import LiveStep, current_step
from flightreel.recording.circumstances import IDS, MOST_DRAWS, Draw, note_order
from flightreel.recording.context import entered, outside_run
from flightreel.replay.mode import Mode, mode_within
from flightreel.values import set_order
from flightreel.values.names import importable_name

if TYPE_CHECKING:
    from flightreel.replay.session import Session

# They draw on behalf of whoever calls them: for a field's default, say.
_ON_BEHALF = frozenset(
    {
        "random",
        "uuid",
        "bson",
        "gridfs",
        "pydantic",
        "sqlmodel",
        "sqlalchemy",
        "django",
        "faker",
        "contextlib",
        "copy",
    }
)
_OURS = (__name__, "flightreel.integrations.hooks", "flightreel.integrations.data.stores.mongo")
# The bits that `uuid4` sets to its version and variant, and the others.
_UUID_FIXED = 0x4000_8000 << 48
_UUID_FREE = ~(0xF000_C000 << 48)
_LEFT: Slot[dict[str, deque[Any]]] = Slot()
_SEEDED: Slot[bool] = Slot()


def draw(kind: str, value: Any) -> Any:
    """Call with what was just drawn, as text or a float. Returns what the application is to get."""
    step = current_step()
    if step is None or step.ended or outside_run.get():
        return value
    session, run = this_process.replay, step.run
    if session is None and (run.journal is None or len(run.circumstances.draws) >= MOST_DRAWS):
        return value
    with faults.guard("recording a draw"):
        if site := _site(run.entry_module):
            if session and session.recording and mode_within(step) is not Mode.LIVE:
                value = _again(session, step, site, kind, value)
            if len(run.circumstances.draws) < MOST_DRAWS:
                run.circumstances.draws.append(Draw(step.id, site, kind, value, run.secrets.learned))
    return value


def _again(session: Session, step: LiveStep, site: str, kind: str, fresh: Any) -> Any:
    from flightreel.replay.circumstances import recorded
    from flightreel.schema.replays import Caveat

    if kind not in IDS and step.slots.get(_SEEDED):
        return fresh
    if _LEFT not in step.slots:
        own = recorded(session, spanformat.DRAWS).get(step.recorded.id, {}) if step.recorded else {}
        step.slots.setdefault(_LEFT, {name: deque(drawn) for name, drawn in own.items()})
    left = step.slots[_LEFT]
    drawn = left.get(f"{site} {kind}")
    if drawn is None:  # today's code may have renamed or moved the function
        alike = (each for name, each in left.items() if each and name.endswith(f" {kind}") and _is_gone(name))
        drawn = next(alike, None)
    known = bool(drawn)
    if drawn and (value := drawn.popleft()) is not None:
        return value
    if kind not in IDS:  # a new id is told from an old one wherever values are compared
        why = "may be behind a masked value, so it was not kept" if known else "is not in the recording"
        detail = f"A draw from `random` {why}. A new one was made."
        session.note(Caveat(kind="chance", name=step.name, detail=detail, step_id=step.id))
    return fresh


def _site(entry_module: str | None) -> str:
    """The application's function that draws. Empty for a library, whose jitter and ids are its own affair."""
    frame: FrameType | None = sys._getframe(2)
    while frame:
        site = _site_of(frame.f_code, frame.f_globals.get("__name__"), entry_module)
        if site is not None:
            return site
        frame = frame.f_back
    return ""


@lru_cache(maxsize=1024)
def _site_of(code: CodeType, module: str | None, entry_module: str | None) -> str | None:
    generated = code.co_name == "__init__" and code.co_filename.startswith("<")
    if generated or module in _OURS or code_origin.package_of(module) in _ON_BEHALF:
        return None
    if not code_origin.is_project(module, code.co_filename, entry_module):
        return ""
    return f"{importable_name(str(module))}:{code.co_qualname.partition('.<')[0]}"


def _is_gone(name: str) -> bool:
    module, _, function = name.partition(" ")[0].partition(":")
    found: Any = sys.modules.get(module)
    for part in function.split("."):
        found = getattr(found, "__dict__", {}).get(part)
    return found is None


def _float(original: Any, /) -> Any:
    return original() if entered.get() is None else draw("float", original())


def _bits(original: Any, count: int, /) -> Any:
    value = original(count)
    return value if entered.get() is None or count > 4096 else int(draw(str(count), f"{value:x}"), 16)


def _seed(original: Any, /, a: Any = None, *args: Any, **kwargs: Any) -> None:
    """From here the draws follow from today's seed, which may be the very change."""
    original(a, *args, **kwargs)
    if a is not None and (step := current_step()):
        step.slots[_SEEDED] = True


class _SystemOfUuid:
    """Stands for `os` in the `uuid` module, since applications import `uuid4` by name."""

    def __getattr__(self, name: str) -> Any:
        return getattr(os, name)

    def urandom(self, size: int) -> bytes:
        drawn = os.urandom(size)
        if size != 16 or entered.get() is None:
            return drawn
        return bytes.fromhex(draw("uuid", f"{int.from_bytes(drawn) & _UUID_FREE | _UUID_FIXED:032x}"))


def hooks() -> Iterator[Hook | Replace]:
    """`choice` and the like are methods of one hidden generator, and all go through two of its own."""
    generator = random._inst
    yield Replace(set_order, "observe", note_order)
    yield Replace(uuid, "os", _SystemOfUuid())
    for name, wrapper in (("random", _float), ("getrandbits", _bits)):
        yield Replace(generator, name, like_built_in(getattr(generator, name), wrapper))
        built_in = getattr(random, name)
        yield Hook(random, name, wrapper)
        # As after `from random import random`, above `init()`.
        for module in list(sys.modules.values()):
            fields = vars(module) if type(module) is type(sys) else {}
            if fields.get(name) is built_in and not code_origin.is_library(fields.get("__file__") or ""):
                yield Hook(module, name, wrapper)


def replay_hooks() -> list[Hook | Replace]:
    from flightreel.replay.circumstances import in_recorded_order

    return [Hook(random, "seed", _seed), Replace(set_order, "arrange", in_recorded_order)]
