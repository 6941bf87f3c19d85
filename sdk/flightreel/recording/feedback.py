"""Scores on runs. Each goes through the spool in a file of its own, so it needs no open run."""

import enum
import numbers
from decimal import Decimal

from flightreel import values
from flightreel.core import faults, scores, spanformat
from flightreel.recording import recorder
from flightreel.recording.context import current_step
from flightreel.recording.labels import recordable_id


def feedback(run: object, name: str, value: bool | float | str, comment: str | None = None) -> None:
    """Score a run, at any time and from any process. It never blocks and never raises.

    While recording is off, and in a replay, it does nothing.

    Args:
        run: The run's id, an `external_id` that it was given, or LangChain's `run_id`.
        name: Such as `helpful`. A later score of the same name replaces this one.
        value: A number, a truth or a label.
        comment: What the person said. It is masked like any recorded text.
    """
    try:
        if run is None and not recorder.enabled():
            return  # what `run_id()` gives while recording is off
        if run is None or not str(run).strip():
            raise ValueError("It names no run")
        name, checked = scores.checked_name(name), scores.checked_value(_plain(value))
    except Exception as error:
        faults.warn_once("flightreel.feedback() recorded no score. %s.", error)
        return
    with faults.guard("recording feedback"):
        if (step := current_step()) and step.run.id == run:
            step.run.keep()
        recorder.record_score(
            {
                spanformat.SCORE_RUN: recordable_id(run),
                spanformat.SCORE_NAME: name,
                spanformat.SCORE_VALUE: _masked(checked, scores.LONGEST_LABEL)
                if isinstance(checked, str)
                else checked,
                spanformat.SCORE_COMMENT: _masked(str(comment), scores.LONGEST_COMMENT) if comment else None,
            }
        )


def _masked(text: str, longest: int) -> str:
    return values.mask_text(text)[:longest]


def _plain(value: object) -> object:
    """Judges give enums, decimals and NumPy's scalars."""
    if isinstance(value, enum.Enum):
        value = value.value
    if getattr(value, "shape", None) == () and (item := getattr(value, "item", None)):
        value = item()
    if isinstance(value, bool):
        return value
    return float(value) if isinstance(value, numbers.Real | Decimal) else value
