"""One run while it is being recorded: turns its steps into frames, on the calling thread."""

from collections.abc import Callable, Sequence
from functools import partial
from time import monotonic_ns
from typing import Any, TypeVar

import orjson

from flightreel import values
from flightreel.core import spanformat
from flightreel.core.spanformat import GRAPH_MODULE, INCOMPLETE, THREAD, Kind, Status
from flightreel.recording import circumstances, clock, extras, frames, withholding
from flightreel.recording.cache import ValueCache
from flightreel.recording.exporter import Exporter
from flightreel.recording.frames import Attributes, Event, frame
from flightreel.recording.lending import Lender
from flightreel.recording.spool import Journal
from flightreel.values import masking, secret_memory, verbatim
from flightreel.values.secret_memory import SecretMemory

Described = TypeVar("Described")

_SEARCHED_BYTES = 4 * 2**20
_OURS = frozenset(
    name for name in vars(spanformat).values() if type(name) is str and name.startswith("flightreel.")
)


class LiveRun:
    """Without a journal, its steps are not recorded."""

    def __init__(
        self,
        run_id: str,
        journal: Journal | None,
        exporter: Exporter | None = None,
        *,
        is_replay: bool = False,
    ) -> None:
        self.id = run_id
        self.journal = journal
        self.root_id = ""
        self.active = True
        """The root step is open."""
        self.closed = False
        """Every step has ended."""
        self.is_replay = is_replay
        self.secrets = SecretMemory(partial(_holds_text, journal))
        self.circumstances = circumstances.Circumstances()
        self.entry_module: str | None = None
        """Of the root's graph, which tells an installed application from its libraries."""
        self._withheld: dict[str, str] = {}
        """The names of the steps whose payloads are kept out, by id."""
        self._exporter = exporter
        self.holders: set[str] = set()
        """The ids of its open steps. Whoever removes the last calls `close`."""
        self._incomplete = False
        self._lender = Lender(ValueCache(self.secrets, self.circumstances))
        self._zero = clock.now_ns() - clock.backdated_ns.get() - monotonic_ns()

    def now(self) -> int:
        """Never goes back within a run, whatever happens to the system's clock."""
        return self._zero + monotonic_ns()

    def begin(self, resource: Attributes, link: tuple[str, str] | None) -> None:
        self._lender.cache.pending.append(frame(frames.RUN, (self.id, resource, link)))

    def keep(self) -> None:
        """Overrule sampling."""
        if self.journal:
            self.journal.withheld = False

    def hurry(self, *, urgent: bool = False) -> None:
        if self._exporter:
            self._exporter.hurry(urgent=urgent)

    def close(self) -> None:
        with self._lender.lend():
            if self.holders or self.closed:
                return
            self.closed, self.active = True, False
            self.secrets = SecretMemory()
            self._lender.cache = ValueCache(self.secrets, self.circumstances)
            if journal := self.journal:
                self.journal = None
                journal.close()

    def abandon(self) -> None:
        """In a forked child: the run is the parent's, and its cache may be lent to a thread that is gone."""
        self._lender = Lender(self._lender.cache)
        self.journal, self.closed, self.active = None, True, False

    def write_start(self, facts: tuple[Any, ...], input: Any, entry: Any) -> bool:
        """Whether the step is recorded."""
        with self._lender.lend() as cache:
            journal = self.journal
            if journal is None:
                if self._exporter and not self.closed:
                    self._exporter.spool.drop()
                return False
            if not journal.has_room():
                if journal.size and not self._incomplete:
                    self._incomplete = True
                    self._write(cache, frame(frames.ANNOTATE, (self.root_id, {INCOMPLETE: True})))
                return False
            if cache.full:
                cache.forget()
            step_id, parent_id, _, name, _, attributes = facts
            if name in masking.active.withheld or parent_id in self._withheld:
                self._withheld[step_id] = name
                values.encode(input)  # for its secrets, which other steps may quote
                input, entry = withholding.WITHHELD, None
            payloads = cache.payloads(step_id, input, entry)
            if parent_id is None:
                self.entry_module = attributes.get(GRAPH_MODULE)
                attributes = circumstances.of_process | attributes
                facts = *facts[:5], attributes
            if self.secrets.version:
                facts = *facts[:5], self._without_secrets(attributes)
            self._write(cache, frame(frames.START, facts, *payloads))
            return True

    def write_end(
        self, facts: tuple[Any, ...], output: Any, exit: Any, gathered: Sequence[extras.Extra] | None = None
    ) -> None:
        with self._lender.lend() as cache:
            if not self.journal:
                return
            step_id, status, end_ns, attributes, events = facts
            if step_id in self._withheld:
                result = orjson.loads(values.dumps(output))
                withholding.remember_result(self.secrets, self._withheld[step_id], result)
                events = withholding.without_messages(self.secrets, events)
                output, exit, gathered = withholding.WITHHELD, None, None
            payloads = cache.payloads(step_id, output, exit)
            if step_id == self.root_id:
                stored = partial(_stored, self.journal, cache, payloads)
                attributes = self.circumstances.attributes(self.secrets, self._withheld, stored) | (
                    attributes or {}
                )
            if self.secrets.version:
                attributes = self._without_secrets(attributes)
                events = events and [(*event[:2], self._without_secrets(event[2])) for event in events]
            if gathered:  # last, since the output may have given away a secret that they hold
                attributes = (attributes or {}) | extras.attributes_of(gathered, self.secrets)
            self._write(cache, frame(frames.END, (step_id, status, end_ns, attributes, events), *payloads))

    def write_input(self, step_id: str, input: Any) -> None:
        with self._lender.lend() as cache:
            if step_id not in self._withheld:
                self._write(cache, frame(frames.INPUT, (step_id,), *cache.payloads(step_id, input, None)))

    def with_secrets(self, describe: Callable[..., Described], *args: Any) -> Described:
        """An error or a body is described after its step was left, when this is no longer the current run."""
        token = secret_memory.writing.set(self.secrets)
        try:
            return describe(*args)
        finally:
            secret_memory.writing.reset(token)

    def _without_secrets(self, attributes: Attributes | None) -> Attributes | None:
        """They were masked outside the step, or before its payloads were."""
        return attributes and {
            key: self.secrets.mask(value) if _is_free_text(key, value) and key != THREAD else value
            for key, value in attributes.items()
        }

    def write(self, kind: int, *facts: Any) -> None:
        with self._lender.lend() as cache:
            self._write(cache, frame(kind, facts))

    def write_copy(
        self,
        step_id: str,
        parent_id: str,
        name: str,
        start_ns: int,
        status: Status,
        attributes: Attributes,
        events: Sequence[Event],
    ) -> None:
        """A whole step at once, from a span of the host's that is already masked."""
        with self._lender.lend() as cache:
            if self.journal and self.journal.has_room():
                if parent_id in self._withheld:
                    attributes, events = {}, ()
                self._write(
                    cache,
                    frame(frames.START, (step_id, parent_id, Kind.OTHER, name, start_ns, attributes))
                    + frame(frames.END, (step_id, status, self.now(), None, events)),
                )

    def _write(self, cache: ValueCache, last: bytes) -> None:
        if (journal := self.journal) is None:
            return
        if cache.pending:
            pending, cache.pending = cache.pending, []
            last = b"".join((*pending, last))
        journal.write(last)
        if self.is_replay:
            self.hurry()


