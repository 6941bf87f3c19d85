"""A compressed stream is kept as its content, masked, and served piece by piece."""

import json

import httpx

from flightreel import values
from tests.wire.differential import Observed


def check_coding(coding, compress):
    """`compress` makes chunks of the pieces."""
    events = [f"data: {json.dumps({'piece': text})}\n\n" for text in ("Use", " password=Zq7Xv9Kp3", " now")]
    headers = {"content-type": "text/event-stream", "content-encoding": coding}

    def answer(_):
        return httpx.Response(
            200, headers=headers, content=iter(compress([each.encode() for each in events]))
        )

    def read():
        client = httpx.Client(transport=httpx.MockTransport(answer))
        with client, client.stream("GET", "http://127.0.0.1/events") as response:
            return response.headers["content-encoding"], list(response.iter_text())

    observed = Observed(read)

    live, served = observed.live[1], observed.replay().got
    assert "".join(live) == "".join(events), live
    assert served == (coding, [each.replace("Zq7Xv9Kp3", values.MASK) for each in live]), served
