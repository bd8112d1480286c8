"""How far the judges of a run or an audit agree with its clinicians."""

import pickle
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache

from medreview.analysis.answer import DimensionAnswer, answer
from medreview.analysis.evidence import Evidence, evidence_of, is_own_judge, subsets_of
from medreview.analysis.probes import ProbeResult, probe_result
from medreview.analysis.summary import usage_of
from medreview.records import PANEL, TUNED, Record, Rubric, Run
from medreview.render.html import label
from medreview.stats.assessing import assess
from medreview.stats.assessment import Assessment
from medreview.store import score_queries
from medreview.store.database import Database
from medreview.text import count, listing


class Agreement(Record):
    scope: str
    title: str
    runs: list[str]
    subset: str | None
    subsets: list[str]
    rubric: Rubric
    judges: list[str]
    panel: list[str]
    raters: list[str]
    ratings: int
    rated: int
    # Outputs in the random sample; None where the selection is unknown.
    sample: int | None
    hunted: int
    blind: bool
    # False for imported scores that came without their outputs, which cannot be rated here.
    has_texts: bool
    # The judges that could be taught: neither imported, nor baselines.
    teachable: list[str]
    # What the probes of these runs found. They change no figure and no verdict.
    probes: list[ProbeResult]
    # What qualifies every figure.
    notes: list[str]
    # The advice for each dimension, after its name.
    findings: list[str]
    dimensions: dict[str, DimensionAnswer]
    # Dollars for one output, for each judge and for the panel, where that is known.
    costs: dict[str, float]
    # For each scorer, the models among those rated that it is, or that it has as members.
    own_models: dict[str, list[str]]

    @property
    def scorers(self) -> list[str]:
        return _scorers(self.judges, self.panel)


def agreement(
    db: Database,
    scope: str,
    subset: str | None = None,
    half_width: float | None = None,
    alias: Callable[[str], str] = str,
) -> Agreement:
    """`scope` is a run or an audit. `alias` gives the name that each rater goes by in the result."""
    audit, evidence = evidence_of(db, scope, subset)
    runs, ratings, sample = evidence.runs, evidence.ratings, evidence.sample
    scorers, costs = _scorers(evidence.judge_names, evidence.panel_names), costs_of(db, evidence)
    has_texts = bool(evidence.column("lengths").any())
    dimensions, as_scored = {}, []
    for dimension in runs[0].task.rubric.dimensions:
        scores = evidence.scores(dimension)
        scores = replace(scores, raters=list(map(alias, scores.raters)))
        as_scored.append(scores.dimension)
        dimensions[dimension.name] = answer(
            scores.dimension,
            _assess(pickle.dumps(scores), half_width),
            scorers,
            costs,
            is_used_up=has_texts and scores.is_all_rated,
        )
    return Agreement(
        scope=audit.id if audit else runs[0].id,
        title=audit.name if audit else runs[0].title,
        runs=[run.id for run in runs],
        subset=subset,
        subsets=subsets_of(evidence.matrices),
        rubric=runs[0].task.rubric.but(dimensions=as_scored),
        judges=evidence.judge_names,
        panel=evidence.panel_names,
        raters=sorted({alias(rating.rater) for rating in ratings}),
        ratings=len(ratings),
        rated=len({rating.output for rating in ratings}),
        sample=None if sample is None else int(sample.sum()),
        hunted=len(evidence.set_apart),
        blind=all(rating.blind for rating in ratings),
        has_texts=has_texts,
        teachable=[
            judge.name for judge in runs[0].judges if judge.can_be_called and judge.spec.kind != "baseline"
        ],
        probes=list(filter(None, (probe_result(db, run) for run in runs))),
        notes=_notes(evidence, subset),
        findings=[f"{label(name)}. {result.advice}" for name, result in dimensions.items()],
        dimensions=dimensions,
        costs=costs,
        own_models=_own_models(evidence),
    )


@lru_cache(maxsize=64)
def _assess(pickled_scores: bytes, half_width: float | None) -> Assessment:
    """Keyed by the scores themselves, so it cannot go stale, and no other write has it computed again."""
    return assess(pickle.loads(pickled_scores), half_width=half_width)


def _scorers(judges: list[str], panel: list[str]) -> list[str]:
    """The judges, and the panel where it differs from each of them."""
    return [*judges, PANEL] if len(panel) > 1 else judges


