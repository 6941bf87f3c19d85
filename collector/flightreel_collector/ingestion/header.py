"""A run's row: its name, status and labels. Each comes from the best step so far, in any order."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import orjson
from opentelemetry.proto.trace.v1.trace_pb2 import (
    SPAN_FLAGS_CONTEXT_HAS_IS_REMOTE_MASK,
    SPAN_FLAGS_CONTEXT_IS_REMOTE_MASK,
    Span,
)

from flightreel.core import external_ids
from flightreel.core.external_ids import key_of
from flightreel.core.spanformat import Status
from flightreel_collector.graphs.graphs import graph_id, recorded_version
from flightreel_collector.ingestion.arrivals import Arrival
from flightreel_collector.ingestion.tally import Tally

MAX_TAGS = 64
ROOT, _REMOTE_CHILD, _CHILD = range(3)
_LABELS = ("thread_id", "user_id", "input_preview")
_CAUSE = ("cause_step_id", "cause_name", "cause_node", "error_type", "error_message")

COLUMNS = (
    *(
        "start_ns",
        "duration_ns",
        "status",
        "step_count",
        "failed_steps",
        "prompt_tokens",
        "completion_tokens",
    ),
    *("name", "service", "environment", "code_version", "graph_id", "resumes", "tags", *_LABELS),
    *("is_replay", "replay_id", "replay_of", "seen_ns", "stored_bytes", "serial", "ranks"),
    *("external_ids", "caller"),
    *_CAUSE,
)
"""Those that ingest writes. People write the others."""


class Header:
    def __init__(self, row: Mapping[Any, Any]) -> None:
        self.columns = {name: row[name] for name in COLUMNS}
        self._ranks: dict[str, Any] = orjson.loads(row["ranks"] or "{}")
        self.had_steps = "head" in self._ranks
        self.new_keys: list[str] = []
        """Of the external ids that it has gained."""

    @cached_property
    def keys(self) -> dict[str, str]:
        """By external id."""
        return {each: key_of(each) for each in orjson.loads(self.columns["external_ids"] or "[]")}

    def add_step(self, arrival: Arrival) -> None:
        summary, columns = arrival.summary, self.columns
        is_open = summary.record is not None
        level = _level(arrival)
        has_labels = summary.thread_id or summary.user_id or summary.input_preview
        rank = [level, is_open, arrival.start_ns, -arrival.end_ns, arrival.id]
        if self._wins("head", rank):
            self._take_head(arrival)
        if level != _CHILD and not is_open and not summary.native:
            self._wins("last", [level, -arrival.end_ns, arrival.id])
        for name in _LABELS if has_labels else ():
            if (value := getattr(summary, name)) and self._wins(name, rank):
                columns[name] = value
        if summary.tags:
            tags = {*orjson.loads(columns["tags"] or "[]"), *summary.tags}
            columns["tags"] = orjson.dumps(sorted(tags)[:MAX_TAGS]).decode()
        if summary.external_ids:
            self._add_external_ids(summary.external_ids)

    def add_heartbeat(self, arrival: Arrival) -> None:
        if arrival.summary.external_ids:
            self._add_external_ids(arrival.summary.external_ids)
        name = "dead_ns" if arrival.summary.status is Status.UNFINISHED else "alive_ns"
        self._ranks[name] = max(self._ranks.get(name, 0), arrival.start_ns)

    def finished(self, tally: Tally) -> dict[str, Any]:
        columns = self.columns
        columns["ranks"] = orjson.dumps(self._ranks).decode()
        if "head" not in self._ranks:
            return columns
        level, is_open, start_ns, negative_end_ns, head_id = self._ranks["head"]
        if level == _CHILD:
            start_ns = tally.first_ns
        if level == _CHILD or is_open:
            alive_ns = self._ranks.get("alive_ns", 0)
            status: str = Status.UNFINISHED if self._ranks.get("dead_ns", -1) >= alive_ns else Status.RUNNING
            end_ns = max(tally.last_ns, alive_ns)
        else:
            # Another producer's trace may have several roots. The last to end has the outcome.
            own = [level, negative_end_ns, head_id]
            _, negative_end_ns, last_id = min(own, self._ranks.get("last", own))
            status, end_ns = tally.steps[last_id].status, -negative_end_ns
            # Other producers end the root of a paused run as if all were done.
            if status == Status.OK and tally.any_paused and not self._ranks["native"]:
                status = Status.PAUSED
        columns.update(
            status=str(status),
            start_ns=start_ns,
            duration_ns=end_ns - start_ns,
            step_count=len(tally.steps),
            failed_steps=len(tally.failed),
            prompt_tokens=tally.prompt_tokens,
            completion_tokens=tally.completion_tokens,
        )
        columns.update(dict.fromkeys(_CAUSE))
        # Nothing may ever say that a process died, so an open run always notes where it is.
        if cause := tally.cause() or (tally.last_open() if is_open or level == _CHILD else None):
            columns.update(
                cause_step_id=cause.id,
                cause_name=cause.name,
                cause_node=tally.node_of(cause).name,
                error_type=cause.error_type,
                error_message=cause.error_message,
            )
        return columns

    def _add_external_ids(self, given: Sequence[str]) -> None:
        keys = self.keys
        for each in given:
            if len(keys) < external_ids.MOST and (key := key_of(each)) not in keys.values():
                keys[each] = key
                self.new_keys.append(key)
        self.columns["external_ids"] = orjson.dumps(sorted(keys)).decode()

    def _wins(self, name: str, rank: list[Any]) -> bool:
        best = self._ranks.get(name)
        if best is None or rank < best:
            self._ranks[name] = rank
            return True
        return False

    def _take_head(self, arrival: Arrival) -> None:
        summary, source = arrival.summary, arrival.source
        module = summary.graph_module if arrival.parent_id is None else None
        self._ranks["native"] = summary.native
        self.columns.update(
            caller=summary.caller,
            name=summary.name,
            service=source.service,
            environment=source.environment,
            code_version=source.code_version or recorded_version(summary.graph),
            graph_id=graph_id(source.service, summary.name, module) if module else None,
            resumes=summary.resumes,
            is_replay=bool(summary.replay_id or summary.replay_of),
            replay_id=summary.replay_id,
            replay_of=summary.replay_of,
        )


def _level(arrival: Arrival) -> int:
    """A remote parent is in another service, which may never report here."""
    if arrival.parent_id is None:
        return ROOT
    span = arrival.span
    if span.flags & SPAN_FLAGS_CONTEXT_IS_REMOTE_MASK:
        return _REMOTE_CHILD
    # Older exporters set no flags, and then the span's kind tells.
    unflagged = not span.flags & SPAN_FLAGS_CONTEXT_HAS_IS_REMOTE_MASK
    return _REMOTE_CHILD if unflagged and span.kind == Span.SPAN_KIND_SERVER else _CHILD
