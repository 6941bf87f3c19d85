"""Reads and sets the channels of a running graph."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from operator import attrgetter
from typing import Any

from langgraph._internal._typing import MISSING
from langgraph.channels import BaseChannel, EphemeralValue

from flightreel.integrations.langgraph.names import BRANCH, JOIN, PREVIOUS, START, TASKS

# Their value is all that they hold. Any other kind is kept as its own checkpoint.
_PLAIN = frozenset(
    {
        "AnyValue",
        "BinaryOperatorAggregate",
        "DeltaChannel",
        "EphemeralValue",
        "LastValue",
        "Topic",
        "TranscriptChannel",
        "UntrackedValue",
    }
)

_TRIGGERS = attrgetter("triggers")


def is_control(name: str) -> bool:
    return name in (START, TASKS) or name.startswith((BRANCH, JOIN))


def _is_plain(channel: Any) -> bool:
    return type(channel).__name__ in _PLAIN and type(channel).__module__.startswith("langgraph.")


class Layout:
    """One graph's channels, sorted once so that a snapshot reads only what may hold something."""

    def __init__(self, specs: Mapping[str, Any]) -> None:
        real = {name: spec for name, spec in specs.items() if isinstance(spec, BaseChannel)}
        self.state = tuple(name for name in real if not is_control(name))
        self.state_names = frozenset(self.state)
        self._fleeting = frozenset(
            name for name, spec in real.items() if is_control(name) and type(spec) is EphemeralValue
        )
        self._lasting = {
            name: not is_control(name)
            for name, spec in real.items()
            if name not in self._fleeting and (is_control(name) or not _is_plain(spec))
        }

    def read_state(self, channels: Mapping[str, Any], skip: Any = ()) -> dict[str, Any]:
        state = {}
        for name in self.state:
            if name not in skip and (channel := channels[name]).is_available():
                state[name] = channel.get()
        return state

    def read_control(self, channels: Mapping[str, Any], tasks: Iterable[Any] | None = None) -> dict[str, Any]:
        """A fleeting channel holds something only if it triggered one of the superstep's `tasks`."""
        held = {}
        for triggers in (self._fleeting,) if tasks is None else map(_TRIGGERS, tasks):
            for name in triggers:
                if name in self._fleeting and (channel := channels[name]).is_available():
                    held[name] = channel.get()
        for name, is_state in self._lasting.items():
            saved = channels[name].checkpoint()
            if saved is not MISSING and (is_state or (saved and not _is_empty_join(name, saved))):
                held[name] = saved
        return held


def _is_empty_join(name: str, saved: Any) -> bool:
    return isinstance(saved, tuple) and name.startswith(JOIN) and not saved[0]


def overwrite(loop: Any, state: Mapping[str, Any], saved: Mapping[str, Any] | None = None) -> None:
    """Set `state` values and `saved` checkpoints outright, past any reducer."""
    saved = saved or {}
    versions = loop.checkpoint["channel_versions"]
    version = loop.checkpointer_get_next_version(max(versions.values(), default=None), None)
    for name, value in {**state, **saved}.items():
        spec = loop.specs[name]
        channel = spec.from_checkpoint(value if name in saved or _is_plain(spec) else MISSING)
        if name not in saved and not (_is_plain(spec) and channel.is_available()):
            channel.update([value])
        loop.channels[name] = channel
        versions[name] = version
        if type(spec).__name__ == "DeltaChannel" and hasattr(loop, "_delta_channels_forced_snapshot"):
            # It is rebuilt from its writes, and this value came from none.
            loop._delta_channels_forced_snapshot.add(name)
    if PREVIOUS in state:
        loop.checkpoint["channel_values"][PREVIOUS] = state[PREVIOUS]


def clear(loop: Any) -> None:
    """Forget whatever the loop loaded from a checkpointer."""
    for name in loop.channels:
        loop.channels[name] = loop.specs[name].from_checkpoint(MISSING)
    for part in ("channel_values", "channel_versions", "versions_seen"):
        loop.checkpoint[part] = {}
    loop.checkpoint_pending_writes = []
    loop.checkpoint_previous_versions = {}
