"""`flightreel keys` and `flightreel people`. They open the database, so they need no key and no server."""

import sys
from collections.abc import Sequence
from datetime import datetime
from typing import TYPE_CHECKING

import click

from flightreel.cli import Refusal
from flightreel_collector.commands.options import database_option, opened
from flightreel_collector.roles import LOCAL_USER, ROLES_OF_PEOPLE, Role

if TYPE_CHECKING:
    from pydantic import BaseModel

_ROLE_OF_A_PERSON = click.Choice([role.value for role in ROLES_OF_PEOPLE])
_json_option = click.option("--json", "as_json", is_flag=True, help="Print the API's object.")
_url_option = click.option(
    "--public-url",
    metavar="URL",
    envvar="FLIGHTREEL_PUBLIC_URL",
    show_envvar=True,
    help="The server's address, for the link. By default, the one at which it last started.",
)


@click.group()
def keys() -> None:
    """Create, list and revoke keys."""


@keys.command("create", epilog="\b\nExample:\n  flightreel keys create --role ingest --name production")
@click.option("--role", required=True, type=click.Choice([role.value for role in Role]))
@click.option("--name", default="", help="What it is for.")
@click.option("--owner", metavar="EMAIL", help="Make it this person's, to end when they leave.")
@click.option("--days", type=click.IntRange(1, 3650), help="Let it expire.")
@database_option
def create_key(role: str, name: str, owner: str | None, days: int | None, db: str | None) -> None:
    """Print a new key as the last line. It is never shown again."""
    with opened(db) as collector:
        from flightreel_collector.access import keys

        request = keys.KeyRequest(role=Role(role), name=name, owner=owner, days=days)
        made = keys.create_key(collector, LOCAL_USER, request)
    click.echo(
        f"Created the {role} key {made.name!r}, with the id {made.id}. It is shown only now:", err=True
    )
    click.echo(made.key)


@keys.command("list")
@database_option
@_json_option
def list_keys(db: str | None, as_json: bool) -> None:
    """List the keys, without their secrets."""
    with opened(db) as collector:
        from flightreel_collector.access import keys

        found = keys.list_keys(collector, LOCAL_USER)
    rows = [
        (key.id, key.name, key.role, key.owner or "team", _day(key.used_at), _day(key.expires_at))
        for key in found
    ]
    _print(found, as_json, ("Id", "Name", "Role", "Owner", "Last used", "Expires"), rows)


@keys.command("revoke")
@click.argument("key", metavar="ID_OR_NAME")
@database_option
def revoke_key(key: str, db: str | None) -> None:
    """End a key's access, on every collector."""
    with opened(db) as collector:
        from flightreel_collector.access import keys

        found = [each.id for each in keys.list_keys(collector, LOCAL_USER) if key in (each.id, each.name)]
        if len(found) != 1:
            problem = "Several keys have that name" if found else "No key has that id or name"
            raise Refusal(f"{problem}: give an id from `flightreel keys list`.")
        revoked = keys.revoke_key(collector, LOCAL_USER, found[0])
    click.echo(f"Revoked the {revoked.role} key {revoked.name!r}.")


@click.group()
def people() -> None:
    """Add, list and remove the people who may sign in."""


@people.command("add", epilog="\b\nExample:\n  flightreel people add kim@example.com --role admin")
@click.argument("email")
@click.option("--role", required=True, type=_ROLE_OF_A_PERSON)
@click.option(
    "--password-stdin", is_flag=True, help="Read their password from standard input; print no link."
)
@_url_option
@database_option
def add_person(email: str, role: str, password_stdin: bool, public_url: str | None, db: str | None) -> None:
    """Invite someone. The last line is their one-time link."""
    with opened(db) as collector:
        from flightreel_collector.access import logins, people

        if password_stdin:
            password = sys.stdin.readline().removeprefix("\ufeff").rstrip("\r\n")
            logins.add_with_password(collector, LOCAL_USER, email, Role(role), password)
            click.echo(f"Added {people.clean_email(email)} as {role}.")
        else:
            invited = people.invite(
                collector, LOCAL_USER, email, Role(role), public_url or people.last_address(collector)
            )
            _print_link(f"Invited {invited.email} as {role}.", invited.link)


@people.command("list")
@database_option
@_json_option
def list_people(db: str | None, as_json: bool) -> None:
    """List the people."""
    with opened(db) as collector:
        from flightreel_collector.access import people

        found = people.list_people(collector)
    rows = [(person.email, person.role, _day(person.signed_in_at)) for person in found]
    _print(found, as_json, ("Email", "Role", "Last sign-in"), rows)


@people.command("role")
@click.argument("email")
@click.argument("role", type=_ROLE_OF_A_PERSON)
@database_option
def change_role(email: str, role: str, db: str | None) -> None:
    """Change someone's role."""
    with opened(db) as collector:
        from flightreel_collector.access import people

        person = people.change_role(collector, LOCAL_USER, email, Role(role))
    click.echo(f"The role of {person.email} is now {role}.")


@people.command("reset")
@click.argument("email")
@_url_option
@database_option
def reset_person(email: str, public_url: str | None, db: str | None) -> None:
    """End someone's password, logins and personal keys, and print a new link."""
    with opened(db) as collector:
        from flightreel_collector.access import people

        invited = people.reset(collector, LOCAL_USER, email, public_url or people.last_address(collector))
    _print_link(f"Ended the password, logins and personal keys of {invited.email}.", invited.link)


@people.command("remove")
@click.argument("email")
@database_option
def remove_person(email: str, db: str | None) -> None:
    """End someone's access, personal keys included."""
    with opened(db) as collector:
        from flightreel_collector.access import people

        people.remove(collector, LOCAL_USER, email)
    click.echo(f"Removed {people.clean_email(email)}.")


def _print_link(done: str, link: str) -> None:
    click.echo(f"{done} This link lets them choose a password, once, within seven days:", err=True)
    click.echo(link)


def _print(
    items: Sequence["BaseModel"], as_json: bool, header: Sequence[str], rows: Sequence[Sequence[str]]
) -> None:
    from flightreel.text.terminal import print_json, table

    if as_json:
        print_json({"items": [item.model_dump(mode="json") for item in items], "next": None})
    else:
        click.echo(table(header, rows) if rows else "There are none.")


def _day(moment: datetime | None) -> str:
    return f"{moment:%Y-%m-%d}" if moment else "never"
