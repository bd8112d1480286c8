"""The app as its own process, and a client that talks to it as a page does."""

import os
import re
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

import httpx
import uvicorn

from medreview.ui.server import make_app

ROOT = Path(__file__).parents[1]
PASSWORD = "correct horse battery"


class App:
    """A restart keeps the port, so that open tabs find it again."""

    def __init__(self, log, command=(sys.executable, "app.py"), folder=ROOT):
        self.log, self.command, self.folder = log, command, folder
        self.port, self.process, self.variables = 0, None, {}

    def start(self, **variables):
        self.variables |= {name: str(value) for name, value in variables.items()}
        address = {"GRADIO_SERVER_NAME": "127.0.0.1", "GRADIO_SERVER_PORT": str(self.port)}
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                self.command,
                cwd=self.folder,
                env=os.environ | address | self.variables,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )
        announced = re.search(r"http://127\.0\.0\.1:(\d+)/", self.process.stdout.readline())
        assert announced, self.log.read_text()
        self.url, self.port = announced[0], int(announced[1])
        return self

    def stop(self, *, kill=False):
        if self.process:
            self.process.kill() if kill else self.process.terminate()
            self.process.communicate(timeout=60)
            self.process = None


class Visitor(httpx.Client):
    def __init__(self, url, name=None, password=PASSWORD):
        # The app speaks plain HTTP, so there is no need to load the certificates.
        super().__init__(base_url=url, timeout=60, trust_env=False, verify=False)
        self.name = name
        if name:
            assert self.post("sign-in", data={"name": name, "password": password}).status_code == 303

    def view(self, page, **query):
        return self.get("view", params={"page": page} | query)

    def act(self, action, **fields):
        return self.post(f"act/{action}", json=fields)

    def next_position(self, audit):
        return position_in(self.view("review", id=audit))

    def save(self, audit, position, **form):
        return self.act("save_rating", audit=audit, position=position, rater=self.name, form=form)


def position_in(reply):
    """Of the output that a reply puts up for rating, if any."""
    found = re.search(r'id="rating"[^>]* data-position="(\d+)"', reply.raise_for_status().json()["html"])
    return int(found[1]) if found else None


@contextmanager
def serving(workspace, uploads):
    """The app in a thread of this process, which is quicker to start. Yields its address."""
    config = uvicorn.Config(make_app(workspace, uploads), log_level="critical", timeout_graceful_shutdown=1)
    server = uvicorn.Server(config)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/"
        finally:
            server.should_exit = server.force_exit = True
            thread.join()
