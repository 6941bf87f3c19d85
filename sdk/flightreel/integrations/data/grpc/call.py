"""One RPC as a call. Its result is a `Conversation`, which fills as the application reads."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

import grpc

from flightreel import calls, values
from flightreel.calls import names
from flightreel.core import faults, spanformat
from flightreel.core.errors import NotRecorded, Unanswered
from flightreel.core.spanformat import Json
from flightreel.debugging.state import this_process
from flightreel.integrations.data.call import DataCall, Rows
from flightreel.integrations.data.grpc import messages
from flightreel.integrations.data.searches import is_reading_rpc

Metadata = list[tuple[str, Any]]
_INCIDENTAL = re.compile(r"date|server|content-type|grpc-accept-encoding")


class RpcFailed(Exception):
    """The call ended with another status than OK."""


class Conversation:
    """What passed between the two ends."""

    def __init__(self, real: Any = None) -> None:
        self.real = real
        """The library's own call object. None if it is served."""
        self.rows = Rows()
        self.responses: list[Any] = []
        """Only those that are still to be handed over: all of a served call, and those that were drained."""
        self.sent: list[Json] = []
        self.sent_before: list[int] = []
        """For each response, how many messages the client had streamed by then."""
        self.done_sending = False
        self.code: Any = None
        """None until the call has ended."""
        self.details = ""
        self.initial: Metadata = []
        self.trailing: Metadata = []
        self.on_end: Callable[[Conversation], None] | None = None

    def note_sent(self, message: Any) -> None:
        with faults.guard("recording a gRPC message"):
            if len(self.sent) <= _MOST_SENT:
                self.sent.append(values.encode(messages.shown(message)))

    def note_response(self, message: Any) -> None:
        with faults.guard("recording a gRPC message"):
            if not self.rows.missing:
                self.rows.add([messages.shown(message)])
                self.sent_before.append(len(self.sent))

    def note_status(self, code: Any, details: Any, initial: Any, trailing: Any) -> None:
        self.code, self.details = code, details or ""
        self.initial, self.trailing = (
            [(name, value) for name, value in each or () if not _INCIDENTAL.fullmatch(name)]
            for each in (initial, trailing)
        )
        self.end()

    def end(self) -> None:
        on_end, self.on_end = self.on_end, None
        if on_end:
            on_end(self)


_MOST_SENT = 10_000


class RpcCall(DataCall):
    def __init__(self, stub: Any, request: Any, *, sends_stream: bool, gets_stream: bool) -> None:
        method = stub._method.decode() if isinstance(stub._method, bytes) else stub._method
        self.method = method.lstrip("/")
        asked = {"method": self.method} | ({} if sends_stream else {"message": messages.shown(request)})
        super().__init__(f"grpc {self.method}", asked, system="grpc", read_only=is_reading_rpc(self.method))
        self.unclassified = True
        self.sends_stream, self.gets_stream = sends_stream, gets_stream
        self.message = request
        self._deserializer = stub._response_deserializer
        self.read_whole: Callable[[Conversation], Any] = lambda _: None

    def to_output(self, result: Conversation) -> Any:
        output = result.rows.fields()
        if self.sends_stream:
            output |= {"sent": result.sent, "sent_before": result.sent_before, "done": result.done_sending}
            if len(result.sent) > _MOST_SENT:
                output[spanformat.ROWS_MISSING] = f"Cut after {_MOST_SENT:,} messages were sent."
        if result.code is not None:
            status = {"code": result.code.name, "details": result.details}
            status |= {"initial": _pairs(result.initial), "trailing": _pairs(result.trailing)}
            output |= values.encode({name: value for name, value in status.items() if value})
        return values.Encoded(output)

    def failure(self, result: Conversation) -> Exception | None:
        failed = result.code not in (None, grpc.StatusCode.OK)
        return RpcFailed(f"{result.code.name}: {result.details}") if failed else None

    def follow(self, result: Conversation, active: calls.ActiveCall) -> bool:
        result.on_end = active.body_read
        if result.code is not None:
            result.end()
        elif self.gets_stream or self.sends_stream:
            active.step.linger(result.end)
        return True

    def drain(self, result: Conversation) -> Conversation:
        self.read_whole(result)
        return result

    async def adrain(self, result: Conversation) -> Conversation:
        await self.read_whole(result)
        return result

    def can_serve(self, output: Json) -> bool:
        """What a client streams is compared only as it comes, so one that is allowed goes live at once."""
        session = this_process.replay
        if self.sends_stream and session and names.naming(self, session.request.allow):
            return False
        return super().can_serve(output) and (self.gets_stream or "code" in output)

    def to_request(self, edit: Json) -> Any:
        if not isinstance(edit, dict) or edit.keys() != self.request.keys() or edit["method"] != self.method:
            raise ValueError("only the message can be edited")
        request = super().to_request(edit)
        if not self.sends_stream:
            self.message = messages.like(self.message, request["message"])
        return request

    def to_result(self, output: Json) -> Conversation:
        served, example = Conversation(), messages.example_from(self._deserializer)
        served.rows.always = True
        served.rows.add([values.Encoded(row) for row in output["rows"]])
        served.responses = [messages.like(example, row) for row in values.decode(output["rows"])]
        served.sent, served.sent_before = output.get("sent", []), output.get("sent_before", [])
        served.done_sending = output.get("done", False)
        if "code" in output:
            initial, trailing = (
                [pair for each in values.decode(output.get(part, [])) for pair in each.items()]
                for part in ("initial", "trailing")
            )
            details = values.decode(output.get("details"))
            served.note_status(grpc.StatusCode[output["code"]], details, initial, trailing)
        return served

    def from_answer(self, answer: Json) -> Conversation:
        """An output as it is recorded; or the response, or a stream's list of them."""
        if not (isinstance(answer, dict) and "rows" in answer and "code" in answer):
            answer = {
                "rows": answer if self.gets_stream and isinstance(answer, list) else [answer],
                "code": "OK",
            }
        if answer["code"] not in grpc.StatusCode.__members__:
            raise ValueError(f"{answer['code']} is not a gRPC status")
        return self.to_result({name: part for name, part in answer.items() if name not in _SENDING})

    def part_ways(self, why: str) -> None:
        """A served stream cannot go live midway."""
        session = this_process.replay
        assert session
        if session.offline:
            session.stop(NotRecorded(f"{self.name} is not answered by the recording. {why}"))
        how = f"Pass --allow '{self.name}' to run it." if self.sends_stream else "Replay from it to run it."
        session.stop(Unanswered(f"{self.name} was held. {why} {how}", "held"))


_SENDING = ("sent", "sent_before", "done")


def _pairs(metadata: Metadata) -> list[dict[str, Any]]:
    """A name may repeat, and each value is masked by its name."""
    return [{name: value} for name, value in metadata]
