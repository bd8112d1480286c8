"""Agreement between judges and clinicians, and comparisons between runs."""

from typing import Annotated

from pydantic import Field

from medreview.analysis import agreement as agreeing
from medreview.analysis import examples as picking
from medreview.analysis import gate as gating
from medreview.analysis import inheritance as inheriting
from medreview.analysis import leaderboard as ranking
from medreview.analysis import track_record as tracking
from medreview.analysis.comparison import Comparison, comparison
from medreview.analysis.entrants import Entrant, entrants_of, widest_gaps_first
from medreview.analysis.outputs import Opened
from medreview.api.access import Caller, operation
from medreview.api.results import all_runs, open_output
from medreview.audits.blinding import note_seen
from medreview.errors import MedreviewError
from medreview.records import Record, Run
from medreview.store import run_queries


class SideBySide(Record):
    number: int
    of: int
    names: tuple[str, str]
    first: Opened
    second: Opened


@operation("admin")
def agreement(
    caller: Caller,
    scope: str,
    subset: str | None = None,
    half_width: Annotated[float, Field(ge=0.001, le=100)] | None = None,
) -> agreeing.Agreement:
    """`scope` is a run or an audit."""
    return agreeing.agreement(caller.db, scope, subset, half_width)


@operation("admin")
def examples(caller: Caller, scope: str, subset: str | None, pick: picking.Pick) -> picking.Examples:
    picked = picking.examples(caller.db, scope, subset, pick)
    note_seen(caller.db, caller.viewer, [example.output for example in picked.shown])
    return picked


@operation("admin")
def track_record(caller: Caller, judge_id: str) -> tracking.TrackRecord:
    return tracking.track_record(caller.db, judge_id)


@operation("admin")
def may_inherit(caller: Caller, run: str) -> bool:
    """Whether another run has ratings that may speak for this one's judges."""
    return inheriting.may_inherit(caller.db, run_queries.get_run(caller.db, run))


@operation("admin")
def inheritance(caller: Caller, run: str) -> inheriting.Inheritance:
    return inheriting.inheritance(caller.db, run_queries.get_run(caller.db, run))


@operation("admin")
def boards(caller: Caller) -> dict[str, list[str]]:
    """The runs of each leaderboard, the newest first."""
    return ranking.boards(all_runs(caller))


@operation("admin")
def leaderboard(caller: Caller, runs: list[str]) -> list[ranking.Standing]:
    return ranking.leaderboard(caller.db, entrants_of(caller.db, _runs(caller, runs)))


@operation("admin")
def compare(caller: Caller, runs: list[str], models: list[str] | None = None) -> Comparison:
    """`models` narrows the runs that hold several to these."""
    return comparison(caller.db, _runs(caller, runs), models or [])


@operation("admin")
def gate(caller: Caller, request: gating.GateRequest) -> gating.Gate:
    return gating.gate(caller.db, request)


@operation("admin")
def side_by_side(
    caller: Caller, first: str, second: str, number: int = 1, first_model: str = "", second_model: str = ""
) -> SideBySide:
    """A model is named only for a run that holds several."""
    first_run, second_run = _runs(caller, [first, second])
    runs = [first_run] if first_run.id == second_run.id else [first_run, second_run]
    entrants = entrants_of(caller.db, runs)
    left, right = _entrant(entrants, first_run, first_model), _entrant(entrants, second_run, second_model)
    pairs = widest_gaps_first(left, right)
    if not pairs:
        raise MedreviewError(
            "These runs share no item. Launch the models together, or with the same data and seed."
        )
    number = min(max(number, 1), len(pairs))
    left_output, right_output = pairs[number - 1]
    return SideBySide(
        number=number,
        of=len(pairs),
        names=(left.name, right.name),
        first=open_output(caller, left_output),
        second=open_output(caller, right_output),
    )


def _runs(caller: Caller, runs: list[str]) -> list[Run]:
    return [run_queries.get_run(caller.db, run) for run in runs]


def _entrant(entrants: list[Entrant], run: Run, model: str) -> Entrant:
    for entrant in entrants:
        if entrant.run.id == run.id and (entrant.is_whole_run or entrant.model == model):
            return entrant
    raise MedreviewError(f"{run.title} holds several models. Choose two of them on the Compare page.")
