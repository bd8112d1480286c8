"""What every request passes first: where it comes from, who sends it, and how large it is.

Roles are checked again by each operation in `api`; this keeps all but admins away from the forms and from
Gradio's own routes.
"""

import ipaddress
import logging
import re
from urllib.parse import urlencode, urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from medreview.api.access import Caller
from medreview.errors import log_safely
from medreview.tables.limits import FILE_BYTES
from medreview.ui.cookies import Cookies
from medreview.ui.views.base import FORM_PAGES, home_page, joined
from medreview.ui.views.forms import form_address

log = logging.getLogger(__name__)

UPLOAD_LIMIT = FILE_BYTES
_BODY_LIMIT = 2_000_000

_OPEN = re.compile(r"/(health|sign-in|sign-out|invitation)")
# The main page and what it loads. Gradio's `/config` and `/gradio_api/` describe and run the forms.
_FOR_REVIEWERS = re.compile(
    r"/(|view|warnings|act/\w+|theme\.css|favicon\.ico|manifest\.json|(assets|static|svelte)/.*)"
)
_UNCHANGING = re.compile(r"/(assets|static|svelte)/.*")
# Gradio needs inline and evaluated scripts. Nothing may be fetched from, or sent to, another host.
_POLICY = (
    "default-src 'self'; script-src 'self' 'unsafe-inline' 'unsafe-eval' blob:; "
    "style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; font-src 'self' data:; "
    "object-src 'none'; base-uri 'self'; form-action 'self'; frame-ancestors 'self'"
)


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


class RequestGate:
    def __init__(self, app: ASGIApp, cookies: Cookies) -> None:
        self.app, self.cookies = app, cookies
        on_hub = cookies.workspace.settings.space_id
        self._policy = _POLICY + (" https://huggingface.co" if on_hub else "")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self.app(scope, receive, send)
        connection, path = HTTPConnection(scope), scope["path"]
        caller = scope.setdefault("state", {})["caller"] = self.cookies.caller(connection)

        async def send_with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers["Content-Security-Policy"] = self._policy
                headers["X-Content-Type-Options"] = "nosniff"
                headers["Referrer-Policy"] = "same-origin"
                headers["Cache-Control"] = (
                    "private, max-age=86400" if _UNCHANGING.fullmatch(path) else "no-store"
                )
            await send(message)

        respond = (
            _refusal_of_origin(connection, caller)
            or _redirect(connection, caller)
            or _end_of_heartbeat(path)
            or _refusal_of_request(connection, caller)
            or self.app
        )
        if path == "/":
            # The query is for our shell. Gradio would take its `page` for one of its own.
            scope["query_string"] = b""
        try:
            await respond(scope, receive, send_with_policy)
        except Exception as error:
            # The browser has had its 500. uvicorn's own log is off, since it would quote the error.
            log_safely(log, error)


def _refusal_of_origin(connection: HTTPConnection, caller: Caller) -> Response | None:
    if connection.scope["path"] == "/health":
        return None
    if not caller.workspace.accounts.required and not _is_from_this_machine(connection.headers):
        return _error(
            403, "This app has no sign-in, so it answers only at localhost. To share it, add an account."
        )
    if _is_from_another_site(connection.headers, connection.scope.get("method")):
        return _error(403, "Requests from another site's page are refused. Open the app's own address.")
    return None


def _redirect(connection: HTTPConnection, caller: Caller) -> Response | None:
    """Send a browser to the page that it may have.

    A form answers both at `launch?task=x` and at `?page=launch&task=x`. An admin is sent to the first, which
    is the form. Anyone else is sent to the second, which is the main page and says why they may not.
    """
    path = connection.scope["path"].removeprefix("/")
    if path not in ("", *FORM_PAGES):
        return None
    query = connection.query_params.multi_items()
    on_main_page = urlencode([("page", path), *query] if path else query)
    if caller.role is None:
        return RedirectResponse(
            f"sign-in?{urlencode({'to': on_main_page})}" if on_main_page else "sign-in", 303
        )
    if caller.role != "admin":
        return RedirectResponse(f"./?{on_main_page}", 303) if path else None
    page = connection.query_params.get("page") or home_page(caller)
    if not path and page in FORM_PAGES:
        return RedirectResponse(form_address(page, joined(connection.query_params)), 303)
    return None


def _end_of_heartbeat(path: str) -> Response | None:
    """Close Gradio's heartbeat at once.

    Every page would hold one open, since the task editor has a `gr.State`. A browser keeps only six
    connections to a host, so a sixth tab would stall them all.
    """
    return Response(status_code=204) if path.startswith("/gradio_api/heartbeat/") else None


def _refusal_of_request(connection: HTTPConnection, caller: Caller) -> Response | None:
    path, method = connection.scope["path"], connection.scope.get("method")
    if not _OPEN.fullmatch(path):
        if caller.role is None:
            return _error(401, "You are signed out. Sign in again in another tab, then try again here.")
        is_viewers_download = caller.role == "viewer" and path == "/download"
        if caller.role != "admin" and not _FOR_REVIEWERS.fullmatch(path) and not is_viewers_download:
            return _error(403, "Only an admin may do this. Ask one.")
    # Gradio counts the bytes of an upload as they arrive.
    if method == "POST" and path != "/gradio_api/upload" and not _is_small(connection.headers):
        return _error(
            413, f"A request may hold up to {_BODY_LIMIT // 10**6} MB. Send less, or upload a file."
        )
    return None


def _error(status: int, message: str) -> Response:
    return JSONResponse({"error": message}, status)


def _is_small(headers: Headers) -> bool:
    length = headers.get("content-length", "0")
    return "transfer-encoding" not in headers and length.isdecimal() and int(length) <= _BODY_LIMIT


def _is_from_this_machine(headers: Headers) -> bool:
    """A proxy on this machine connects from loopback too, but says whom it speaks for."""
    try:
        hosts = [
            urlsplit(f"//{headers[name]}").hostname
            for name in ("host", "x-forwarded-host")
            if name in headers
        ]
    except ValueError:
        return False
    clients = [
        part.strip() for name in ("x-forwarded-for", "x-real-ip") for part in headers.get(name, "").split(",")
    ]
    return all(map(is_loopback, [*hosts, *filter(None, clients)]))


def _is_from_another_site(headers: Headers, method: str | None) -> bool:
    if site := headers.get("sec-fetch-site"):
        following_a_link = method == "GET" and headers.get("sec-fetch-mode") == "navigate"
        return site not in ("same-origin", "none") and not following_a_link
    origin = headers.get("origin")
    return origin is not None and origin.partition("://")[2] not in (
        headers.get("host"),
        headers.get("x-forwarded-host"),
    )
