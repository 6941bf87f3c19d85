"""Everything that the detail pane shows about one step. Each part is read only if a template asks."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from flightreel.core import spanformat
from flightreel.core.spanformat import Json, Kind
from flightreel.schema.data_calls import Query
from flightreel.schema.recorded_run import RecordedRun
from flightreel.schema.runs import Step, StepDetail
from flightreel_collector.collector import Collector
from flightreel_collector.insights.costs import Call, Pricing
from flightreel_collector.runs import annotations, chat, state
from flightreel_web.views import tracebacks
from flightreel_web.views.formats import moment

Part = Literal[
    "input", "output", "state", "chat", "attributes", "events", "links", "resource", "entry", "exit"
]
MESSAGES_PER_PAGE = 60
_DEEPEST_SUBGRAPH = 16
_ROWS_SHOWN = 200


@dataclass(frozen=True)
class Usage:
    prompt_tokens: int
    completion_tokens: int
    cost: float | None
    """None unless every call's price is known: a partial sum would pass for the whole."""


def usage_of(collector: Collector, steps: list[Step]) -> Usage:
    calls = [step for step in steps if (step.prompt_tokens or step.completion_tokens) and not step.duplicate]
    pricing = Pricing.of(collector) if calls else Pricing()
    costs = [pricing.cost(Call.of(call)) for call in calls]
    known = [amount for amount in costs if amount is not None]
    return Usage(
        sum(call.prompt_tokens for call in calls),
        sum(call.completion_tokens for call in calls),
        sum(known) if known and len(known) == len(costs) else None,
    )


@dataclass
class Payloads:
    """A step's values, by the names that their URLs use."""

    collector: Collector
    step: StepDetail

    @cached_property
    def chat(self) -> list[chat.Message]:
        return chat.conversation(self.step.state.input, self.step.state.output)

    @cached_property
    def state(self) -> state.StateChange:
        return state.state_change(self.collector, self.step.run_id, self.step.id)

    def part(self, name: Part) -> Json:
        match name:
            case "input" | "output":
                return getattr(self.step.state, name)
            case "state":
                return self.state.after
            case "chat":
                return [message.model_dump() for message in self.chat]
            case "events":
                return [
                    {
                        "name": event.name,
                        "time": moment(event.time_ns).isoformat(),
                        "attributes": event.attributes,
                    }
                    for event in self.step.events
                ]
            case _:
                return getattr(self.step, name)

    @property
    def output_is_state(self) -> bool:
        """Whether its paths are paths of the graph's state, which can be followed."""
        output = self.step.state.output
        return self._holds_state and isinstance(output, dict) and "goto" not in output

    @property
    def input_is_state(self) -> bool:
        return self._holds_state and self.step.entry.get(spanformat.ENTRY_INPUT_IS_STATE) is not False

    @property
    def _holds_state(self) -> bool:
        return self.step.kind in (Kind.NODE, Kind.GRAPH) and isinstance(self.step.state.input, dict)


@dataclass
class StepView(Payloads):
    recording: RecordedRun
    wanted_tab: str | None

    @cached_property
    def ancestors(self) -> list[Step]:
        return self.recording.path(self.step)[:-1]

    @property
    def node_path(self) -> list[str]:
        """Where it is in the graph's picture, which of an agent without nodes shows the calls."""
        nodes = [step.name for step in (*self.ancestors, self.step) if step.kind is Kind.NODE]
        return nodes[:_DEEPEST_SUBGRAPH] or ([self.step.name] if self.ancestors else [])

    @cached_property
    def visits(self) -> list[Step]:
        """In the order that `name#3` counts them on the command line."""
        step = self.step
        alike = [
            other for other in self.recording.steps if other.name == step.name and other.kind is step.kind
        ]
        return sorted(alike, key=lambda other: self.recording.visits[other.id]) if len(alike) > 1 else alike

    @property
    def visit(self) -> int:
        return self.recording.visits[self.step.id]

    @cached_property
    def usage(self) -> Usage:
        """Of a model call, its own; of another step, that of the calls inside it."""
        if self.step.kind is Kind.MODEL and (self.step.prompt_tokens or self.step.completion_tokens):
            return usage_of(self.collector, [self.step.model_copy(update={"duplicate": False})])
        return usage_of(self.collector, [self.step, *self.recording.descendants(self.step)])

    @property
    def first_chunk_ms(self) -> float | None:
        found = self.step.attributes.get(spanformat.FIRST_CHUNK_MS)
        return found if isinstance(found, int | float) else None

    @property
    def edited_by(self) -> object:
        return self.step.attributes.get(spanformat.EDITED_BY)

    @property
    def traceback(self) -> list[tracebacks.Block]:
        return tracebacks.fold(self.step.traceback or "", self.step.state.error)

    @cached_property
    def failed_inside(self) -> Step | None:
        """The node or tool to step through for this step's error: the innermost that it came from."""
        cause = self.recording.get(self.recording.run.cause_step_id)
        path = self.recording.path(cause) if cause else []
        if all(step.id != self.step.id for step in path):
            path = [*self.ancestors, self.step]
        return next((step for step in reversed(path) if step.kind in (Kind.NODE, Kind.TOOL)), None)

    @property
    def notes(self) -> list[annotations.Note]:
        notes = annotations.list_notes(self.collector, self.step.run_id)
        return [note for note in notes if note.step_id == self.step.id]

    @cached_property
    def query(self) -> Query | None:
        return Query.of(self.step, _ROWS_SHOWN)

    @cached_property
    def tabs(self) -> dict[str, str]:
        in_graph = any(step.kind is Kind.NODE for step in (self.step, *self.ancestors))
        offered = {
            "query": "Query" if self.query else "",
            "values": "Input and output",
            "state": "State" if in_graph or self.step.kind is Kind.GRAPH else "",
            "chat": "Chat" if self.chat else "",
            "logs": f"Logs ({len(self.step.logs)})" if self.step.logs else "",
            "details": "Details",
        }
        return {name: caption for name, caption in offered.items() if caption}

    @property
    def tab(self) -> str:
        if self.wanted_tab in self.tabs:
            return self.wanted_tab
        if self.query:
            return "query"
        if self.step.kind is Kind.MODEL and self.chat:
            return "chat"
        # A plain span has nothing to show but its attributes.
        bare = self.step.state.input is None and self.step.state.output is None
        return "details" if bare and self.step.kind in (Kind.OTHER, Kind.HTTP) else "values"

    def messages_shown(self, earlier_pages: int) -> range:
        return range(max(0, len(self.chat) - MESSAGES_PER_PAGE * (earlier_pages + 1)), len(self.chat))
