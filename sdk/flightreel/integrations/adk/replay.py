"""Finds the application's agents, and starts one as the root of a replay."""

import copy
from contextlib import aclosing
from typing import Any

from google.adk.agents import BaseAgent, RunConfig
from google.adk.apps import App
from google.adk.runners import InMemoryRunner, Runner
from google.adk.workflow import BaseNode, Workflow

from flightreel import values
from flightreel.core.spanformat import Json
from flightreel.debugging.state import this_process
from flightreel.integrations.adk import steps
from flightreel.integrations.adk.sessions import EVENTS, SESSION
from flightreel.integrations.agent_runs import options
from flightreel.integrations.agent_runs.shape import alive
from flightreel.integrations.from_top.graph import FromTopGraph
from flightreel.schema.replays import Caveat


def adapt(candidate: object) -> "Replayable | None":
    """A runner, an app or an agent. An agent is run by its runner or app, whose plugins take part."""
    if isinstance(candidate, BaseNode):
        holders = (each for each in _holders() if _root(each) is candidate)
        return Replayable(next(holders, candidate))
    return Replayable(candidate) if isinstance(candidate, Runner | App) else None


def graphs() -> list["Replayable"]:
    """The framework copies agents freely, so those that are drawn alike are one."""
    roots = [*alive(Workflow), *(each for each in alive(BaseAgent) if each.parent_agent is None)]
    found: dict[Any, Replayable] = {}
    for graph in map(Replayable, [*_holders(), *roots]):
        name, _, shape = graph.step().picture()
        found.setdefault((name, shape), graph)
    return list(found.values())


def _holders() -> list[Any]:
    return [each for each in (*alive(Runner), *alive(App)) if _root(each)]


def _root(source: Any) -> Any:
    return (
        source
        if isinstance(source, BaseNode)
        else getattr(source, "root_agent" if isinstance(source, App) else "agent", None)
    )


class Replayable(FromTopGraph):
    def step(self) -> steps.Run:
        return steps.Run(None, _root(self.source), None, {})

    async def run(self, arguments: dict[str, Any], _options: dict[str, Any]) -> None:
        replay = this_process.replay
        assert replay
        recorded = replay.recording.detail(replay.path[0]) if replay.recording else None
        entry, exit = (recorded.entry, recorded.exit) if recorded else ({}, {})
        key = values.decode(entry.get(SESSION)) or {"user_id": "user", "session_id": "session"}
        runner = self._runner(key.get("app_name"))
        key = {"user_id": key["user_id"], "session_id": key["session_id"]}
        if not recorded or (EVENTS not in entry and not isinstance(self.source, Runner)):
            await runner.session_service.create_session(app_name=runner.app_name, **key)
        self._note_missing_plugins(runner, entry)
        config = options.for_replay(entry.get(steps.RUN_CONFIG, {}), {}, runner.agent.name, replay)
        events = runner.run_async(
            **key,
            invocation_id=entry.get(steps.INVOCATION),
            new_message=steps.to_content(arguments[steps.MESSAGE]),
            state_delta=arguments.get(steps.STATE_DELTA),
            run_config=RunConfig(**config),
        )
        finals = 0
        async with aclosing(events):
            async for event in events:
                finals += event.is_final_response()
                if finals == exit.get(steps.LEFT_AFTER):
                    break

    def _runner(self, app_name: str | None) -> Any:
        """Sessions are found under the recorded name."""
        source = self.source
        if isinstance(source, Runner):
            runner = copy.copy(source)
            runner.app_name = app_name or source.app_name
            return runner
        role = "app" if isinstance(source, App) else "agent" if isinstance(source, BaseAgent) else "node"
        return InMemoryRunner(app_name=app_name, **{role: source})

    def _note_missing_plugins(self, runner: Any, entry: dict[str, Json]) -> None:
        todays = {plugin.name for plugin in runner.plugin_manager.plugins}
        if this_process.replay and (missing := [n for n in entry.get(steps.PLUGINS, ()) if n not in todays]):
            detail = (
                f"The run had the plugins {', '.join(missing)}, and the replay has not. "
                "Name the Runner or the App as module:attribute, or a function that builds it."
            )
            this_process.replay.note(Caveat(kind="lossy", name=runner.agent.name, detail=detail))
