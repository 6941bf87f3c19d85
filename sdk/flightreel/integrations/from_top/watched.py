"""A framework's step that a person may stop, and one in a replay."""

from functools import partial
from typing import Any

from flightreel import values
from flightreel.calls.matching import BY_TURN
from flightreel.core.slots import Slot
from flightreel.core.spanformat import Json, Kind
from flightreel.debugging.drive import Waits
from flightreel.integrations.from_top.execution import KEPT, STATE, StepExecution
from flightreel.integrations.plain.function import Arguments
from flightreel.integrations.plain.pausable_node import PausableNode
from flightreel.integrations.plain.replayed_node import ReplayedNode
from flightreel.integrations.plain.siblings import Match, Siblings, ended_before
from flightreel.schema.runs import StepDetail
from flightreel.values.merge import merged

OUTPUT: Slot[Any] = Slot()
"""On the session: the output of its root."""
_TURN_SECONDS = 1
_MET: Slot[list[object]] = Slot()


class PausableStep(StepExecution, PausableNode):
    def can_stop(self) -> bool:
        """An agent and its one node have the same name, and a breakpoint means the node."""
        return self.described.kind is Kind.NODE and super().can_stop()

    def replace(self, arguments: Arguments) -> bool:
        changed = self._set_state(arguments)
        return (
            super().replace({key: new for key, new in arguments.items() if key in self.arguments}) or changed
        )

    def _set_state(self, given: Arguments) -> bool:
        live = self.function.state()
        state = {key: merged(new, live[key]) for key, new in given.items() if key in live}
        if state := {key: new for key, new in state.items() if new is not live[key]}:
            self.described.set_state(state)
        return bool(state)


class ReplayedStep(PausableStep, ReplayedNode):
    def start(self, marks: dict[str, Any] | None = None) -> None:
        super().start(marks)
        self.step.slots[BY_TURN] = True

    def wait_for_turn(self) -> Waits[None]:
        """What nodes side by side add to a conversation must come in the recorded order."""
        if self.siblings and self.recorded and (ahead := self.siblings.overtook(self.recorded)):
            yield partial(ahead.wait, _TURN_SECONDS)

    def after(self, result: Any) -> Waits[Any]:
        self.session.raise_if_stopped()  # frameworks lose the exceptions of their tasks
        return super().after(result)

    def finish(self, result: Any) -> None:
        if self.parent is None:
            self.session.slots[OUTPUT] = result
        super().finish(result)

    def pause(self, asked: Any) -> None:
        if self.parent is None:
            self.session.slots[OUTPUT] = asked
        super().pause(asked)
        self._catch_up()
        self.ended(asked)

    def _plan(self) -> bool:
        if self.parent is None and (recording := self.session.recording):
            self._restore(recording.detail(self.session.path[0]), Match(None, []))
        first = self._meets_owner()
        served = super()._plan()
        recorded = self.recorded
        if first and recorded and not served and not self.session.is_target(recorded):
            self._set_state(values.decode(recorded.state.input))
        return served

    def _meets_owner(self) -> bool:
        owner, met = self.described.owner, self.session.slots.setdefault(_MET, [])
        if owner is None or any(each is owner for each in met):
            return False
        met.append(owner)
        return True

    def _plan_mock(self) -> None:
        if self.session.mock_path and self.described.kind is Kind.GRAPH:
            return  # it may have the name of its node
        super()._plan_mock()

    def _choose(self) -> None:
        if self.session.recording or not self.session.mock_path:
            return super()._choose()
        # A mock input is shared between the graph and the node.
        given = self.session.request.input
        self.apply_edit({key: json for key, json in (given or {}).items() if self.function.takes(key)})
        return self.choose()

    def _claim(self, siblings: Siblings) -> Match:
        """State is restored and not matched: nodes that run side by side race for it."""
        match = super()._claim(siblings)
        state = self.function.state()
        match.changes = [each for each in match.changes if each.path.split(".")[0].split("[")[0] not in state]
        return match

    def _restore(self, recorded: StepDetail, match: Match) -> None:
        captured: Json = recorded.state.input
        if self.siblings and self.siblings.began_beside_another(recorded):
            # The other runs again, so what it had done to the state by then would be done twice.
            captured = {key: json for key, json in captured.items() if key in self.arguments}
        state = recorded.state.model_copy(update={"input": captured})
        super()._restore(recorded.model_copy(update={"state": state}), match)

    def _may_serve(self, recorded: StepDetail, siblings: Siblings, goal: StepDetail) -> bool:
        if not (KEPT in recorded.exit and self.described.servable and ended_before(recorded, goal)):
            return False
        # A client or a secret that it made can only be had by running it.
        had = set(values.lossy_paths(recorded.state.input))
        if values.lossy_paths(recorded.state.output) or set(values.lossy_paths(recorded.exit[STATE])) - had:
            return False
        return super()._may_serve(recorded, siblings, goal)

    def _serve(self, recorded: StepDetail) -> None:
        super()._serve(recorded)
        state, ending = values.decode(recorded.exit[STATE]), self.body

        def served() -> Any:
            self._set_state(state)
            self.described.repeat(values.decode(recorded.exit[KEPT]))
            return ending()

        self.body = served
