"""Starts the replay of a `@flightreel.graph` function."""

import inspect
from collections.abc import Mapping
from typing import Any

from flightreel import values
from flightreel.core import spanformat
from flightreel.core.errors import Refused, RefusedValue
from flightreel.core.spanformat import Json, Kind
from flightreel.debugging.drive import drive
from flightreel.integrations.plain import shape
from flightreel.integrations.plain.execution import SELF
from flightreel.integrations.plain.function import INTEGRATION, Arguments, Function, alive
from flightreel.integrations.plain.receivers import receiver
from flightreel.integrations.plain.replayed_node import ADVICE, DIRECT, ReplayedNode
from flightreel.replay.session import Session
from flightreel.schema.runs import GraphInfo, Shape, StepDetail
from flightreel.values import sharing
from flightreel.values.merge import ABSENT, merged


def adapt(candidate: object) -> "PlainGraph | None":
    """A graph function, a bound graph method, or an instance that has one such method."""
    if function := Function.of(candidate):
        bound = candidate.__self__ if inspect.ismethod(candidate) else None
        return PlainGraph(function, bound) if function.kind is Kind.GRAPH else None
    members = {
        name: member for cls in reversed(type(candidate).__mro__) for name, member in vars(cls).items()
    }
    methods = [each for each in map(Function.of, members.values()) if each and each.kind is Kind.GRAPH]
    return PlainGraph(methods[0], candidate) if len(methods) == 1 else None


def graphs() -> list["PlainGraph"]:
    found = [function for function in list(alive) if function.kind is Kind.GRAPH]
    return [PlainGraph(function, None) for function in sorted(found, key=lambda function: function.name)]


class PlainGraph:
    def __init__(self, function: Function, instance: object) -> None:
        self.function = function
        self.instance = instance

    @property
    def source(self) -> object:
        return self.function.wrapper

    def describe(self, *, schemas: bool = False) -> GraphInfo:
        function = self.function
        return GraphInfo(
            name=function.name,
            module=values.module_name(function.fn),
            shape=Shape.model_validate(shape.describe(function, schemas=schemas)),
            **(shape.schemas_of(function) if schemas else {}),
        )

    def replay(self, session: Session) -> Any:
        try:
            call = _Start(self, session).prepare()
        except values.InvalidValue as invalid:
            raise RefusedValue("The input does not fit", invalid) from None
        return call()


