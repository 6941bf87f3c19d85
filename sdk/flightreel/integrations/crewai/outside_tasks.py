"""A task may take as its context a task of another crew, which holds what it last answered."""

from typing import Any

from crewai import TaskOutput

from flightreel import values
from flightreel.core.slots import Slot
from flightreel.debugging.state import this_process
from flightreel.recording import current_step

_ANSWERS = "outside_tasks"  # on the crew's entry
_REACHED: Slot[list[Any]] = Slot()


def _read_by(crew: Any) -> list[Any]:
    contexts = [task.context for task in crew.tasks if isinstance(task.context, list)]
    return [each for context in contexts for each in context if not _is_among(each, crew.tasks)]


def _is_among(task: Any, tasks: list[Any]) -> bool:
    return any(task is each for each in tasks)


def entry(crew: Any) -> dict[str, Any]:
    answers = [task.output and task.output.raw for task in _read_by(crew)]
    return {_ANSWERS: answers} if answers else {}


def note_reached(task: Any) -> None:
    """What it answers in this replay is what later crews are to read."""
    if session := this_process.replay:
        session.slots.setdefault(_REACHED, []).append(task)


def restore(crew: Any) -> None:
    """Gives the recorded answers to those that ran in an earlier run, or inside a step that was served."""
    session, step = this_process.replay, current_step()
    if not (session and session.recording and step and step.recorded):
        return
    answers = values.decode(session.recording.detail(step.recorded).entry.get(_ANSWERS, []))
    for task, raw in zip(_read_by(crew), answers, strict=False):
        if not _is_among(task, session.slots.get(_REACHED) or []):
            role = task.agent.role if task.agent else ""
            task.output = (
                None if raw is None else TaskOutput(description=task.description, agent=role, raw=raw)
            )
