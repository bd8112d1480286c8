"""The commands, and how they end: 0 done, 1 an unfinished run or a failed gate, 2 bad usage or input.

Each command imports what it needs inside its function, so that no command waits for another's libraries.
"""

import errno
import gc
import io
import os
import sys
from collections.abc import Callable
from functools import cache
from typing import Annotated, Any, TextIO

import typer

from medreview import interrupts
from medreview.cli import data, hosting, improving, judges, probing, running, users
from medreview.cli.comparing import compare
from medreview.cli.deploy import deploy
from medreview.cli.gate import gate
from medreview.cli.options import StrictCommand, StrictGroup
from medreview.cli.reading import agreement, runs
from medreview.cli.rereading import reread
from medreview.cli.rubric import rubric

app = typer.Typer(
    cls=StrictGroup, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None
)
_COMMANDS: list[Callable[..., None]] = [
    hosting.serve,
    running.run,
    running.resume,
    running.judge,
    running.panel,
    improving.try_,
    improving.improve,
    probing.probe,
    rubric,
    reread,
    runs,
    agreement,
    compare,
    gate,
    data.import_,
    data.export,
    data.report,
    hosting.backup,
    hosting.restore,
    deploy,
]
for command in _COMMANDS:
    app.command(command.__name__.rstrip("_"), cls=StrictCommand)(command)
app.add_typer(judges.app, name="judges")
app.add_typer(users.app, name="users")


@app.callback(invoke_without_command=True)
def start(
    context: typer.Context,
    host: hosting.Host = None,
    port: hosting.Port = None,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Run medical benchmarks with LLM judges, and audit the judges against clinicians.

    With no command, this starts the app.
    """
    if version:
        from medreview.settings import VERSION

        print(VERSION)
        raise typer.Exit
    if context.invoked_subcommand is None:
        hosting.serve(host, port)
    elif host is not None or port is not None:
        raise typer.BadParameter("give it after `serve`, or with no command.", param_hint="--host or --port")


@cache
def _parser() -> Callable[..., Any]:
    """Calling `app` itself would read every command's signature again."""
    return typer.main.get_command(app)


def execute(arguments: list[str]) -> int:
    try:
        return int(_parser()(arguments, prog_name="medreview", standalone_mode=False) or 0)
    except typer.Abort:
        return 1
    except BrokenPipeError:  # As when the output goes to `head`.
        _discard_output()
        return 0
    except Exception as error:
        from pydantic import ValidationError

        from medreview.errors import MedreviewError, explain
        from medreview.text import storable

        if isinstance(error, ValidationError):
            message = explain(error)
        elif isinstance(error, MedreviewError):
            message = str(error)
        elif hasattr(error, "format_message"):
            message = f"{error.format_message().replace('Value error, ', '')} See --help."
        elif isinstance(error, OSError) and error.errno == errno.ENOSPC:
            _discard_output()
            message = "The disk is full, so the output is incomplete. Free some space, and try again."
        elif arguments != list(map(storable, arguments)):
            message = "An argument is not UTF-8 text. Type it again, or rename the file."
        else:
            raise
        print("medreview:", " ".join(message.split()), file=sys.stderr)
        return 2


def _discard_output() -> None:
    """Python would try once more to write what is left when it exits, and complain."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _writing_in_full(stream: TextIO) -> TextIO:
    """The same stream, such that every write is whole and each line goes out at once.

    A pipe may take only part of a write. A buffer then writes the rest, but under PYTHONUNBUFFERED
    Python's own streams have none, and drop it. A letter that the stream's encoding lacks
    is written as its code.
    """
    if not isinstance(stream, io.TextIOWrapper):
        return stream
    stream.flush()
    if sys.platform != "win32":  # Some parents hand over a pipe that refuses to wait for its reader.
        os.set_blocking(stream.fileno(), True)
    buffer = io.BufferedWriter(stream.buffer) if isinstance(stream.buffer, io.RawIOBase) else stream.buffer
    return io.TextIOWrapper(buffer, stream.encoding, "backslashreplace", line_buffering=True)


def main() -> None:
    interrupts.leave_on_signals()
    sys.stdout, sys.stderr = _writing_in_full(sys.stdout), _writing_in_full(sys.stderr)
    gc.set_threshold(50_000)  # Imports and calls make many objects but few cycles.
    code = execute(sys.argv[1:])
    gc.freeze()  # Spares the exit a search through all of them.
    sys.exit(code)
