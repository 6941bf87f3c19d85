"""A step while it is being recorded. No method raises, and only the first ending counts."""

from __future__ import annotations

import gc
import sys
import traceback
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from flightreel import values
from flightreel.core import faults, settings, spanformat
from flightreel.core.errors import stop_in
from flightreel.core.slots import Slot, Slots
from flightreel.core.spanformat import Kind, Status
from flightreel.recording import clock, extras, frames
from flightreel.recording.context import entered
from flightreel.recording.frames import Attributes, Event
from flightreel.recording.run import LiveRun, masked
from flightreel.values import Encoded, sharing

if TYPE_CHECKING:
    from flightreel.calls.active import ActiveCall
    from flightreel.schema import runs

_MAX_ERROR_TEXT = 2**20
_RESTORED = (Kind.GRAPH, Kind.NODE)
_EFFECTS = (Kind.TOOL, Kind.HTTP, Kind.DATA)


class LiveStep:
    """Inputs, outputs and the values of `entry` and `exit` are live objects, encoded on the spot."""

    __slots__ = (
        "__weakref__",
        "_kept",
        "_lingering",
        "_returned_ns",
        "call",
        "id",
        "kind",
        "name",
        "open",
        "parent",
        "recorded",
        "run",
        "slots",
    )

    def __init__(self, run: LiveRun, parent: LiveStep | None, kind: Kind, name: str) -> None:
        self.open = False
        self.id = clock.step_id()
        self.run = run
        self.parent = parent
        self.kind = kind
        self.name = name
        self.recorded: runs.Step | None = None
        """In a replay, the original step that this one stands for."""
        self.call: ActiveCall | None = None
        """The call that this step is, while it runs."""
        self.slots = Slots()
        self._kept = False
        self._returned_ns = 0
        self._lingering: dict[str, Callable[[], None]] | None = None

    @property
    def run_id(self) -> str:
        return self.run.id

    @property
    def ended(self) -> bool:
        return not self.open

    def begin(
        self, input: Any, entry: dict[str, Any] | Encoded | None, attributes: Attributes | None
    ) -> None:
        """An `Encoded` entry is plain JSON, with no tags."""
        run, parent = self.run, self.parent
        run.holders.add(self.id)
        self.open = True
        try:
            if self.kind in _EFFECTS and not (attributes and attributes.get(spanformat.READ_ONLY)):
                run.keep()
            if self.kind in _RESTORED and (pairs := sharing.shared(input)):
                entry = {
                    **(entry.json if isinstance(entry, Encoded) else entry or {}),
                    sharing.ENTRY_SHARED: pairs,
                }
            facts = self.id, parent and parent.id, self.kind, self.name, run.now(), masked(attributes)
            self._kept = run.write_start(facts, input, entry)
            if extras.line_watcher:
                extras.line_watcher.began(self)
        except Exception:
            faults.report("recording a step's input")

    def annotate(self, attributes: Attributes) -> None:
        if self.open and self._kept:
            with faults.guard("annotating a step"):
                self.run.write(frames.ANNOTATE, self.id, masked(attributes))

    def replace_input(self, input: Any) -> None:
        """For an edit made after the step began. The ended span carries it."""
        if self.open and self._kept:
            with faults.guard("recording an edit"):
                self.run.write_input(self.id, input)

    def announce(self) -> None:
        """Send the start record now, because someone is about to be asked about this step."""
        if self.open and self._kept:
            with faults.guard("announcing a step"):
                self.run.keep()
                self.run.write(frames.ANNOUNCE, self.id)
                self.run.hurry(urgent=True)

    def linger(self, end: Callable[[], None]) -> None:
        """The call has returned, and its result is still being read, as a cursor's is.

        The step will read as having ended now. If it is open when its parent ends, `end` is called.
        """
        self._returned_ns = self.run.now()
        if parent := self.parent:
            if parent._lingering is None:
                parent._lingering = {}
            parent._lingering[self.id] = end

    def finish(
        self,
        output: Any,
        *,
        exit: dict[str, Any] | Encoded | None = None,
        attributes: Attributes | None = None,
    ) -> None:
        self._end(Status.OK, output, exit, attributes)

    def pause(
        self, value: Any, *, exit: dict[str, Any] | None = None, attributes: Attributes | None = None
    ) -> None:
        self._end(Status.PAUSED, value, exit, attributes)

    def fail(
        self,
        error: BaseException,
        *,
        output: Any = None,
        exit: dict[str, Any] | None = None,
        attributes: Attributes | None = None,
    ) -> None:
        status = status_of(error)
        if status is not Status.FAILED or not self.open:
            self._end(status, output, exit, attributes)
            return
        self.run.keep()
        ours = type(error).__module__.partition(".")[0] == "flightreel"
        attributes = {spanformat.ERROR_TYPE: "SystemError" if ours else "NodeError", **(attributes or {})}
        self._end(status, output, exit, attributes, error)
        if self.parent is None and self._kept and not self.run.is_replay:
            faults.logger.warning("The run of %s failed: %s", self.name, url_of(self.run.id))

    def _end(
        self,
        status: Status,
        output: Any,
        exit: dict[str, Any] | Encoded | None,
        attributes: Attributes | None,
        error: BaseException | None = None,
    ) -> None:
        if not self.open:
            return
        self.open = False
        run = self.run
        if self._returned_ns and self.parent and self.parent._lingering:
            self.parent._lingering.pop(self.id, None)
        try:
            if self._lingering:
                for end in list(self._lingering.values()):
                    end()
            if self._kept:
                now = self._returned_ns or run.now()
                events = None if error is None else [run.with_secrets(_exception_event, error, now)]
                facts = self.id, status, now, attributes and masked(attributes), events
                run.write_end(facts, output, exit, self.slots.pop(extras.EXTRAS, None))
        except Exception:
            faults.report("recording a step's result")
        finally:
            if self.parent is None:
                run.active = False
            run.holders.discard(self.id)
            if not run.holders:
                run.close()

    def __enter__(self) -> LiveStep:
        """Make it the current step, and nothing else."""
        entered.set((self, entered.get()))
        if extras.line_watcher:
            extras.line_watcher.join()
        return self

    def __exit__(self, raised: object = None, *_: object) -> None:
        link = entered.get()
        while link and link[0] is not self:
            if raised is GeneratorExit:
                return  # it was abandoned, and is being collected in the middle of a step below it
            link = link[1]
        if link:
            entered.set(link[1])

    def __del__(self) -> None:
        if self.open and gc.is_finalized(self):  # in a cycle, perhaps with what can still end it properly
            self.slots[_REPRIEVE] = _Reprieve(self)
        else:
            self.give_up()

    def give_up(self) -> None:
        """Nobody can end it any more, and its run would read `running` for as long as the process lives."""
        if self.open and not sys.is_finalizing():
            self._end(Status.CANCELLED, None, None, None)


