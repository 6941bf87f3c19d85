"""A stored replay as a test."""

from collections.abc import Mapping

from flightreel.testing import exporting
from flightreel_collector.collector import Collector
from flightreel_collector.debugger import pauses, replays
from flightreel_collector.errors import Invalid
from flightreel_collector.runs import runs

_MOST_PAUSES = 10_000


def export_test(
    collector: Collector, replay_id: str, app: str, replacements: Mapping[str, str]
) -> exporting.ExportedTest:
    replay = replays.get_replay(collector, replay_id)
    try:
        exporting.require_ended(replay)
        original = runs.recording(collector, replay.request.run_id) if replay.request.run_id else None
        decided = pauses.list_pauses(collector, replay.run_id, _MOST_PAUSES, waiting_only=False).items
        replayed = runs.recording(collector, replay.run_id)
        return exporting.export_test(replay, original, replayed, decided, app, replacements)
    except exporting.NotExportable as error:
        raise Invalid(str(error)) from None
