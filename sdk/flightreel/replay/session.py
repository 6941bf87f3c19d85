"""One replay in progress: what every integration and the call rules share."""

from __future__ import annotations

import threading
from collections import defaultdict, deque
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar, cast

from flightreel import values
from flightreel.core import settings, spanformat
from flightreel.core.errors import LostValue, Refused, ReplayStopped, TargetDone, Unanswered
from flightreel.core.slots import Slots
from flightreel.core.spanformat import CALL_KINDS, Json, Kind, Origin
from flightreel.debugging import breakpoints
from flightreel.recording.context import current_step, unrecorded
from flightreel.replay import pdb as terminal_debugger
from flightreel.replay.decider import Decider
from flightreel.replay.resources import Resources
from flightreel.schema.recorded_run import RecordedRun
from flightreel.schema.replays import Caveat, Decision, Job, Question
from flightreel.schema.runs import Step, StepDetail
from flightreel.values import fingerprint, paths
from flightreel.values.markers import MASKED
from flightreel.values.reading import listed

if TYPE_CHECKING:
    from flightreel.debugging.drive import Waits
    from flightreel.recording import LiveStep

Result = TypeVar("Result")


class Session:
    """The steps that enclose the chosen one run for real, each restored as it starts.

    A live step finds the recorded one that it stands for with `counterpart`, and keeps it in its
    `recorded` slot. That is how one framework's replay carries on inside another's.
    """

    def __init__(
        self,
        job: Job,
        recording: RecordedRun | None,
        decider: Decider | None,
        *,
        offline: bool = False,
        pdb: bool = False,
    ) -> None:
        self.job = job
        self.request = job.request
        self.recording = recording
        """None for a mock start."""
        self.offline = offline
        """No call may go live."""
        self.pdb = pdb
        self.resources = Resources()
        self.caveats: list[Caveat] = []
        self._noted: set[tuple[str | None, ...]] = set()
        self.slots = Slots()
        self.path: list[Step] = []
        """The recorded steps from the root down to the chosen one."""
        self.target: StepDetail | None = None
        self.stopped: ReplayStopped | None = None
        """Kept, so that the replay ends rightly even if the application swallows it."""
        self.output: Json = None
        """The chosen step's output, once it has ended in scope `node`."""
        self.error: BaseException | None = None
        self._decider = decider
        self._reached = False
        self._stepping = False
        self._masked: list[tuple[Caveat, list[str]]] = []
        self._claimed: set[str] = set()
        self._lock = threading.Lock()
        if recording:
            chosen = recording.get(self.request.step_id)
            if chosen is None:
                raise Refused(f"Run {recording.run.id} has no step {self.request.step_id}.")
            self.path = recording.path(chosen)
            self.target = recording.details(self.path)[-1]
        if self.request.output is not None and not (self.target and self.target.kind in CALL_KINDS):
            raise Refused("Only the result of a model call, a tool or an HTTP request can be replaced.")
        self._on_path = {step.id for step in self.path}
        self._toward = {step.parent_id: step for step in self.path}
        self._below: dict[str, dict[tuple[Kind, str | None], list[Step]]] = {}
        self._unclaimed: dict[tuple[str, Kind, str], deque[Step]] = {}
        if pdb:
            self.resources.enter_context(terminal_debugger.attached(self))

    @property
    def reached(self) -> bool:
        """Whether the chosen step has started."""
        return self._reached

    @property
    def mock_path(self) -> list[str]:
        """Of a mock start: the names that lead to the first node. Empty for the whole graph."""
        return list(self.request.node_path)

    @property
    def attended(self) -> bool:
        """Whether anyone can answer a question."""
        return self._decider is not None and self.request.attended

    def is_target(self, recorded: Step | None) -> bool:
        return bool(recorded and self.target and recorded.id == self.target.id)

    def encloses_target(self, recorded: Step | None) -> bool:
        return bool(recorded and recorded.id in self._on_path and not self.is_target(recorded))

    def toward_target(self, recorded: Step | None) -> Step | None:
        """The child of `recorded` that is the chosen step or encloses it."""
        return self._toward.get(recorded.id) if recorded else None

    def counterpart(self, parent: LiveStep | None, kind: Kind, name: str) -> Step | None:
        """Claim the next recorded step of this kind and name below the parent's own counterpart."""
        if parent is None:
            # The root stands for the recorded root even if today's code calls it something else.
            return next(filter(self.claim, self.path[:1]), None)
        if self.recording is None or parent.recorded is None:
            return None
        if (key := (parent.recorded.id, kind, name)) not in self._unclaimed:
            self._unclaimed.setdefault(key, deque(self.recorded_below(parent.recorded, kind, name)))
        with suppress(IndexError):
            while not self.claim(step := self._unclaimed[key].popleft()):
                pass
            return step
        return None

    def recorded_below(self, recorded: Step, kind: Kind, name: str | None = None) -> list[Step]:
        """Its children of this kind, and of this name if one is given."""
        if self.recording and recorded.id not in self._below:
            found: dict[tuple[Kind, str | None], list[Step]] = defaultdict(list)
            for step in self.recording.children(recorded):
                found[step.kind, step.name].append(step)
                found[step.kind, None].append(step)
            self._below[recorded.id] = found
        return self._below.get(recorded.id, {}).get((kind, name), [])

    def claim(self, recorded: Step) -> bool:
        """False if a live step already stands for this one."""
        with self._lock:
            free = recorded.id not in self._claimed
            self._claimed.add(recorded.id)
        return free

    def is_claimed(self, recorded: Step) -> bool:
        return recorded.id in self._claimed

    def attributes(self, recorded: Step | None, origin: Origin, *, edited: bool = False) -> dict[str, Any]:
        """What marks a step of this replay."""
        marks: dict[str, Any] = {spanformat.ORIGIN: origin.value}
        if recorded:
            marks[spanformat.REPLAYS_STEP] = recorded.id
        if edited:
            marks[spanformat.EDITED] = True
        return marks

    def begin_chosen(self) -> None:
        self._reached = True

    def end_chosen(self, output: Any = None, error: BaseException | None = None) -> None:
        """Call once the chosen step's span has ended. In scope `node` this does not return."""
        if self.pdb and error:
            terminal_debugger.post_mortem(error)
        if self.request.scope == "node":
            self.output, self.error = values.encode(output), error
            self.stop(TargetDone())

    def live_context(self, config: Any, context: Any) -> Any:
        """What the application's `replay_context` supplies, or None. Call it outside the event loop."""
        supply = settings.current().replay_context
        with unrecorded():  # it may fetch a token
            return self.resources.resolve(supply(config, context)) if supply else None

    def note(self, caveat: Caveat) -> bool:
        """Whether it is new."""
        key = caveat.kind, caveat.name, caveat.detail, caveat.advice, caveat.step_id
        if is_new := key not in self._noted:
            self._noted.add(key)
            self.caveats.append(caveat)
        return is_new

    def note_lost(
        self, name: str, what: str, lost: list[tuple[str, str]], step_id: str | None = None
    ) -> None:
        """`lost` are the paths, if any, at which the recorded `what` of a step is masked, cut or opaque."""
        if lost:
            detail = f"The recorded {what} lacks {listed(lost)}."
            caveat = Caveat(kind="lossy", name=name, detail=detail, step_id=step_id)
            if self.note(caveat):
                self._masked.append((caveat, [path for path, kind in lost if kind == MASKED]))

    def weigh_losses(self) -> None:
        """Call at the end, when all the code that ran has been hashed."""
        for caveat, masked in self._masked:
            caveat.harmless = not any(map(_may_be_read, masked))

    def lose(self, cause: str, advice: str) -> NoReturn:
        """The code needs a value that the recording does not hold."""
        self.stop(LostValue(cause, advice))

    def stop(self, reason: ReplayStopped) -> NoReturn:
        if isinstance(reason, LostValue) and self.stopped is None:
            step = current_step()
            name, step_id = (step.name, step.id) if step else (self.job.graph.name, None)
            self.note(
                Caveat(kind="lost", name=name, detail=reason.what, advice=reason.remedy, step_id=step_id)
            )
        self.stopped = self.stopped or reason
        raise reason

    def raise_if_stopped(self) -> None:
        """Call before anything runs, so that no other thread goes on after a stop or a cancel."""
        if self.stopped:
            raise self.stopped

    def ask(self, question: Question, step: LiveStep) -> Decision:
        """Wait in `step` for a person. Returns any decision but `stop`."""
        self.raise_if_stopped()
        if self._decider is None or not self.request.attended:
            self.stop(_unanswered(question))
        step.announce()
        decision = self._decider.ask(question)
        if decision.action == "stop":
            self.stop(ReplayStopped(f"Stopped at {question.name} by {decision.decided_by or 'request'}."))
        self.raise_if_stopped()
        self._stepping = decision.action == "step"
        return decision

    def decide(
        self, question: Question, step: LiveStep, apply: Callable[[Decision], Result]
    ) -> Waits[Result]:
        """Ask until `apply` takes the decision."""
        asking = breakpoints.ask_until_it_fits(lambda problem: self.ask(question.again(problem), step), apply)
        return cast("Waits[Result]", asking)  # here someone decides, or the replay stops

    def stops_at(self, point: breakpoints.StopPoint) -> bool:
        if self._stepping and point.when == "before":
            return True
        wanted = self.request.breakpoints
        return any(each.when == point.when and point.is_at(each.node, each.kind) for each in wanted)

    def wait_at(self, point: breakpoints.StopPoint) -> Decision:
        return self.ask(point.question(), point.step)


def _may_be_read(path: str) -> bool:
    """False only of a secret that has a field to itself, if no code names it or what holds it."""
    names = [part for part in paths.split(path) if isinstance(part, str)]
    if not names or values.is_ordinary_key(names[-1]):
        return True
    return fingerprint.is_mentioned([name for name in names if name != "configurable"])


def _unanswered(question: Question) -> Unanswered:
    name, reason = question.name, question.reason
    if reason != "held":
        return Unanswered(f"The replay reached the {reason} at {name}, and nobody can answer here.", reason)
    from shlex import quote

    stub = "" if question.fixed else f", or --stub {quote(name + '=JSON')} to answer it"
    return Unanswered(
        f"{name} was held and did not run. {question.detail}".rstrip(),
        reason,
        f"Pass --allow {quote(name)} to run it{stub}.",
    )
