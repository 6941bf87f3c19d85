"""The `flightreel` command. Each subcommand is imported only when it is used."""

import importlib
from functools import cache
from typing import Any, cast

import click

from flightreel.core import heap

_OWN = {
    "alerts": ("alerts:alerts", "Tell a webhook or a chat of failures, costs and bad scores."),
    "batches": ("batches:batches", "List the latest batches, show one, or compare two."),
    "costs": ("costs:costs", "Show what model calls cost."),
    "doctor": ("doctor:doctor", "Check the set-up, and that each node of a run replays."),
    "export": ("files:export", "Write runs to a file, or turn a replay into a test."),
    "failures": ("failures:failures", "List failures in groups, or resolve or mute one."),
    "feedback": ("feedback:feedback", "Score a run."),
    "flush": ("flush:flush", "Deliver what waits in the spool."),
    "graphs": ("graphs:graphs", "List the known graphs, or print one as Mermaid."),
    "import": ("files:import_runs", "Store the runs in a file."),
    "login": ("connection:login", "Store a key for a collector."),
    "logout": ("connection:logout", "Forget the stored key."),
    "mcp": ("mcp:mcp", "Serve runs and replays to a coding agent."),
    "prices": ("costs:prices", "List or set the team's own prices."),
    "replay": ("replay:replay", "Run a recorded step again on today's code."),
    "runner": ("runner:runner", "Execute the replays that the dashboard and the API ask for."),
    "runs": ("runs:runs", "List runs, newest first."),
    "show": ("show:show", "Show one run's steps, or one step."),
    "start": ("start:start", "Run a graph from any node, with a mock input."),
    "suites": ("suites:suites", "List and change suites, which are named sets of runs."),
    "try": ("trying:try_fix", "Try today's code on recorded runs, to gate a merge."),
}
"""Where in this package each command is, and its line in the help, which then need not import it."""
_READING = frozenset({"runs", "show", "graphs", "batches", "suites", "failures", "costs"})
_EXTRAS = {"demo": "demo", "mcp": "mcp"}


class Refusal(click.ClickException):
    """Wrong usage, or a request that was refused: exit status 2, and one sentence."""

    exit_code = 2


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted({*_OWN, *_plugged()})

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        target = f"{__name__}.{_OWN[cmd_name][0]}" if cmd_name in _OWN else _plugged().get(cmd_name)
        if target is None:
            return None
        if cmd_name in _READING:
            heap.abandon_at_exit()
        module, _, attribute = target.partition(":")
        try:
            with heap.importing():
                return cast(click.Command, getattr(importlib.import_module(module), attribute))
        except ModuleNotFoundError as missing:
            return _needs_extra(cmd_name, missing)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        def summary(name: str) -> str:
            if name in _OWN:
                return _OWN[name][1]
            command = self.get_command(ctx, name)
            return command.get_short_help_str(formatter.width) if command else ""

        with formatter.section("Commands"):
            formatter.write_dl([(name, summary(name)) for name in self.list_commands(ctx)])

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except ModuleNotFoundError as missing:
            if ctx.invoked_subcommand in _OWN.keys() - _EXTRAS.keys():
                raise
            raise Refusal(_install_hint(ctx.invoked_subcommand or "", missing)) from missing
        except (click.ClickException, click.exceptions.Exit, click.Abort):
            raise
        except Exception as error:
            from flightreel.text.errors import sentence_for

            if sentence := sentence_for(error):
                raise Refusal(sentence) from None
            raise


@cache
def _plugged() -> dict[str, str]:
    from importlib.metadata import entry_points

    return {point.name: point.value for point in entry_points(group="flightreel.commands")}


def _install_hint(command: str, missing: ModuleNotFoundError) -> str:
    extra = _EXTRAS.get(command, "server")
    return f"`flightreel {command}` needs {missing.name}: install flightreel with its [{extra}] extra."


def _needs_extra(name: str, missing: ModuleNotFoundError) -> click.Command:
    hint = _install_hint(name, missing)

    def refuse() -> None:
        raise Refusal(hint)

    settings = {"ignore_unknown_options": True, "allow_extra_args": True}
    return click.Command(name, callback=refuse, help=hint, context_settings=settings)


@click.group(
    cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(package_name="flightreel")
def main() -> None:
    """Record every step of an LLM agent, and replay any of them on today's code.

    \b
    Start with:
      flightreel demo                  a server, an example agent and runs to try
      flightreel serve                 a server for your own application
      flightreel doctor                check the set-up, and that a run replays

    Exit status: 0 done, 1 the run failed or paused, 2 wrong usage or refused.
    """
