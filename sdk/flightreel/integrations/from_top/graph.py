"""A framework's graph as the replay engine describes and starts it."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

from flightreel import values
from flightreel.core.errors import Refused, RefusedValue
from flightreel.core.spanformat import Kind
from flightreel.integrations.agent_runs import options
from flightreel.integrations.from_top.execution import OPTIONS, AsFunction, input_type
from flightreel.integrations.from_top.step import FrameworkStep
from flightreel.integrations.from_top.watched import OUTPUT
from flightreel.replay.session import Session
from flightreel.schema.runs import GraphInfo, Shape
from flightreel.values.merge import merged


class FromTopGraph(ABC):
    def __init__(self, source: Any) -> None:
        self.source = source

    @abstractmethod
    def step(self) -> FrameworkStep:
        """The graph's step as its hook would describe it, with default arguments."""

    @abstractmethod
    def run(self, arguments: dict[str, Any], options: dict[str, Any]) -> Any:
        """Start it as an application does, so that the hook sees it. An awaitable result is awaited.

        `arguments` has the recorded state too, but the hook's step restores that, and applies an edit.
        """

    def describe(self, *, schemas: bool = False) -> GraphInfo:
        step = self.step()
        name, module, shape = step.picture()
        info = GraphInfo(name=name, module=module, shape=Shape.model_validate_json(shape))
        if schemas:
            info.input_schema = values.json_schema(input_type(name, dict(step.types)))
        return info

    def replay(self, session: Session) -> Any:
        step = self.step()
        recorded = session.recording.detail(session.path[0]) if session.recording else None
        try:
            given = values.decode(recorded.state.input) if recorded else self._mock_input(step, session)
        except values.InvalidValue as invalid:
            raise RefusedValue("The input does not fit", invalid) from None
        arguments = step.arguments | given
        kept = recorded.entry.get(OPTIONS, {}) if recorded else {}
        supplied: Mapping[str, Any] = {}
        if values.stand_ins(arguments) or values.lossy_paths(kept) or not recorded:
            found = session.live_context({"configurable": {}}, arguments)
            supplied = found if isinstance(found, Mapping) else {}
        for key in arguments.keys() & supplied.keys():
            arguments[key] = merged(arguments[key], supplied[key])
        name = step.picture().name
        session.note_lost(name, "input", values.stand_ins(arguments))
        given = options.for_replay(kept, supplied.get(options.SUPPLIED, {}), name, session)
        if inspect.isawaitable(made := self.run(arguments, given)):
            session.resources.run(made)
        return session.slots.get(OUTPUT)

    def _mock_input(self, step: FrameworkStep, session: Session) -> dict[str, Any]:
        given, function = session.request.input, AsFunction(step)
        if session.mock_path:
            nodes = [node.name for node in self.describe().shape.nodes if node.kind is Kind.NODE]
            if session.mock_path[0] not in nodes:
                raise Refused(f"There is no node {session.mock_path[0]!r}. There are: {', '.join(nodes)}.")
            if isinstance(given, dict):
                given = {key: json for key, json in given.items() if function.takes(key)}
        return function.checked({} if given is None else given, None)
