"""`flightreel serve`. The server's packages are imported only when it runs."""

import re
from collections.abc import Callable
from datetime import timedelta
from typing import Any
from urllib.parse import urlsplit

import click

from flightreel.core import heap
from flightreel_collector.access.options import check_oidc, oidc_options
from flightreel_collector.commands.options import database_option, server_errors


class _Quantity(click.ParamType[Any]):
    """A number and a unit, such as `30d`."""

    def __init__(self, name: str, example: str, units: dict[str, Any]) -> None:
        self.name, self._example, self._units = name, example, units

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        parts = re.fullmatch(r"(\d{1,5}(?:\.\d+)?) ?([a-z]+)", value.strip().lower())
        units = {name.lower(): size for name, size in self._units.items()}
        if not parts or parts[2] not in units or not float(parts[1]):
            self.fail(f"write a number and one of {', '.join(self._units)}, such as {self._example}.")
        amount = float(parts[1]) * units[parts[2]]
        return int(amount) if isinstance(amount, float) else amount


_AGE = _Quantity("age", "30d", {"h": timedelta(hours=1), "d": timedelta(days=1), "w": timedelta(weeks=1)})
_SIZE = _Quantity(
    "size", "20GB", {"MB": 10**6, "GB": 10**9, "TB": 10**12, "MiB": 2**20, "GiB": 2**30, "TiB": 2**40}
)
_Command = Callable[..., None]
_PORT = click.IntRange(0, 65535)
_LOG_FORMAT = click.Choice(["auto", "json", "text"], case_sensitive=False)
_LOG_LEVEL = click.Choice(["debug", "info", "warning", "error"], case_sensitive=False)


def _public_url(context: click.Context, option: click.Parameter, value: str | None) -> str | None:
    if not value:
        return None
    try:
        url = urlsplit(value)
        if (
            url.scheme in ("http", "https")
            and url.hostname
            and url.port != 0
            and not url.query + url.fragment
        ):
            return value.rstrip("/")
    except ValueError:
        pass
    raise click.BadParameter("write it as people open it, such as https://tools.example.com/flightreel.")


def _option(*names: str, **details: Any) -> Callable[[_Command], _Command]:
    variable = "FLIGHTREEL_" + names[0].removeprefix("--").replace("-", "_").upper()
    return click.option(*names, envvar=variable, show_envvar=True, show_default=True, **details)


@click.command(
    epilog="""\b
Examples:
  flightreel serve
  flightreel serve --db postgresql://reel@db/reel --host 0.0.0.0 --retention-age 30d"""
)
@_option("--host", default="127.0.0.1", help="The address to listen on. Any but loopback turns sign-in on.")
# Kubernetes sets FLIGHTREEL_PORT to a URL wherever a service is named flightreel.
@click.option("--port", type=_PORT, default=4380, show_default=True, help="For OTLP, the API and the UI.")
@database_option
@_option("--workers", type=click.IntRange(1, 256), default=1, help="How many processes serve.")
@_option("--auth", is_flag=True, help="Turn sign-in on, also on loopback.")
@_option("--public-url", callback=_public_url, help="Its address behind a proxy. Turns sign-in on.")
@_option("--grpc-port", type=_PORT, help="Also take OTLP over gRPC, usually on 4317.")
@_option("--retention-age", type=_AGE, help="Delete runs this long after their last span, such as 30d.")
@_option("--retention-size", "retention_bytes", type=_SIZE, help="Delete the oldest runs past this size.")
@_option("--log-format", type=_LOG_FORMAT, default="auto", help="`auto` is JSON, or text on a terminal.")
@_option("--log-level", type=_LOG_LEVEL, default="info", help="`debug` adds every request.")
@oidc_options
def serve(**options: Any) -> None:
    """Run the collector and the dashboard."""
    with server_errors(), heap.importing():  # once it has started, the server sets its own thresholds
        from flightreel_collector.settings import Settings
        from flightreel_web import server

        given = {name: value for name, value in options.items() if value is not None}
        settings = Settings(**given, deliver_spools=True)
        check_oidc(settings)
        server.run(settings)