def masked(attributes: Attributes | None) -> Attributes | None:
    if not attributes or _OURS.issuperset(attributes):
        return attributes
    texts = [text for key, text in attributes.items() if _is_free_text(key, text)]
    if verbatim.hide_nothing(texts, secret_memory.current()):
        return attributes
    return {
        key: _masked_text(key, value) if _is_free_text(key, value) else value
        for key, value in attributes.items()
    }


def _masked_text(key: str, text: str) -> str:
    """A thread's id is often a session's. It must stay, or runs could not be found and deleted by it."""
    return (
        masking.active.text(text, text.encode(errors="replace")) if key == THREAD else values.mask_text(text)
    )


def _is_free_text(key: str, value: Any) -> bool:
    """Our own attributes hold no text of the application's, or are masked where they are made."""
    return isinstance(value, str) and not key.startswith("flightreel.")


def _stored(journal: Journal, cache: ValueCache, payloads: tuple[bytes, bytes]) -> bytes:
    return b"".join((journal.read(0, _SEARCHED_BYTES), *cache.pending, *payloads))


def _holds_text(journal: Journal | None, text: str) -> bool:
    """Whether a run has already stored exactly this text. A long run is searched at its start."""
    try:
        return journal is not None and orjson.dumps(text) in journal.read(0, _SEARCHED_BYTES)
    except (OSError, TypeError):
        return False
