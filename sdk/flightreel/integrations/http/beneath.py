"""The requests that a framework makes for one model call. They are kept in its step, and served from it.

The step's input has the conversation, so a request keeps only its settings, and checksums of the rest.
"""

from __future__ import annotations

import time
import zlib
from functools import partial
from typing import Any

import orjson

from flightreel import calls, values
from flightreel.calls import backoff, causes
from flightreel.calls.wire import Rebuild, Serving
from flightreel.core import faults
from flightreel.core.spanformat import Json, Kind
from flightreel.debugging.drive import Until, Waits
from flightreel.integrations.http.exchange import Exchange
from flightreel.integrations.http.models import ModelExchange
from flightreel.integrations.http.reply import Reply
from flightreel.recording import current_step
from flightreel.values import verbatim
from flightreel.wire import drafts
from flightreel.wire.records import FIELDS

_CONVERSATION = frozenset(
    {"messages", "system", "instructions", "tools", "toolConfig", "response_format"}
    | {"message", "prompt", "input", "inputs", "inputText", "text", "data", "chat_history"}
)
_UNMATCHED = frozenset({"prompt_cache_key", "previous_response_id", "stream", "method", "url"})
"""The Agents SDK draws a new cache key for each run, and a reply's id stands for the conversation."""
_LONGEST_SETTING = 512
_MAY_BE_LONG = (str, list, dict)
_canonical = partial(orjson.dumps, default=str, option=orjson.OPT_SORT_KEYS)


class Beneath:
    """One such request. As a context manager, it records the error that takes the place of a response."""

    on_its_own = False
    """It is to be a step of its own, under the rules for any call."""
    _reply: Reply | None = None
    _error: BaseException | None = None
    _taken: Json = None

    def __init__(self, call: Exchange, model: calls.ActiveCall) -> None:
        self._call, self._model = call, model
        self.caller = model.parent
        self.asks_the_model = call.sent.method == "POST"
        self._began = time.monotonic()
        self._waited = 0.0

    @classmethod
    def of(cls, call: Exchange) -> Beneath | None:
        step = current_step()
        return cls(call, step.call) if step and step.kind is Kind.MODEL and step.call else None

    # Recording

    def __enter__(self) -> None:
        self._step = self._model.step
        self._model.requests.append(self)
        self._step.__enter__()  # anew, since the call may have gone live just now

    def __exit__(self, kind: object, error: BaseException | None, _traceback: object) -> None:
        self._step.__exit__(kind)
        self._error, self._waited = error, time.monotonic() - self._began

    def follow(self, reply: Reply) -> Reply:
        self._reply, reply.read_all = reply, None
        with faults.guard("following a response"):
            self._call.watch(reply, self._model)
        return reply

    def record(self) -> Json:
        if self._taken is not None:
            return self._taken
        asked, reply, error = self._asked(), self._reply, self._error
        record: dict[str, Any] = {"request": asked}
        if reply:
            reply.end(complete=False)
            record |= self._call.whole_record(reply)
            error = reply.error
        elif not isinstance(error, Exception):
            record["waited"] = round(self._waited or time.monotonic() - self._began, 3)
        return record | values.encode(causes.recorded(error)) if error else record

    def facts(self) -> dict[str, Any]:
        call = self._call
        if not isinstance(call, ModelExchange):
            return {}
        return call.seller | call.api.counted(self._reply) if self._reply else call.seller

    def draft(self) -> tuple[Json, dict[str, Any]] | None:
        call, reply = self._call, self._reply
        if not (reply and isinstance(call, ModelExchange)):
            return None
        reply.end(complete=False)
        if (draft := call.draft(reply)) is None:
            return None
        draft[drafts.REQUEST] = self._asked()
        return draft, call.seller

    def _asked(self) -> Json:
        call, settings, checksums = self._call, {}, {}
        request = call.request
        if isinstance(request.get("json"), dict) and call.kind is Kind.HTTP:
            request = {name: value for name, value in request.items() if name != "json"} | request["json"]
        for name, value in request.items():
            if name in _UNMATCHED:
                continue
            if name == "tools" and isinstance(value, list):  # those from a set change order between processes
                text = b",".join(sorted(map(_canonical, value)))
            else:
                text = _canonical(value) if isinstance(value, _MAY_BE_LONG) else b""
            if name in _CONVERSATION or len(text) > _LONGEST_SETTING:
                checksums[name] = zlib.crc32(text) & 0xFFFF  # too short to give a secret away
            else:
                settings[name] = value
        if isinstance(call, ModelExchange):
            to, streams = call.api.name, call.streams
        else:
            to = values.mask_text(f"{call.sent.method} /{call.request['url'].split('/', 3)[3]}")
            streams = bool(request.get("stream"))
        return {
            "to": to,
            "streams": streams,
            "settings": verbatim.encoded(settings).json,
            "checksums": checksums,
        }

    # Serving

    def served(self, *, can_hang: bool) -> Waits[Reply | None]:
        """None if it is to be sent."""
        serving = self._model.serving
        if serving is None:
            return None
        asked = self._asked()
        with serving.lock:
            record, why = self._take(serving, asked)
        if record is None and not why:  # such as a tokenizer's download, which the original had cached
            self.on_its_own = True
            return None
        if record and "waited" in record:
            if can_hang:
                yield Until.past(record["waited"])
            record, why = None, "The recorded request never finished."
        if record is None:
            self.on_its_own = not serving.go_live(why)
            return None
        self._taken = record
        self._model.requests.append(self)
        error = causes.restored(record)
        turn = None if serving.waiting else serving.turn
        if FIELDS not in record:
            if turn:
                yield from turn.wait()
            backoff.served_failure(rate_limited=False)
            raise error  # type: ignore[misc]
        reply = self._reply = self._call.reply_from(record)
        reply.error, reply.turn = error, turn
        return reply

    def _take(self, serving: Serving, asked: Json) -> tuple[Json, str]:
        """The recorded request that this one repeats, or why there is none."""
        alike = [record for record in serving.waiting if record["request"]["to"] == asked["to"]]
        if not alike:
            if any(record["request"]["to"] == asked["to"] for record in serving.recorded):
                return None, "Its recorded answers are used up."
            return (
                None,
                "It speaks another API than the recorded call." if self._call.kind is Kind.MODEL else "",
            )
        reasons = [_difference(serving, record["request"], asked) for record in alike]
        if all(reasons):
            return None, reasons[0]
        record = alike[reasons.index("")]
        cut = "cut" in record.get(FIELDS, ())
        if cut or record["request"]["streams"] != asked["streams"]:
            if not self._model.call.streamed:
                raise Rebuild
            return None, "The recorded reply came in another form."
        serving.waiting.remove(record)
        return record, ""


def _difference(serving: Serving, then: Json, now: Json) -> str:
    if why := serving.explain(then["settings"], now["settings"]):
        return why
    before, after = then["checksums"], now["checksums"]
    names = before.keys() ^ after.keys()
    if serving.same_prompt:
        names |= {name for name in before.keys() & after.keys() if before[name] != after[name]}
    return f"It differs from the recorded call on the wire, in {', '.join(sorted(names))}." if names else ""
