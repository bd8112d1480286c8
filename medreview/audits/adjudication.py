"""The outputs that need a final score, and recording one.

An output is contested if a clinician flagged it as harmful, or if two differ by half of a scale. The lead
settles it with an adjudication, which is stored beside the ratings and changes no agreement figure. That
settles only what the lead could see then: a new harm flag, or a new difference, brings the output back.
"""

import secrets
from collections import defaultdict
from datetime import datetime

from medreview.audits.forms import check_scores
from medreview.records import Adjudication, Audit, Dimension, Rating, RatingForm, Record, Rubric
from medreview.scoring.matrix import LARGE
from medreview.store import output_queries, rating_queries, run_queries
from medreview.store.changes import insert
from medreview.store.database import Database


class Contested(Record):
    output: str
    excerpt: str
    reasons: list[str]
    settled: bool
    # It has a final score, but a reason has arisen since.
    returned: bool


def adjudicate(db: Database, output_id: str, lead: str, form: RatingForm) -> None:
    with db.lock:
        output = output_queries.get_case(db, output_id).output
        check_scores(form.scores, run_queries.get_run(db, output.run).task.rubric)
        decision = form.model_dump(include={"scores", "harm", "comment"})
        adjudication = Adjudication(
            id=secrets.token_hex(8), run=output.run, output=output.id, lead=lead, **decision
        )
        db.write(insert([adjudication]))


def contested_in(db: Database, audits: list[Audit]) -> dict[str, list[Contested]]:
    """By audit, among the outputs that were visited in it, and by anyone's ratings of them."""
    first_runs = run_queries.get_runs(db, [audit.runs[0] for audit in audits])
    rubrics = {audit.id: run.task.rubric for audit, run in zip(audits, first_runs, strict=True)}
    gaps = {audit: min(map(_large_gap, rubric.dimensions), default=0) for audit, rubric in rubrics.items()}
    ratings: dict[str, dict[str, list[Rating]]] = {audit.id: defaultdict(list) for audit in audits}
    for audit_id, rating in rating_queries.possibly_contested(db, gaps):
        ratings[audit_id][rating.output].append(rating.but(scores=rubrics[audit_id].respelled(rating.scores)))
    outputs = sorted({output for by_output in ratings.values() for output in by_output})
    finals = db.find(Adjudication, "created", run=[run for audit in audits for run in audit.runs])
    settled_at, excerpts = (
        {final.output: final.created for final in finals},
        output_queries.excerpts(db, outputs),
    )
    return {audit: _contested(ratings[audit], rubrics[audit], settled_at, excerpts) for audit in ratings}


def _contested(
    by_output: dict[str, list[Rating]],
    rubric: Rubric,
    settled_at: dict[str, datetime],
    excerpts: dict[str, str],
) -> list[Contested]:
    """The unsettled come first, and the harmful first of those."""
    disputed = {
        output: ratings
        for output, ratings in by_output.items()
        if _harm_flags(ratings) or _differences(ratings, rubric)
    }
    contested = []
    for output, ratings in sorted(disputed.items(), key=lambda pair: not _harm_flags(pair[1])):
        flags, differences = _harm_flags(ratings), _differences(ratings, rubric)
        returned = False
        if output in settled_at:
            seen = [rating for rating in ratings if rating.created <= settled_at[output]]
            returned = flags > _harm_flags(seen) or not set(differences) <= set(_differences(seen, rubric))
        reasons = ["flagged as harmful"] if flags else []
        contested.append(
            Contested(
                output=output,
                excerpt=excerpts[output],
                reasons=reasons + [f"clinicians differ on {name}" for name in differences],
                settled=output in settled_at and not returned,
                returned=returned,
            )
        )
    return sorted(contested, key=lambda case: case.settled)


def _harm_flags(revisions: list[Rating]) -> int:
    """How often a flag was raised. It deserves a look even where it came in a change, or with a skip."""
    is_raised: dict[str, bool] = {}
    flags = 0
    for rating in revisions:
        if rating.harm and not is_raised.get(rating.rater):
            flags += 1
        is_raised[rating.rater] = rating.harm
    return flags


def _differences(revisions: list[Rating], rubric: Rubric) -> list[str]:
    """The dimensions on which the raters' effective ratings are far apart."""
    scored = [rating for rating in revisions if rating.skip_reason is None]
    effective = {rating.rater: rating for rating in sorted(scored, key=lambda rating: rating.blind)}.values()
    names = []
    for dimension in rubric.dimensions:
        scores = [rating.scores[dimension.name] for rating in effective if dimension.name in rating.scores]
        if scores and max(scores) - min(scores) >= _large_gap(dimension):
            names.append(dimension.name)
    return names


def _large_gap(dimension: Dimension) -> float:
    return LARGE * (dimension.scale[1] - dimension.scale[0])
