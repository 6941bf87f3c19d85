"""What an application may add to the current run, and learn about it."""

from collections.abc import Iterable, Mapping
from typing import Any

from flightreel import values
from flightreel.core import external_ids, faults, spanformat
from flightreel.recording import frames
from flightreel.recording.context import current_step
from flightreel.recording.step import url_of


def annotate(
    *,
    user_id: object = None,
    external_id: object = None,
    tags: Iterable[str] = (),
    metadata: Mapping[str, Any] | None = None,
) -> None:
    """Label the current run, from any of its steps. Tags and metadata add to those that it has.

    `external_id` is the application's own id for the run, which then works wherever the run's id does.
    Outside a run, and while recording is off, it does nothing.
    """
    step = current_step()
    if step is None:
        return
    with faults.guard("labelling a run"):
        attributes: frames.Attributes = {}
        if user_id is not None:
            attributes[spanformat.USER] = values.mask_text(str(user_id))
        if external_id is not None:
            attributes[spanformat.EXTERNAL_IDS] = [recordable_id(external_id)]
        if tags:
            given = [tags] if isinstance(tags, str) else tags
            attributes[spanformat.TAGS] = [values.mask_text(str(tag)) for tag in given]
        if metadata:
            attributes[spanformat.METADATA] = values.dumps(
                {str(key): item for key, item in metadata.items()}
            ).decode()
        step.run.write(frames.ANNOTATE, step.run.root_id, attributes)


def recordable_id(given: object) -> str:
    """An id that would be masked or cut goes as its key, so that it still finds its own run and no other."""
    text = str(given).strip()
    is_kept = len(text) <= external_ids.LONGEST and text.isprintable() and values.mask_text(text) == text
    return text if is_kept else external_ids.key_of(text)


def run_id() -> str | None:
    """The id of the current run, or None outside one."""
    step = current_step()
    return step.run.id if step and step.run.journal else None


def run_url() -> str | None:
    """The page of the current run, or None outside one."""
    current = run_id()
    return current and url_of(current)
