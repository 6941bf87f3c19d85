"""What libraries learn about a server when they first connect, and about its tables when they start.

That happens once in a process, mostly in another run or in none. A replay does it again, so every step
that makes statements carries the answers.
"""

from __future__ import annotations

import hashlib
import re
import sys
import threading
import weakref
from collections.abc import Iterator
from traceback import walk_stack
from typing import TYPE_CHECKING, Any

import orjson

from flightreel import values
from flightreel.core import code_origin, faults, spanformat
from flightreel.core.slots import Slot
from flightreel.core.spanformat import Json, Kind
from flightreel.debugging.state import this_process
from flightreel.integrations.data.sql.driver import Driver
from flightreel.integrations.data.sql.results import Followed, Served
from flightreel.integrations.data.sql.statements import may_ask_server
from flightreel.recording import LiveStep, circumstances

if TYPE_CHECKING:
    from flightreel.schema.recorded_run import RecordedRun

_MOST_ANSWERS = 128
_MOST_BYTES = 2**16
_LONGEST_QUESTION = 120
_CATALOG = re.compile(
    r"\bFROM\s+(pg_catalog\.|information_schema\.|sqlite_(temp_)?master\b)|^\s*(PRAGMA|DESCRIBE|SHOW)\b",
    re.IGNORECASE,
)
_ENTRY = "server"
_FACTS = "on connecting"

_answers: dict[str, dict[str, Followed | Served]] = {}
_encoded: dict[str, values.Encoded] = {}
_at_import: dict[str, dict[str, Json]] = {}
_reading = threading.Lock()
_CARRIED: Slot[dict[str, Any]] = Slot()
_found: weakref.WeakKeyDictionary[RecordedRun, tuple[dict[str, Json], Iterator[Json]]] = (
    weakref.WeakKeyDictionary()
)
_starting = 500
"""How many more statements outside any run count as the application's start."""


def may_matter(sql: str) -> bool:
    """A quick test, for statements outside any run."""
    global _starting
    _starting -= _starting > 0
    return bool(may_ask_server(sql)) or is_startup_read(sql)


def is_startup_read(sql: str) -> bool:
    return _starting > 0 and bool(_CATALOG.search(sql))


def question(sql: str, parameters: Any) -> str:
    parameters = sorted(parameters.items()) if isinstance(parameters, dict) else parameters
    text = values.mask_text(" ".join(sql.split()) + (f" {parameters!r}" if parameters else ""))
    return (
        text
        if len(text) <= _LONGEST_QUESTION
        else hashlib.blake2b(text.encode(errors="replace"), digest_size=8).hexdigest()
    )


def remember(driver: Driver, asked: str, result: Followed | Served) -> None:
    known = _answers.setdefault(driver.system, {})
    if len(known) < _MOST_ANSWERS or asked in known:
        known[asked] = result
        _encoded.pop(driver.system, None)


def entry(driver: Driver, connection: Any, parent: LiveStep) -> dict[str, Any] | None:
    """For the first statement of a step, and for the first after a new answer."""
    carried = parent.slots.setdefault(_CARRIED, {})
    if driver.system in carried and carried[driver.system] is _encoded.get(driver.system):
        return None
    with faults.guard("recording what is known of a database server"):
        if driver.system not in _encoded:
            known = _known(driver.system, driver.server(connection))
            _encoded[driver.system] = values.Encoded(orjson.Fragment(orjson.dumps({driver.system: known})))
        carried[driver.system] = _encoded[driver.system]
        return {_ENTRY: carried[driver.system]}
    return None


def _known(system: str, facts: dict[str, Any]) -> dict[str, Json]:
    known: dict[str, Json] = {_FACTS: values.encode(facts)}
    room = _MOST_BYTES
    for asked, result in list(_answers.get(system, {}).items()):
        text = orjson.dumps(
            [result.output(writes=False), {"cursor": result.exit()["cursor"].json}]
            if isinstance(result, Followed)
            else [result.output, result.exit]
        )
        if len(text) <= room:
            known[asked], room = orjson.Fragment(text), room - len(text)
    return known


def carry_in_every_run(driver: Driver, connection: Any, result: Followed) -> None:
    """Tables that a module looks up may go into a prompt, also in a run that makes no statement."""
    with faults.guard("recording the tables that an import has looked up"):
        if _is_importing() and len(_answers[driver.system]) < _MOST_ANSWERS:
            facts = driver.server(connection)
            result.on_end = lambda _: _carry(driver.system, facts)
            if not result.is_open:
                result.end()


def _carry(system: str, facts: dict[str, Any]) -> None:
    with faults.guard("recording the tables that an import has looked up"):
        _at_import[system] = _known(system, facts)
        circumstances.of_process[spanformat.TABLES] = orjson.dumps(_at_import).decode()


def _is_importing() -> bool:
    modules = (frame for frame, _ in walk_stack(sys._getframe()) if frame.f_code.co_name == "<module>")
    files = (frame.f_code.co_filename for frame in modules)
    return any(file.endswith(".py") and code_origin.is_project_file(file) for file in files)


def answer(driver: Driver, sql: str, parameters: Any = None) -> Served | None:
    asked = question(sql, parameters)
    found = _recorded(driver.system, asked)
    if not found or spanformat.ROWS_MISSING in found[0]:
        return None
    remember(driver, asked, Served.recorded(*found))  # a replay is a run too, and tests are made from it
    if this_process.upcoming:
        _carry(driver.system, values.decode(facts(driver)))
    return Served.recorded(*found)


def facts(driver: Driver) -> dict[str, Any]:
    return _recorded(driver.system, _FACTS) or {}


def _recorded(system: str, asked: str) -> Json:
    session = this_process.replay
    with _reading:
        recording = session.recording if session else this_process.upcoming and this_process.upcoming()
        if recording is None:
            return None
        if recording not in _found:
            _found[recording] = {}, _entries(weakref.proxy(recording))
        known, unread = _found[recording]
        while asked not in known.get(system, ()):
            if (found := next(unread, None)) is None:
                return None
            for name, answers in found.items():
                known[name] = answers | known.get(name, {})
        return known[system][asked]


def _entries(recording: RecordedRun) -> Iterator[Json]:
    steps = [step for step in recording.with_continuations() if step.kind is Kind.DATA]
    start, size = 0, 4
    while start < len(steps):
        yield from filter(
            None, (each.entry.get(_ENTRY) for each in recording.details(steps[start : start + size]))
        )
        start, size = start + size, size * 8
    yield orjson.loads(recording.detail(recording.root).attributes.get(spanformat.TABLES) or "{}")
