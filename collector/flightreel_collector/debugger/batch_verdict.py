"""Judges one replay of a batch against its original."""

import logging
from collections.abc import Sequence

from sqlalchemy import select

from flightreel.comparison import conduct, findings
from flightreel.core.spanformat import CALL_KINDS
from flightreel.schema.batches import BatchRequest, Finding
from flightreel.schema.recorded_run import RecordedRun
from flightreel.schema.replays import Outcome, ReplayRequest
from flightreel_collector.collector import Collector
from flightreel_collector.conventions.previews import preview
from flightreel_collector.errors import NotFound, Unavailable
from flightreel_collector.insights.costs import BILLED, Call, Pricing
from flightreel_collector.runs import runs
from flightreel_collector.storage.rows import Row
from flightreel_collector.storage.tables import steps

logger = logging.getLogger(__name__)


class Originals:
    """The recordings that batch replays under way have read, so that judging need not read them again."""

    _KEPT = 16

    def __init__(self) -> None:
        self._by_replay: dict[str, RecordedRun] = {}

    def keep(self, replay_id: str, recording: RecordedRun) -> None:
        self._by_replay[replay_id] = recording
        for oldest in list(self._by_replay)[: -self._KEPT]:  # another collector has judged these
            self.take(oldest)

    def take(self, replay_id: str) -> RecordedRun | None:
        return self._by_replay.pop(replay_id, None)


def judge(collector: Collector, batch: BatchRequest, row: Row, outcome: Outcome) -> tuple[int, Finding]:
    """The tokens that it spent, and what it showed."""
    tokens, original = 0, collector.shared(Originals).take(row.id)
    try:
        replay = runs.recording(collector, row.run_id)
        tokens = conduct.live_tokens(replay)
        if findings.can_be_judged(outcome):
            if row.original_id and not original:
                original = runs.recording(collector, row.original_id)
            request = ReplayRequest.model_validate_json(row.request)
            finding = findings.find(batch, request, original, replay, outcome)
            show_result(batch, request, findings.start_of(replay, request).kind, outcome, finding)
            price(collector, [finding])
            return tokens, finding
    except Unavailable:
        raise
    except NotFound:
        pass  # nothing ran, or the original has been deleted
    except Exception:
        logger.exception("Could not judge the replay %s", row.id)  # one bad run must not stop its batch
    return tokens, Finding()


def show_result(
    batch: BatchRequest, request: ReplayRequest, start: str, outcome: Outcome, finding: Finding
) -> None:
    """One call has no path to tell it by. `start` is the kind of the chosen step."""
    if start in CALL_KINDS and request.scope == "node" and outcome.status == "ok" and not batch.field:
        finding.value = preview(outcome.output, "assistant")


def price(collector: Collector, found: Sequence[Finding]) -> None:
    """Puts a cost in the place of their model calls, if each of those has a price."""
    measured = [side for finding in found for side in (finding.before, finding.after) if side]
    costs: dict[tuple[str, str], float | None] = {}
    if run_ids := {run_id for side in measured for run_id, _ in side.calls}:
        pricing = Pricing.of(collector)
        calls = select(*steps.c["run_id", "id", *Call._fields]).where(steps.c.run_id.in_(run_ids), *BILLED)
        with collector.db.read() as connection:
            costs = {(row[0], row[1]): pricing.cost(Call(*row[2:])) for row in connection.execute(calls)}
    for side in measured:
        known = [cost for call in side.calls if (cost := costs.get(call)) is not None]
        side.cost, side.calls = sum(known) if len(known) == len(side.calls) else None, []
