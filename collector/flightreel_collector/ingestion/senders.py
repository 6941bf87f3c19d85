"""What a key may add to a run. That a stored span never changes holds for everyone, and is ingest's job.

Production's keys are the likeliest to leak, so they must not be able to rewrite history by adding to it.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import orjson
from sqlalchemy import Connection

from flightreel.core.spanformat import Record
from flightreel_collector.ingestion.arrivals import Arrival
from flightreel_collector.ingestion.header import ROOT
from flightreel_collector.ingestion.memory import RunMemory
from flightreel_collector.roles import SPOOL, Permission, Principal
from flightreel_collector.storage.direct import look_up

LATE_SECONDS = 3600
"""How long after a run's root its background work may still report."""


class Sender:
    """One request's caller, and the runs that it has locked."""

    def __init__(self, connection: Connection, who: Principal, runs: Sequence[Mapping[str, Any]]) -> None:
        self._who = who
        self._trusted = who.role is None or who == SPOOL
        self._notes: dict[str, dict[str, Any]] = (
            {} if self._trusted else {run["id"]: orjson.loads(run["ranks"] or "{}") for run in runs}
        )
        # A run that began as an ordinary one is no replay's, so most requests need not ask.
        unsure = [run_id for run_id, notes in self._notes.items() if "sender" not in notes]
        self._claimants = _claimants(connection, unsure) if unsure else {}

    def admit(
        self,
        run: dict[str, Any],
        memory: RunMemory,
        arrivals: list[Arrival],
        now_ns: int,
        refusals: Counter[str],
    ) -> list[Arrival]:
        """Those that may be stored. It notes in the run's `ranks` who sent it, and when it ended."""
        if self._trusted:
            return arrivals
        if run["id"] in self._claimants:
            if self._claimants[run["id"]] == self._who.name:
                return arrivals
            return _refuse(
                arrivals, memory, refusals, "only the runner that took a replay may add to its run"
            )
        if not self._who.may(Permission.DEVELOP) and (
            run["is_replay"] or any(map(_marks_a_replay, arrivals))
        ):
            return _refuse(arrivals, memory, refusals, "this key may not send the spans of a replay")

        notes = self._notes[run["id"]]
        notes.setdefault("sender", "" if "head" in notes else self._who.name)
        level, is_open, start_ns, _, root_id = notes.get("head", (None, True, 0, 0, None))
        if level == ROOT and notes["native"]:
            late = now_ns - notes.get("ended_ns", run["seen_ns"]) > LATE_SECONDS * 10**9
            if not is_open and (late or notes["sender"] != self._who.name):
                notes.setdefault("ended_ns", run["seen_ns"])
                arrivals = _refuse(arrivals, memory, refusals, "the run has ended, and takes no more steps")
            elif rivals := [each for each in arrivals if _is_root(each) and each.id != root_id]:
                _refuse(rivals, memory, refusals, "the run already has its first step")
                arrivals = [each for each in arrivals if not _is_root(each) or each.id == root_id]
        elif level == ROOT:
            # Other producers' traces span services, and may have several roots. The stored one keeps its
            # place, and with it the run keeps its name and status.
            for each in arrivals:
                if _is_root(each) and each.id != root_id and each.start_ns <= start_ns:
                    each.parent_id = root_id
        if is_open and any(_is_root(each) and each.summary.record is None for each in arrivals):
            notes.update(sender=self._who.name, ended_ns=now_ns)
        run["ranks"] = orjson.dumps(notes).decode()
        return arrivals


def _claimants(connection: Connection, run_ids: list[str]) -> dict[str, str | None]:
    """Who has taken the replay, for those runs that are a replay's."""
    return dict(look_up(connection, "SELECT run_id, claimed_by FROM replays WHERE run_id IN ({})", run_ids))


def _marks_a_replay(arrival: Arrival) -> bool:
    summary = arrival.summary
    return bool(summary.replay_id or summary.replay_of or summary.origin or summary.replays_step)


def _is_root(arrival: Arrival) -> bool:
    return arrival.parent_id is None and arrival.summary.record in (None, Record.START)


def _refuse(arrivals: list[Arrival], memory: RunMemory, refusals: Counter[str], reason: str) -> list[Arrival]:
    """Counts only what would have been new, since an exporter may send a batch twice."""
    if new := sum(_is_new(each, memory) for each in arrivals):
        refusals[reason] += new
    return []


def _is_new(arrival: Arrival, memory: RunMemory) -> bool:
    record = arrival.summary.record
    if record is Record.HEARTBEAT:
        return False
    if record is Record.VALUE:
        return arrival.summary.value_hash not in memory.value_hashes
    known = memory.tally.steps.get(arrival.id)
    return known is None or (record is None and known.end_ns is None)
