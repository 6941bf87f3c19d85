"""Keeps out the payloads of the steps that `payload_of` names, and of all steps inside them."""

from typing import Any

from flightreel import values
from flightreel.core.spanformat import Json
from flightreel.recording.frames import Event
from flightreel.values import markers
from flightreel.values.markers import CLASS, MASK, OPAQUE, SIZED, TYPE
from flightreel.values.secret_memory import SecretMemory, texts_in

WITHHELD = values.Encoded({TYPE: OPAQUE, CLASS: markers.WITHHELD, SIZED: True})
"""Opaque rather than masked, so that a replay cannot go on with it as if it were text."""

_STRUCTURE = ("type", "role", "id", "tool_call_id", "status", "response_metadata")
_SHORTEST = 6


def remember_result(memory: SecretMemory, name: str, output: Json) -> None:
    """A result goes on into states and prompts, where its texts are then masked."""
    for text in texts_in(output, _STRUCTURE):
        if len(text) >= _SHORTEST and text != name:
            memory.add(text)


def without_messages(memory: SecretMemory, events: list[Event] | None) -> list[Event] | None:
    """An error keeps its type. Its message is also masked in the steps that it passes through."""
    kept: list[Event] = []
    for name, time_ns, details in events or ():
        memory.add(details.get("exception.message", ""))
        told: dict[str, Any] = {"exception.type": details.get("exception.type"), "exception.message": MASK}
        kept.append((name, time_ns, told))
    return kept or None
