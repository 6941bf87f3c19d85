"""Any two runs side by side, as a replay is shown beside its original."""

from flightreel.comparison import Comparison, compare

from flightreel_collector.collector import Collector
from flightreel_collector.services import runs


def compare_runs(collector: Collector, run_id: str, other_id: str) -> Comparison:
    return compare(runs.recording(collector, run_id), runs.recording(collector, other_id))
