"""Artifact and memory services. They change between runs, so a replay gets what they gave at the time."""

from collections.abc import Callable
from typing import Any

from google.adk.artifacts import BaseArtifactService
from google.adk.memory import BaseMemoryService
from google.adk.tools._forwarding_artifact_service import ForwardingArtifactService

from flightreel import calls
from flightreel.integrations.adk.steps import said
from flightreel.integrations.from_top import services
from flightreel.integrations.hooks import Hook
from flightreel.recording import current_step

_METHODS = {
    BaseArtifactService: (
        "load_artifact list_artifact_keys list_versions list_artifact_versions get_artifact_version",
        "save_artifact delete_artifact",
    ),
    BaseMemoryService: (
        "search_memory",
        "add_session_to_memory add_events_to_memory add_memory delete_memory",
    ),
}
"""Those that read, and those that write."""


def _hook(base: type, name: str, read_only: bool) -> Hook:
    async def use(original: Callable[..., Any], service: Any, /, *args: Any, **kwargs: Any) -> Any:
        # An `AgentTool` forwards to its caller's service, where the call is seen.
        is_own = current_step() and not isinstance(service, ForwardingArtifactService)
        call = (
            services.describe(name, original, service, args, kwargs, read_only=read_only) if is_own else None
        )
        if not (call and calls.describe(_shorten, call)):
            return await original(service, *args, **kwargs)
        return await calls.arun(call, services.invoking(original, service, call, args, kwargs))

    return Hook(base, name, use, subclasses=True)


def _shorten(call: calls.Call) -> calls.Call:
    """Events have ids and times of their own in each replay, so they are matched on what they say."""
    request = call.request
    if session := request.pop("session", None):
        request |= {"user_id": session.user_id, "session_id": session.id, "events": session.events}
    if "events" in request:
        call.fixed = True
        request["events"] = [{each.author: text} for each in request["events"] if (text := said(each))]
    return call


HOOKS = [
    _hook(base, name, names is reads)
    for base, (reads, writes) in _METHODS.items()
    for names in (reads, writes)
    for name in names.split()
]