class _Reprieve:
    """Keeps a step until a later collection: its generator or response may be finalized after it."""

    def __init__(self, step: LiveStep) -> None:
        self._step = step

    def __del__(self) -> None:
        self._step.give_up()


_REPRIEVE: Slot[_Reprieve] = Slot()


def url_of(run_id: str) -> str:
    return f"{settings.current().endpoint}/runs/{run_id}"


def status_of(error: BaseException) -> Status:
    """What a step reads when this passes through it."""
    if stop := stop_in(error):
        return stop.status
    if isinstance(error, SystemExit):
        return Status.FAILED if error.code else Status.CANCELLED
    futures = sys.modules.get("concurrent.futures")
    if futures and isinstance(error, futures.CancelledError):
        return Status.CANCELLED
    return Status.FAILED if isinstance(error, Exception) else Status.CANCELLED


def _exception_event(error: BaseException, now: int) -> Event:
    described = traceback.TracebackException.from_exception(error, compact=True)
    attributes = {
        "exception.type": type(error).__qualname__,
        "exception.message": _shown(str(described)),
        "exception.stacktrace": _shown("".join(described.format())),
    }
    return "exception", now, attributes


def _shown(text: str) -> str:
    text = values.mask_text(text)
    return text if len(text) <= _MAX_ERROR_TEXT else f"{text[:_MAX_ERROR_TEXT]} [cut]"
