"""A loopback stand-in for the Hugging Face Hub and CodaLab, for the real client libraries to talk to.

Its routes and shapes follow those libraries' source. It has not been compared with the live services.
"""

import base64
import hashlib
import io
import json
import re
import socket
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import pyarrow
import pyarrow.parquet

TOKEN = "hf_made_up_for_tests"
_COMMIT = "c" * 40


def parquet(rows):
    stream = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), stream)
    return stream.getvalue()


@dataclass
class Space:
    visibility: str = "protected"
    sdk: str = "gradio"
    files: dict = field(default_factory=lambda: {"README.md": b"", ".gitattributes": b""})
    secrets: dict = field(default_factory=dict)
    variables: dict = field(default_factory=dict)
    volumes: list = field(default_factory=list)
    stage: str = "RUNNING"
    # Changes that would have started a new app beside a running one.
    overlaps: int = 0


class Refusal(Exception):
    def __init__(self, status, message, code=None):
        self.status, self.message, self.code = status, message, code


def _find(things, name, code="RepoNotFound"):
    if name not in things:
        raise Refusal(404, "Not found", code)
    return things[name]


def _entry(path, content):
    return {"type": "file", "path": path, "size": len(content), "oid": hashlib.sha1(content).hexdigest()}


class Hub:
    """`refusals` maps a pattern for "METHOD /path" to a status and a message."""

    def __init__(self, tls=None):
        self.datasets, self.codalab, self.spaces, self.buckets = {}, {}, {}, {}
        self.refusals, self.requests = {}, []
        name = r"([^/]+/[^/]+)"
        self._routes = {
            rf"GET /api/datasets/{name}(?:/revision/\w+)?": self._dataset,
            rf"GET /api/datasets/{name}/tree/\w+/?(.*)": self._tree,
            rf"POST /api/datasets/{name}/paths-info/\w+": lambda request, name: [],
            rf"(?:GET|HEAD) /datasets/{name}/resolve/\w+/(.+)": self._file,
            r"(?:GET|HEAD) /codalab/(.+)": lambda request, path: _find(self.codalab, path),
            r"POST /api/repos/create": self._create_space,
            r"POST /api/validate-yaml": lambda request: {},
            rf"GET /api/spaces/{name}": self._space,
            rf"(?:GET|POST) /api/spaces/{name}/(secrets|variables)": self._environment,
            rf"PUT /api/spaces/{name}/(?:volumes|settings)": self._settings,
            rf"POST /api/spaces/{name}/(pause|restart)": self._switch,
            rf"POST /api/spaces/{name}/preupload/main": self._preupload,
            rf"POST /api/spaces/{name}/commit/main": self._commit,
            rf"(?:GET|POST) /api/buckets/{name}": self._bucket,
        }
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Request)
        self._server.hub = self
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def publish(self, name, files, configs=None):
        """`configs` maps each config to its splits, and each split to its file."""
        card = [
            {"config_name": config, "data_files": [{"split": s, "path": p} for s, p in splits.items()]}
            for config, splits in (configs or {}).items()
        ]
        readme = {"README.md": f"---\n{json.dumps({'configs': card})}\n---\n"} if card else {}
        self.datasets[name] = {
            path: content.encode() if isinstance(content, str) else content
            for path, content in (files | readme).items()
        }

    @property
    def fetched(self):
        """The data files that were downloaded."""
        found = (re.fullmatch(r"GET /(?:datasets/.+/resolve/\w+|codalab)/(.+)", r) for r in self.requests)
        return {match[1] for match in found if match} - {"README.md"}

    @property
    def changes(self):
        return [request for request in self.requests if not request.startswith(("GET", "HEAD"))]

    def answer(self, request):
        line = f"{request.command} {unquote(urlsplit(request.path).path)}"
        self.requests.append(line)
        for pattern, refusal in self.refusals.items():
            if re.search(pattern, line):
                raise Refusal(*refusal)
        signed = request.headers.get("Authorization") == f"Bearer {TOKEN}"
        if re.search("/api/(spaces|buckets|repos)/", line) and not signed:
            raise Refusal(401, "Invalid credentials in Authorization header")
        for pattern, route in self._routes.items():
            if found := re.fullmatch(pattern, line):
                return route(request, *found.groups())
        raise Refusal(404, f"The stand-in has no route {line}")

    def _dataset(self, request, name):
        files = _find(self.datasets, name)
        return {"id": name, "sha": _COMMIT, "siblings": [{"rfilename": path} for path in files]}

    def _tree(self, request, name, folder):
        files, prefix = _find(self.datasets, name), f"{folder}/" if folder else ""
        entries = {}
        for path in (path for path in files if path.startswith(prefix)):
            child, nested, _ = path.removeprefix(prefix).partition("/")
            if nested:
                entries[child] = {"type": "directory", "path": prefix + child, "oid": _COMMIT}
            if not nested or "recursive=true" in request.path.lower():
                entries[path] = _entry(path, files[path])
        if not entries:
            raise Refusal(404, "Not found", "EntryNotFound")
        return list(entries.values())

    def _file(self, request, name, path):
        return _find(_find(self.datasets, name), path, "EntryNotFound")

    def _create_space(self, request):
        name = "{organization}/{name}".format(**request.json)
        if name in self.spaces:
            raise Refusal(409, "You already created this space repo")
        self.spaces[name] = Space(request.json["visibility"], request.json["sdk"])
        return {"url": f"{self.url}/spaces/{name}"}

    def _space(self, request, name):
        space = _find(self.spaces, name)
        return {
            "id": name,
            "sdk": space.sdk,
            "visibility": space.visibility,
            "host": f"https://{name.replace('/', '-')}-1a2b.hf.space",
            "siblings": [{"rfilename": path} for path in space.files],
            "runtime": {"stage": space.stage, "volumes": space.volumes},
        }

    def _switch(self, request, name, action):
        space = self._changed(name) if action == "restart" else _find(self.spaces, name)
        space.stage = "PAUSED" if action == "pause" else "BUILDING"
        return {"stage": space.stage}

    def _changed(self, name):
        space = _find(self.spaces, name)
        space.overlaps += space.stage == "RUNNING" and "medreview/settings.py" in space.files
        return space

    def _environment(self, request, name, kind):
        values = getattr(_find(self.spaces, name), kind)
        if request.command == "POST":
            self._changed(name)
            values[request.json["key"]] = request.json["value"]
        return {key: {"value": value} if kind == "variables" else {} for key, value in values.items()}

    def _settings(self, request, name):
        vars(self._changed(name)).update(request.json)
        return {}

    def _preupload(self, request, name):
        plain = {"uploadMode": "regular", "shouldIgnore": False}
        return {"files": [{"path": file["path"], **plain} for file in request.json["files"]]}

    def _commit(self, request, name):
        files = self._changed(name).files
        for step in map(json.loads, request.body.splitlines()):
            if step["key"] == "file":
                files[step["value"]["path"]] = base64.b64decode(step["value"]["content"])
            elif step["key"] == "deletedFile":
                del files[step["value"]["path"]]
        return {"commitUrl": f"{self.url}/spaces/{name}/commit/{_COMMIT}", "commitOid": _COMMIT}

    def _bucket(self, request, name):
        if request.command == "POST":
            if name in self.buckets:
                raise Refusal(409, "You already created this bucket")
            self.buckets[name] = request.json.get("visibility", "public")
            return {"url": f"{self.url}/buckets/{name}"}
        private = _find(self.buckets, name) == "private"
        return {
            "id": name,
            "private": private,
            "createdAt": "2026-01-01T00:00:00Z",
            "size": 0,
            "totalFiles": 0,
        }


