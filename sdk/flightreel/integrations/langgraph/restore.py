"""Starts one invocation of a graph in a replay: restored, made up, or as its caller asked."""

from __future__ import annotations

from typing import Any

from langgraph._internal._config import patch_configurable
from langgraph.errors import GraphBubbleUp, ParentCommand
from langgraph.types import Command

from flightreel import values
from flightreel.core.slots import Slot
from flightreel.core.spanformat import Json, Kind, Origin
from flightreel.integrations.langgraph import edits, mock_start, names, snapshot
from flightreel.integrations.langgraph.interrupts import Interrupts
from flightreel.integrations.langgraph.invocation import Invocation
from flightreel.integrations.langgraph.pausable_node import Ending, PausableNode
from flightreel.integrations.langgraph.plan import Plan
from flightreel.integrations.langgraph.replayed_node import ReplayedNode
from flightreel.integrations.langgraph.snapshot import Snapshot
from flightreel.integrations.langgraph.task import TaskRun
from flightreel.integrations.langgraph.visits import Visit, Visits, precedes
from flightreel.integrations.langgraph.writes import task_key
from flightreel.recording import Encoded, LiveStep
from flightreel.replay.session import Session
from flightreel.schema.replays import Caveat
from flightreel.schema.runs import Step
from flightreel.values import sharing
from flightreel.values.diff import same

_RESTORATION: Slot[Restoration] = Slot()


