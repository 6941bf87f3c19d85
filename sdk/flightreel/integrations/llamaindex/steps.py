"""A workflow's run and its steps."""

import sys
from collections import Counter
from concurrent.futures import CancelledError
from dataclasses import dataclass
from typing import Any

import orjson
from workflows import Workflow
from workflows.context.serializers import BaseSerializer
from workflows.errors import WorkflowCancelledByUser
from workflows.events import Event, HumanResponseEvent, InputRequiredEvent, StartEvent, StopEvent

from flightreel import values
from flightreel.core import code_origin
from flightreel.core.spanformat import Kind
from flightreel.integrations import from_top
from flightreel.integrations.agent_runs.context import Context
from flightreel.integrations.from_top.execution import input_type
from flightreel.integrations.from_top.picture import END, START, digest
from flightreel.integrations.llamaindex import INTEGRATION, events
from flightreel.integrations.llamaindex.store import Store
from flightreel.recording.mutations import Watch, watch

STORE = "store"
START_EVENT, SAVED, DURABLE = "start_event", "saved", "durable"  # on a run's entry
DIALOGUE = "dialogue"  # on a run's exit: what it asked of the outside and what it was sent, in order
ASKED, ANSWER = "asked", "answer"

_BASE_ATTRIBUTES = frozenset(Workflow.__init__.__code__.co_names)
_MOST_WATCHED = 1000


@dataclass
class Waiting:
    """The result of a step that has stopped in `wait_for_event`, and will be started again."""

    asked: Any


class Values(BaseSerializer):  # type: ignore[misc]
    """The framework's own serializer neither masks nor refrains from importing."""

    def serialize(self, value: Any) -> str:
        return values.dumps(value).decode()

    def deserialize(self, value: str) -> Any:
        return values.decode(orjson.loads(value))


class _Step(from_top.FrameworkStep):
    integration = INTEGRATION
    store: Store

    def state(self) -> dict[str, Any]:
        return {STORE: self.store.read()}

    def set_state(self, state: dict[str, Any]) -> None:
        if STORE in state:
            self.store.write(state[STORE])


class Run(_Step):
    """With no start event, it continues a context that was saved while it waited."""

    servable = False

    def __init__(self, workflow: Any, start: Any, store: Any = None, broker: Any = None) -> None:
        self.workflow, self.start, self._broker = workflow, start, broker
        self.store = Store(store)
        self.dialogue: list[tuple[str, Any]] = []
        self.collecting: dict[str, Counter[type]] = {}
        """By step: the events that it is collecting."""
        self.awaited: tuple[type, dict[str, Any]] | None = None
        self.for_tools: Context | None = None
        self.first = self.given()
        super().__init__(Kind.GRAPH, "", dict(self.first))

    def given(self) -> dict[str, Any]:
        return events.shown(self.start) or {}

    @property
    def types(self) -> Any:  # type: ignore[override]
        return dict.fromkeys(self.arguments, events.fields_type((self.start or Event()).__class__)) | {
            STORE: dict
        }

    async def read_more(self) -> None:
        """What the entry needs, and can only be awaited."""

    def start_event(self, arguments: dict[str, Any]) -> Any:
        name = type(self.start).__name__
        same = self.start is None or arguments[name] is self.first[name]
        return self.start if same else events.build(type(self.start), arguments[name], self.start)

    def node(self, name: str, config: Any, given: dict[str, Any]) -> "Step | None":
        return Step(self, name, config, given)

    def picture(self) -> from_top.Picture:
        """`workflow` may be a class, if no instance of it exists yet."""
        cls: Any = self.workflow if isinstance(self.workflow, type) else type(self.workflow)
        steps = {name: (step, step._step_config) for name, step in cls._get_steps_from_class().items()}
        edges = []
        for name, (_, config) in steps.items():
            made = [each for each in config.return_types if each is not type(None)]
            if any(issubclass(each, StartEvent) for each in config.accepted_events):
                edges.append((START, name, False))
            for event in made:
                targets = [other for other, (_, c) in steps.items() if _accepts(c, event)]
                targets += [END] if issubclass(event, StopEvent) else []
                edges += [(name, target, len(made) > 1) for target in targets]
        shape = from_top.draw([(name, Kind.NODE, digest(step)) for name, (step, _) in steps.items()], edges)
        return from_top.Picture(cls.__name__, values.module_name(cls), shape)

    def entry(self) -> dict[str, Any]:
        entry: dict[str, Any] = {} if self.store.is_known else {DURABLE: True}
        if self.start is None:
            return entry | {SAVED: self._broker.to_serialized(Values()).model_dump(mode="json")}
        return entry | {START_EVENT: values.type_name(type(self.start))}

    def note(self, event: Any, side: str | None = None) -> None:
        if side is None and isinstance(event, InputRequiredEvent | HumanResponseEvent):
            side = ASKED if isinstance(event, InputRequiredEvent) else ANSWER
        if side and event is not None and not any(each is event for _, each in self.dialogue):
            self.dialogue.append((side, event))

    def unanswered(self) -> Any:
        asked = [event for side, event in self.dialogue if side == ASKED]
        return next(iter(asked[len(self.dialogue) - len(asked) :]), None)

    def expects(self) -> tuple[Any, dict[str, Any]]:
        """The class of the answer that it waits for, and the fields which that must have."""
        accepted = (
            e
            for step in self.workflow._get_steps_from_class().values()
            for e in step._step_config.accepted_events
        )
        return self.awaited or (
            next((e for e in accepted if issubclass(e, HumanResponseEvent)), HumanResponseEvent),
            {},
        )

    def ending(self) -> dict[str, Any]:
        return {DIALOGUE: [{side: event} for side, event in self.dialogue]} if self.dialogue else {}

    def waits_for(self, result: Any) -> Any:
        """An application saves the context of a run that waits, and cancels it."""
        return events.shown(self.unanswered()) if isinstance(result, WorkflowCancelledByUser) else None

    def failure(self, result: Any) -> Exception | None:
        is_cancelled = isinstance(result, WorkflowCancelledByUser) and not self.unanswered()
        return CancelledError() if is_cancelled else None

    def to_output(self, result: Any) -> Any:
        return result.result if type(result) is StopEvent else events.shown(result)


