"""`flightreel doctor`."""

import sys
from collections.abc import Iterator

import click

from flightreel.cli import Refusal, apps, checkup, executing
from flightreel.cli.checkup import Check
from flightreel.cli.connection import connect, endpoint_option, locate, recording_in_file, run_option
from flightreel.client import Client
from flightreel.core import project
from flightreel.core.errors import UserError
from flightreel.text import terminal

_MARKS = {"ok": ("ok", "green"), "warning": ("note", "yellow"), "problem": ("FAIL", "red")}


@click.command(epilog="\b\nExamples:\n  flightreel doctor\n  flightreel doctor 7f3a --app agent.py")
@click.argument("run", required=False)
@run_option
@click.option("--app", metavar="APP", help="The code. By default [tool.flightreel] or the run says.")
@click.option("--allow", metavar="NAME", multiple=True, help="A side effect that importing APP may have.")
@endpoint_option
@terminal.json_option
def doctor(
    run: str | None,
    run_in_file: str | None,
    app: str | None,
    allow: tuple[str, ...],
    endpoint: str | None,
    as_json: bool,
) -> None:
    """Check the set-up, then replay each node of a run unedited and say what is missing.

    RUN is an id, a URL or a file, and by default the project's newest run. Nothing runs live, and the
    replays are not stored. Exit status 0 means that the set-up works and every node reproduces.
    """
    checks, pending = [], _checks(run, run_in_file, app, allow, endpoint)
    while True:
        with executing.output_to_stderr():  # what the application prints is no part of the report
            check = next(pending, None)
        if check is None:
            break
        checks.append(check)
        if not as_json:
            click.echo(_text(check))
    problems = sum(check.status == "problem" for check in checks)
    if as_json:
        terminal.print_json({"passed": not problems, "checks": [vars(check) for check in checks]})
    else:
        click.echo(f"\n{problems} to mend." if problems else "\nEvery node reproduces.")
    sys.exit(bool(problems))


def _checks(
    run: str | None, run_in_file: str | None, app: str | None, allow: tuple[str, ...], endpoint: str | None
) -> Iterator[Check]:
    recording = recording_in_file(run, run_in_file) if run else None
    subject = "settings"
    try:
        yield from checkup.settings()
        if recording is None:
            subject, client = "collector", connect(endpoint)
            if run and "://" in run:
                client = locate(run, endpoint).client
            yield checkup.spool(client.endpoint)
            yield from checkup.collector(client)
            subject = "run"
            recording = client.recording(locate(run, endpoint).run if run else _newest(client))
        yield Check("run", "ok", f"{recording.run.id[:12]}, of {recording.run.name}")
        subject = "APP"
        spec = apps.required(app or apps.of_runs([recording]))
        loaded = executing.import_app(spec, allow, None, lambda: recording)
    except (UserError, Refusal) as error:
        yield Check(subject, "problem", str(error))
        return
    yield Check("APP", "ok", spec)
    yield checkup.fence()
    yield from checkup.libraries()
    yield from checkup.nodes(recording, loaded)


def _newest(client: Client) -> str:
    if run := apps.newest_run(client, service=project.default_service()) or apps.newest_run(client):
        return run.id
    raise Refusal(
        "No run is recorded yet. Call flightreel.init() as your application starts, and run it once."
    )


def _text(check: Check) -> str:
    word, colour = _MARKS[check.status]
    first = f"{click.style(word.ljust(4), fg=colour)}  {terminal.line(check.subject)}: "
    more = "".join(f"\n        {terminal.plain(line[:1000])}" for line in check.advice)
    return first + terminal.line(check.finding, 1000) + more