class _Request(BaseHTTPRequestHandler):
    @property
    def json(self):
        return json.loads(self.body)

    def respond(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, headers = 200, {"X-Repo-Commit": _COMMIT}
        try:
            content = self.server.hub.answer(self)
        except Refusal as refusal:
            status, content = refusal.status, {"error": refusal.message}
            headers |= {"X-Error-Message": refusal.message, "X-Error-Code": refusal.code}
        if not isinstance(content, bytes):
            content, headers["Content-Type"] = json.dumps(content).encode(), "application/json"
        headers |= {"ETag": f'"{hashlib.sha1(content).hexdigest()}"', "Content-Length": len(content)}
        self.send_response(status)
        for name, value in headers.items():
            if value is not None:
                self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

    do_GET = do_HEAD = do_POST = do_PUT = respond

    def log_message(self, *_):
        pass


def aim(monkeypatch, url):
    """Point the libraries at `url`. They read HF_ENDPOINT once, at import, so their copies are patched."""
    import datasets
    from huggingface_hub import HfFileSystem, constants, hf_api

    monkeypatch.setattr(constants, "ENDPOINT", url)
    monkeypatch.setattr(
        constants, "HUGGINGFACE_CO_URL_TEMPLATE", url + "/{repo_id}/resolve/{revision}/{filename}"
    )
    monkeypatch.setattr(hf_api.api, "endpoint", url)
    monkeypatch.setattr(datasets.config, "HF_ENDPOINT", url)
    monkeypatch.setattr(
        datasets.config, "HUB_DATASETS_URL", url + "/datasets/{repo_id}/resolve/{revision}/{path}"
    )
    monkeypatch.setattr("medreview.tasks.builtin.med_dialog.CODALAB", f"{url}/codalab")
    HfFileSystem.clear_instance_cache()


@contextmanager
def stand_in(monkeypatch, folder):
    """A hub with its caches in `folder`, no token, and no way to any other host."""
    import datasets
    from huggingface_hub import constants

    resolve, strays = socket.getaddrinfo, []

    def loopback_only(host, *rest, **named):
        if host != "127.0.0.1":
            strays.append(host)
            raise socket.gaierror(f"tests may not reach {host}")
        return resolve(host, *rest, **named)

    monkeypatch.setattr(socket, "getaddrinfo", loopback_only)
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setattr("medreview.tasks.builtin.med_halt.loading.user_cache_path", lambda *_, **__: folder)
    for name in ("HF_HUB_CACHE", "HF_TOKEN_PATH", "HF_STORED_TOKENS_PATH", "AGENT_HARNESSES_PATH"):
        monkeypatch.setattr(constants, name, str(folder / name.lower()))
    for name in ("HF_DATASETS_CACHE", "DOWNLOADED_DATASETS_PATH", "EXTRACTED_DATASETS_PATH"):
        monkeypatch.setattr(datasets.config, name, folder / name.lower())
    for module in (constants, datasets.config):
        monkeypatch.setattr(module, "HF_HUB_OFFLINE", False)
    hub = Hub()
    aim(monkeypatch, hub.url)
    try:
        yield hub
    finally:
        hub.close()
    assert not strays
