"""The replay rules for one node: skip it, serve it, or execute it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from langgraph.errors import GraphBubbleUp, GraphInterrupt, ParentCommand
from langgraph.types import Command, Send

from flightreel import values
from flightreel.core import spanformat
from flightreel.core.errors import Refused
from flightreel.core.lazy import cached_property
from flightreel.core.spanformat import Json, Origin, Status
from flightreel.debugging.drive import Waits
from flightreel.integrations.langgraph import built_state, edits, mock_start, names, snapshot, structure
from flightreel.integrations.langgraph.pausable_node import Ending, PausableNode, StandIn, without_timeout
from flightreel.integrations.langgraph.visits import precedes
from flightreel.integrations.langgraph.writes import HANDLER_KEY, portable
from flightreel.replay import ids
from flightreel.schema.replays import Caveat
from flightreel.schema.runs import StepDetail
from flightreel.values.diff import same
from flightreel.values.markers import is_withheld, loss_text

if TYPE_CHECKING:
    from flightreel.integrations.langgraph.restore import Restoration


class ReplayedNode:
    def __init__(self, restoration: Restoration, node: PausableNode) -> None:
        self.restoration, self.node = restoration, node
        self.session, self.plan = restoration.session, restoration.plan
        self.run = run = node.run
        self.graph = run.invocation.graph
        self.visit = restoration.visit(run)
        self.recorded = self.visit[0] if self.visit else None
        toward, step = restoration.toward, run.invocation.loop.step
        self.mocked = restoration.is_at_first_step and restoration.mock_path[:1] == [run.task.name]
        self.is_chosen = self.session.is_target(self.recorded) or (
            self.mocked and len(restoration.mock_path) == 1
        )
        self.on_path = self.is_chosen or self.mocked or self.session.encloses_target(self.recorded)
        # Negative before the superstep that holds the chosen step, and positive after it.
        self.since = step - (toward.superstep or 0) if toward and not run.is_call else 1

    async def conduct(self) -> Ending:
        session, node, run = self.session, self.node, self.run
        session.raise_if_stopped()
        run.task = without_timeout(run.task)  # a person may take any time to answer
        if self.since < 0:
            return await self._fast_forward()
        if self.since == 0 and not self.on_path:
            node.stand_in = self._failure_to_handle()
            if session.request.scope == "node" and not node.stand_in:
                return Ending()
        if self.is_chosen:
            self._take_input()
            node.choose()
        node.beside_chosen = self.since == 0 and not self.on_path
        if self.recorded and run.reads_state and not isinstance(run.task.input, dict):
            built_state.as_recorded(run, self.plan.detail(self.recorded))
        if self.restoration.carried and not run.is_call:
            self.restoration.interrupts.apply_carried(run)
        if node.can_stop():
            await node.wait(self._stop_before())
        origin = Origin.RECORDED if node.stand_in or self._serve() else Origin.EXECUTED
        if origin is Origin.RECORDED and self.visit:
            self.recorded = self.visit[-1]
        elif self.recorded and (self.on_path or self.restoration.is_at_first_step):
            self.restoration.interrupts.repeat_answers(run, self.plan.detail(self.recorded))
        ending = await self._attempts(origin)
        changed = origin is Origin.EXECUTED or spanformat.EDITED in node.marks or node.output_edited
        if not run.is_call and (changed or self.restoration.is_led_to(run.task)):
            self.restoration.lead_on(run.task)
        self._report(ending)
        return ending

    async def _attempts(self, origin: Origin) -> Ending:
        """As in LangGraph, a node that asked a question starts again once it has the answer."""
        run, node, interrupts = self.run, self.node, self.restoration.interrupts
        later = iter(self.visit[1:])
        while True:
            step = run.start({**self.session.attributes(self.recorded, origin), **node.marks})
            step.recorded = self.recorded
            if self.mocked:
                mock_start.hand_down(step, self.restoration.mock_path[1:])
            ending = await node.complete(step, await node.attempt(step))
            if not isinstance(ending.error, GraphInterrupt) or not interrupts.are_pauses(ending.error):
                return ending
            paused, self.recorded = self.recorded, next(later, None)
            await node.wait(interrupts.answer(run, step, ending.error, paused, self.recorded))
            self.recorded = self.recorded or (paused if self.session.encloses_target(paused) else None)

    def _stop_before(self) -> Waits[None]:
        node, run = self.node, self.run
        if not run.is_call and not self.restoration.is_at_first_step and self.since:
            yield from self.restoration.interrupts.static(
                run, "before", run.shown_input(), run.parent, node.decide_before, self.recorded
            )
        if not node.stand_in:
            yield from node.stop_before(run.parent)

    def _report(self, ending: Ending) -> None:
        if isinstance(ending.error, ParentCommand):
            self.node.ended(portable(ending.error.args[0], Command.PARENT))
        elif ending.error is None:
            self.node.ended(self.run.result(ending.result))
        elif not isinstance(ending.error, GraphBubbleUp):
            self.node.ended(error=ending.error)

    def _take_input(self) -> None:
        """The captured input, as edited. State was already restored, with the edit where it could be."""
        run, edit = self.run, self.session.request.input
        if self.recorded is None:
            return
        captured = self.plan.detail(self.recorded).state.input
        with self.plan.refusing(f"The input does not fit {run.task.name}"):
            if run.is_call:
                held = {name: json for name, json in captured.items() if not values.lossy_paths(json)}
                edits.apply(run, {name: held[name] for name in run.shown_input() if name in held})
            if edit is not None and not self.restoration.edit_is_applied:
                edits.apply(run, edit)
        if edit is not None and not same(edit, captured):
            self.node.marks[spanformat.EDITED] = True

    async def _fast_forward(self) -> Ending:
        """Rebuild, unseen, the state that a TracePolicy kept out of the chosen step's span."""
        assert self.restoration.toward
        self.node.stand_in = self._recorded_result(beside=True) if self.visit else None
        if self.node.stand_in is None:
            why = f"A TracePolicy withheld the input of {self.restoration.toward.name}"
            self.session.stop(
                Refused(f"{why}, and the recording lacks the result of {self.run.task.name} before it.")
            )
        return await self.node.attempt(self.run.invocation.step)

    def _failure_to_handle(self) -> StandIn | None:
        """If an error handler is what was chosen, the failure that it handled is repeated."""
        toward, run = self.restoration.toward, self.run
        handled = toward and toward.key == f"{HANDLER_KEY}{run.task.path[1]}" and run.key != toward.key
        return self._recorded_failure() if handled and self.visit else None

    def _recorded_failure(self) -> StandIn | None:
        json = self.plan.detail(self.visit[-1]).exit.get(spanformat.EXIT_EXCEPTION)
        error = snapshot.decoded(json)
        return StandIn(error=error) if isinstance(error, Exception) else None

    def _serve(self) -> bool:
        """Decide whether the recording answers for this node."""
        run, node = self.run, self.node
        if self.on_path or not self.visit or spanformat.EDITED in node.marks:
            return False
        if (run.key or "").startswith(HANDLER_KEY):
            return False
        beside = self.since == 0
        if not beside and not (self._was_reused() or (not self._is_led_to() and self._same_input())):
            return False
        if not run.is_call and (self._changes_in_place() or (not beside and self._has_memory())):
            return False
        if run.is_call and self.visit[-1].status is Status.FAILED:
            node.stand_in = self._recorded_failure()
        else:
            node.stand_in = self._recorded_result(beside)
        if node.stand_in and self._code_changed:
            detail = "Its code has changed, but nothing led to it, so its recorded result was used."
            self.session.note(Caveat(kind="code_changed", name=run.task.name, detail=detail))
        return node.stand_in is not None

    def _changes_in_place(self) -> bool:
        changed = self.plan.changed_in_place(self.visit[-1], self.graph)
        if not changed or not self.run.reads_state:
            return bool(changed)
        reads = self.graph.nodes[self.run.task.name].channels
        return not changed.isdisjoint([reads] if isinstance(reads, str) else reads)

    def _has_memory(self) -> bool:
        """Serving would leave behind a subgraph that keeps its own state from one visit to the next."""
        inner = structure.subgraph(self.graph.nodes[self.run.task.name])
        return inner is not None and inner.checkpointer is True

    def _is_led_to(self) -> bool:
        if not self.run.is_call:
            return self.restoration.is_led_to(self.run.task)
        return not precedes(self.visit[0], self.session.toward_target(self.run.parent.recorded))

    @cached_property
    def _last(self) -> StepDetail:
        return self.plan.detail(self.visit[-1])

    @cached_property
    def _input(self) -> Json:
        return values.encode(self.run.shown_input())

    def _same_input(self) -> bool:
        if names.WITHHELD in self._last.entry or not self.plan.alike(self._last.state.input, self._input):
            return False
        # A ToolNode is handed its calls, and reads the state for them by itself.
        spec = self.graph.nodes.get(self.run.task.name)
        return (
            self.run.is_call
            or not hasattr(getattr(spec, "bound", None), "tools_by_name")
            or self._same_state()
        )

    def _same_state(self) -> bool:
        invocation = self.run.invocation
        now = values.encode(invocation.layout.read_state(invocation.loop.channels))
        then = {name: json for name, json in snapshot.state_json(self._last).items() if name in now}
        return self.plan.alike(then, now)

    def _was_reused(self) -> bool:
        """Whether LangGraph did not run it then, and would not today."""
        # Only a `@task` is taken from a checkpoint, so no other step's payload need be loaded.
        if self.run.is_call and self.plan.detail(self.visit[0]).attributes.get(names.REUSED) == "checkpoint":
            return self._same_input()
        return self._same_cache_entry()

    def _same_cache_entry(self) -> bool:
        """A replay has no cache, but a hit that was recorded is one still."""
        key = self.run.task.cache_key
        if key is None or self._last.attributes.get(names.REUSED) != "cache" or self._code_changed:
            return False
        return self._last.entry.get(names.CACHE_ENTRY) == key.key or self._same_input()

    @cached_property
    def _code_changed(self) -> bool:
        recorded, name = self.restoration.recorded, self.run.task.name
        if recorded is None or self.run.is_call:
            return False
        shape = self.plan.detail(recorded).attributes.get(spanformat.GRAPH) or {}
        code = next((node.get("code") for node in shape.get("nodes", ()) if node["name"] == name), None)
        return code != structure.node_code(self.graph, name)

    def _recorded_result(self, beside: bool) -> StandIn | None:
        """None where the recording does not hold enough, or today's graph cannot take it."""
        last, run = self._last, self.run
        if last.status is not Status.OK or names.WITHHELD in last.exit:
            return None
        if is_withheld(last.state.output):
            self.session.lose(*loss_text(last.state.output, f"The result of {last.name}"))
        json = {"output": last.state.output, **last.exit}
        if not beside:
            json = ids.translate(json, last.state.input, self._input)
        try:
            result = values.decode(json)
        except values.InvalidValue:
            return None
        output, sent, routed = result["output"], result.get(names.SENT, []), result.get(names.ROUTED, [])
        if names.WRITES in result:
            stand_in = self._from_writes(result[names.WRITES], output)
        elif names.RAISED in result:
            stand_in = StandIn(error=ParentCommand(output))
        elif snapshot.missing_channel(self.graph, [*sent, *_commanded(output)]):
            return None
        else:
            stand_in = StandIn(output, sent, routed if self._routes_hold(routed, beside) else None)
        self.session.note_lost(run.task.name, "result", values.lossy_paths(last.state.output))
        return stand_in

    def _from_writes(self, writes: list[Any], output: Any) -> StandIn | None:
        if self.run.is_call:
            return StandIn(output)
        return (
            None
            if snapshot.missing_channel(self.graph, writes)
            else StandIn(output, writes, through_edges=False)
        )

    def _routes_hold(self, routed: list[Any], beside: bool) -> bool:
        """A router may read more of the state than its node does."""
        if len(self.run.writers) == 1 and not routed:
            return True
        if self._code_changed or snapshot.missing_channel(self.graph, routed):
            return False
        return beside or self._same_state()


def _commanded(output: Any) -> list[tuple[str, Any]]:
    """The writes that a node's own commands lead to."""
    given = output if isinstance(output, list | tuple) else [output]
    commands = [each for each in given if isinstance(each, Command) and each.graph != Command.PARENT]
    targets = [
        to for each in commands for to in ([each.goto] if isinstance(each.goto, str | Send) else each.goto)
    ]
    return [
        (names.TASKS, to) if isinstance(to, Send) else (f"{names.BRANCH}{to}", None)
        for to in targets
        if to != names.END
    ]
