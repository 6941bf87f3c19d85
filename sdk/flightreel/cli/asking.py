"""Answering pauses in the terminal."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import copy_context

import click

from flightreel import values
from flightreel.cli import Refusal, edits
from flightreel.client import ApiError, Client
from flightreel.core.spanformat import Json
from flightreel.recording.context import outside_run
from flightreel.schema.replays import Action, Decision, Pause, Question
from flightreel.text import terminal

_CHOICES: dict[str, dict[str, Action]] = {
    "held": {"answer": "answer", "run": "continue", "edit": "continue", "reject": "reject", "stop": "stop"},
    "breakpoint": {"continue": "continue", "step": "step", "edit": "continue", "stop": "stop"},
    "interrupt": {"answer": "answer", "continue": "continue", "stop": "stop"},
}
_POLL_SECONDS = 0.1


def describe(question: Question) -> str:
    when = "" if question.reason != "breakpoint" else f" {question.when}"
    lines = [f"{terminal.word(question.reason)}{when}: {terminal.line(question.name)}"]
    if question.detail:
        lines.append(terminal.line(question.detail, 600))
    for title, value in (
        ("Now", question.value),
        ("Recorded", question.recorded_input),
        ("Recorded result", question.recorded_output),
    ):
        if value is not None:
            lines += [f"{title}:", terminal.block(value)]
    return "\n".join(lines)


class TerminalDecider:
    """Asks one question at a time."""

    def __init__(self) -> None:
        self._turn = threading.Lock()

    def ask(self, question: Question) -> Decision:
        with self._turn:
            return copy_context().run(_ask, question)


def _ask(question: Question) -> Decision:
    # It is not something that the step printed. `unrecorded()` would open the fence while a person thinks.
    outside_run.set(True)
    terminal.progress("")
    click.echo("\n" + describe(question), err=True)
    while True:
        try:
            return _decide(question)
        except (Refusal, values.InvalidValue) as error:
            click.echo(terminal.line(str(error), 600), err=True)
        except click.Abort:
            return Decision(action="stop")


def _decide(question: Question) -> Decision:
    choices = _CHOICES[question.reason]
    if question.can_rehearse:
        choices = {"rehearse": "rehearse", **choices}
    if question.fixed:
        choices = {name: action for name, action in choices.items() if name not in ("answer", "edit")}
    choice = click.prompt("What now?", type=click.Choice(list(choices)), err=True)
    if choice == "edit":
        return Decision(action="continue", value=_edited(question.value))
    if choice != "answer":
        return Decision(action=choices[choice])
    recorded = question.recorded_output
    hint = "" if recorded is None else ", or Enter for the recorded result"
    typed = _line(f"The answer as JSON{hint}")
    use_recorded = not typed and recorded is not None
    return Decision(
        action="answer", value=recorded if use_recorded else edits.parse_json(typed, "The answer")
    )


def _edited(value: Json) -> Json:
    while typed := _line("PATH=JSON, or Enter to go on"):
        value = edits.apply(value, [typed], "The edit")
    return value


def _line(prompt: str) -> str:
    return str(click.prompt(prompt, default="", show_default=False, err=True)).strip()


@contextmanager
def answering(client: Client, run_id: str) -> Iterator[None]:
    """Meanwhile, put the run's pauses to the user. They stay in the inbox, for others to answer too."""
    done, decider = threading.Event(), TerminalDecider()

    def watch() -> None:
        while not done.wait(_POLL_SECONDS):
            waiting: list[Pause] = []
            with suppress(ApiError):
                waiting = list(client.items(Pause, "/pauses", run=run_id))
            for pause in waiting[:1]:
                try:
                    client.request("POST", f"/pauses/{pause.id}", decider.ask(pause))
                except ApiError as error:
                    click.echo(terminal.line(str(error), 600), err=True)

    threading.Thread(target=watch, name="flightreel-terminal", daemon=True).start()
    try:
        yield
    finally:
        done.set()
