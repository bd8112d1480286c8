"""Agreement between judges and clinicians, and comparisons between runs.

What a viewer may call returns figures alone: raters have pseudonyms, and nothing that could quote a text is
left in.
"""

from typing import Annotated

from pydantic import Field

from medreview.analysis import agreement as agreeing
from medreview.analysis import examples as picking
from medreview.analysis import gate as gating
from medreview.analysis import inheritance as inheriting
from medreview.analysis import leaderboard as ranking
from medreview.analysis import track_record as tracking
from medreview.analysis.comparison import MOST_RUNS, Comparison, Pair, comparison, pairs_among
from medreview.analysis.entrants import Entrant, Pairing, entrants_of
from medreview.analysis.evidence import find_scope
from medreview.analysis.outputs import Opened
from medreview.analysis.summary import without_quotes
from medreview.api.access import Caller, operation
from medreview.api.results import open_output
from medreview.audits.blinding import note_seen
from medreview.errors import MedreviewError
from medreview.exchange.exports.exporting import aliases
from medreview.records import Audit, Record, Run
from medreview.store import run_queries


class SideBySide(Record):
    number: int
    of: int
    names: tuple[str, str]
    first: Opened
    second: Opened


class Scopes(Record):
    """What there are figures for: titles by id, the newest first."""

    runs: dict[str, str]
    audits: dict[str, str]
    # The run that was rated most recently.
    last_rated: str | None


@operation("viewer")
def scopes(caller: Caller) -> Scopes:
    return Scopes(
        runs={run.id: run.title for run in run_queries.find_runs(caller.db)},
        audits={audit.id: audit.name for audit in caller.db.find(Audit, "created DESC")},
        last_rated=run_queries.last_rated_scope(caller.db),
    )


@operation("viewer")
def agreement(
    caller: Caller,
    scope: str,
    subset: str | None = None,
    half_width: Annotated[float, Field(ge=0.001, le=100)] | None = None,
) -> agreeing.Agreement:
    """`scope` is a run or an audit."""
    runs = [run.id for run in find_scope(caller.db, scope)[1]]
    alias = aliases(caller.db, runs, pseudonyms=caller.role == "viewer")
    return agreeing.agreement(caller.db, scope, subset, half_width, alias)


@operation("admin")
def examples(caller: Caller, scope: str, subset: str | None, pick: picking.Pick) -> picking.Examples:
    picked = picking.examples(caller.db, scope, subset, pick)
    note_seen(caller.db, caller.identity, [example.output for example in picked.shown])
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


@operation("viewer")
def boards(caller: Caller) -> dict[str, list[str]]:
    """The runs of each leaderboard, the newest first."""
    return ranking.boards(run_queries.find_runs(caller.db))


@operation("viewer")
def best_first(caller: Caller, runs: list[str]) -> list[str]:
    return ranking.best_first(caller.db, _runs(caller, runs))


@operation("viewer")
def leaderboard(
    caller: Caller, runs: list[str], same_ids: list[str] | None = None
) -> list[ranking.LeaderboardEntry]:
    entrants = entrants_of(caller.db, _runs(caller, runs))
    return _as_allowed(caller, ranking.leaderboard(caller.db, entrants, same_ids or []))


@operation("viewer")
def compare(
    caller: Caller, runs: list[str], models: list[str] | None = None, same_ids: bool = False
) -> Comparison:
    """`models` narrows the runs that hold several to these."""
    compared = comparison(caller.db, _runs(caller, runs), models or [], same_ids=same_ids)
    return compared.but(leaderboard=_as_allowed(caller, compared.leaderboard))


@operation("viewer")
def pairs(
    caller: Caller,
    runs: list[str],
    entries: Annotated[list[str], Field(max_length=MOST_RUNS)],
    same_ids: bool = False,
) -> list[Pair]:
    """The pairs of a comparison without its leaderboard. `entries` has ids from that of `runs`."""
    entrants = {entrant.id: entrant for entrant in entrants_of(caller.db, _runs(caller, runs))}
    if not entrants.keys() >= set(entries):
        raise MedreviewError("These runs no longer hold those models. Reload the page.")
    return pairs_among(caller.db, [entrants[entry] for entry in entries], same_ids=same_ids)


@operation("admin")
def gate(caller: Caller, request: gating.GateRequest) -> gating.Gate:
    return gating.gate(caller.db, request)


@operation("admin")
def side_by_side(
    caller: Caller,
    first: str,
    second: str,
    number: int = 1,
    first_model: str = "",
    second_model: str = "",
    same_ids: bool = False,
) -> SideBySide:
    """A model is named only for a run that holds several."""
    first_run, second_run = _runs(caller, [first, second])
    runs = [first_run] if first_run.id == second_run.id else [first_run, second_run]
    entrants = entrants_of(caller.db, runs)
    left, right = _entrant(entrants, first_run, first_model), _entrant(entrants, second_run, second_model)
    pairs = Pairing(caller.db, left, right, same_ids=same_ids).widest_gaps_first()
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


def _as_allowed(caller: Caller, entries: list[ranking.LeaderboardEntry]) -> list[ranking.LeaderboardEntry]:
    if caller.role != "viewer":
        return entries
    return [entry.but(summary=without_quotes(caller.db, entry.summary)) for entry in entries]


def _runs(caller: Caller, runs: list[str]) -> list[Run]:
    return run_queries.get_runs(caller.db, runs)


def _entrant(entrants: list[Entrant], run: Run, model: str) -> Entrant:
    for entrant in entrants:
        if entrant.run.id == run.id and (entrant.is_whole_run or entrant.model == model):
            return entrant
    raise MedreviewError(f"{run.title} holds several models. Choose two of them on the Compare page.")
