"""`flightreel export --pytest`."""

from pathlib import Path
from traceback import extract_tb
from typing import Any

import click

from flightreel.cli import Refusal, apps, executing
from flightreel.cli.connection import Located
from flightreel.client import ApiError
from flightreel.core.errors import AppError
from flightreel.schema.replays import Pause, Replay
from flightreel.testing import exporting
from flightreel.testing.exporting import ExportedTest
from flightreel.testing.result import differences
from flightreel.testing.running import TestFailed, run_case
from flightreel.text import terminal


def export_test(
    located: Located,
    folder: Path | None,
    app: str | None,
    replacements: tuple[str, ...],
    preview: bool,
    force: bool,
) -> None:
    if not (folder or preview):
        raise Refusal("--pytest needs -o FOLDER, where the test is written.")
    client, replay = located.client, _replay(located)
    exporting.require_ended(replay)
    original = client.recording(replay.request.run_id) if replay.request.run_id else None
    app = apps.required(app or (apps.of_runs([original]) if original else apps.of_project(client)))
    pauses = list(client.items(Pause, "/pauses", run=replay.run_id, past="true"))
    sources = replay, original, client.recording(replay.run_id), pauses, app
    test = exporting.export_test(*sources, dict(map(_pair, replacements)))
    if missed := [old for old, count in test.replaced.items() if not count]:
        raise Refusal(f"The recording does not hold {missed[0]!r} as a whole word. Look with --preview.")

    if preview or folder is None:
        for name, text in test.files.items():
            click.echo(f"{click.style(name, bold=True)}\n{terminal.plain(text)}")
    else:
        failure = _failure(test, app)
        if failure and replacements and not _failure(exporting.export_test(*sources, {}), app):
            raise Refusal(
                "With these replacements the test would fail: the code itself holds that text, or derives "
                f"something from it. Nothing was written.\n{failure}"
            )
        _write(test, folder, force)
        verdict = f"It does not pass on this code yet:\n{failure}" if failure else "It passes on this code."
        click.echo(f"Wrote {' and '.join(str(folder / name) for name in test.files)}. {verdict}")
    for warning in test.warnings:
        click.echo(terminal.line(warning, 600), err=True)
    if test.suggestions:
        found = ", ".join(repr(each.text) for each in test.suggestions)
        click.echo(
            f"These look like customers' details, and --replace OLD=NEW replaces one: {found}", err=True
        )


def _replay(located: Located) -> Replay:
    """By its own id, as its page's URL has it, or by its run."""
    client = located.client
    try:
        return client.get(Replay, f"/replays/{located.run}")
    except ApiError as error:
        if error.status != 404:
            raise
    run = client.run(located.run)
    if not run.replay_id:
        raise Refusal(f"Run {run.id} is not a replay. Replay it on the fixed code, and export that run.")
    return client.get(Replay, f"/replays/{run.id}")


def _pair(text: str) -> tuple[str, str]:
    old, equals, new = text.rpartition("=")
    if not equals:
        raise Refusal(f"--replace takes OLD=NEW, not {text!r}.")
    return old.strip(), new.strip()


def _failure(test: ExportedTest, app: str) -> str:
    """Why the test fails on the code in this folder, if it does."""
    script: dict[str, Any] = {}
    exec(compile(test.script, test.name, "exec"), script)
    try:
        with executing.output_to_stderr():
            replayed = run_case(test.case, app, Path.cwd())
        script[test.name](lambda *_, **__: replayed)
    except (AppError, TestFailed) as error:
        return terminal.plain(str(error))
    except AssertionError as error:
        number = next(frame.lineno for frame in extract_tb(error.__traceback__) if frame.name == test.name)
        line = test.script.split("\n")[(number or 1) - 1]
        return terminal.plain("\n".join([line, *differences(replayed, test.case.facts)]))
    return ""


def _write(test: ExportedTest, folder: Path, force: bool) -> None:
    files = {folder / name: text.encode() for name, text in test.files.items()}
    try:
        for path, data in files.items():
            if not force and path.exists() and path.read_bytes() != data:
                raise Refusal(f"{path} exists, and may hold your changes. Pass --force to overwrite it.")
        folder.mkdir(parents=True, exist_ok=True)
        for path, data in files.items():
            path.write_bytes(data)
    except OSError as error:
        raise Refusal(f"Cannot write to {folder}: {error.strerror}.") from error