class _Start:
    def __init__(self, graph: PlainGraph, session: Session) -> None:
        self.graph, self.session = graph, session
        self.path: list[StepDetail] = session.recording.details(session.path) if session.recording else []

    def prepare(self) -> Any:
        session, root = self.session, self.graph.function
        node = self.first_node()
        if node and session.request.scope == "node" and self.can_call_directly(node):
            arguments = self.arguments(node, self.path[1] if self.path else None)
            return lambda: self.call_directly(node, arguments)
        self.check_earlier_nodes_exist()
        if node and not self.path:
            node.checked(self.mock_input(), None)
        arguments = self.arguments(
            root, self.path[0] if self.path else None, for_node=None if self.path else node
        )
        return lambda: self.call(root, arguments)

    def first_node(self) -> Function | None:
        """Today's function for the step below the root that is, or leads to, the chosen one."""
        root = self.graph.function
        if self.path:
            return shape.nodes_of(root).get(self.path[1].name) if self.leads_through_plain_node() else None
        node = None
        for name in self.session.mock_path:
            known = shape.nodes_of(node or root)
            if name not in known:
                raise Refused(
                    f"{(node or root).name} has no node {name!r}. It has: {', '.join(known) or 'none'}."
                )
            node = known[name]
        return node

    def leads_through_plain_node(self) -> bool:
        return len(self.path) > 1 and self.path[1].attributes.get(spanformat.INTEGRATION) == INTEGRATION

    def can_call_directly(self, node: Function) -> bool:
        """Not if only the graph function can hand it a live client, or its framework's arguments."""
        if not self.path:
            return True
        recorded, edit = self.path[1], self.session.request.input
        given = recorded.state.input
        if len(self.path) == 2 and isinstance(edit, dict) and isinstance(given, dict):
            given = given | edit
        return not values.lossy_paths([given, recorded.entry]) and node.unrecorded <= {node.receiver}

    def check_earlier_nodes_exist(self) -> None:
        """Refuses before anything runs, where the code alone shows that a node is gone."""
        recording = self.session.recording
        if recording is None or len(self.path) < 2:
            return
        root, goal = self.path[:2]
        then = {node.name for node in Shape.model_validate(root.attributes.get(spanformat.GRAPH) or {}).nodes}
        gone = then - shape.nodes_of(self.graph.function).keys()
        defined = {function.name for function in list(alive)}
        for step in recording.children(root):
            if step.start_ns <= goal.start_ns and step.kind is Kind.NODE and step.name in gone - defined:
                raise Refused(f"The node {step.name} no longer exists. {ADVICE}")

    def mock_input(self) -> Json:
        return {} if self.session.request.input is None else self.session.request.input

    def arguments(
        self, function: Function, recorded: StepDetail | None, for_node: Function | None = None
    ) -> Arguments:
        """With `for_node`, the mock input is that node's, and the graph takes what it shares of it."""
        session = self.session
        captured = recorded.state.input if recorded else None
        edit = self.mock_input() if recorded is None or session.is_target(recorded) else {}
        if for_node:
            edit = {name: json for name, json in edit.items() if function.takes(name)}
        arguments = function.checked(edit, captured)
        if isinstance(captured, dict):
            kept = {
                name: json
                for name, json in captured.items()
                if function.takes(name) and name not in arguments
            }
            arguments = values.decode(kept) | arguments
            sharing.relink(arguments, recorded and recorded.entry.get(sharing.ENTRY_SHARED))
        lacking = function.missing(arguments | dict.fromkeys(function.unrecorded))
        supplied: Mapping[str, Any] = {}
        needs_instance = function.receiver and (recorded is None or values.lossy_paths(recorded.entry))
        if lacking or needs_instance or values.stand_ins(arguments):
            supplied = self.supplied(arguments)
        for name in function.signature.parameters.keys() & supplied.keys() - {SELF}:
            if name not in arguments or values.stand_ins(arguments[name]):
                arguments[name] = (
                    merged(arguments[name], supplied[name]) if name in arguments else supplied[name]
                )
        if function.receiver:
            live = supplied.get(SELF, ABSENT)
            live = self.graph.instance if live is ABSENT else live
            fits = isinstance(live, function.owner or object)
            arguments[function.receiver] = receiver(function, recorded, live if fits else None, session)
        if missing := function.missing(arguments):
            advice = (
                f"Start {for_node.name} alone, or replay from a recorded run."
                if for_node
                else "Add it to the input."
            )
            raise Refused(f"{function.name} needs {', '.join(missing)}, which the input lacks. {advice}")
        session.note_lost(function.name, "input", values.stand_ins(function.shown(arguments)))
        return arguments

    def supplied(self, arguments: Arguments) -> Mapping[str, Any]:
        found = self.session.live_context({"configurable": {}}, arguments)
        return found if isinstance(found, Mapping) else {}

    def call(self, function: Function, arguments: Arguments) -> Any:
        args, kwargs = function.unbind(arguments)
        made = function.wrapper(*args, **kwargs)
        if function.is_async:
            return self.session.resources.run(_drain(made) if function.is_generator else made)
        return list(made) if function.is_generator else made

    def call_directly(self, node: Function, arguments: Arguments) -> Any:
        """Runs the node under a step for its graph, whose own function does not run."""
        self.session.slots[DIRECT] = node
        root = ReplayedNode(self.graph.function, (), {}, None, self.session)
        if self.path and isinstance(captured := self.path[0].state.input, dict):
            root.arguments = {name: values.Encoded(json) for name, json in captured.items()}
        drive(root.before())
        try:
            with root.step:
                result = self.call(node, arguments)
        except BaseException as error:
            root.fail(error)
            raise
        root.finish(None)
        return result


async def _drain(generator: Any) -> list[Any]:
    return [item async for item in generator]
