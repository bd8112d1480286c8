"""Links with which people make their own accounts.

A link is `invitation#SECRET`, after the app's address. A browser does not send what follows the `#`, so the
secret is in no proxy's log, and a mail scanner that fetches the link changes nothing. The page's script posts
the secret to learn whom it is for. Only setting a password uses it up.
"""

import hashlib
import secrets
from datetime import datetime, timedelta

from medreview.accounts import Accounts, account_name, checked_name
from medreview.errors import MedreviewError, plain_errors
from medreview.records import Background, Invitation, Record, Role, now
from medreview.store.changes import insert, put

USUAL_DAYS = 7


class InvitationLink(Record):
    name: str
    role: Role
    link: str
    # In UTC.
    expires: datetime
    # What whoever passes the link on should know first.
    cautions: list[str] = []


def invite(accounts: Accounts, name: str, role: Role, days: float, address: str) -> InvitationLink:
    """An earlier link for the same name stops working. `address` is the app's."""
    name, secret = checked_name(name), secrets.token_urlsafe(32)
    expires = (now() + timedelta(days=days)).replace(microsecond=0)
    with accounts.db.lock:
        accounts.check_newcomer(name, role)
        invitation = Invitation(name=name, role=role, secret_hash=_hash(secret), expires=expires)
        accounts.db.write(accounts.withdrawal(name), insert([invitation]))
        accounts.reload()
    link = f"{address.rstrip('/')}/invitation#{secret}"
    return InvitationLink(name=name, role=role, link=link, expires=expires)


def look_up(accounts: Accounts, secret: str) -> Invitation:
    invitation = accounts.db.get(Invitation, secret_hash=_hash(secret))
    if invitation is None:
        raise MedreviewError(
            "This link has been used, was withdrawn, or was not copied whole. "
            "If you have set a password, sign in. If not, ask for a new link."
        )
    if invitation.has_expired:
        raise MedreviewError("This link has expired. Ask whoever sent it for a new one.")
    return invitation


def accept(accounts: Accounts, secret: str, password: str, about: dict[str, str]) -> str:
    """Make the account, and return its name. `about` has the fields of a `Background`, as they were typed."""
    if not password:
        raise MedreviewError("The password is empty. Choose one.")
    given = {field: text for field, text in about.items() if text.strip()}
    # The lock is held from the look-up to the write, so that two tabs cannot both use the link.
    with accounts.db.lock, plain_errors():
        invitation = look_up(accounts, secret)
        background = Background.model_validate(given | {"name": account_name(invitation.name)})
        accounts.add(invitation.name, invitation.role, password, also=put([background] if given else []))
    return invitation.name


def _hash(secret: str) -> str:
    """A fast hash is enough, since 256 random bits cannot be guessed."""
    return hashlib.sha256(secret.encode()).hexdigest()
