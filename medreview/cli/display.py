"""Figures, tables and progress in a terminal."""

import json
import sys
import textwrap
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import TYPE_CHECKING

from pydantic_core import to_jsonable_python
from rich import box
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, TextColumn
from rich.progress import Progress as Bars
from rich.table import Table

from medreview.analysis.summary import Summary, Usage
from medreview.jobs.progress import Progress
from medreview.records import Figure
from medreview.render.words import dollars, figure

if TYPE_CHECKING:
    from medreview.presentation.sections import Cell, Grid

# In characters, for findings and their tables.
_WIDTH = 100
# Seconds between two lines of progress.
_LOG_EVERY = 10
_VERBOSE_LOG_EVERY = 1


def console(*, stderr: bool = False) -> Console:
    # Names and reasons are users' text, so none of it is read as markup. In a pipe, nothing is cut to fit.
    width = None if (sys.stderr if stderr else sys.stdout).isatty() else 200
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, width=width)


def say(text: str) -> None:
    print(_printable(text))


def say_wrapped(text: str) -> None:
    say("\n".join(textwrap.fill(line, _WIDTH) for line in text.split("\n")))


def warn(text: str) -> None:
    print(_printable(text), file=sys.stderr, flush=True)


def _printable(text: str) -> str:
    """Data and providers' messages may hold a terminal's control codes."""
    return "".join(c if c.isprintable() or c == "\n" else " " for c in text)


def print_json(document: object) -> None:
    print(json.dumps(to_jsonable_python(document), allow_nan=False))


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]], width: int | None = None) -> None:
    """`width` is the most columns that it may take."""
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for header in headers:
        table.add_column(header, overflow="fold")
    for row in rows:
        table.add_row(*(figure(cell) if isinstance(cell, Figure) else _printable(str(cell)) for cell in row))
    console().print(table, width=width)


def print_grid(grid: "Grid") -> None:
    def text(cell: "Cell") -> str:
        head = f"{cell.badge.sign} {cell.badge.text}" if cell.badge else cell.text
        return "\n".join(filter(None, [head, cell.detail]))

    print_table(grid.headers, [list(map(text, row)) for row in grid.rows], width=_WIDTH)


def print_summary(summary: Summary) -> None:
    scored = f"{summary.scored:,} of {summary.planned:,} outputs scored"
    say(f"Run {summary.run}: {summary.name}, {summary.status}. {scored}.")
    figures = [*summary.metrics.items(), *summary.dimensions.items()]
    rows = [(name, value, value.n, value.reason or "") for name, value in figures if value.n]
    if rows:
        print_table(["", "mean (95% interval)", "n", ""], rows)
    for caution in summary.cautions:
        say(caution)
    if summary.skipped_rows:
        say(f"Unusable rows in the data, skipped: {summary.skipped_rows:,}.")
        for row in summary.first_skipped:
            say(f"  {row.row}: {row.reason}")


def print_usage(usage: list[Usage]) -> None:
    used = [use for use in usage if use.spec.kind in ("endpoint", "local")]
    rows = [
        (
            f"{u.role} {u.spec.name}",
            f"{u.calls:,}",
            f"{u.input_tokens:,}",
            f"{u.output_tokens:,}",
            dollars(u.cost),
        )
        for u in used
    ]
    if rows:
        print_table(["", "calls", "tokens in", "tokens out", "cost"], rows)
    for use in used:
        if use.unmetered:
            say(f"{use.spec.name} gave no token counts for {use.unmetered:,} of its calls.")
        for adjustment in use.adjustments:
            say(adjustment)


def waiting(what: str) -> AbstractContextManager[object]:
    """A spinner on a terminal. Elsewhere nothing, so that a refusal stays one line."""
    return console(stderr=True).status(what) if sys.stderr.isatty() else nullcontext()


@contextmanager
def progress_display(verbose: bool = False) -> Iterator[Callable[[dict[str, Progress]], None]]:
    """Bars on a terminal; elsewhere a line now and then, and whenever trouble starts.

    It is given the progress of each run that is under way. If `verbose`, it writes a line every second.
    """
    if verbose or not sys.stderr.isatty():
        yield _Log(_VERBOSE_LOG_EVERY if verbose else _LOG_EVERY).show
        return
    name, state = (
        TextColumn(field, markup=False) for field in ("{task.description}", "{task.fields[state]}")
    )
    columns = name, BarColumn(20), MofNCompleteColumn(), state
    with Bars(*columns, console=console(stderr=True), auto_refresh=False, transient=True) as bars:

        def show(runs: dict[str, Progress]) -> None:
            rows = []
            for run, progress in runs.items():
                rows.append((f"run {run}", progress.done, progress.total, progress.notice or progress.pace))
                rows += [(lane.name, lane.done, lane.total, lane.trouble) for lane in progress.lanes]
            for task in bars.task_ids[len(rows) :]:
                bars.remove_task(task)
            for index, (name, done, total, state) in enumerate(rows):
                task = bars.task_ids[index] if index < len(bars.task_ids) else bars.add_task(name, state="")
                bars.update(task, description=name, completed=done, total=total, state=_printable(state))
            bars.refresh()

        yield show


class _Log:
    def __init__(self, interval: float) -> None:
        self._interval = interval
        self._due: dict[str, float] = {}
        self._troubled: set[tuple[str, str]] = set()

    def show(self, runs: dict[str, Progress]) -> None:
        for run, progress in runs.items():
            states = {lane.name: lane.trouble for lane in progress.lanes if lane.trouble}
            troubled = {(run, name) for name in states}
            if time.monotonic() >= self._due.get(run, 0) or troubled - self._troubled:
                self._due[run] = time.monotonic() + self._interval
                self._troubled |= troubled
                parts = [f"{run}: {progress.done:,} of {progress.total:,} calls", progress.pace]
                parts += [progress.notice or "", *(f"{name}: {state}" for name, state in states.items())]
                warn("; ".join(filter(None, parts)))
