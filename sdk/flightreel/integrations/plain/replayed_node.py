"""The replay rules for one call of a graph or node function: serve it, execute it or refuse."""

from functools import partial
from typing import Any, NoReturn

from flightreel import values
from flightreel.core import spanformat
from flightreel.core.errors import Refused, RefusedValue
from flightreel.core.slots import Slot
from flightreel.core.spanformat import Json, Origin, Status
from flightreel.debugging.drive import Waits
from flightreel.integrations.plain.execution import ARGUMENTS, CODE, RETURNED, RETURNS, SELF, state_of
from flightreel.integrations.plain.function import Arguments, Function
from flightreel.integrations.plain.pausable_node import PausableNode
from flightreel.integrations.plain.siblings import Match, Siblings, describe, ended_before
from flightreel.recording import LiveStep
from flightreel.recording.context import entered
from flightreel.replay import clock
from flightreel.replay.session import Session
from flightreel.schema.replays import Caveat
from flightreel.schema.runs import StepDetail
from flightreel.values import sharing
from flightreel.values.diff import same
from flightreel.values.fingerprint import code_hash
from flightreel.values.markers import CUT, is_withheld, tag_of
from flightreel.values.merge import merged, overwrite

DIRECT: Slot[Function] = Slot()
"""On the session: the function that is called without its graph's function running."""
ADVICE = "Replay from an earlier step, or from the graph's own."
_TURN_SECONDS = 1


