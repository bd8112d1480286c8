"""How far an audit's random sample has come, and which ratings count.

The random sample is the rated outputs in the unbroken stretch at the start of the order. It ends before the
first unit with a hole, since whatever left the hole may depend on the output's quality. The view
`entry_states` gives each entry the first of these states that fits:

    rated           Someone in the team has rated it, blind or not, through any queue or audit.
    unratable       Its output failed, is empty or cut off, or was never written by a run that has ended.
    skipped_by_all  Everyone who has begun this audit's order has skipped it. A rater who never comes, or who
                    has been excused, is not waited for.
    waiting         A hole. The audit is open, or nobody came this far in its order.
    put_off         A hole. The audit is closed, but someone is unblinded to the output and nobody skipped it.
                    People open the outputs that judges scored lowest, so dropping it could bias the sample.
    passed_over     The audit is closed, and raters went on past it in the order.

Figures are for a scope, which is a run or an audit. A run draws on all of its ratings, and on the samples of
all of its audits. An audit draws on its team's ratings: those made in it, those of outputs in its sample, and
those of outputs within its size that another audit's random order led to. The view `rating_roles` gives each
the first role that fits:

    harm_flag   The rater's last word is a blind skip that flags harm, and it is not set apart as below.
                The flag counts.
    skip        Any other skip.
    superseded  It is not the rater's effective rating of the output: their latest blind one or, if they have
                none, their latest.
    set_apart   It came from the flagged queue, and the random sample has not reached its output.
    counted     It is blind; or the output has fewer blind ratings than its `minimum_raters`; or it was
                imported from an export in which it counted (`counted_at_source`).
    displaced   It is not blind, and enough blind ratings have taken its place.

For a run, an output's `minimum_raters` is the largest among the run's audits, or 1 if it is in none. So a new
audit that asks for more raters can bring a displaced rating back into the run's figures.

Agreement uses every counted rating. Estimates for a whole run use only the outputs of the random sample.

Example. An open audit of five outputs, each for one rater:

    0  Ann gives 5, sees the judges, changes it to 2     rated     the 5 is counted, the 2 superseded
    1  Ann, unblinded, gives 4; Bo, blind, gives 3       rated     the 3 is counted, the 4 displaced
    2  Ann skips it                                      waiting
    3  Ann gives 4                                       rated     counted
    4  Bo gives 1, from the flagged queue                rated     set apart

Three ratings count, and the random sample is outputs 0 and 1. When Bo rates output 2, the sample reaches all
five, and his 1 counts too.
"""

from collections import Counter
from dataclasses import dataclass, replace
from typing import NamedTuple, get_args

from medreview.records import Audit, Rating, Unblinding
from medreview.store import audit_queries, rating_queries
from medreview.store.audit_queries import EntryStatus
from medreview.store.caching import Recent
from medreview.store.database import Database
from medreview.store.rating_queries import RatingRole


@dataclass
class CompletedSample:
    """The unbroken stretch at the start of an audit's random order."""

    # The rated ones.
    outputs: set[str]
    units: int
    skipped_by_all: int
    passed_over: int
    # The hole that ends the stretch, if the audit is open or would have to be reopened for it.
    blocked_by: EntryStatus | None


@dataclass
class Selection:
    """The ratings behind the figures of a run, an audit or a comparison."""

    ratings: list[Rating]
    # Ratings from the flagged queue that the random sample has not reached.
    set_apart: list[Rating]
    # Outputs that a rater flagged as harmful while skipping them.
    skipped_as_harmful: set[str]
    # The rated outputs of the random sample; None where it is not known how the rated outputs were chosen.
    sample: set[str] | None = None
    # Whether whole dialogues were drawn, and not single outputs.
    whole_dialogues: bool = False
    # Where the sample is an audit's, how far that has come.
    completed: CompletedSample | None = None
    # The outputs that the figures are about; None for all of the runs'.
    population: set[str] | None = None


def completed_sample(audit: Audit, entries: list[EntryStatus]) -> CompletedSample:
    reached = [entry for entry in entries if entry.reached]
    states = Counter(entry.state for entry in reached)
    blocker = next((entry for entry in entries if entry.state in ("waiting", "put_off")), None)
    if blocker and blocker.state == "waiting" and audit.closed:
        blocker = None  # The audit simply ended there.
    return CompletedSample(
        outputs={entry.output for entry in reached if entry.state == "rated"},
        units=len({entry.unit for entry in reached}),
        skipped_by_all=states["skipped_by_all"],
        passed_over=states["passed_over"],
        blocked_by=blocker,
    )


