"""Any two runs side by side, as a replay is shown beside its original."""

from contextlib import suppress

from flightreel.comparison import Comparison, compare, judged
from flightreel.schema.replays import Replay
from flightreel_collector.collector import Collector
from flightreel_collector.debugger import replays
from flightreel_collector.errors import NotFound
from flightreel_collector.runs import runs


def with_verdict(collector: Collector, replay: Replay) -> Replay:
    if not (replay.ended and replay.request.run_id):
        return replay
    try:
        original = runs.recording(collector, replay.request.run_id)
    except NotFound:  # it has been deleted
        return replay
    try:
        return judged(replay, original, runs.recording(collector, replay.run_id))
    except NotFound:
        return judged(replay, original, None)


def compare_runs(collector: Collector, run_id: str, other_id: str) -> Comparison:
    one, other = runs.recording(collector, run_id), runs.recording(collector, other_id)
    if other.run.replay_id and other.run.replay_of == one.run.id:
        with suppress(NotFound):  # an imported run comes without its replay
            replay = replays.get_replay(collector, other.run.replay_id)
            return compare(one, other, replay.request, replay.caveats)
    comparison = compare(one, other)
    if other.run.replay_of != one.run.id and comparison.verdict in (
        "fixed",
        "newly_failing",
        "still_failing",
    ):
        # The second run is no new try at the first, so nothing was fixed or broken between them.
        outcomes = f"{comparison.original_status} and {comparison.replay_status}"
        comparison.summary = f"Two separate runs: {outcomes}. {comparison.summary.partition('. ')[2]}".strip()
        comparison.verdict = "diverged" if comparison.verdict == "fixed" else comparison.verdict
    return comparison