def costs_of(db: Database, evidence: Evidence) -> dict[str, float]:
    spent, calls = defaultdict[str, float](float), Counter[str]()
    for run in evidence.runs:
        _, *judges = usage_of(run, score_queries.tallies(db, run.id))
        for judge, use in zip(run.judges, judges, strict=True):
            if use.cost is not None:
                spent[judge.name] += use.cost
                calls[judge.name] += use.calls
    costs = {name: spent[name] / calls[name] for name in evidence.judge_names if calls[name]}
    if evidence.panel_names and all(name in costs for name in evidence.panel_names):
        costs[PANEL] = sum(costs[name] for name in evidence.panel_names)
    return costs


def _own_models(evidence: Evidence) -> dict[str, list[str]]:
    writers = dict(zip(evidence.models.tolist(), evidence.column("models").tolist(), strict=True))
    written_by = {
        judge.name: [
            shown
            for shown, writer in writers.items()
            if any(is_own_judge(judge, run, writer) for run in evidence.runs)
        ]
        for judge in evidence.runs[0].judges
    }
    of_panel = sorted({model for name in evidence.panel_names for model in written_by[name]})
    return written_by | {PANEL: of_panel, TUNED: of_panel}


def _taught_notes(evidence: Evidence) -> list[str]:
    rated = [evidence.row_of[rating.output] for rating in evidence.ratings]
    notes = []
    for name, taught in evidence.taught.items():
        if dialogues := len(set(evidence.groups[rated][taught[rated]])):
            whom = name
            if name in evidence.panel_names:
                whom += ", and for every panel and corrected estimate that it is part of"
            notes.append(f"Left out for {whom}: {count(dialogues, 'rated dialogue')} that taught it.")
    return notes


def _rewording_notes(run: Run) -> list[str]:
    earlier = listing(judge.name for judge in run.judges if judge.earlier_rubric)
    return [f"Scored before the rubric was changed, and no part of the panel: {earlier}."] if earlier else []


def _notes(evidence: Evidence, subset: str | None) -> list[str]:
    completed, runs, notes = evidence.selection.completed, [matrix.run for matrix in evidence.matrices], []
    if seen := sum(not rating.blind for rating in evidence.ratings):
        notes.append(
            f"Not blind: {count(seen, 'rating')} came after the rater had seen the judges or the key."
        )
    if imported := sum(rating.queue == "imported" for rating in evidence.ratings):
        notes.append(
            f"Selection unknown: {count(imported, 'imported rating')} may not be of a random sample."
        )
    if flagged := evidence.selection.skipped_as_harmful - {rating.output for rating in evidence.ratings}:
        notes.append(
            f"Possible harm was flagged on {count(len(flagged), 'skipped output')} that nobody has rated, "
            "and so is in no figure here. The audit's page has the details."
        )
    if evidence.set_apart:
        notes.append(f"Left out: {count(len(evidence.set_apart), 'rating')} from the hunt for errors.")
    notes += _taught_notes(evidence)
    notes += _rewording_notes(runs[0])
    if completed and completed.skipped_by_all:
        notes.append(
            f"Passed over: {count(completed.skipped_by_all, 'output')} that nobody has rated, after a skip."
        )
    if completed and completed.passed_over:
        notes.append(
            f"Passed over: {count(completed.passed_over, 'output')} still unrated when the audit was closed."
        )
    if (
        completed
        and completed.blocked_by
        and (past := len({r.output for r in evidence.ratings} - completed.outputs))
    ):
        notes.append(
            f"The random sample ends before number {completed.blocked_by.unit + 1:,} in the order, "
            f"which has no rating. The whole-run estimate leaves out {count(past, 'other rated output')}."
        )
    if unshared := sorted({judge.name for run in runs for judge in run.judges} - set(evidence.judge_names)):
        notes.append(
            f"Left out: {listing(unshared)}, which did not judge every run with the same prompt and settings."
        )
    if len({frozenset(judge.name for judge in run.panel) - set(unshared) for run in runs}) > 1:
        shared = f"is {listing(evidence.panel_names)}" if evidence.panel_names else "has no judge"
        notes.append(f"These runs have different panels. The panel here, which they share, {shared}.")
    statuses = [s.status[s.subsets == subset] if subset else s.status for s in evidence.matrices]
    if incomplete := sum(int((status != "ok").sum()) for status in statuses):
        notes.append(f"Left out: {count(incomplete, 'output')} that failed, or came back empty or cut off.")
    if any(run.status != "finished" for run in runs):
        notes.append("A run has not finished, so the figures cover its outputs so far.")
    return notes
