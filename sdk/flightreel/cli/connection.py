"""Which collector a command talks to, and with which key."""

import json
import os
import re
from dataclasses import dataclass
from pathlib import Path

import click
import platformdirs

from flightreel.cli import Refusal
from flightreel.client import ApiError, Client
from flightreel.core import settings
from flightreel.schema.recorded_run import RecordedRun

endpoint_option = click.option(
    "--endpoint",
    metavar="URL",
    envvar="FLIGHTREEL_ENDPOINT",
    show_envvar=True,
    help=f"The collector. Default: that of the last login, or {settings.DEFAULT_ENDPOINT}.",
)

_PAGE = re.compile(
    r"(https?://[^?#]+?)/(?:runs|replays)/([0-9a-fA-F]+)(?:/steps/([0-9a-fA-F]+))?(?:[/?#].*)?"
)
_ID = re.compile(r"[0-9a-fA-F]+")

run_option = click.option("--run", "run_in_file", metavar="RUN", help="Which run, if FILE holds several.")


def recording_in_file(reference: str, prefix: str | None) -> RecordedRun | None:
    """None unless the reference is a file. One that is named like an id is written ./7f3a."""
    if _ID.fullmatch(reference) or not os.path.isfile(reference):
        if prefix:
            raise Refusal(f"--run chooses a run in a file, and {reference!r} is not a file.")
        return None
    from flightreel.runfiles.reading import recording

    return recording(Path(reference), prefix and prefix.strip().lower())


def connect(endpoint: str | None) -> Client:
    logins = _logins()
    chosen = settings.clean_endpoint(endpoint or next(reversed(logins), settings.DEFAULT_ENDPOINT))
    return Client(chosen, settings.current().api_key or logins.get(chosen))


@dataclass(frozen=True)
class Located:
    client: Client
    run: str
    step: str | None = None


def locate(reference: str, endpoint: str | None) -> Located:
    """RUN as the user typed it: an id, a prefix, an external id or a page's URL."""
    client, page = connect(endpoint), _PAGE.fullmatch(reference.strip())
    if page is None:
        if _ID.fullmatch(reference.strip()):
            return Located(client, reference.strip())
        try:
            return Located(client, client.run(reference).id)
        except ApiError as error:
            if error.status != 404:
                raise
        raise Refusal(
            f"{reference!r} is not a run's id, a prefix of one, an external id, a run page's URL or a file."
        )
    if not endpoint and page[1] != client.endpoint:
        # A pasted link may name any host, so it gets only a key that was stored for that host.
        client = Client(page[1], _logins().get(page[1]))
    return Located(client, page[2].lower(), page[3])


@click.command(epilog="\b\nExample:\n  flightreel login https://tools.example.com/flightreel")
@click.argument("url", default=settings.DEFAULT_ENDPOINT, envvar="FLIGHTREEL_ENDPOINT")
@click.option("--key", prompt=True, hide_input=True, help="Asked for if left out.")
def login(url: str, key: str) -> None:
    """Store a key for a collector, which becomes the default for later commands."""
    client = Client(settings.clean_endpoint(url), key.strip())
    name = client.request("GET", "/me")["name"]
    _store({**_logins(without=client.endpoint), client.endpoint: key.strip()})
    click.echo(f"Signed in to {client.endpoint} as {name!r}. The key is in {_file()}.")


@click.command()
@endpoint_option
def logout(endpoint: str | None) -> None:
    """Forget the stored key."""
    chosen = connect(endpoint).endpoint
    _store(_logins(without=chosen))
    click.echo(f"No key is stored for {chosen}.")


def _file() -> Path:
    return platformdirs.user_config_path("flightreel", appauthor=False) / "logins.json"


def _logins(without: str | None = None) -> dict[str, str]:
    """Keys by endpoint, the latest login last."""
    try:
        return {url: key for url, key in json.loads(_file().read_bytes()).items() if url != without}
    except FileNotFoundError:
        return {}
    except (OSError, ValueError, AttributeError) as error:
        raise Refusal(f"Cannot read {_file()} ({error}): delete it and run `flightreel login`.") from error


def _store(logins: dict[str, str]) -> None:
    _file().parent.mkdir(parents=True, exist_ok=True)
    with open(_file(), "w", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
        json.dump(logins, file, indent=2)
