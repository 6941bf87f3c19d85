"""In a replay, a framework's own request for approval is a pause, answered like any other."""

from itertools import pairwise

from flightreel import values
from flightreel.calls.call import CALL_ID
from flightreel.core import spanformat
from flightreel.core.spanformat import Kind, Origin
from flightreel.debugging import breakpoints
from flightreel.debugging.drive import Waits
from flightreel.integrations.agent_runs.restore import ReplayedRun
from flightreel.integrations.agent_runs.run import ANSWERS, ApprovalRequest
from flightreel.schema.replays import Caveat, Decision, Question
from flightreel.schema.runs import StepDetail

_WHY = {
    "approval": "The agent needs approval for this call.",
    "result": "The agent needs this call's result from outside.",
    "answer": "The graph in this tool was interrupted.",
}


def decide(run: ReplayedRun, ask: ApprovalRequest) -> Waits[Decision]:
    """`continue` approves, `reject` denies, and `answer` gives the result or the interrupt's answer."""
    given = run.plan.recorded.entry.get(ANSWERS, {}) if run.point and run.point.pending and run.plan else {}
    if ask.call_id in run.answered:
        return Decision(action="continue")
    if ask.call_id in given and ask.wants != "answer":
        return Decision.model_validate(given[ask.call_id])

    session, paused = run.session, run.paused_like(ask)
    run.record_ask(ask)
    recorded = None
    if paused:
        run.use_up(paused)
        recorded = _recorded_decision(run, paused)
    if recorded and not session.attended:
        detail = "It asked what it asked in the recording, and was given the recorded answer."
        session.note(Caveat(kind="answer_reused", name=ask.name, detail=detail))
        decision = recorded
    else:
        decision = yield from _ask(run, ask, recorded)
    if run.chosen_call == ask.call_id and decision.action in ("reject", "answer"):
        session.begin_chosen()
    if ask.wants == "answer" or decision.action == "reject":
        return decision
    if decision.action == "answer":
        marks = {spanformat.ORIGIN: Origin.STUBBED.value, **breakpoints.edit_attributes(decision)}
        run.answered[ask.call_id] = result = values.decode(decision.value)
        run.tool_step(ask, marks).finish(result)
    elif decision.value is not None:
        run.edited[ask.call_id] = decision.value
    return decision


def _ask(run: ReplayedRun, ask: ApprovalRequest, recorded: Decision | None) -> Waits[Decision]:
    step = run.node.step if run.node else run.step
    shown, offer = (
        values.encode(ask.arguments),
        recorded.value if recorded and recorded.action == "answer" else None,
    )
    question = Question(
        run_id=step.run_id,
        step_id=step.id,
        reason="interrupt",
        name=ask.name,
        kind=Kind.TOOL,
        value=shown,
        recorded_input=shown if recorded else None,
        recorded_output=offer,
        detail=_WHY[ask.wants],
    )

    def read(decision: Decision) -> Decision:
        if decision.action in ("answer", "reject"):
            return decision
        value = None if decision.value == shown else decision.value
        if ask.wants == "approval" and isinstance(value, dict | None):
            return decision.model_copy(update={"value": value})
        if ask.wants != "approval" and (value is not None or offer is not None or ask.wants == "answer"):
            value = next(each for each in (value, offer, True) if each is not None)
            return decision.model_copy(update={"action": "answer", "value": value})
        unfit = "A tool's arguments are an object." if ask.wants == "approval" else "Give its result."
        raise ValueError(unfit)

    return run.session.decide(question, step, read)


def _recorded_decision(run: ReplayedRun, paused: StepDetail) -> Decision | None:
    """What the run that resumed the paused one was given."""
    recording = run.session.recording
    assert recording
    runs = [recording, *recording.continuations]
    for earlier, later in pairwise(runs):
        if earlier.run.id == paused.run_id:
            answers = recording.detail(later.root).entry.get(ANSWERS, {})
            answer = answers.get(paused.attributes.get(CALL_ID))
            return Decision.model_validate(answer) if answer else None
    return None
