"""Reading what runs found. Opening an output notes who is looking; the table of outputs does not."""

from medreview.analysis import outputs, summary
from medreview.analysis.outputs import Opened, Page, Show, Sort
from medreview.analysis.summary import Detail, Summary
from medreview.api.access import Caller, operation
from medreview.audits.blinding import note_seen
from medreview.records import Run
from medreview.store import run_queries


@operation("admin")
def all_runs(caller: Caller) -> list[Run]:
    """The newest first."""
    return run_queries.find_runs(caller.db)


@operation("admin")
def summaries(caller: Caller, runs: list[str], with_dimensions: bool = True) -> list[Summary]:
    """The dimensions' intervals are much of the work, so a list that does not show them leaves them out."""
    return summary.summaries(
        caller.db, run_queries.get_runs(caller.db, runs), with_dimensions=with_dimensions
    )


@operation("admin")
def detail(caller: Caller, run: str) -> Detail:
    return summary.detail(caller.db, run_queries.get_run(caller.db, run))


@operation("admin")
def browse(
    caller: Caller, run: str, search: str = "", sort: Sort = "order", show: Show = "all", page: int = 1
) -> Page:
    return outputs.browse(caller.db, run_queries.get_run(caller.db, run), search, sort, show, page)


@operation("admin")
def open_output(caller: Caller, output: str) -> Opened:
    opened = outputs.open_output(caller.db, output)
    note_seen(caller.db, caller.identity, [output])
    return opened
