"""Records the history that a run takes from its session."""

from typing import Any

from agents import run as runner
from agents.run_internal import run_loop

from flightreel.core.context_variables import ContextVar
from flightreel.integrations.agent_runs.run import HISTORY, AgentRun
from flightreel.integrations.hooks import Hook, wrap_when_met

_reads: ContextVar[list[list[Any]] | None] = ContextVar("flightreel_session_reads", default=None)


async def _get_items(original: Any, *args: Any, **kwargs: Any) -> Any:
    items = await original(*args, **kwargs)
    if (reads := _reads.get()) is not None:
        reads.append(list(items))
    return items


async def _prepare_input(original: Any, input: Any, session: Any, *args: Any, **kwargs: Any) -> Any:
    run = AgentRun.here()
    if run is None or session is None:
        return await original(input, session, *args, **kwargs)
    wrap_when_met(type(session), get_items=_get_items)
    reads: list[list[Any]] = []
    token = _reads.set(reads)
    try:
        return await original(input, session, *args, **kwargs)
    finally:
        _reads.reset(token)
        if reads:  # a session that wraps another answers last
            run.exit.setdefault(HISTORY, reads[-1])


HOOKS = [
    Hook(module, "prepare_input_with_session", _prepare_input, "input session")
    for module in (runner, run_loop)
]
