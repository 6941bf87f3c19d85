"""`flightreel try`."""

import os
import re
from functools import partial
from pathlib import Path
from typing import Any, get_args
from urllib.parse import quote

import click

from flightreel.cli import Refusal, apps, batches, edits, local_batch
from flightreel.cli.connection import connect, endpoint_option
from flightreel.cli.filters import filter_options
from flightreel.comparison.conduct import is_python, require_readable
from flightreel.core import project_settings
from flightreel.gate import running
from flightreel.gate.stores import CollectorStore, FileStore
from flightreel.runfiles.reading import recordings
from flightreel.schema.batches import FAIL_ON, MAX_BATCH, BatchRequest, Ground
from flightreel.schema.suites import NAME
from flightreel.text import terminal

_GROUNDS = [name for words in get_args(Ground) for name in get_args(words)]
_SYNONYMS = {"diverged": "changed", "reproduced": "unchanged", "stopped": "held"}
_RUNS_FOR_A_STEP, _RUNS_FOR_A_CHANGE = 20, 200


def _grounds(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> list[str]:
    names = [_SYNONYMS.get(name, name) for name in edits.verdict_names(given)]
    if unknown := [name for name in names if name not in _GROUNDS]:
        raise click.BadParameter(f"{unknown[0]!r} is none of {', '.join(_GROUNDS)}.")
    return names or list(FAIL_ON)


@click.command(
    "try",
    epilog="""\b
Examples:
  flightreel try --base main --since 7d --report gate.md
  flightreel try --suite checkout --check evals:is_polite
  flightreel try quote --status failed --last 50
  flightreel try quote --check 'output.amount <= input.paid' --stub 'refund="ok"'""",
)
@click.argument("step", metavar="[NODE or TOOL]", required=False)
@click.option(
    "--base", metavar="REF", help="Also replay on this git commit, and count only what differs from it."
)
@click.option("--app", metavar="APP", help="Execute here, on this code. By default it is found for you.")
@click.option(
    "--last",
    type=click.IntRange(1, MAX_BATCH),
    help=f"How many runs. Default: {_RUNS_FOR_A_CHANGE}; {_RUNS_FOR_A_STEP} for a step; all of a suite.",
)
@click.option(
    "--check",
    "checks",
    metavar="CHECK",
    multiple=True,
    help="JMESPath on {input, output, path, calls}, or module:function that gives a truth or a score.",
)
@click.option(
    "--fail-on",
    metavar="VERDICTS",
    multiple=True,
    callback=_grounds,
    help=f"With commas between: {', '.join(_GROUNDS)}. Default: {','.join(FAIL_ON)}.",
)
@batches.report_option
@click.option("--downstream", is_flag=True, help="Also run everything after the named step.")
@click.option("--allow", metavar="NAME", multiple=True, help="Let this call run for real, in every replay.")
@click.option(
    "--stub", "stubs", metavar="TOOL=JSON", multiple=True, help="Answer this call without running it."
)
@click.option("--live-models", is_flag=True, help="Call models even where the reply is recorded.")
@click.option("--token-budget", type=click.IntRange(1), help="Stop once live models have used this many.")
@click.option(
    "--parallel", type=click.IntRange(1, 16), default=4, show_default=True, help="At most, at once."
)
@filter_options
@endpoint_option
@terminal.json_option
def try_fix(
    step: str | None,
    base: str | None,
    app: str | None,
    last: int | None,
    checks: tuple[str, ...],
    reports: tuple[Path, ...],
    downstream: bool,
    stubs: tuple[str, ...],
    endpoint: str | None,
    as_json: bool,
    **rest: Any,
) -> None:
    """Try today's code on recorded runs: whatever has changed, or one node or tool. Nothing held runs.

    Exit status 1 means that a run which was right now fails, that one is held or inconclusive, that
    none could be judged, or that the batch did not finish, so this can gate a merge. --suite also takes a
    run file, which needs no collector.
    """
    suite = rest["filters"].get("suite")
    file = Path(suite) if suite and os.path.isfile(suite) else None
    functions = [check for check in checks if is_python(check)]
    expressions = [check for check in checks if check not in functions]
    for expression in expressions:
        require_readable("check", expression)
    request = BatchRequest(
        node=step,
        whole=step is None,
        scope="downstream" if downstream or step is None else "node",
        last=last or (MAX_BATCH if suite else _RUNS_FOR_A_STEP if step else _RUNS_FOR_A_CHANGE),
        check=" && ".join(f"({each})" if len(expressions) > 1 else each for each in expressions) or None,
        stubs=edits.stubs(stubs),
        allow_each_time=bool(rest["allow"]),
        **rest,
    )
    needs_code = base is not None or functions or file or not (step or suite)
    if file and len(request.filters) > 1:
        raise Refusal("Filters choose among a collector's runs. A run file is tried whole.")
    client = None if file else connect(endpoint)
    if client and suite:
        if not re.fullmatch(NAME, suite):
            raise Refusal(terminal.line(f"There is no file {suite}, and no suite can have that name."))
        client.request("GET", f"/suites/{quote(suite, safe='')}")
    in_file = [] if client else list(recordings(Path(suite)))
    app = app or project_settings.read().app
    if not app and needs_code:
        app = apps.required(apps.of_project(client) if client else apps.of_runs(in_file))
    elif not app and client and not client.request("GET", "/runners")["items"]:
        app = apps.of_project(client)
    if app:
        store = CollectorStore(client, request.filters) if client else FileStore(in_file)
        batch = local_batch.execute(store, partial(running.run, request, app, base=base, checks=functions))
    else:
        assert client
        batch = batches.on_runners(client, request)
    batches.conclude(client, batch, reports, as_json)
