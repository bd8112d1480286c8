"""The Python function for inviting people."""

from medreview.api import admin
from medreview.client.sessions import connect
from medreview.invitations import USUAL_DAYS, InvitationLink
from medreview.records import Role


def invite(
    name: str, *, role: Role = "reviewer", days: float = USUAL_DAYS, url: str | None = None
) -> InvitationLink:
    """A link with which someone sets their own password, as `medreview users invite` makes."""
    with connect() as session:
        return session(admin.invite, name, role, days, url)
