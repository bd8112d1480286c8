"""The routes beside Gradio's: views, actions, downloads, sign-in and health."""

import importlib
import json
import logging
import pkgutil
import shutil
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import mkdtemp
from typing import Any
from urllib.parse import urljoin

from fastapi import APIRouter, Request
from fastapi.responses import FileResponse, JSONResponse, Response
from starlette.background import BackgroundTask
from starlette.concurrency import run_in_threadpool

from medreview.api.access import Caller
from medreview.errors import MedreviewError, NotAllowed, log_safely, plain_errors
from medreview.priority import urgent
from medreview.text import storable
from medreview.ui import entrance, views
from medreview.ui.cookies import Cookies
from medreview.ui.downloads import write_download
from medreview.ui.views.base import (
    ACTIONS,
    VIEWS,
    ViewReply,
    for_browser,
    home_page,
    joined,
    render_header,
    render_warnings,
)

log = logging.getLogger(__name__)

for module in pkgutil.iter_modules(views.__path__):
    importlib.import_module(f"{views.__name__}.{module.name}")

# Anyone may ask for these, so they name no path.
_REASONS = {
    "waiting": "Another app is saving to the durable folder, so this one refuses to save until it ends.",
    "failing": "The durable folder is missing or cannot be written, so this app refuses to save.",
}


def router(cookies: Cookies) -> APIRouter:
    routes = APIRouter()
    _add_pages(routes, cookies)
    entrance.add_sign_in(routes, cookies)
    entrance.add_invitations(routes, cookies)

    @routes.get("/health")
    def health() -> Response:
        workspace = cookies.workspace
        if workspace.durability:
            with suppress(MedreviewError):
                workspace.durability.check(durable=True)
        status = workspace.status
        if status == "ok":
            return JSONResponse({"status": status})
        # A host ends the old app only once the new one answers, so one that waits for that must not fail.
        code = 200 if status == "waiting" else 503
        return JSONResponse({"status": status, "reason": _REASONS[status]}, code)

    @routes.get("/download")
    def download(request: Request) -> Response:
        folder = Path(mkdtemp(prefix="scratch-", dir=cookies.workspace.db.path.parent))
        caller = replace(request.state.caller, uploads=folder)

        def send() -> Response:
            path = write_download(caller, request.query_params, folder)
            return FileResponse(path, filename=path.name)

        response = _answer(send)
        response.background = BackgroundTask(shutil.rmtree, folder, ignore_errors=True)
        return response

    return routes


def _add_pages(routes: APIRouter, cookies: Cookies) -> None:
    @routes.get("/view")
    def show(request: Request) -> Response:
        caller: Caller = request.state.caller
        query = joined(request.query_params)
        page = query.get("page") or home_page(caller)
        frame = {"header": render_header(caller, page)}
        response = _answer(lambda: _reply(_find(VIEWS, page)(caller, query), frame), frame)
        if not caller.signed_in and not caller.browser:
            cookies.set(response, request)
        return response

    @routes.get("/warnings")
    def warnings(request: Request) -> Response:
        return _answer(lambda: JSONResponse({"html": render_warnings(request.state.caller)}))

    @routes.post("/act/{name}")
    async def act(name: str, request: Request) -> Response:
        body = await request.body()

        def carry_out() -> Response:
            caller = replace(request.state.caller, address=_address(request))
            with urgent():
                reply = _find(ACTIONS, name)(caller, _fields(body))
            response = _reply(reply, {})
            if reply.name is not None and not cookies.workspace.accounts.required:
                cookies.set(response, request, reply.name)
            return response

        return await run_in_threadpool(_answer, carry_out)


def _address(request: Request) -> str:
    """Of the app, as this browser reaches it. The page that sent the request knows, even behind a proxy."""
    return urljoin(request.headers.get("referer") or str(request.base_url), ".")


def _find(registry: dict[str, Callable[..., ViewReply]], name: str) -> Callable[..., ViewReply]:
    if name not in registry:
        raise MedreviewError("There is no such page. Choose one from the menu.")
    return registry[name]


class _Fields(dict[str, Any]):
    def __missing__(self, name: str) -> Any:
        raise MedreviewError(f"The form sent no {name}. Reload the page.")


def _fields(body: bytes) -> _Fields:
    try:
        return _Fields(json.loads(storable(json.dumps(json.loads(body), ensure_ascii=False))))
    except (ValueError, TypeError, RecursionError) as error:
        raise MedreviewError("The form could not be read. Reload the page.") from error


def _reply(reply: ViewReply, frame: dict[str, str]) -> Response:
    return JSONResponse(reply.model_dump(exclude={"name"}) | frame)


def _answer(respond: Callable[[], Response], frame: dict[str, str] | None = None) -> Response:
    try:
        with plain_errors():
            return respond()
    except MedreviewError as error:
        message, status = for_browser(error), 403 if isinstance(error, NotAllowed) else 400
    except Exception as error:
        message, status = log_safely(log, error), 500
    return JSONResponse({"error": message} | (frame or {}), status)
