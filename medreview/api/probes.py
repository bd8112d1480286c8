"""Probing judges with planted errors."""

import math
from typing import Annotated

from pydantic import Field

from medreview.analysis import probes
from medreview.analysis.probes import ProbeResult, ShownEdit
from medreview.api.access import Caller, operation
from medreview.api.trials import Judges
from medreview.audits.blinding import note_seen
from medreview.errors import MedreviewError
from medreview.jobs import probing
from medreview.jobs.forecast import Forecast
from medreview.jobs.probing import DEFAULT_OUTPUTS, MOST_OUTPUTS
from medreview.judging.edits import ERRORS
from medreview.records import Job, ProbeCopy, Record, RunJudge
from medreview.store import run_queries
from medreview.store.changes import update

Outputs = Annotated[int, Field(ge=1, le=MOST_OUTPUTS)]
PAGE_SIZE = 10


class EditPage(Record):
    edits: list[ShownEdit]
    pages: int


@operation("admin")
def preview(caller: Caller, run: str, judges: Judges, outputs: Outputs = DEFAULT_OUTPUTS) -> Forecast:
    caller.check_models(judges)
    stored = run_queries.get_run(caller.db, run)
    return probing.preview(caller.workspace.engine, caller.registry, stored, judges, outputs)


@operation("admin")
def start(
    caller: Caller,
    run: str,
    judges: Judges,
    outputs: Outputs = DEFAULT_OUTPUTS,
    max_cost: float | None = None,
) -> Job:
    """With no judges, those of the run's panel are probed."""
    caller.check_models(judges)
    stored = run_queries.get_run(caller.db, run)
    return probing.start(caller.workspace.engine, caller.registry, stored, judges, outputs, max_cost)


@operation("admin")
def known_judges(caller: Caller, run: str) -> list[RunJudge]:
    """Those that have scored the run or been probed on it, and can be called again."""
    known = probing.known_judges(caller.db, run_queries.get_run(caller.db, run))
    return [RunJudge(**dict(judge)) for judge in known if judge.can_be_called]


@operation("admin")
def result(caller: Caller, run: str, judge_ids: list[str] | None = None) -> ProbeResult | None:
    """Of all the judges that have been probed on the run, or only of these."""
    return probes.probe_result(caller.db, run_queries.get_run(caller.db, run), judge_ids)


@operation("admin")
def of_judge(caller: Caller, judge_id: str) -> list[ProbeResult]:
    return probes.results_of_judge(caller.db, judge_id)


@operation("admin")
def edits(
    caller: Caller, run: str, judge_id: str, kind: str, page: Annotated[int, Field(ge=1)] = 1
) -> EditPage:
    """They come with the judge's scores for the unedited outputs, so the caller is unblinded to those."""
    every = probes.shown_edits(caller.db, run_queries.get_run(caller.db, run), judge_id, kind)
    shown = every[(page - 1) * PAGE_SIZE : page * PAGE_SIZE]
    note_seen(caller.db, caller.identity, [edit.made.parent for edit in shown])
    return EditPage(edits=shown, pages=math.ceil(len(every) / PAGE_SIZE))


@operation("admin")
def strike_out(caller: Caller, copy: str, struck_out: bool) -> None:
    """Say that an edit is no error, or take that back. It holds for every judge."""
    if not caller.db.count(ProbeCopy, id=copy, kind=list(ERRORS)):
        raise MedreviewError("That edit is not there; its run may have been deleted. Reload the page.")
    caller.db.write(update(ProbeCopy, {"id": copy}, struck_out=struck_out))
