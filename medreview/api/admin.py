"""People, backups and restoring."""

import re
from datetime import datetime
from pathlib import Path
from typing import Annotated

from pydantic import Field

from medreview import invitations
from medreview.accounts import account_name
from medreview.api.access import Caller, operation
from medreview.audits import team
from medreview.errors import MedreviewError
from medreview.invitations import USUAL_DAYS, InvitationLink
from medreview.records import Record, Role
from medreview.store import rating_queries
from medreview.store.durable import backups

_USUAL_ADDRESS = "http://127.0.0.1:7860/"


class Invited(Record):
    name: str
    role: Role
    expires: datetime
    has_expired: bool


@operation("admin")
def people(caller: Caller) -> dict[str, Role]:
    return dict(sorted(caller.workspace.accounts.roles.items(), key=lambda person: account_name(person[0])))


@operation("admin")
def invited(caller: Caller) -> list[Invited]:
    """Those who have not accepted yet."""
    return [
        Invited(name=sent.name, role=sent.role, expires=sent.expires, has_expired=sent.has_expired)
        for sent in caller.workspace.accounts.invited.values()
    ]


@operation("admin")
def invite(
    caller: Caller,
    name: str,
    role: Role,
    days: Annotated[float, Field(gt=0, le=90)] = USUAL_DAYS,
    url: str | None = None,
) -> InvitationLink:
    """`url` is the app's address, as the invited person reaches it."""
    if url and not re.fullmatch(r"https?://[^\s/?#]+(/[^\s?#]*)?", url):
        raise MedreviewError("The app's address (--url) must be one such as https://example.org/medreview.")
    accounts = caller.workspace.accounts
    address = url or caller.address or caller.workspace.address or _USUAL_ADDRESS
    cautions = []
    if re.match(r"https?://(localhost|127\.0\.0\.1|\[::1\])[:/]", f"{address}/"):
        cautions.append(
            f"This link works only on this machine. For anyone else, replace {address.rstrip('/')} by the "
            "address at which they reach the app."
        )
    if not accounts.required:
        cautions.append(
            "Accepting it turns sign-in on. If it is not for you, add an admin account for yourself too."
        )
    return invitations.invite(accounts, name, role, days, address).but(cautions=cautions)


@operation("admin")
def add_person(caller: Caller, name: str, role: Role, password: str | None = None) -> str:
    """Returns the password, which is made up if none is given."""
    return caller.workspace.accounts.add(name, role, password)


@operation("admin")
def reset_password(caller: Caller, name: str, password: str | None = None) -> str:
    return caller.workspace.accounts.reset(name, password)


@operation("admin")
def remove_person(caller: Caller, name: str) -> None:
    """Their ratings stay, and their shares are handed on. An invitation's link stops working."""
    accounts, holds = caller.workspace.accounts, caller.workspace.holds
    with caller.db.lock:
        # Find their names first: once the account is gone, a look-alike's name would pass for theirs.
        names = [*rating_queries.rater_names(caller.db), *accounts.roles]
        theirs = {rater for rater in names if accounts.key_of(rater) == accounts.key_of(name)}
        accounts.remove(name)
        team.take_off_all(caller.db, holds, theirs)


@operation("admin")
def back_up(caller: Caller, path: Path) -> None:
    caller.check_path(path)
    backups.back_up(caller.db, path)


@operation("admin")
def restore(caller: Caller, path: Path) -> Path:
    """Returns the backup of what was replaced."""
    caller.check_path(path)
    workspace = caller.workspace
    with workspace.engine.lock:
        if workspace.engine.active():
            raise MedreviewError("A run is in progress. Stop it, or wait for it to end, then restore.")
        replaced = backups.restore(workspace.db, workspace.durability, path)
        workspace.engine.mark_interrupted()
        workspace.accounts.reload()
    return replaced
