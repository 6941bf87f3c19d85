"""The options of `flightreel serve` for OpenID Connect. It imports without the server's packages."""

import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

import click

from flightreel_collector.errors import Invalid

if TYPE_CHECKING:
    from flightreel_collector.settings import Settings

_Command = Callable[..., None]


def _domains(context: click.Context, option: click.Parameter, value: str | None) -> tuple[str, ...]:
    domains = tuple(each.removeprefix("@") for each in (value or "").lower().replace(",", " ").split())
    if not all(re.fullmatch(r"[a-z0-9-]+(\.[a-z0-9-]+)*", each) for each in domains):
        raise click.BadParameter("write whole domains, such as example.com,example.org.")
    return domains


_OPTIONS: dict[str, dict[str, Any]] = {
    "issuer": {"metavar": "URL", "help": "An OpenID Connect provider. Turns sign-in on."},
    "client-id": {"help": "This server's id at the provider."},
    "client-secret": {"help": "Its secret, best given in the environment."},
    "domains": {"callback": _domains, "help": "Email domains that get in uninvited, with commas between."},
    "role": {"type": click.Choice(["viewer", "developer"]), "help": "Their role. By default, viewer."},
    "trust-email": {"is_flag": True, "help": "Accept addresses that come with no `email_verified` claim."},
}


def oidc_options(command: _Command) -> _Command:
    for name, details in reversed(_OPTIONS.items()):
        variable = "FLIGHTREEL_OIDC_" + name.replace("-", "_").upper()
        command = click.option(f"--oidc-{name}", envvar=variable, show_envvar=True, **details)(command)
    return command


def check_oidc(settings: "Settings") -> None:
    from flightreel_collector.settings import is_loopback

    given = (
        settings.oidc_issuer,
        settings.oidc_client_id,
        settings.oidc_client_secret,
        settings.oidc_domains,
    )
    if not any(given):
        return
    if not settings.oidc_issuer or not settings.oidc_client_id:
        raise Invalid("OpenID Connect needs both --oidc-issuer and --oidc-client-id.")
    try:
        issuer = urlsplit(settings.oidc_issuer)
        if issuer.hostname and (
            issuer.scheme == "https" or (issuer.scheme == "http" and is_loopback(issuer.hostname))
        ):
            return
    except ValueError:
        pass
    raise Invalid("--oidc-issuer must be an https:// address, such as https://accounts.google.com.")
