"""What a client asks of its store as an application starts: a ping, a collection, an index.

That happens once in a process, mostly outside any run. A replay does it again, so each run carries the
answers.
"""

from __future__ import annotations

import hashlib
import weakref
from typing import TYPE_CHECKING, Any

import orjson

from flightreel import values
from flightreel.core import faults, spanformat
from flightreel.core.spanformat import Json
from flightreel.debugging.state import this_process
from flightreel.integrations.data.sql.driver import Steps
from flightreel.integrations.data.stores.call import StoreCall, make, sent
from flightreel.recording import LiveStep, circumstances, current_step

if TYPE_CHECKING:
    from flightreel.schema.recorded_run import RecordedRun

_MOST_ANSWERS, _MOST_BYTES = 32, 2**15

_first_run: str | None = None
"""The first in which a store was set up."""
_answers: dict[str, bytes] = {}
_recorded: weakref.WeakKeyDictionary[RecordedRun, tuple[dict[str, Json], set[str]]] = (
    weakref.WeakKeyDictionary()
)


def set_up(call: StoreCall, is_async: bool) -> Steps[Any]:
    question, result = "", None
    with faults.guard("describing how a store is set up"):
        asked = values.dumps([call.name, call.request])
        question = hashlib.blake2b(asked, digest_size=8).hexdigest()
    step = current_step()
    in_step = bool(step and not step.ended)
    if this_process.guarded() and (answer := _answer(question, call.name, in_step)) is not None:
        result = call.to_result(answer)
    elif in_step:
        result = yield make(call, is_async)
    elif this_process.guarded():
        return (yield from _without_answer(call))
    else:
        result = yield from sent(call, call.request)
    if _is_starting(step):
        with faults.guard("remembering how a store is set up"):
            _remember(question, orjson.dumps(call.fields(result)))
    return result


def _is_starting(step: LiveStep | None) -> bool:
    """Later, a call such as `get_collection` is about one user, and other runs must not carry it."""
    global _first_run
    _first_run = _first_run or (step.run_id if step else None)
    return len(_answers) < _MOST_ANSWERS and (step.run_id == _first_run if step else not _first_run)


def _without_answer(call: StoreCall) -> Steps[Any]:
    """Outside any step, a read is tried and a write is left out."""
    if call.read_only:
        try:
            return (yield from sent(call, call.request))
        except Exception as error:
            try:
                result = yield from call.stand_in()
            except NotImplementedError:
                this_process.import_lacked_store = True
                raise error from None
            this_process.import_needs_run = True
            return result
    return (yield from call.stand_in())


def _answer(question: str, name: str, in_step: bool) -> Json:
    session = this_process.replay
    recording = session.recording if session else this_process.upcoming and this_process.upcoming()
    if recording is None:
        return None
    if recording not in _recorded:
        text = recording.detail(recording.root).attributes.get(spanformat.SET_UP)
        _recorded[recording] = orjson.loads(text or "{}"), {each.name for each in recording.steps}
    answers, steps = _recorded[recording]
    return None if in_step and name in steps else answers.get(question)


def _remember(question: str, answer: bytes) -> None:
    others = {asked: text for asked, text in _answers.copy().items() if asked != question}
    if _answers.get(question) != answer and len(answer) + sum(map(len, others.values())) <= _MOST_BYTES:
        _answers[question] = others[question] = answer
        whole = {asked: orjson.Fragment(text) for asked, text in others.items()}
        circumstances.of_process[spanformat.SET_UP] = orjson.dumps(whole).decode()