def _accepts(config: Any, made: type) -> bool:
    """An event that asks a person leads to the steps that take the answer."""
    asks = issubclass(made, InputRequiredEvent)
    return any(
        issubclass(made, each) or (asks and issubclass(each, HumanResponseEvent))
        for each in config.accepted_events
    )


class Step(_Step):
    """It is served if it did nothing but return or send events and change the store."""

    def __init__(self, run: Run, name: str, config: Any, given: dict[str, Any]) -> None:
        """`given` are the arguments of its function."""
        self.run, self.store, self._config, self._given = run, run.store, config, given
        injected = {each.name for each in config.resources}
        self._events = {
            key: value
            for key, value in given.items()
            if key not in injected and key != config.context_parameter
        }
        self.event: Any = next(iter(self._events.values())) if len(self._events) == 1 else None
        self.context: Any = given.get(config.context_parameter)
        self.sent: list[Any] = []
        self.waiting: Waiting | None = None
        self.has_other_effects = False
        self._watch = self.watch([given[key] for key in injected])
        super().__init__(Kind.NODE, name, self.shown())
        self._shown = dict(self.arguments)

    def shown(self) -> dict[str, Any]:
        """One event stands under its class's name, and several under their parameters'."""
        return events.shown(self.event) if isinstance(self.event, Event) else dict(self._events)

    @property
    def types(self) -> Any:  # type: ignore[override]
        one = (
            {type(self.event).__name__: events.fields_type(self.event.__class__)}
            if isinstance(self.event, Event)
            else {}
        )
        return one | {STORE: dict}

    @property
    def output_type(self) -> Any:
        one = input_type(self.name, {name: events.fields_type(cls) for name, cls in self._returns().items()})
        return (list[one] | one if self._config.is_fan_out else one) | None  # type: ignore[valid-type,unused-ignore]

    def _returns(self) -> dict[str, Any]:
        return {each.__name__: each for each in self._config.return_types if each is not type(None)}

    def keywords(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """The arguments of its function, after any edit."""
        changed = {key: value for key, value in arguments.items() if value is not self._shown[key]}
        if changed and isinstance(self.event, Event):
            changed = dict.fromkeys(
                self._events, events.build(type(self.event), next(iter(changed.values())), self.event)
            )
        return self._given | changed

    def watch(self, resources: list[Any]) -> Watch | None:
        """What it could change besides the store: its workflow's attributes, and its resources."""
        self._own = {
            key: value for key, value in vars(self.run.workflow).items() if key not in _BASE_ATTRIBUTES
        }
        data = [each for each in (*self._own.values(), *resources) if not _is_client(type(each))]
        is_large = any(isinstance(each, list | dict | set) and len(each) > _MOST_WATCHED for each in data)
        return None if is_large else watch(data)

    @property
    def servable(self) -> bool:  # type: ignore[override]
        if self.has_other_effects or not self.store.is_known or not self._watch:
            return False
        now = vars(self.run.workflow)
        rebound = any(self._own.get(key) is not now[key] for key in now.keys() - _BASE_ATTRIBUTES)
        return not rebound and self._watch.unchanged()

    def waits_for(self, result: Any) -> Any:
        return result.asked if isinstance(result, Waiting) else None

    def to_output(self, result: Any) -> Any:
        returned = result if isinstance(result, list) else [result]
        if not all(isinstance(each, Event | None) and events.is_shown_whole(each) for each in returned):
            self.has_other_effects = True
        return events.shown(result)

    def exit(self, result: Any) -> dict[str, Any]:
        declared = self._config.return_types
        returned = [each for each in (result if isinstance(result, list) else [result]) if each is not None]
        if any(type(each) not in declared for each in returned) or values.lossy_paths(
            values.encode(self.sent)
        ):
            self.has_other_effects = True
        return {"sent": self.sent} if self.sent else {}

    def repeat(self, exit: dict[str, Any]) -> None:
        for event, step in exit.get("sent", ()):
            self.context.send_event(event, step)

    def to_result(self, output: Any, result: Any) -> Any:
        if isinstance(output, list):
            return [self.to_result(each, None) for each in output]
        if not output:
            return None
        ((name, fields), *_) = output.items()
        known = self._returns() | {type(result).__name__: type(result)}
        if name not in known:
            raise ValueError(f"{self.name} no longer returns {name}")
        return events.build(known[name], fields, result)


def _is_client(cls: type) -> bool:
    """An object of another package, such as a model or an index, whose calls are recorded in their turn."""
    module = sys.modules.get(cls.__module__)
    is_standard = code_origin.package_of(cls.__module__) in sys.stdlib_module_names
    return not is_standard and code_origin.is_library(getattr(module, "__file__", None) or "")
