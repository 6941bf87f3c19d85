"""Tells what kind of call an HTTP request is."""

from flightreel.core.slots import Slot
from flightreel.core.spanformat import Kind
from flightreel.debugging.state import this_process
from flightreel.integrations.http.exchange import Exchange, OutgoingRequest
from flightreel.integrations.http.formats import anthropic, bedrock, gemini, ollama, openai
from flightreel.integrations.http.plain import HttpCall, place

WIRE_FORMATS = (openai.recognise, anthropic.recognise, bedrock.recognise, gemini.recognise, ollama.recognise)
"""Each is shown a POST that has a body, with its path, and returns None unless it speaks that API."""

_RECORDED_NAMES: Slot[set[tuple[Kind, str]]] = Slot()


def is_telemetry(sent: OutgoingRequest) -> bool:
    """Such as another tracer's export, which is not the application's own request."""
    agent = str(sent.headers.get("user-agent", ""))
    return agent.startswith("OTel-OTLP-Exporter") or (
        agent.startswith("langsmith-py") and "/runs" in sent.url
    )


def describe(sent: OutgoingRequest) -> Exchange:
    if sent.method == "POST" and sent.body:
        _, names, path = place(sent.method, sent.url.partition("?")[0])
        for recognise in WIRE_FORMATS:
            if call := recognise(sent, path):
                return _as_recorded(call, names[0]) if this_process.replay else call
    return HttpCall(sent)


def _as_recorded(call: Exchange, plain_name: str) -> Exchange:
    """0.1 kept most model calls as plain requests, and Claude's on a cloud without the model's name."""
    session = this_process.replay
    if not (session and session.recording and call.kind is Kind.MODEL):
        return call
    if _RECORDED_NAMES not in session.slots:
        session.slots[_RECORDED_NAMES] = {
            (step.kind, step.name) for step in session.recording.with_continuations()
        }
    recorded = session.slots[_RECORDED_NAMES]
    if (Kind.MODEL, call.name) in recorded:
        return call
    if isinstance(call, anthropic.Messages) and call.in_path and (Kind.MODEL, "anthropic") in recorded:
        call.name = "anthropic"
        del call.request["model"]
    return HttpCall(call.sent) if (Kind.HTTP, plain_name) in recorded else call
