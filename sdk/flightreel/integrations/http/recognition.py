"""Tells what kind of call an HTTP request is."""

from flightreel.integrations.http.exchange import Exchange, HttpCall, OutgoingRequest
from flightreel.integrations.http.formats import anthropic, openai

WIRE_FORMATS = (openai.recognise, anthropic.recognise)
"""Each is shown a POST that has a body, and returns None unless it speaks that API."""


def describe(sent: OutgoingRequest) -> Exchange | None:
    """None for a request that is not the application's own, such as another tracer's export."""
    agent = str(sent.headers.get("user-agent", ""))
    if agent.startswith("OTel-OTLP-Exporter") or (agent.startswith("langsmith-py") and "/runs" in sent.url):
        return None
    if sent.method == "POST" and sent.body:
        for recognise in WIRE_FORMATS:
            if call := recognise(sent):
                return call
    return HttpCall(sent)
