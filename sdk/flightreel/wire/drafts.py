"""A model's reply that has nothing to mask is spooled as it came, and read when the spool is delivered.

The calling thread only makes sure that it hides no secret. Its readable form, its tokens and the compact
form of its stream follow from the draft alone, so any process that delivers the run derives the same.
"""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import orjson

from flightreel import values
from flightreel.core import faults
from flightreel.core.spanformat import Json
from flightreel.values import verbatim
from flightreel.wire import bodies, records, streams
from flightreel.wire.apis import anthropic, bedrock, gemini, ollama, openai
from flightreel.wire.apis.base import UNREADABLE, Api
from flightreel.wire.records import EXIT_REQUESTS, EXIT_WIRE, FIELDS, FRAMING
from flightreel.wire.response import MAX_BODY, Response
from flightreel.wire.skeleton import Skeleton

KEY = "$draft"
"""The first key of the exit that holds one. It never leaves the spool."""
OPENING = b'{"%b":' % KEY.encode()
REQUEST = "request"
"""In the draft of a request that a framework made, whose step has an output of its own."""

# Not Ollama's Generate, whose reply spells the prompt too.
_APIS = {
    api.name: api()
    for api in (
        *(openai.ChatCompletions, openai.Completions, openai.Responses, anthropic.Messages),
        *(bedrock.Converse, gemini.GenerateContent, ollama.Chat),
    )
}
_MAY_FAIL = re.compile(r'"error"(?!: ?null)|:exception-type').search


def of(api: Api, reply: Response, asked: Mapping[str, Any]) -> dict[str, Json] | None:
    """None for a reply that must be read now: it has failed, or has something to mask."""
    if reply.status != 200 or reply.error or api.name not in _APIS:
        return None
    body = reply.body
    if reply.overflowed or not 0 < len(body) <= MAX_BODY:
        return None
    headers = records.headers_of(reply)
    draft = _of_stream(reply) if reply.is_stream else _of_json(reply, body)
    if draft is None:
        return None
    draft["api"], draft["headers"] = api.name, verbatim.encoded(headers).json
    draft[FRAMING] = records.framing_of(reply, reply.is_stream, asked)
    return draft


def _of_json(reply: Response, body: bytes) -> dict[str, Json] | None:
    """`texts` is for the run's search of what it has stored, which escapes and pieces would defeat."""
    if not reply.is_harmless_json():
        return None
    return {"body": body.decode(), "texts": reply.json()}


def _of_stream(reply: Response) -> dict[str, Json] | None:
    try:
        stream = reply.skeleton()
    except ValueError:
        return None
    if _MAY_FAIL(stream.outline) or (texts := streams.harmless_texts(stream)) is None:
        return None
    return {"stream": stream.state(), "complete": reply.complete, "texts": texts}


def finished(output: bytes, exit: bytes) -> tuple[bytes, bytes, dict[str, Any]]:
    """A step's output, exit and further attributes, as if its reply had been read at once."""
    rest = orjson.loads(exit)
    draft = rest.pop(KEY)
    with faults.guard("reading a model's reply"):  # or the rest of the run would count as damaged
        return _read(draft, output, rest)
    return output, orjson.dumps(rest), {}


def _read(draft: dict[str, Json], output: bytes, rest: Json) -> tuple[bytes, bytes, dict[str, Any]]:
    api, reply = _APIS[draft["api"]], _response(draft)
    fields = {"status": 200, "headers": draft["headers"]}
    if reply.is_stream:
        fields = values.encode(records.fields_of(reply, of_model=True)) | fields
    else:
        fields |= bodies.styled(reply.body)
    record = {FIELDS: fields, FRAMING: draft[FRAMING]}
    if REQUEST in draft:
        requests = [{REQUEST: draft[REQUEST], **record}]
        return output, orjson.dumps(rest | {EXIT_REQUESTS: requests}), api.counted(reply)
    if (message := api.message(reply)) is None:
        message = record.pop(FIELDS)
        if message.pop("style", None) not in (None, ["compact", ""]):
            message["raw"] = draft["body"]
    elif reply.is_stream:
        message = verbatim.encoded(message).json  # put together, it may show what its pieces did not
    facts = {}
    with suppress(*UNREADABLE):
        facts = api.facts(reply, message)
    return orjson.dumps(message), orjson.dumps(rest | {EXIT_WIRE: record}), facts


def _response(draft: dict[str, Json]) -> Response:
    reply = Response(200, [(name, value) for name, value in draft["headers"].items() if type(value) is str])
    reply.is_stream, reply.complete = "stream" in draft, draft.get("complete", True)
    if reply.is_stream:
        reply.known_skeleton = Skeleton.restored(draft["stream"])
    else:
        reply.chunks = [draft["body"].encode()]
    return reply
