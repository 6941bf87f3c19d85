"""Items of the Responses API, which the SDK uses with every provider."""

from typing import Any

from agents import ModelResponse, Usage
from openai._models import construct_type
from openai.types import responses

from flightreel.calls.chat import Pieces
from flightreel.integrations.http.formats.openai import response_events
from flightreel.integrations.openai_agents.releases import SINCE_0_30

_NO_ID = "__fake_id__"


def plain_item(item: Any) -> Any:
    """As it is recorded: without the id of the reply that it came in."""
    if type(item) is not dict:
        return item
    about = item.get("provider_data")
    if isinstance(about, dict) and "response_id" in about:
        return item | {"provider_data": {key: value for key, value in about.items() if key != "response_id"}}
    return item.copy()


def output_of(response: ModelResponse) -> dict[str, Any]:
    output = {"object": "response", "output": list(map(plain_item, response.to_input_items()))}
    facts = {
        "id": response.response_id,
        "end_turn": getattr(response, "end_turn", None),
        "checkpoint_reason": getattr(response, "checkpoint_reason", None),
    }
    return output | {name: fact for name, fact in facts.items() if fact is not None}


def response_of(output: dict[str, Any], tokens: dict[str, int]) -> ModelResponse:
    items = output["output"]
    if not (isinstance(items, list) and all(isinstance(item, dict) and "type" in item for item in items)):
        raise ValueError("`output` is a list of items that each have a `type`")
    built: list[Any] = [construct_type(value=item, type_=responses.ResponseOutputItem) for item in items]
    return _response(
        output=built,
        usage=Usage(requests=1, total_tokens=sum(tokens.values()), **tokens),  # type: ignore[arg-type]
        response_id=output.get("id"),
        end_turn=output.get("end_turn"),
        checkpoint_reason=output.get("checkpoint_reason"),
    )


def _response(*, end_turn: Any, checkpoint_reason: Any, **fields: Any) -> ModelResponse:
    if not SINCE_0_30:
        return ModelResponse(**fields)
    return ModelResponse._from_provider_output(
        **fields, end_turn=end_turn, checkpoint_reason=checkpoint_reason
    )


def said(text: str | None, tool_calls: list[tuple[str, str, str]]) -> dict[str, Any]:
    """The output of a reply that no model gave."""
    content: Any = [{"type": "output_text", "text": text, "annotations": []}]
    message = {
        "type": "message",
        "id": _NO_ID,
        "role": "assistant",
        "status": "completed",
        "content": content,
    }
    called = [
        {"type": "function_call", "call_id": call_id, "name": name, "arguments": arguments}
        for call_id, name, arguments in tool_calls
    ]
    return {"output": [message, *called] if text or not called else called}


def from_events(events: list[Any]) -> ModelResponse:
    done = [event.item for event in events if event.type == "response.output_item.done"]
    last = next((event for event in reversed(events) if hasattr(event, "response")), None)
    if last is None:
        return ModelResponse(done, Usage(), None)
    control, usage = getattr(last, "_agents_control", None), last.response.usage
    tokens = ("input_tokens", "output_tokens", "total_tokens", "input_tokens_details")
    return _response(
        output=last.response.output or done,
        usage=Usage(requests=1, **{name: getattr(usage, name) for name in tokens}) if usage else Usage(),
        response_id=None if last.response.id == _NO_ID else last.response.id,
        end_turn=getattr(control, "end_turn", None),
        checkpoint_reason=getattr(control, "checkpoint_reason", None),
    )


def to_events(response: ModelResponse, model: str) -> list[Any]:
    counted = response.usage
    usage = {name: getattr(counted, name) for name in ("input_tokens", "output_tokens", "total_tokens")}
    usage |= {"input_tokens_details": {"cached_tokens": 0}, "output_tokens_details": {"reasoning_tokens": 0}}
    whole = {"id": response.response_id or _NO_ID, "object": "response", "created_at": 0, "model": model}
    whole |= {"tools": [], "tool_choice": "auto", "parallel_tool_calls": True, "status": "completed"}
    events = response_events(whole | {"output": response.to_input_items(), "usage": usage}, Pieces())
    return [construct_type(value=event, type_=responses.ResponseStreamEvent) for event in events]


def session_id(session: Any) -> str | None:
    try:
        return None if session is None else str(session.session_id)
    except (AttributeError, ValueError):  # one that the provider keeps has no id before its first use
        return None
