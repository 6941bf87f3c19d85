"""A served RPC: hands over the recorded responses, and checks what the client streams against them."""

from __future__ import annotations

from typing import Any

from flightreel import values
from flightreel.integrations.data.grpc import messages
from flightreel.integrations.data.grpc.call import Conversation, RpcCall
from flightreel.integrations.data.sql.driver import Steps
from flightreel.values.stable import stable

END: Any = object()


class Tape:
    def __init__(self, call: RpcCall, conversation: Conversation) -> None:
        self._call, self.conversation = call, conversation
        self._compares = conversation.real is None and bool(conversation.sent or conversation.done_sending)
        self.sent = self._given = 0

    def send(self, message: Any) -> None:
        """END stands for the end of the client's stream."""
        if not self._compares:
            return
        then = self.conversation.sent[self.sent : self.sent + 1]
        now = [] if message is END else [values.encode(messages.shown(message))]
        if stable(then, keep=()) != stable(now, keep=()) and (then or self.conversation.done_sending):
            self._call.part_ways(f"Message {self.sent + 1} of its stream is not the recorded one.")
        self.sent += 1

    def next(self, pull: Any) -> Steps[Any]:
        """The next response, or END. `pull` gives the client's next message, if it passed an iterator."""
        conversation, at = self.conversation, self._given
        is_last = at + (not self._call.gets_stream) >= len(conversation.responses)
        if pull and self._compares:
            whole = len(conversation.sent) + conversation.done_sending
            while self.sent < (whole if is_last else conversation.sent_before[at]):
                self.send((yield pull()))
        if at < len(conversation.responses):
            self._given += 1
            return conversation.responses[at]
        if conversation.code is None:
            self._call.part_ways("The recorded run did not read this far.")
        return END
