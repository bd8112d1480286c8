"""The outputs that need a final score, and recording one.

An output is contested if a clinician flagged it as harmful, or if two differ by half of a scale. The lead
settles it with an adjudication, which is stored beside the ratings and changes no agreement figure. That
settles only what the lead could see then: a new harm flag, or a new difference, brings the output back.
"""

import secrets
from collections import defaultdict

from medreview.audits.forms import check_scores
from medreview.records import Adjudication, Audit, Rating, RatingForm, Record, Rubric
from medreview.scoring.matrix import LARGE
from medreview.store import audit_queries, output_queries, run_queries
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
        db.write(insert([adjudication]), refers_to=output_queries.with_outputs(db, [output.id]))


def contested_among(db: Database, audit: Audit, outputs: set[str]) -> list[Contested]:
    """By anyone's ratings of these outputs. The unsettled come first, and the harmful first of those."""
    rubric = audit_queries.task_of(db, audit).rubric
    settled_at = {final.output: final.created for final in db.find(Adjudication, "created", run=audit.runs)}
    by_output = defaultdict(list)
    for rating in db.find(Rating, "output, revision", output=sorted(outputs)):
        by_output[rating.output].append(rating.but(scores=rubric.respelled(rating.scores)))
    disputed = {
        output: ratings
        for output, ratings in by_output.items()
        if _harm_flags(ratings) or _differences(ratings, rubric)
    }
    excerpts = output_queries.excerpts(db, list(disputed))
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
        if scores and max(scores) - min(scores) >= LARGE * (dimension.scale[1] - dimension.scale[0]):
            names.append(dimension.name)
    return names
