"""What is alike in reading the replies of every model's API."""

import uuid
from collections.abc import Iterable
from typing import Any, ClassVar

from flightreel import values
from flightreel.values import logprobs
from flightreel.wire import streams
from flightreel.wire.response import Response
from flightreel.wire.usage import Usage

Data = dict[str, Any]

UNREADABLE = (ValueError, LookupError, TypeError, AttributeError)


class Api:
    """Reads the replies of one API. It keeps no state."""

    name: ClassVar[str]

    def assemble(self, events: list[Data]) -> Data:
        """The whole reply that a stream's events add up to."""
        raise NotImplementedError

    def to_message(self, whole: Data) -> Data:
        raise NotImplementedError

    def summary(self, part: Data) -> Data:
        """The `usage`, `model` and `id` that a whole reply, or one event of a stream, tells."""
        return part

    def usage(self, counts: Data) -> Usage:
        raise NotImplementedError

    def message(self, reply: Response) -> Data | None:
        """With the rest of the provider's object under `response`. This takes `reply.json()` apart.

        None for a refusal, and for a reply that is not what the API promises.
        """
        try:
            return (
                self.to_message(self.whole(reply)) if reply.status == 200 and not reply.overflowed else None
            )
        except UNREADABLE:
            return None

    def facts(self, reply: Response, output: Data) -> dict[str, Any]:
        return self._facts([about]) if (about := output.get("response")) else self.counted(reply)

    def whole(self, reply: Response) -> Data:
        if not reply.is_stream:
            whole = reply.json()
            return self._assembled(whole, b'"logprobs' in reply.body) if isinstance(whole, list) else whole
        events = list(streams.parsed(self._events(reply)))
        if any(event.get("error") or event.get("type") == "error" for event in events):
            reply.ended_in_error = True
            raise ValueError("the stream ended in an error")
        return self._assembled(events, reply.skeleton().has_logprobs)

    def _assembled(self, events: list[Data], has_logprobs: bool) -> Data:
        if has_logprobs:  # some formats keep those of the last event only
            logprobs.mask_events(events, values.mask_text)
        return self.assemble(events)

    def _events(self, reply: Response) -> list[str]:
        *events, last = reply.skeleton().joined_events()
        return [*events, last] if reply.complete else events  # or it was cut off

    def counted(self, reply: Response) -> dict[str, Any]:
        """The facts of a reply that nothing else needs read. A stream tells them as it begins and ends."""
        try:
            if reply.status != 200 or reply.overflowed:
                return {}
            if not reply.is_stream:
                whole = reply.json()
                return self._facts(whole if isinstance(whole, list) else [whole])
            events = self._events(reply)
            return self._facts(streams.parsed(events[:2] + events[2:][-5:]))
        except UNREADABLE:
            return {}

    def _facts(self, parts: Iterable[Data]) -> dict[str, Any]:
        counts: Data = {}
        model = reply_id = None
        for part in map(self.summary, parts):
            if told := part.get("usage"):
                counts |= {name: count for name, count in told.items() if count or name not in counts}
            model, reply_id = part.get("model") or model, part.get("id") or reply_id
        return self.usage(counts).facts(model, reply_id)


def new_id(prefix: str) -> str:
    return prefix + uuid.uuid4().hex
