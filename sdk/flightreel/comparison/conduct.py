"""What a run did from a chosen step on: what checks read, and what it took."""

import re
from collections.abc import Iterable

from flightreel.core import spanformat
from flightreel.core.errors import UserError
from flightreel.core.lazy import cached_property
from flightreel.core.spanformat import Json, Kind, Origin, Status
from flightreel.schema import expressions
from flightreel.schema.batches import Measures
from flightreel.schema.recorded_run import RecordedRun
from flightreel.schema.replays import Scope
from flightreel.schema.runs import Step

NAMES = ("input", "output", "path", "calls")
"""What a batch's check and field can read."""
_FUNCTION = re.compile(r"(?:[\w.]+|[^'\"`\[\]{}]+\.py):[^\W\d][\w.]*")


class Conduct:
    def __init__(self, recording: RecordedRun, chosen: Step, scope: Scope) -> None:
        self.recording, self._chosen, self._scope = recording, chosen, scope
        tops = [chosen]
        for step in recording.path(chosen)[1:] if scope == "downstream" else []:
            tops += later_siblings(recording, step)
        inside = {each.id: each for step in tops for each in (step, *recording.descendants(step))}
        self._steps = [inside[step_id] for step_id in recording.visits if step_id in inside]
        for later in recording.continuations if scope == "downstream" else ():
            self._steps += later.steps
        self.path = [step.name for step in self._steps if step.kind is Kind.NODE]
        self.tools = [step for step in self._steps if step.kind is Kind.TOOL]

    @cached_property
    def document(self) -> Json:
        recording, whole = self.recording, self._scope == "downstream"
        ending = [recording, *recording.continuations][-1].root if whole else self._chosen
        first, last, *tools = recording.details([self._chosen, ending, *self.tools])
        output = last.exit.get(spanformat.EXIT_STATE, last.state.output) if whole else last.state.output
        calls = [{"name": tool.name, "arguments": tool.state.input} for tool in tools]
        return expressions.document(
            dict(zip(NAMES, (first.state.input, output, self.path, calls), strict=True))
        )

    def measures(self, original: RecordedRun | None = None) -> Measures:
        """With its `original`, a replay's served steps count for the model calls that they stand for."""
        recorded = {step.id: step for step in original.with_continuations()} if original else {}
        models: list[Step] = []
        for step in self._steps:
            served = recorded.get(step.replays_step or "") if step.origin is Origin.RECORDED else None
            if original and served and not self.recording.children(step):
                models += _models([served, *original.descendants(served)])
            else:
                models += _models([served or step])
        return Measures(
            tokens=_tokens(models),
            latency_ms=sum((step.end_ns or step.start_ns) - step.start_ns for step in models) / 1e6,
            calls=[(step.run_id, step.id) for step in models if _tokens([step])],
        )


def live_tokens(replay: RecordedRun) -> int:
    return _tokens(step for step in _models(replay.steps) if step.origin in (Origin.EXECUTED, None))


def _models(steps: Iterable[Step]) -> list[Step]:
    return [step for step in steps if step.kind is Kind.MODEL and not step.duplicate]


def _tokens(steps: Iterable[Step]) -> int:
    return sum(step.prompt_tokens + step.completion_tokens for step in steps)


def visit_to_try(steps: Iterable[tuple[str, str, str]]) -> tuple[str, bool] | None:
    """The first failed visit of a name, else its last, and whether that is a tool's.

    Takes the id, kind and status of the steps that have the name, in start order. A node goes before a tool.
    """
    named = list(steps)
    for wanted in (Kind.NODE, Kind.TOOL):
        if visits := [(step_id, status) for step_id, kind, status in named if kind == wanted]:
            failed = (step_id for step_id, status in visits if status == Status.FAILED)
            return next(failed, visits[-1][0]), wanted is Kind.TOOL
    return None


def is_python(check: str) -> bool:
    """Whether it reads `module:function`, as no JMESPath expression does."""
    return bool(_FUNCTION.fullmatch(check))


def require_readable(role: str, expression: str | None) -> None:
    """Refuses a check or a field that could say nothing."""
    try:
        unknown = expressions.first_names(expression).difference(NAMES) if expression else set()
    except expressions.BadExpression as error:
        raise UserError(f"The {role} {error}") from None
    if unknown:
        raise UserError(
            f"The {role} reads {min(unknown)!r}, but only {', '.join(NAMES)} are there. "
            f"Write output.{min(unknown)} for a field, text in single quotes and numbers in backticks."
        )


def later_siblings(recording: RecordedRun, step: Step, *, side_by_side: bool = False) -> list[Step]:
    """Among nodes that ran side by side, it is not the race that says which are later."""

    def is_later(other: Step) -> bool:
        if step.superstep is None or other.superstep is None:
            return other.start_ns > step.start_ns
        return other.superstep > step.superstep or (side_by_side and other.superstep == step.superstep)

    siblings = recording.children(recording.get(step.parent_id))
    return [other for other in siblings if other.id != step.id and is_later(other)]
