"""Starting the app."""

import gc
import os
import shutil
import signal
import socket
import sys
import warnings
import webbrowser
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir
from typing import TYPE_CHECKING

from medreview.client.sessions import answering, open_workspace, read_settings
from medreview.errors import MedreviewError
from medreview.text import digest
from medreview.workspace import Workspace

if TYPE_CHECKING:
    from starlette.types import ASGIApp

FIRST_PORT = 7860


def run_app(host: str | None, port: int | None) -> None:
    settings = read_settings()
    host = host or settings.host or ("0.0.0.0" if settings.space_id else "127.0.0.1")
    port = settings.port if port is None else port
    with open_workspace(settings) as workspace, _folder_for_uploads(workspace) as uploads:
        # Both are read when Gradio is imported, which is slow and so waits until the database is ours.
        os.environ.update(
            GRADIO_ANALYTICS_ENABLED="False", GRADIO_TEMP_DIR=uploads, HF_HUB_DISABLE_TELEMETRY="1"
        )
        from medreview.ui.gate import is_loopback

        workspace.accounts.public = bool(settings.space_id) or not is_loopback(host)
        if workspace.accounts.public and not workspace.accounts.roles:
            raise MedreviewError(
                f"{'A Space' if settings.space_id else host} can be reached by others, so it needs sign-in. "
                "Set MEDREVIEW_ADMIN_PASSWORD, or add an account: medreview users add NAME --role admin"
            )
        with _listen(host, port) as listener, answering(workspace):
            _serve(make_app(workspace, Path(uploads)), listener, workspace)


def _folder_for_uploads(workspace: Workspace) -> TemporaryDirectory[str]:
    """Named after the home, so that what a killed app has left of people's files is found and removed."""
    prefix = f"medreview-{digest(workspace.db.path)}-"
    for leftover in Path(gettempdir()).glob(f"{prefix}*"):
        shutil.rmtree(leftover, ignore_errors=True)
    return TemporaryDirectory(prefix=prefix)


def make_app(workspace: Workspace, uploads: Path) -> "ASGIApp":
    import gradio as gr
    from fastapi import FastAPI

    from medreview.ui import blocks, look, routes
    from medreview.ui.cookies import Cookies
    from medreview.ui.gate import UPLOAD_LIMIT, RequestGate
    from medreview.ui.views.base import compile_shared_templates

    compile_shared_templates()
    cookies, app, settings = Cookies(workspace, uploads), FastAPI(openapi_url=None), workspace.settings
    workspace.uploads = uploads
    app.include_router(routes.router(cookies))
    # Gradio says this of any app with several pages, even one that has not asked for it.
    warnings.filterwarnings("ignore", "SSR mode is not supported")
    gr.mount_gradio_app(
        app,
        blocks.build(),
        "/",
        root_path=settings.root_path.rstrip("/") or None,
        theme=look.theme(),
        head=f"<style>{look.STYLE}</style>",
        blocked_paths=[str(folder) for folder in (settings.database.parent, settings.durable_dir) if folder],
        max_file_size=UPLOAD_LIMIT,
        footer_links=[],
        run_history=False,
        enable_monitoring=False,
        ssr_mode=False,
        mcp_server=False,
        pwa=False,
        show_error=False,
    )
    return RequestGate(app, cookies)


def _listen(host: str, port: int | None) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    for candidate in range(FIRST_PORT, FIRST_PORT + 20) if port is None else [port]:
        try:
            return socket.create_server((host, candidate), family=family, backlog=1024)
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "unknown host"
    raise MedreviewError(
        f"The app cannot listen on {host}, port {candidate} ({cause}). Choose another --host or --port."
    )


def _serve(app: "ASGIApp", listener: socket.socket, workspace: Workspace) -> None:
    import uvicorn

    # The access log is off, since addresses hold what people search for.
    config = uvicorn.Config(
        app,
        log_level="critical",
        access_log=False,
        proxy_headers=False,
        timeout_graceful_shutdown=2,
        ws="none",
    )
    server = uvicorn.Server(config)

    def stop_serving(*_: object) -> None:
        server.should_exit = True

    # uvicorn handles these only while it serves. One that comes just before must still stop it. And it raises
    # the signal again once it has shut down, which must not cut the last snapshot short.
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, stop_serving)
    host, port = listener.getsockname()[:2]
    address = f"http://{f'[{host}]' if ':' in host else host}:{port}/"
    # Listening everywhere, the app is reached by the machine's name.
    workspace.address = f"http://{socket.gethostname()}:{port}/" if host in ("0.0.0.0", "::") else address
    # A save makes many short queries, each of which must win the interpreter back from a busy run.
    sys.setswitchinterval(0.0002)
    gc.freeze()
    for warning in workspace.warnings():
        print(f"Warning: {warning}", file=sys.stderr)
    print(f"medreview is at {address} (Ctrl-C ends it). Its data is in {workspace.db.path}.", flush=True)
    if (
        sys.stdout.isatty()
        and not workspace.accounts.public
        and (sys.platform != "linux" or os.environ.get("DISPLAY"))
    ):
        webbrowser.open(address)
    server.run([listener])
