"""The lines that a step of a replay executed."""

from flightreel.schema.line_reading import NoLines, StepLines
from flightreel_collector.collector import Collector
from flightreel_collector.errors import NotFound
from flightreel_collector.runs.steps import get_step


def get_lines(collector: Collector, run_id: str, step_id: str) -> StepLines:
    try:
        return StepLines(get_step(collector, run_id, step_id))
    except NoLines as error:
        raise NotFound(str(error)) from None
