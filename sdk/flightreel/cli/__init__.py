"""The `flightreel` command. Each subcommand is imported only when it is used."""

import importlib
from importlib.metadata import entry_points
from typing import Any, cast

import click

_OWN = {
    "runs": "flightreel.cli.runs:runs",
    "show": "flightreel.cli.show:show",
    "feedback": "flightreel.cli.feedback:feedback",
    "failures": "flightreel.cli.failures:failures",
    "costs": "flightreel.cli.costs:costs",
    "prices": "flightreel.cli.costs:prices",
    "alerts": "flightreel.cli.alerts:alerts",
    "graphs": "flightreel.cli.graphs:graphs",
    "replay": "flightreel.cli.replay:replay",
    "start": "flightreel.cli.graphs:start",
    "try": "flightreel.cli.trying:try_fix",
    "batches": "flightreel.cli.batches:batches",
    "suites": "flightreel.cli.suites:suites",
    "runner": "flightreel.cli.runner:runner",
    "export": "flightreel.cli.files:export",
    "import": "flightreel.cli.files:import_runs",
    "mcp": "flightreel.cli.mcp:mcp",
    "doctor": "flightreel.cli.doctor:doctor",
    "flush": "flightreel.cli.flush:flush",
    "login": "flightreel.cli.connection:login",
    "logout": "flightreel.cli.connection:logout",
}
_EXTRAS = {"demo": "demo", "mcp": "mcp"}


class Refusal(click.ClickException):
    """Wrong usage, or a request that was refused: exit status 2, and one sentence."""

    exit_code = 2


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted({*_OWN, *entry_points(group="flightreel.commands").names})

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        plugged = (point.value for point in entry_points(group="flightreel.commands", name=cmd_name))
        target = _OWN.get(cmd_name) or next(plugged, None)
        if target is None:
            return None
        module, _, attribute = target.partition(":")
        try:
            return cast(click.Command, getattr(importlib.import_module(module), attribute))
        except ModuleNotFoundError as missing:
            return _needs_extra(cmd_name, missing)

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
