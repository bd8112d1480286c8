"""`users`."""

import sys
from typing import Annotated, Literal

import typer

from medreview.cli.options import AsJson, StrictCommand

app = typer.Typer(help="Invite, add, list, reset and remove accounts. The first account turns sign-in on.")

RoleName = Literal["admin", "reviewer", "viewer"]
FromStdin = Annotated[
    bool, typer.Option("--password-stdin", help="Read a password; else one is made up and printed.")
]


@app.command("list", cls=StrictCommand)
def list_(as_json: AsJson = False) -> None:
    """List the accounts, and those who are invited."""
    from medreview.api import admin
    from medreview.cli.display import print_json, print_table
    from medreview.client.sessions import connect

    with connect() as session:
        people, invited = session(admin.people), session(admin.invited)
    if as_json:
        accounts = [{"name": name, "role": role} for name, role in people.items()]
        print_json([*accounts, *(person.model_dump(mode="json") for person in invited)])
        return
    rows: list[tuple[str, str]] = list(people.items())
    for person in invited:
        state = "link expired" if person.has_expired else f"invited until {person.expires:%d %b}"
        rows.append((person.name, f"{person.role} ({state})"))
    if rows:
        print_table(["name", "role"], rows)
    if not people:
        print(
            "There are no accounts, so there is no sign-in. "
            "Add one with: medreview users add NAME --role admin"
        )


@app.command(cls=StrictCommand)
def invite(
    name: str,
    role: RoleName = "reviewer",
    days: Annotated[float, typer.Option(help="How long the link lasts.")] = 7,
    url: Annotated[
        str | None, typer.Option(help="The app's address as they reach it. By default, where it listens.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Make a link with which someone sets their own password. It works once."""
    from medreview.cli.display import print_json
    from medreview.client import people

    invited = people.invite(name, role=role, days=days, url=url)
    if as_json:
        print_json(invited)
        return
    print(f"Invited {invited.name} as {role}. This works once, until {invited.expires:%d %B, %H:%M} UTC:")
    print(invited.link)
    for caution in invited.cautions:
        print(caution, file=sys.stderr)


@app.command(cls=StrictCommand)
def add(name: str, role: RoleName = "reviewer", from_stdin: FromStdin = False) -> None:
    """Add an account."""
    from medreview.api import admin
    from medreview.client.sessions import connect

    given = _read_password() if from_stdin else None
    with connect() as session:
        password = session(admin.add_person, name, role, given)
        print(f"Added {name} as {role}." + ("" if given else f" Password: {password}"))


@app.command(cls=StrictCommand)
def reset(name: str, from_stdin: FromStdin = False) -> None:
    """Give an account a new password, and sign it out everywhere."""
    from medreview.api import admin
    from medreview.client.sessions import connect

    given = _read_password() if from_stdin else None
    with connect() as session:
        password = session(admin.reset_password, name, given)
        print(f"Reset {name}." + ("" if given else f" Password: {password}"))


@app.command(cls=StrictCommand)
def remove(name: str) -> None:
    """Remove an account at once, or withdraw an invitation. Ratings stay."""
    from medreview.api import admin
    from medreview.client.sessions import connect

    with connect() as session:
        session(admin.remove_person, name)
        print(f"Removed {name}. Their ratings stay, and any shares are handed on.")


def _read_password() -> str:
    if password := sys.stdin.readline().rstrip("\r\n"):
        return password
    raise typer.BadParameter("standard input held no password.", param_hint="--password-stdin")
