"""Turns the point at which a replay takes up a conversation into the arguments of a run."""

from __future__ import annotations

import dataclasses
from typing import Any

from pydantic_ai import RunUsage

from flightreel.core.errors import Refused
from flightreel.debugging.state import this_process
from flightreel.integrations.agent_runs.run import AgentRun
from flightreel.integrations.pydantic_ai import messages


async def restored(run: AgentRun, prompt: Any, arguments: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """The prompt and the other arguments with which a replay makes this run."""
    point = run.point
    if point is None:
        return prompt, arguments
    try:
        history = messages.live((run.history or []) if point.messages is None else point.messages)
        reply = messages.live([point.reply]) if point.reply else []
    except ValueError as error:
        assert this_process.replay
        this_process.replay.stop(
            Refused(f"The recorded conversation does not fit this version of Pydantic AI: {error}")
        )
    if point.messages is None:
        results = point.pending["results"] if point.pending else None
        return run.start.prompt, arguments | {"message_history": history, "deferred_tool_results": results}
    if history and not run.history:
        await _renew_system_prompt(run, history[0], arguments)
    if point.only_call:
        wanted = [part for part in reply[0].parts if getattr(part, "tool_call_id", None) == point.only_call]
        reply = [dataclasses.replace(reply[0], parts=wanted or reply[0].parts)]
    usage = arguments.get("usage") or RunUsage(requests=point.turns + len(reply))
    return None, arguments | {
        "message_history": history + reply,
        "deferred_tool_results": None,
        "usage": usage,
    }


async def _renew_system_prompt(run: AgentRun, first: Any, arguments: dict[str, Any]) -> None:
    """It is part of the history, but this run wrote it, so today's code writes it again."""
    start = run.start
    parts = await start.agent.system_prompt_parts(
        deps=start.context, model=arguments.get("model"), prompt=start.prompt
    )
    first.parts = [*parts, *(part for part in first.parts if part.part_kind != "system-prompt")]
