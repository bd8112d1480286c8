"""The signed cookie that says who a browser is."""

import hmac
import os
import secrets
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

from itsdangerous import BadData, URLSafeTimedSerializer
from starlette.requests import HTTPConnection
from starlette.responses import Response

from medreview.api.access import Caller
from medreview.records import now
from medreview.workspace import Workspace

NAME = "medreview"
LIFETIME = 30 * 24 * 3600


class Cookies:
    def __init__(self, workspace: Workspace, uploads: Path) -> None:
        self.workspace, self.uploads = workspace, uploads
        self._secret = _secret(workspace.settings.database.with_name("cookie.key"))
        self._signer = URLSafeTimedSerializer(self._secret)

    def caller(self, connection: HTTPConnection) -> Caller:
        name, browser, signed_in = self._read(connection)
        if self.workspace.accounts.required:
            name, browser = name if signed_in else "", ""
        return Caller(self.workspace, name, signed_in, browser, uploads=self.uploads)

    def identities_without_account(self, connection: HTTPConnection) -> list[str]:
        """The name and the id that this browser went by while the app had no sign-in."""
        name, browser, proof = self._content(connection)
        return list(filter(None, [name, browser])) if proof is None else []

    def end_session(self, connection: HTTPConnection) -> None:
        """Refuse this cookie and every copy of it. The person's other browsers have their own."""
        _, browser, signed_in = self._read(connection)
        if signed_in:
            self.workspace.accounts.sign_out(browser, now() + timedelta(seconds=LIFETIME))

    def set(
        self, response: Response, connection: HTTPConnection, name: str = "", *, signed_in: bool = False
    ) -> None:
        # Each sign-in gets a new id, which is how its session is told from the person's others.
        browser = "" if signed_in else self.caller(connection).browser
        browser = browser or f"browser:{secrets.token_hex(6)}"
        response.set_cookie(
            NAME,
            self._signer.dumps([name, browser, self._proof(name) if signed_in else None]),
            max_age=LIFETIME,
            httponly=True,
            secure="https" in (connection.url.scheme, connection.headers.get("x-forwarded-proto")),
        )

    def _read(self, connection: HTTPConnection) -> tuple[str, str, bool]:
        """The cookie's name, its browser's id, and whether it is signed in."""
        name, browser, proof = self._content(connection)
        is_proved = proof is not None and proof == self._proof(name)
        return name, browser, is_proved and browser not in self.workspace.accounts.ended_sessions

    def _content(self, connection: HTTPConnection) -> tuple[str, str, str | None]:
        try:
            name, browser, proof = self._signer.loads(connection.cookies.get(NAME, ""), max_age=LIFETIME)
        except BadData:
            return "", "", None
        return name, browser, proof

    def _proof(self, name: str) -> str | None:
        """Tied to the password, so that a reset or a removal signs the account out everywhere."""
        credential = self.workspace.accounts.credential(name)
        return credential and hmac.new(self._secret, credential.encode(), "sha256").hexdigest()[:32]


def _secret(path: Path) -> bytes:
    """Kept beside the database, so that a restart signs nobody out."""
    with suppress(OSError):
        if len(kept := path.read_bytes()) == 32:
            return kept
    secret = secrets.token_bytes(32)
    with (
        suppress(OSError),
        os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file,
    ):
        file.write(secret)
    return secret