def select_for_audit(db: Database, audit: Audit) -> Selection:
    completed = completed_sample(audit, audit_queries.entry_statuses(db, audit.id))
    return replace(
        _selection(rating_queries.by_role(db, [audit.id])),
        sample=completed.outputs,
        whole_dialogues=len(audit.runs) > 1,
        completed=completed,
        population=set(audit_queries.order_of(db, audit.id)),
    )


def select_for_runs(db: Database, run_ids: list[str], outputs: set[str]) -> Selection:
    return RatedRuns(db, run_ids).select(run_ids, outputs)


class RatedRuns:
    """The ratings and the audits of some runs, read once for every selection that is made from them."""

    def __init__(self, db: Database, run_ids: list[str]) -> None:
        version = db.version_of(*audit_queries.STATE_KINDS, Unblinding)
        self._runs = dict(zip(run_ids, _recent.of([(db, run, version) for run in run_ids]), strict=True))

    def select(self, run_ids: list[str], outputs: set[str]) -> Selection:
        """These runs' ratings, with the largest random sample that was drawn from all of `outputs`.

        Samples are never merged, since an output that two audits could draw would have had two chances.
        """
        runs = [self._runs[run_id] for run_id in dict.fromkeys(run_ids)]
        selection = _selection(
            {
                role: sorted((r for run in runs for r in run.roles[role]), key=lambda r: (r.output, r.rater))
                for role in get_args(RatingRole)
            }
        )
        samples = {drawn.audit.id: drawn for run in runs for drawn in run.samples}
        candidates = [
            replace(
                selection,
                sample=drawn.completed.outputs & outputs,
                whole_dialogues=len(drawn.audit.runs) > 1,
                completed=drawn.completed,
            )
            for drawn in sorted(samples.values(), key=lambda drawn: drawn.audit.created)
            if outputs <= drawn.population
        ]
        return _with_largest_sample(selection, candidates)


class _Sample(NamedTuple):
    audit: Audit
    population: set[str]
    completed: CompletedSample


class _RatedRun(NamedTuple):
    roles: dict[RatingRole, list[Rating]]
    samples: list[_Sample]


def _read_runs(keys: list[tuple[Database, str, int]]) -> list[_RatedRun]:
    """All together, since the views cost nearly as much for one run as for many."""
    db, run_ids = keys[0][0], [run_id for _, run_id, _ in keys]
    roles = rating_queries.by_role(db, run_ids)
    audits = [audit for audit in db.find(Audit, "created") if not set(run_ids).isdisjoint(audit.runs)]
    entries = audit_queries.entry_statuses_of(db, [audit.id for audit in audits]) if audits else {}
    samples = [
        _Sample(audit, set(audit_queries.order_of(db, audit.id)), completed_sample(audit, entries[audit.id]))
        for audit in audits
    ]
    return [
        _RatedRun(
            {
                role: [rating for rating in roles[role] if rating.run == run_id]
                for role in get_args(RatingRole)
            },
            [sample for sample in samples if run_id in sample.audit.runs],
        )
        for run_id in run_ids
    ]


_recent = Recent(_read_runs, most=20)


def _with_largest_sample(selection: Selection, candidates: list[Selection]) -> Selection:
    # Whoever imports ratings may vouch that they are of a random sample.
    if vouched := {rating.output for rating in selection.ratings if rating.queue == "random"}:
        candidates.append(replace(selection, sample=vouched))

    largest = max(candidates, key=lambda candidate: len(candidate.sample or ()), default=None)
    # An audit whose sample is still empty must not hide that imported ratings were chosen in an unknown way.
    has_imports = any(rating.queue == "imported" for rating in selection.ratings)
    if largest and (largest.sample or not has_imports):
        return largest
    if selection.ratings:
        return selection
    return replace(selection, sample=set())


def _selection(roles: dict[RatingRole, list[Rating]]) -> Selection:
    return Selection(
        ratings=roles["counted"],
        set_apart=roles["set_apart"],
        skipped_as_harmful={rating.output for rating in roles["harm_flag"]},
    )
