"""What a run's steps add up to. The result is the same in whatever order they are added."""

from collections import defaultdict
from typing import NamedTuple

from flightreel.core.spanformat import Kind, Status
from flightreel_collector.storage.usage import Usage

# Looking a member up on its enum is slow, and these are needed for every span.
_FAILED, _PAUSED, _MODEL = Status.FAILED.value, Status.PAUSED.value, Kind.MODEL.value


class StepFacts(NamedTuple):
    """A row of `steps`."""

    run_id: str
    id: str
    parent_id: str | None
    name: str
    kind: str
    status: str
    start_ns: int
    end_ns: int | None
    frame: int
    byte_offset: int
    error_type: str | None
    error_message: str | None
    model: str | None
    prompt_tokens: int
    completion_tokens: int
    cached_tokens: int
    response_id: str | None
    duplicate: bool
    superstep: int | None
    key: str | None
    origin: str | None
    edited: bool
    held: bool
    replays_step: str | None
    provider: str | None
    host: str | None
    extra_usage: str | None


class Tally:
    """Costs little for each step added, however many there are already."""

    def __init__(self) -> None:
        self.steps: dict[str, StepFacts] = {}
        self.failed: dict[str, StepFacts] = {}
        self._open: dict[str, StepFacts] = {}
        self.any_paused = False
        self.first_ns = 2**63
        self.last_ns = 0
        self.prompt_tokens = self.completion_tokens = 0
        self.usage = Usage()
        self.duplicates: set[str] = set()
        self._counted: set[str] = set()
        self._wrappers: set[str] = set()
        """Steps, arrived or not, that hold a model step with tokens."""
        self._calls: dict[str, list[StepFacts]] = defaultdict(list)
        self._unsettled: set[str] = set()

    def add(self, step: StepFacts) -> None:
        """An ended step may follow its own start record. Nothing else comes twice."""
        self.steps[step.id] = step
        if step.end_ns is None:
            self._open[step.id] = step
        else:
            self._open.pop(step.id, None)
        self.first_ns = min(self.first_ns, step.start_ns)
        self.last_ns = max(self.last_ns, step.end_ns or step.start_ns)
        if step.status == _FAILED:
            self.failed[step.id] = step
        elif step.status == _PAUSED:
            self.any_paused = True
        if _has_tokens(step):
            self._calls[_call_of(step)].append(step)
            self._unsettled.add(_call_of(step))
        if _has_tokens(step) or step.id in self._wrappers:
            self._mark_wrappers_above(step)

    def settle_tokens(self) -> set[str]:
        """Counts each model call once. Returns the steps that joined or left `duplicates`."""
        flipped = set()
        for call in self._unsettled:
            busy_until = -1
            for step in sorted(self._calls[call], key=lambda step: (step.start_ns, step.id)):
                # Views of one call overlap in time. A later call with the same response id does not.
                counts = step.id not in self._wrappers and step.start_ns >= busy_until
                if counts:
                    busy_until = max(step.end_ns or 0, step.start_ns + 1)
                if counts != (step.id in self._counted):
                    self._counted ^= {step.id}
                    sign = 1 if counts else -1
                    self.prompt_tokens += sign * step.prompt_tokens
                    self.completion_tokens += sign * step.completion_tokens
                    if step.kind == _MODEL:
                        self.usage.count(step, counts)
                if counts == (step.id in self.duplicates):
                    self.duplicates ^= {step.id}
                    flipped.add(step.id)
        self._unsettled.clear()
        return flipped

    def cause(self) -> StepFacts | None:
        """From the failure that ended last, down through the failed children that ended last."""
        if not self.failed:
            return None
        latest: dict[str | None, StepFacts] = {}
        for step in sorted(self.failed.values(), key=lambda step: (step.end_ns, -step.start_ns, step.id)):
            latest[step.parent_id if step.parent_id in self.failed else None] = step
        found = latest.pop(None, step)  # Steps in a cycle have no top.
        while found.id in latest:
            found = latest.pop(found.id)
        return found

    def last_open(self) -> StepFacts | None:
        """Where the run is, or was when its process died: the latest open step that holds no other."""
        holders = {step.parent_id for step in self._open.values()}
        innermost = (step for step in self._open.values() if step.id not in holders)
        return max(innermost, key=lambda step: (step.start_ns, step.id), default=None)

    def node_of(self, step: StepFacts) -> StepFacts:
        """The nearest node at or above a step, or else the step."""
        above: StepFacts | None = step
        visited = set()
        while above and above.id not in visited:
            if above.kind == Kind.NODE:
                return above
            visited.add(above.id)
            above = self.steps.get(above.parent_id or "")
        return step

    def _mark_wrappers_above(self, step: StepFacts) -> None:
        # A model call that a tool makes is a call of its own, even if a model step holds the tool.
        while step.kind != Kind.TOOL and step.parent_id and step.parent_id not in self._wrappers:
            self._wrappers.add(step.parent_id)
            if step.parent_id not in self.steps:
                return
            step = self.steps[step.parent_id]
            if _has_tokens(step):
                self._unsettled.add(_call_of(step))


def _has_tokens(step: StepFacts) -> bool:
    return bool(step.prompt_tokens or step.completion_tokens)


def _call_of(step: StepFacts) -> str:
    return step.response_id or step.id
