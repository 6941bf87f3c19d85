"""A model's API whose replies are not read. They are shown, edited and answered as plain HTTP."""

from typing import Any

from flightreel.core.spanformat import Json
from flightreel.integrations.http.exchange import Exchange, OutgoingRequest
from flightreel.integrations.http.models import Data, ModelExchange
from flightreel.integrations.http.reply import Reply
from flightreel.wire import bodies, records


class Unread(ModelExchange):
    def to_input(self, body: Data) -> Data:
        return body | {"stream": True} if self.streams else body  # neither form can serve the other

    def rewritten(self, request: Any) -> OutgoingRequest:
        left_out = ("stream", "model") if self.in_path else ("stream",)
        body = {name: value for name, value in request.items() if name not in left_out} | self._transport
        return OutgoingRequest(self.sent.method, self.sent.url, self.sent.headers, bodies.dump_json(body))

    def fields(self, reply: Reply) -> Data:
        return records.fields_of(reply)

    def read(self, reply: Reply) -> Data:
        return Exchange.read(self, reply)

    def from_answer(self, answer: Json) -> Reply:
        return Exchange.from_answer(self, answer)