class ReplayedNode(PausableNode):
    def __init__(
        self,
        function: Function,
        args: tuple[Any, ...],
        kwargs: Arguments,
        parent: LiveStep | None,
        session: Session,
    ) -> None:
        super().__init__(function, args, kwargs, parent)
        self.session = session
        self.direct = session.slots.get(DIRECT) is function and parent is not None and parent.parent is None
        self.siblings = Siblings.of(session, parent) if parent and not self.direct else None
        self.recorded: StepDetail | None = None
        self._served = False

    def can_stop(self) -> bool:
        return not self._served and super().can_stop()

    def before(self) -> Waits[None]:
        session = self.session
        session.raise_if_stopped()
        try:
            served = self._served = self._plan()
        except values.InvalidValue as invalid:
            session.stop(RefusedValue(f"The input or result of {self.function.name} does not fit", invalid))
        self.marks = (
            session.attributes(self.recorded, Origin.RECORDED if served else Origin.EXECUTED) | self.marks
        )
        if served and self.siblings and self.recorded and (ahead := self.siblings.ahead_of(self.recorded)):
            # The caller may take results as they come, so they come in the recorded order.
            yield partial(ahead.wait, _TURN_SECONDS)
        yield from super().before()
        self.step.recorded = self.recorded

    def _plan(self) -> bool:
        """Decides what this call is, and prepares it. True if it is served."""
        session, siblings = self.session, self.siblings
        if session.recording is None:
            self._plan_mock()
            return False
        if self.parent is None or self.direct:
            match = Match(session.recording.detail(session.path[self.direct]), [])
        elif siblings:
            match = self._claim(siblings)
        else:
            return False
        recorded = self.recorded = match.recorded
        goal = siblings.goal if siblings else None
        if siblings and goal and not session.reached:
            self._check_as_recorded(match, siblings, goal)
        if recorded and (session.is_target(recorded) or session.encloses_target(recorded)):
            if siblings:
                siblings.goal_lane = self._job()
                self._restore(recorded, match)
            if session.is_target(recorded):
                self._choose()
            return False
        if recorded and siblings and goal and not match.changes and self._may_serve(recorded, siblings, goal):
            self._serve(recorded)
            return True
        return False

    def _claim(self, siblings: Siblings) -> Match:
        return siblings.claim(self.function, values.encode(self.shown_input()), reached=self.session.reached)

    def _plan_mock(self) -> None:
        session, names = self.session, self.session.mock_path
        if session.reached:
            return
        if not names or (self.parent and self.function.name == names[-1]):
            self._choose()
        elif self.parent and self.function.name not in names:
            self._refuse(
                f"{self.function.name} runs before {names[-1]}, and a mock start has no result for it. "
                f"Start {names[-1]} alone, or replay from a recorded run."
            )

    def _choose(self) -> None:
        request = self.session.request
        if request.input is not None:
            self.apply_edit(request.input)
            captured = self.recorded.state.input if self.recorded else None
            if isinstance(captured, dict) and not same(captured | request.input, captured):
                self.marks[spanformat.EDITED] = True
        self.choose()

    def _check_as_recorded(self, match: Match, siblings: Siblings, goal: StepDetail) -> None:
        name, recorded = self.function.name, match.recorded
        if recorded is None:
            self._refuse_drift(f"{name} is now called before {goal.name}, and the recording has no such call")
        if skipped := siblings.skipped_before(recorded):
            self._refuse_drift(f"{skipped.name} is no longer called before {name}")
        if is_withheld(recorded.state.output) and recorded.id != goal.id:
            what = f"The result of {name} was withheld by payload_of, and {goal.name} comes after it."
            self.session.lose(what, f"Replay from {name}, from the graph's own step, or with --only.")
        if match.changes and recorded.id != goal.id:
            self._refuse_drift(f"{name} is no longer called as recorded: {describe(match.changes[0])}")
        if self.inline and CODE not in goal.entry and ended_before(goal, recorded):
            self._refuse_drift(f"{name} is now called before {goal.name}, and was recorded after it")

    def _restore(self, recorded: StepDetail, match: Match) -> None:
        """Gives the step its captured input, whatever today's caller has passed."""
        captured = recorded.state.input
        if not isinstance(captured, dict):
            return
        edit = self.session.request.input if self.session.is_target(recorded) else None
        edited = edit if isinstance(edit, dict) else {}
        kept = {
            name: json for name, json in captured.items() if self.function.takes(name) and name not in edited
        }
        arguments = values.decode(kept)
        sharing.relink(arguments, recorded.entry.get(sharing.ENTRY_SHARED))
        self.replace(arguments)
        if match.changes:
            change = describe(match.changes[0])
            detail = f"It ran on the captured input, though today's caller passes another: {change}."
            self.session.note(Caveat(kind="code_changed", name=self.function.name, detail=detail))

    def _may_serve(self, recorded: StepDetail, siblings: Siblings, goal: StepDetail) -> bool:
        output = recorded.state.output
        if self.function.is_generator and (
            not isinstance(output, list) or (output and tag_of(output[-1]) == CUT)
        ):
            return False
        abandoned = recorded.status is Status.CANCELLED and self.function.is_generator
        if ended_before(recorded, goal):
            return recorded.status is Status.OK or abandoned or spanformat.EXIT_EXCEPTION in recorded.exit
        # It ran beside the chosen step or after it. What it did to shared objects may depend on that step.
        if recorded.status is not Status.OK or self._mutations(recorded):
            return False
        if self.instance is not None and not same(
            values.encode(state_of(self.instance)), recorded.entry.get(SELF)
        ):
            return False
        if not self.session.reached:
            return True
        if self.inline or self._job() == siblings.goal_lane:
            return False
        # Whether two threads or tasks overlap is chance, so one that came later is still independent.
        independent = CODE in goal.entry and recorded.entry.get(CODE) == code_hash(self.function.fn)
        return independent or not ended_before(goal, recorded)

    def _job(self) -> object:
        """Like `lane`, but tells apart the jobs that one pool thread runs."""
        return self.lane, _Identity(entered.get())

    def _mutations(self, recorded: StepDetail) -> list[tuple[Any, Json]]:
        """Each live object that the recorded step changed in place, with what it became."""
        before = recorded.state.input if isinstance(recorded.state.input, dict) else {}
        found = [
            (self.arguments[name], after)
            for name, after in recorded.exit.get(ARGUMENTS, {}).items()
            if name in self.arguments and not same(before.get(name), after)
        ]
        if self.instance is not None and not same(recorded.entry.get(SELF), recorded.exit.get(SELF)):
            found.append((state_of(self.instance), recorded.exit[SELF]))
        return found

    def _serve(self, recorded: StepDetail) -> None:
        exit, name = recorded.exit, self.function.name
        returns = exit.get(RETURNS)
        mutations = [(live, values.decode(after)) for live, after in self._mutations(recorded)]
        output = (
            self.arguments[returns] if returns in self.arguments else values.decode(recorded.state.output)
        )
        error = values.decode(exit.get(spanformat.EXIT_EXCEPTION))
        if returns is None:
            self.session.note_lost(name, "result", values.lossy_paths(recorded.state.output))

        def ending() -> Any:
            for live, after in mutations:
                overwrite(live, merged(after, live))
            if recorded.status is Status.CANCELLED:
                self._refuse_drift(f"{name} is now read further than it was recorded")
            if error is not None:
                raise error
            return values.decode(exit.get(RETURNED)) if self.function.is_generator else output

        self.stand_in(output, ending)

    def finish(self, result: Any) -> None:
        below = Siblings.of(self.session, self.step) if self.session.encloses_target(self.recorded) else None
        if below and below.goal and DIRECT not in self.session.slots and (missing := below.never_called()):
            refusal = self._drift(f"{missing.name} is no longer called before {below.goal.name}")
            super().fail(refusal)
            self.session.stop(refusal)
        super().finish(result)
        self._catch_up()
        self.ended(self.output(result))

    def fail(self, error: BaseException) -> None:
        super().fail(error)
        self._catch_up()
        if isinstance(error, GeneratorExit):
            self.ended(self.output(None))
        elif not self.signalled:
            self.ended(error=error)

    def _catch_up(self) -> None:
        if self.parent and self.recorded and self.siblings:
            self.siblings.ended(self.recorded)
            clock.resume(self.parent, self.recorded.end_ns)

    def _drift(self, what: str) -> Refused:
        return Refused(f"{what}. {ADVICE}")

    def _refuse_drift(self, what: str) -> NoReturn:
        self.session.stop(self._drift(what))

    def _refuse(self, why: str) -> NoReturn:
        self.session.stop(Refused(why))


class _Identity:
    def __init__(self, value: object) -> None:
        self.value = value

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Identity) and other.value is self.value
