"""One call of a replay as it stands to the recording: whether it may be served or rehearsed."""

from dataclasses import dataclass, field

from flightreel import fence, values
from flightreel.calls import inner_graphs, names, rules, unseen_changes
from flightreel.calls.active import ENTRY_STATE
from flightreel.calls.call import Call
from flightreel.calls.matching import RecordedCalls
from flightreel.calls.probe import CODE_CHANGED, Match
from flightreel.core import spanformat
from flightreel.core.spanformat import Kind
from flightreel.replay.mode import Mode
from flightreel.replay.session import Session
from flightreel.schema.call_rules import Way
from flightreel.schema.runs import StepDetail


@dataclass(slots=True)
class Case:
    session: Session
    call: Call
    around: Mode
    """What the calls that are running around it mean for it."""
    recorded_calls: RecordedCalls | None
    match: Match = field(default_factory=lambda: Match(None, None))
    chosen: bool = False

    def may_serve(self, recorded: StepDetail) -> bool:
        session = self.session
        if self.call.runs_graph or self._must_be_entered():
            return False
        if session.offline:
            return not (recorded.attributes.get(spanformat.REHEARSED) and self._is_safe_to_test())
        if inner_graphs.have_changed(session, recorded) or (
            self.has_code() and unseen_changes.may_read_changed_file(session, self.call)
        ):
            self.match.equal, self.match.obstacle = False, CODE_CHANGED
            return False
        if self.chosen or self.around is Mode.LIVE or self.is_rehearsed_anyway():
            return False
        if self.call.kind is Kind.MODEL and session.request.live_models and session.reached:
            return False
        # A live tool that is handed a masked token could do nothing with it.
        return not (self.around is Mode.READ and values.lossy_paths(recorded.state.output))

    def will_be_held(self) -> bool:
        session, call, match, request = self.session, self.call, self.match, self.session.request
        if session.offline or call.runs_graph or call.is_invalid() or getattr(call, "decided", None):
            return False
        stubbed = names.naming(call, request.stubs) or (match.recorded and match.recorded.id in request.stubs)
        if stubbed or (self.chosen and request.output is not None):
            return False
        if match.equal and match.recorded and self.may_serve(match.recorded):
            return False
        return rules.way(call, request.allow, self.around, rehearsable=self.is_rehearsable()) is Way.HELD

    def has_code(self) -> bool:
        """Without it, as on an MCP server, there is nothing here to rehearse."""
        return self.call.kind is Kind.TOOL and self.call.code is not None

    def is_rehearsed_anyway(self) -> bool:
        could_be_served = self.match.equal and self.around is Mode.NODE and not self.chosen
        return (
            could_be_served
            and self.has_code()
            and unseen_changes.is_rehearsed_anyway(self.session, self.call)
        )

    def is_rehearsable(self) -> bool:
        if not self.has_code():
            return False
        if names.naming(self.call, self.session.request.rehearse) and fence.kernel_in_force():
            return True
        if self.chosen:
            return False
        return self._must_be_entered() or (self._needs_its_code() and fence.kernel_in_force())

    def is_rehearsed_in_test(self) -> bool:
        match = self.match
        if self._must_be_entered() or self.session.encloses_target(match.recorded):
            return True
        marked = match.equal and match.recorded and match.recorded.attributes.get(spanformat.REHEARSED)
        return bool(marked or self._needs_its_code()) and self._is_safe_to_test()

    def _needs_its_code(self) -> bool:
        """Its arguments are the recorded ones, but the recorded result will not do."""
        match = self.match
        if match.recorded is None:
            return False
        if self.session.encloses_target(match.recorded):
            return True
        if match.changes:  # a hand-off, for one, is given a state that any edit changes
            same_arguments = all(change.path.startswith(ENTRY_STATE) for change in match.changes)
            return (
                match.state is not None and same_arguments and self.call.steers(match.recorded.state.output)
            )
        return match.obstacle == CODE_CHANGED

    def _must_be_entered(self) -> bool:
        """It ran a graph that holds the chosen step, that asked a person, or that a test looks into."""
        session, recorded = self.session, self.match.recorded
        if not (self.recorded_calls and inner_graphs.steps_within(session, recorded)):
            return False
        if session.offline or session.encloses_target(recorded):
            return True
        return self.recorded_calls.ever_paused(self.call)

    def _is_safe_to_test(self) -> bool:
        return self.has_code() and (names.is_read_only(self.call) or fence.kernel_in_force())
