"""What CrewAI stores for itself is not the run's: a recording leaves it out, and a replay stores nothing."""

import os
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

from flightreel import calls
from flightreel.core.spanformat import Kind
from flightreel.debugging.state import this_process
from flightreel.integrations.hooks import Hook


def keep(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    with calls.unrecorded():
        return None if this_process.guarded() else original(*args, **kwargs)


def load_log(original: Callable[..., Any], log: Any) -> Any:
    return keep(original, log) or []


def load_state(original: Callable[..., Any], store: Any, flow_uuid: str) -> Any:
    """The state that a flow goes on from is the recorded one, whatever the store holds today."""

    def load(request: dict[str, Any]) -> Any:
        # What is unrecorded passes the fence, and a store of the application's may write as it loads.
        with nullcontext() if this_process.guarded() else calls.unrecorded():
            return original(store, request["id"])

    return calls.run(calls.Call(Kind.TOOL, "load_state", {"id": flow_uuid}, read_only=True), load)


def request(original: Callable[..., Any], api: Any, method: str, endpoint: str, **kwargs: Any) -> Any:
    """Its tracing is bookkeeping too. A replay has turned that off."""
    if this_process.guarded() or not endpoint.startswith(api.TRACING_RESOURCE):
        return original(api, method, endpoint, **kwargs)
    with calls.unrecorded():
        return original(api, method, endpoint, **kwargs)


def untraced(source: Any) -> None:
    if this_process.replay:
        source.tracing = False


def silence() -> list[Hook]:
    """A replay is no use of CrewAI to report to its makers, and the report would be held."""
    os.environ.update(
        CREWAI_DISABLE_TELEMETRY="true", CREWAI_DISABLE_VERSION_CHECK="true", CREWAI_TRACING_ENABLED="false"
    )
    return []
