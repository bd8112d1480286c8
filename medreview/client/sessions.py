"""Calling operations from outside the app: on the database itself, or through the app that holds it.

The app listens on loopback, and both sides prove that they know a key which only its user can read.
A command sends one request on a connection. Anything further, or hanging up, interrupts the operation.
"""

import importlib
import json
import logging
import os
import secrets
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from multiprocessing import AuthenticationError
from multiprocessing.connection import Client, Connection, Listener, answer_challenge, deliver_challenge
from pathlib import Path
from typing import Any, Concatenate

from pydantic_core import to_json

from medreview import interrupts
from medreview.api.access import OPERATIONS, Caller, P, T, adapter, name_of, named_arguments
from medreview.errors import MedreviewError, log_safely, plain_errors
from medreview.models.providers import provider_variables
from medreview.settings import VERSION, Settings
from medreview.store.files import DatabaseHeld
from medreview.workspace import Workspace

log = logging.getLogger(__name__)

_NO_ANSWER = (OSError, EOFError, ValueError, AuthenticationError)

# The workspaces that this process has open, and how many users each has.
_open: dict[Path, Workspace] = {}
_users: Counter[Path] = Counter()
_opening = threading.Lock()


class AppHasGone(MedreviewError):
    """The app ended before it had answered."""


class Session:
    def __init__(self, target: Workspace | Path, variables: dict[str, str]) -> None:
        """`target` is a workspace, or the file that says where the app listens."""
        self._target, self._variables = target, variables

    def share(self, key_variables: Iterable[str | None]) -> None:
        """Let operations read these variables of this process too."""
        self._variables |= provider_variables(os.environ, key_variables)

    def __call__(self, function: Callable[Concatenate[Caller, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Carry out an operation to its end, even after a Ctrl-C."""
        return interrupts.finish(lambda: self._call(function, *args, **kwargs))

    def interruptible(
        self, function: Callable[Concatenate[Caller, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """For an operation that may be slow, and that stores all or nothing. Ctrl-C gives it up."""
        return interrupts.abandonable(lambda: self._call(function, *args, **kwargs))

    def _call(self, function: Callable[Concatenate[Caller, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        if isinstance(self._target, Workspace):
            # An operation that was given up may outlast its session, so it keeps the database open itself.
            with open_workspace(self._target.settings) as workspace:
                return function(Caller(workspace, variables=self._variables), *args, **kwargs)
        request = {"operation": name_of(function), "arguments": named_arguments(function, args, kwargs)}
        message = to_json(request | {"variables": self._variables, "version": VERSION})
        try:
            with _connect(self._target) as connection:
                connection.send_bytes(message)
                reply = json.loads(_await_reply(connection))
        except _NO_ANSWER as error:
            raise AppHasGone(
                "The app that was carrying out this command has gone. Run the command again."
            ) from error
        if "interrupted" in reply:
            raise interrupts.Interrupted
        if "error" in reply:
            raise MedreviewError(reply["error"])
        result: T = adapter(function, "return").validate_python(reply["result"])
        return result


def _await_reply(connection: "Connection[Any, Any]") -> bytes:
    while not connection.poll(interrupts.POLL_SECONDS):
        if interrupts.requested():
            connection.send_bytes(b"interrupt")
            break
    return connection.recv_bytes()


def read_settings() -> Settings:
    with plain_errors("A MEDREVIEW_ variable is wrong"):
        return Settings()


@contextmanager
def open_workspace(settings: Settings) -> Iterator[Workspace]:
    path = settings.database.resolve()
    with ExitStack() as stack:
        with interrupts.deferred(), _opening:  # A file that was only half created could never be opened.
            if path not in _open:
                _open[path] = Workspace(settings)
                with suppress(OSError):  # Left by an app that was killed, whose port may be another's by now.
                    _address_file(settings).unlink()
            _users[path] += 1
            stack.callback(interrupts.finish, partial(_release, path))
        yield _open[path]


def _release(path: Path) -> None:
    with _opening:
        _users[path] -= 1
        if not _users[path]:
            _open.pop(path).close()


@contextmanager
def connect(key_variables: Iterable[str | None] = ()) -> Iterator[Session]:
    """Ctrl-C and SIGTERM are deferred for as long as the session lasts."""
    settings, variables = read_settings(), provider_variables(os.environ, key_variables)
    with interrupts.deferred(), ExitStack() as stack:
        try:
            target: Workspace | Path = stack.enter_context(open_workspace(settings))
        except DatabaseHeld as held:
            target = _address_file(settings)
            try:
                interrupts.abandonable(lambda: _connect(_address_file(settings)).close())
            except _NO_ANSWER:
                raise held from None
        interrupts.check()
        yield Session(target, variables)


@contextmanager
def answering(workspace: Workspace) -> Iterator[None]:
    """Carry out the operations that commands on the same home send."""
    key, address_file, closing = secrets.token_bytes(32), _address_file(workspace.settings), threading.Event()

    def accept() -> None:
        while not closing.is_set():
            try:
                connection = listener.accept()
            except OSError:  # A caller that hung up, or no descriptor to spare.
                closing.wait(0.1)
            else:
                threading.Thread(target=_answer, args=[workspace, connection, key], daemon=True).start()

    with Listener(("127.0.0.1", 0), backlog=64) as listener:
        _write_private(address_file, json.dumps({"port": listener.address[1], "key": key.hex()}))
        thread = threading.Thread(target=accept, name="commands", daemon=True)
        thread.start()
        try:
            yield
        finally:
            closing.set()
            with suppress(OSError):
                Client(listener.address).close()  # Closing a socket does not wake a thread that waits on it.
                thread.join()
                address_file.unlink()


def _write_private(path: Path, text: str) -> None:
    try:
        path.unlink(missing_ok=True)
        with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
            file.write(text)
    except OSError as error:
        raise MedreviewError(
            f"{path} cannot be written ({error.strerror}). Free some space, and start again."
        ) from error


def _address_file(settings: Settings) -> Path:
    return settings.database.with_name("app.json")


def _connect(address_file: Path) -> "Connection[Any, Any]":
    address = json.loads(address_file.read_bytes())
    return Client(("127.0.0.1", address["port"]), authkey=bytes.fromhex(address["key"]))


def _answer(workspace: Workspace, connection: "Connection[Any, Any]", key: bytes) -> None:
    with connection, suppress(*_NO_ANSWER):
        deliver_challenge(connection, key)
        answer_challenge(connection, key)
        request = json.loads(connection.recv_bytes())
        with interrupts.watching(connection.poll):
            connection.send_bytes(_carry_out(workspace, request))
        # Read a late interrupt, or the hang-up. Closing with bytes unread could discard the reply.
        connection.recv_bytes()


def _carry_out(workspace: Workspace, request: dict[str, Any]) -> bytes:
    try:
        if request["version"] != VERSION:
            raise MedreviewError(f"The app is medreview {VERSION} and this command is not. Restart the app.")
        importlib.import_module(f"medreview.api.{request['operation'].partition('.')[0]}")
        function = OPERATIONS[request["operation"]][0]
        result = function(Caller(workspace, variables=request["variables"]), **request["arguments"])
        return to_json({"result": result})
    except interrupts.Interrupted:
        return to_json({"interrupted": True})
    except MedreviewError as error:
        return to_json({"error": str(error)})
    except Exception as error:
        return to_json({"error": log_safely(log, error)})
