"""An agent as the replay engine describes and starts it."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

from flightreel import values
from flightreel.core import spanformat
from flightreel.core.errors import Refused, RefusedValue
from flightreel.core.spanformat import ENTRY_CONFIG, Kind
from flightreel.debugging.drive import Waits, adrive, drive
from flightreel.integrations.agent_runs import approvals, options, shape
from flightreel.integrations.agent_runs.context import with_supplied
from flightreel.integrations.agent_runs.restore import Plan, ReplayedRun, ResumePoint, checked
from flightreel.integrations.agent_runs.run import CONTEXT, OPTIONS, PROMPT, ApprovalRequest, Start
from flightreel.replay.session import Session
from flightreel.schema.replays import Decision
from flightreel.schema.runs import GraphInfo, Shape


class AgentGraph(ABC):
    integration: str
    outline: shape.Outliner

    def __init__(self, source: Any) -> None:
        self.source = source

    @abstractmethod
    def run(self, run: ReplayedRun, arguments: dict[str, Any]) -> Any:
        """Run the agent from `run.point`, and return the framework's result.

        This and `resume` may be `async def`. If they are not, they are called outside any event loop.
        """

    def resume(
        self,
        run: ReplayedRun,
        arguments: dict[str, Any],
        result: Any,
        decided: list[tuple[ApprovalRequest, Decision]],
    ) -> Any:
        """Go on after the decisions. Only a framework whose `read` returns requests needs it."""
        raise NotImplementedError

    def read(self, run: ReplayedRun, result: Any) -> tuple[Any, list[ApprovalRequest]]:
        """The result's output, and the calls that wait for a person."""
        return result, []

    def context_type(self) -> Any:
        return Any

    def describe(self, *, schemas: bool = False) -> GraphInfo:
        name, module = shape.home(self.source)
        drawn = Shape.model_validate_json(shape.attributes(self.source, self.outline)[spanformat.GRAPH])
        info = GraphInfo(name=name, module=module, shape=drawn)
        if schemas:
            context = values.json_schema(self.context_type())
            shared = {"$defs": context.pop("$defs")} if "$defs" in context else {}
            fields = {PROMPT: {"type": "string"}, CONTEXT: context}
            info.input_schema = {"type": "object", "properties": fields, "required": [PROMPT], **shared}
            for node in drawn.nodes[:1]:
                node.input_schema = info.input_schema
        return info

    def replay(self, session: Session) -> Any:
        plan = Plan(session, session.recording.detail(session.path[0])) if session.recording else None
        entry = plan.recorded.entry if plan else {}
        given = {PROMPT: plan.prompt, CONTEXT: plan.context} if plan else self._mock_input(session)
        try:
            prompt, context = values.decode(given[PROMPT]), values.decode(given.get(CONTEXT))
            if isinstance(context, dict) and not plan:
                context = values.decode_as(given[CONTEXT], self.context_type())
        except values.InvalidValue as invalid:
            raise RefusedValue("The input does not fit", invalid) from None
        supplied = session.live_context(values.decode(entry.get(ENTRY_CONFIG, {"configurable": {}})), context)
        extra: Mapping[str, Any] = {}
        if isinstance(supplied, Mapping):
            supplied = dict(supplied)
            extra = supplied.pop(options.SUPPLIED, {})
        context = with_supplied(context, supplied)
        arguments = options.for_replay(entry.get(OPTIONS, {}), extra, shape.home(self.source).name, session)
        if plan:
            session.note_lost(plan.recorded.name, "context", values.stand_ins(context))
        kept = {key: values.Encoded(json) for key, json in entry.items()}
        run = ReplayedRun(
            Start(self.integration, self.source, self.outline, prompt, context, kept), session, plan
        )
        if not plan:
            run.point = ResumePoint(agent=self._mock_agent(session))
        return self._drive(run, arguments)

    def _drive(self, run: ReplayedRun, arguments: dict[str, Any]) -> Any:
        is_async = inspect.iscoroutinefunction(self.run)

        def done(made: Any) -> Any:
            return run.session.resources.run(made) if is_async else made

        def wait(waits: Waits[Any]) -> Any:
            """The loop keeps running meanwhile, for the connections that it serves."""
            return done(adrive(waits) if is_async else drive(waits))

        run.driven = True
        run.begin()
        with run:
            result = done(self.run(run, arguments))
            output, asks = self.read(run, result)
            while asks:
                decided = [(ask, wait(approvals.decide(run, ask))) for ask in asks]
                run.context.snapshot()
                result = done(self.resume(run, arguments, result, decided))
                output, asks = self.read(run, result)
        return wait(run.finishing(output, editable=True))

    def _mock_input(self, session: Session) -> dict[str, Any]:
        given = checked(session, {PROMPT, CONTEXT})
        if given.get(PROMPT) is None:
            raise Refused('The input needs a prompt, as in {"prompt": "Hello"}.')
        return given

    def _mock_agent(self, session: Session) -> Any:
        members = {each.name: agent for agent, each in shape.team(self.source, self.outline)}
        if not session.mock_path:
            return self.source
        if len(session.mock_path) > 1 or session.mock_path[0] not in members:
            kinds = {node.name: node.kind for node in self.describe().shape.nodes}
            what = "a tool" if kinds.get(session.mock_path[0]) is Kind.TOOL else "not an agent"
            raise Refused(
                f"{session.mock_path[-1]} is {what}. A mock start begins at one of: {', '.join(members)}."
            )
        return members[session.mock_path[0]]
