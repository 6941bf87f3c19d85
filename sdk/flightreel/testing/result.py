"""What an exported test asserts on."""

import json

from flightreel import values
from flightreel.core.spanformat import Json, Kind, Origin, Status
from flightreel.schema.recorded_run import NoSuchStep, RecordedRun
from flightreel.schema.runs import Step
from flightreel.testing.case import Fact
from flightreel.values import paths

_SHOWN = 200


class Calls(list[Json]):
    """Equal to a list of the same arguments in any order, since calls may run side by side."""

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, list):
            return NotImplemented
        left = list(self)
        for wanted in other:
            if wanted not in left:
                return False
            left.remove(wanted)
        return not left

    def __ne__(self, other: object) -> bool:
        return not self == other


class Replayed:
    """Values are plain JSON: a record is a dict, and a date or a decimal is text."""

    def __init__(self, recording: RecordedRun, output: Json, error: str | None) -> None:
        self._recording, self._output = recording, output
        self.error = error or ""
        """The application's error, such as `ValueError: no stock`. Empty if there was none."""

    def __repr__(self) -> str:
        return "<replay>"

    @property
    def path(self) -> list[str]:
        """The names of the nodes, in order."""
        steps = map(self._recording.get, self._recording.visits)
        return [step.name for step in steps if step and step.kind is Kind.NODE]

    def value(self, path: str = "", *, of: str | None = None) -> Json:
        """At a path of the result, or of the output of the step `of`: a name, or name#2."""
        __tracebackhide__ = True
        try:
            return values.untagged(paths.get(self._whole(of), path))
        except (values.InvalidValue, NoSuchStep) as error:
            raise AssertionError(f"In {f'the output of {of}' if of else 'the result'}: {error}") from None

    def has(self, path: str, *, of: str | None = None) -> bool:
        whole = self._whole(of)
        paths.split(path)
        try:
            paths.get(whole, path)
        except values.InvalidValue:
            return False
        return True

    def calls(self, name: str) -> Calls:
        """The arguments of each call of this tool, model, request or statement."""
        made = [s for s in self._recording.steps if s.name == name and s.kind not in (Kind.NODE, Kind.GRAPH)]
        return Calls(values.untagged(step.state.input) for step in self._recording.details(made))

    def _whole(self, step: str | None) -> Json:
        return self._recording.detail(self._recording.find(step)).state.output if step else self._output


def failed_code(run: RecordedRun) -> list[Step]:
    """The nodes and tools that ran and failed, in the order in which they ended."""
    ran = (s for s in run.steps if s.kind in (Kind.NODE, Kind.TOOL) and s.origin is Origin.EXECUTED)
    return sorted((s for s in ran if s.status is Status.FAILED), key=lambda step: step.end_ns or 0)


def observe(replayed: Replayed, fact: Fact) -> Fact | None:
    """The same place in this replay. None if it did not get that far."""
    try:
        if fact.step and replayed._recording.find(fact.step).status is not Status.OK:
            return None
    except NoSuchStep:
        return None
    if fact.step is None and replayed.error:
        return None
    present = replayed.has(fact.path, of=fact.step)
    value = replayed.value(fact.path, of=fact.step) if present else None
    return Fact(step=fact.step, path=fact.path, value=value, absent=not present)


def differences(replayed: Replayed, facts: list[Fact]) -> list[str]:
    lines = []
    for fact in facts:
        if (now := observe(replayed, fact)) and now != fact:
            place = f"{fact.step or 'result'}: {fact.path or '(whole value)'}"
            lines += [f"  {place}", f"    - {_shown(fact)}", f"    + {_shown(now)}"]
    return ["Against the recorded replay (-), this one (+) differs:", *lines] if lines else []


def _shown(fact: Fact) -> str:
    text = "(absent)" if fact.absent else json.dumps(fact.value, ensure_ascii=False)
    return text[:_SHOWN] + "…" * (len(text) > _SHOWN)
