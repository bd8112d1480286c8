"""People who can sign in, or have been invited to."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from medreview.records.base import Record, now

Role = Literal["admin", "reviewer", "viewer"]
Phrase = Annotated[str, StringConstraints(strip_whitespace=True, max_length=80)]


class Account(Record):
    name: str
    role: Role
    password_hash: str


class SignOut(Record):
    """A session that has ended, so that a copy of its cookie is refused."""

    session: str
    # The cookie is too old by then, and the row can go.
    expires: datetime


class Invitation(Record):
    """A link with which one person may make their account. It is deleted when they do."""

    name: str
    role: Role
    secret_hash: str
    expires: datetime

    @property
    def has_expired(self) -> bool:
        return self.expires <= now()


class Background(Record):
    """What a rater chose to say of themselves. Like their ratings, it outlasts their account."""

    name: str
    profession: Phrase = ""
    specialty: Phrase = ""
    years_in_practice: int | None = Field(default=None, ge=0, le=80)