class Restoration:
    def __init__(self, session: Session, invocation: Invocation) -> None:
        invocation.restoration = self
        self.session = session
        self.plan = Plan.of(session)
        self.invocation = invocation
        self.is_root = invocation.parent is None and self.plan.root is invocation.graph
        self.recorded: Step | None = None
        self.restored = False
        """Whether it begins at a superstep, rather than with its input."""
        self.toward: Step | None = None
        """Its recorded node that is the chosen step, or encloses it."""
        self.mock_path: list[str] = []
        """In a mock start, the names that lead from this graph to the chosen node."""
        self.all_live = True
        """False where the chosen step has not led to this graph, whose nodes may then be served."""
        self.is_chosen = False
        self.edit_is_applied = False
        self.carried: dict[str, tuple[Json, Json]] = {}
        """State keys that a person changed during a recorded pause: their values before and after."""
        self.visits = Visits()
        self.interrupts = Interrupts(self)
        self._calls: dict[str, Visits] = {}
        self._finished: dict[tuple[str, str | None], list[Any]] = {}
        self._fed: set[str] = set()
        """Channels that executed nodes have written to since those last started a node."""
        self._sends: list[Any] = []
        self._led_to: set[str] = set()

    def start(self) -> None:
        session, invocation = self.session, self.invocation
        session.raise_if_stopped()
        if self.is_root:
            self.plan.root = None
        self.recorded = self._counterpart()
        self.is_chosen = session.is_target(self.recorded)
        shown = invocation.loop.input
        if session.recording is None:
            self._start_mock()
        elif self.recorded:
            shown = self._start_recorded(self.recorded)
        else:
            self._note_no_memory()
        edited = self.is_chosen and bool(session.recording) and session.request.input is not None
        invocation.start(shown, session.attributes(self.recorded, Origin.EXECUTED, edited=edited))
        invocation.step.recorded = self.recorded
        invocation.step.slots[_RESTORATION] = self
        self.interrupts.take_over()
        if self.is_chosen:
            session.begin_chosen()

    @property
    def is_at_first_step(self) -> bool:
        """Whether the superstep now running is the one that was restored."""
        return self.restored and self.invocation.first_step == int(self.invocation.loop.step)

    @property
    def outer(self) -> Restoration | None:
        """That of the graph whose node this one runs in."""
        step = self.invocation.parent
        while step and _RESTORATION not in step.slots:
            step = step.parent
        return step.slots[_RESTORATION] if step else None

    def _counterpart(self) -> Step | None:
        session, parent, name = self.session, self.invocation.parent, self.invocation.name
        if parent is None:
            return session.counterpart(None, Kind.GRAPH, name) if self.is_root else None
        if session.recording is None or parent.recorded is None:
            return None
        named = session.recorded_below(parent.recorded, Kind.GRAPH, name)
        if not named:
            graphs = session.recorded_below(parent.recorded, Kind.GRAPH)
            is_renamed = len(graphs) == 1 and self._is_renamed(graphs[0])
            return graphs[0] if is_renamed and session.claim(graphs[0]) else None
        if len(named) > 1:
            # Graphs that ran side by side started in any order, so their inputs tell them apart.
            given = values.encode(self.invocation.loop.input)
            for step in self.plan.with_input(named, given, lambda step: not session.is_claimed(step)):
                if session.claim(step):
                    return step
        return session.counterpart(parent, Kind.GRAPH, name)

    def _is_renamed(self, recorded: Step) -> bool:
        toward = self.session.toward_target(recorded)
        return toward is not None and toward.name in self.invocation.graph.nodes

    def _start_mock(self) -> None:
        self.mock_path = mock_start.path_for(self)
        self.is_chosen = self.is_root and not self.mock_path
        if self.mock_path:
            self._restore(mock_start.snapshot(self.plan, self.invocation.graph, self.mock_path))

    def _start_recorded(self, recorded: Step) -> Any:
        """Returns what the step shows as its input."""
        session, plan, loop = self.session, self.plan, self.invocation.loop
        assert plan.history
        nodes = plan.history.nodes_of(recorded)
        toward = session.toward_target(recorded)
        if toward and toward.kind is Kind.NODE:
            self.toward, self.all_live = toward, False
            found = plan.snapshot(self.invocation.graph, recorded, toward)
            self.visits = Visits(step for step in nodes if _is_ahead(step, toward, found.step))
            return self._restore_recorded(recorded, found)
        self.visits = Visits(nodes)
        self.all_live = not self._precedes_target(recorded)
        if self.is_chosen or toward:
            return self._restore_recorded(recorded, self._entry(recorded))
        given = loop.input
        if self._needs_memory():
            found = self._entry(recorded)
            if self._has_own_memory() if found.due is None else self._resumes_too(recorded):
                self._restore(found)
        return given

    def _entry(self, recorded: Step) -> Snapshot:
        assert self.session.recording and self.plan.history
        with self.plan.refusing(f"The recorded state does not fit today's {recorded.name}", supplied=False):
            found = snapshot.of_graph(self.invocation.graph, self.plan.detail(recorded))
            if found.due is not None:
                nodes = self.session.recording.children(recorded)
                wave = self.session.recording.details(
                    [step for step in nodes if step.superstep == found.step]
                )
                snapshot.add_wave(self.invocation.graph, found, wave)
        self.session.note_lost(recorded.name, "state", values.lossy_paths(self.plan.supply(found)))
        return found

    def _precedes_target(self, recorded: Step) -> bool:
        parent = self.invocation.parent
        return bool(parent and precedes(recorded, self.session.toward_target(parent.recorded)))

    def _needs_memory(self) -> bool:
        """Whether it may have begun with a state that only its checkpointer held."""
        loop, outer = self.invocation.loop, self.outer
        if loop.checkpoint["channel_versions"]:
            return False
        return self._has_own_memory() or bool(outer and outer.is_at_first_step)

    def _has_own_memory(self) -> bool:
        graph, loop = self.invocation.graph, self.invocation.loop
        return loop.checkpointer is not None and (graph.checkpointer is True or not loop.is_nested)

    def _resumes_too(self, recorded: Step) -> bool:
        """LangGraph ignores the input of a graph that resumes, which would drop an edit."""
        given = self.invocation.loop.input
        if given is None or isinstance(given, Command):
            return True
        return self.plan.alike(self.plan.detail(recorded).state.input, values.encode(given))

    def _note_no_memory(self) -> None:
        if self._has_own_memory() and not self.invocation.loop.checkpoint["channel_versions"]:
            detail = "The recording has no such invocation, so it started without its thread's memory."
            self.session.note(Caveat(kind="miss", name=self.invocation.name, detail=detail))

    def _restore_recorded(self, recorded: Step, found: Snapshot) -> Any:
        """Restore a graph that holds the chosen step, or is it."""
        loop, json = self.invocation.loop, self.plan.detail(recorded).state.input
        at_start = found.from_graph
        loop.input = None
        if at_start:
            with self.plan.refusing(f"The input does not fit {recorded.name}"):
                loop.input = self._input(json, resumed=found.due is not None)
            sharing.relink(loop.input, self.plan.detail(recorded).entry.get(sharing.ENTRY_SHARED))
        shown = loop.input if loop.input is not None else Encoded(json)
        self._restore(found)
        return shown

    def _input(self, json: Any, *, resumed: bool) -> Any:
        given, edit = snapshot.decoded(json), self.session.request.input
        if self.is_chosen and edit is not None and not same(edit, json):
            if resumed and not isinstance(given, Command):
                raise values.InvalidValue("", "This run did not start from its input: edit one of its nodes.")
            given = edits.graph_input(self.invocation.graph, edit, json, given)
            if isinstance(given, Command):
                self.plan.new_answer = given.resume
        self.session.note_lost(self.invocation.name, "input", values.lossy_paths(values.encode(given)))
        return given

    def _restore(self, found: Snapshot) -> None:
        loop = self.invocation.loop
        found.restore(loop)
        self.restored = found.due is not None
        self._finished, self.edit_is_applied = found.finished, found.is_edited
        loop.config = patch_configurable(loop.config, {names.RESUMING: self.restored})
        if self.restored:
            # Answers are handed to the very nodes that were given them.
            command = loop.input if isinstance(loop.input, Command) else Command()
            loop.input = (
                Command(update=command.update, goto=command.goto) if command.update or command.goto else None
            )

    def begin_superstep(self) -> None:
        tasks = self.invocation.loop.tasks.values()
        sends = self.invocation.loop.channels[names.TASKS]
        ours = set(map(id, self._sends))
        packets = sends.get() if sends.is_available() else []
        self._led_to = {
            task.id
            for task in tasks
            if (
                not self._fed.isdisjoint(task.triggers)
                if task.path[0] == names.PULL
                else id(packets[task.path[1]]) in ours
            )
        }
        self._fed -= {name for task in tasks for name in task.triggers}
        self._sends = []
        finished, self._finished = self._finished, {}
        for task in tasks:
            if (place := (task.name, task_key(task.path))) in finished:
                task.writes.extend([*map(tuple, finished[place]), (names.NO_WRITES, None)])

    def is_led_to(self, task: Any) -> bool:
        return self.all_live or task.id in self._led_to

    def lead_on(self, task: Any) -> None:
        """What this task starts is to be executed too."""
        for name, value in task.writes:
            if name == names.TASKS:
                self._sends.append(value)
            else:
                self._fed.add(name)

    def visit(self, run: TaskRun) -> Visit:
        if not run.is_call:
            return self.visits.take(run.task.name, run.key)
        calls = self._calls_of(run.parent)
        if visit := calls.take(run.task.name, run.key):
            return visit
        # Today's code makes more or fewer calls before this one.
        given = values.encode(run.shown_input())
        if (recorded := run.parent.recorded) and self.plan.history:
            named = self.plan.history.calls_named(recorded, run.task.name)
            for step in self.plan.with_input(named, given, calls.is_next):
                return calls.take(step.name, step.key)
        return []

    def _calls_of(self, parent: LiveStep) -> Visits:
        if parent.id not in self._calls:
            history = self.plan.history
            nodes = history.nodes_of(parent.recorded) if history and parent.recorded else []
            self._calls.setdefault(parent.id, Visits(nodes))
        return self._calls[parent.id]

    async def conduct(self, node: PausableNode) -> Ending:
        return await ReplayedNode(self, node).conduct()

    def reused(self, run: TaskRun) -> dict[str, Any]:
        """The marks of a `@task` that ended before its entrypoint paused, earlier in this replay."""
        visit = self.visit(run)
        return self.session.attributes(visit[0] if visit else None, Origin.RECORDED)

    def ended(self, error: BaseException | None) -> None:
        self.invocation.step.slots.pop(_RESTORATION, None)
        if not self.is_chosen:
            return
        if error is None and self.invocation.loop.status == "done":
            self.session.end_chosen(self.invocation.loop.output)
        elif isinstance(error, ParentCommand):
            self.session.end_chosen(error.args[0])
        elif isinstance(error, Exception) and not isinstance(error, GraphBubbleUp):
            self.session.end_chosen(error=error)


def _is_ahead(step: Step, toward: Step, superstep: int | None) -> bool:
    if step.parent_id != toward.parent_id:
        return True  # it is in a run that resumes this one
    if (step.name, step.key, step.superstep) == (toward.name, toward.key, toward.superstep):
        return step.start_ns >= toward.start_ns
    return superstep is None or (step.superstep or 0) >= superstep
