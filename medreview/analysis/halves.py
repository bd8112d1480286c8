"""The rated outputs of a run or an audit, split into a development half and a held-out half.

The split is by dialogue, so that nothing of a held-out one can reach the teacher. A dialogue's side is drawn
once and stored under its text. It then keeps that side when more ratings come, and in every other run. New
dialogues are taken in a seeded order, and each goes to the half that is then the smaller.

A file may group several texts into one dialogue, such as the exchanges of a consultation. They stay together.
Each half then needs 20 texts from 10 such groups, where it would otherwise need 20 dialogues.

One rule overrides the draw: a dialogue that has taught either judge is never held out.
"""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from medreview.analysis.evidence import evidence_of
from medreview.errors import MedreviewError
from medreview.records import (
    DialogueSide,
    Dimension,
    HeldOutTest,
    Item,
    Judge,
    JudgeExample,
    Judgment,
    Output,
    Rating,
    dimension_key,
)
from medreview.scoring.matrix import codes
from medreview.stats.gain import RatedDimension, held_out_test
from medreview.stats.scores import direction, nearest_score
from medreview.stats.thresholds import MIN_DIALOGUES, MIN_GROUPS_A_SIDE
from medreview.store import lesson_queries, output_queries
from medreview.store.database import Database
from medreview.text import count, draw, text_digest

_SEED = "held out"


@dataclass(frozen=True)
class RatedCase:
    item: Item
    output: Output
    judgments: list[Judgment]
    # Those that count.
    ratings: list[Rating]

    @property
    def dialogue(self) -> str:
        return self.item.dialogue

    @property
    def text_digest(self) -> str:
        return lesson_queries.lesson_key(self.dialogue, self.item.input)

    def given(self, dimension: Dimension) -> list[float]:
        return [rating.scores[dimension.name] for rating in self.ratings if dimension.name in rating.scores]

    def mean(self, dimension: Dimension) -> float:
        return fmean(self.given(dimension) or [np.nan])

    def score_by(self, judge_id: str, dimension: Dimension) -> float:
        for judgment in self.judgments:
            if judgment.judge == judge_id:
                scores = {dimension_key(name): score for name, score in judgment.scores.items()}
                return scores.get(dimension_key(dimension.name), np.nan)
        return np.nan


@dataclass(frozen=True)
class Halves:
    """Each half maps its dialogues to the digests of their texts."""

    development: dict[str, set[str]]
    held_out: dict[str, set[str]]
    # What to store, so that the dialogues drawn just now keep their sides.
    drawn: list[DialogueSide]


@dataclass(order=True)
class _Size:
    """Of a half. The smaller has fewer dialogues or, with as many, fewer rated texts."""

    dialogues: int = 0
    rated_texts: int = 0


def rated_cases(db: Database, scope: str) -> list[RatedCase]:
    """Those that a judge can be given. Refuses a scope that has none."""
    _, evidence = evidence_of(db, scope)
    ratings = defaultdict(list)
    for rating in evidence.ratings:
        ratings[rating.output].append(rating)
    if not ratings:
        raise MedreviewError(
            "No clinician has rated these outputs yet. Rate some, or import ratings, and then come back."
        )
    cases = [case for case in output_queries.get_cases(db, list(ratings)) if case.output.text]
    if not cases:
        raise MedreviewError(
            "These scores were imported without the outputs' texts, so a judge has nothing to read. "
            "Import them again with the columns input and output."
        )
    return [RatedCase(*case, ratings[case.output.id]) for case in cases]


def texts_by_dialogue(
    db: Database, run_ids: Collection[str], dialogues: Collection[str]
) -> dict[str, set[str]]:
    """The digests of all of each dialogue's texts, rated or not."""
    of_runs = [lesson_queries.text_digests(db, run_id) for run_id in run_ids]
    return {name: set().union(*(of_run.get(name, ()) for of_run in of_runs)) for name in dialogues}


def split(db: Database, rated: list[RatedCase], lessons: Collection[str]) -> Halves:
    """`lessons` are those of the judges to be tested. Nothing is stored."""
    rated_texts = defaultdict(set)
    for case in rated:
        rated_texts[case.dialogue].add(case.text_digest)
    texts = texts_by_dialogue(db, {case.output.run for case in rated}, rated_texts)
    stored = db.find(DialogueSide, dialogue=sorted(set().union(*texts.values())))
    # By the digest of a text. A lesson overrides the side that was stored.
    is_held_out = {known.dialogue: known.held_out for known in stored} | dict.fromkeys(lessons, False)

    def turn(dialogue: str) -> tuple[bool, int, float]:
        """Those with a side come first, and then the largest, so that the rest can even out the halves."""
        is_new = texts[dialogue].isdisjoint(is_held_out)
        return is_new, -len(rated_texts[dialogue]), draw(_SEED, min(texts[dialogue]))

    order = sorted(texts, key=turn)
    development_size, held_out_size = _Size(), _Size()
    drawn = []
    for dialogue in order:
        known_sides = [is_held_out[text] for text in texts[dialogue] if text in is_held_out]
        hold_out = all(known_sides) if known_sides else held_out_size < development_size
        size = held_out_size if hold_out else development_size
        size.dialogues += 1
        size.rated_texts += len(rated_texts[dialogue])
        for text in texts[dialogue]:
            if text not in is_held_out:
                drawn.append(DialogueSide(dialogue=text, held_out=hold_out))
            is_held_out[text] = hold_out

    held_out = {name: texts[name] for name in order if all(is_held_out[text] for text in texts[name])}
    # Two groups may share a text. A group that shares one with the development half moves there, so that no
    # held-out text reaches the teacher. Its other texts move with it, so repeat until no group moves.
    while True:
        development = {name: texts[name] for name in order if name not in held_out}
        exposed = set().union(*development.values())
        unexposed = {name: texts[name] for name in held_out if exposed.isdisjoint(texts[name])}
        if unexposed == held_out:
            break
        held_out = unexposed
    _check_size(development, held_out, rated_texts)
    return Halves(development, held_out, drawn)


def _check_size(development: Collection[str], held_out: Collection[str], texts: dict[str, set[str]]) -> None:
    groups = len(development), len(held_out)
    sizes = [sum(len(texts[dialogue]) for dialogue in half) for half in (development, held_out)]
    lacking = sum(
        max(0, MIN_DIALOGUES - size, MIN_GROUPS_A_SIDE - n) for size, n in zip(sizes, groups, strict=True)
    )
    if not lacking:
        return
    needs = (
        f"{MIN_DIALOGUES} to learn from and {MIN_DIALOGUES} held out, and there are {sizes[0]} and {sizes[1]}"
    )
    if sum(sizes) > sum(groups):
        needs += f". Each also needs {MIN_GROUPS_A_SIDE} groups, and they have {groups[0]} and {groups[1]}"
    raise MedreviewError(
        f"Too few dialogues are rated. An honest test needs {needs}. "
        f"Have clinicians rate {count(lacking, 'more dialogue')}."
    )


def examples_from(development: list[RatedCase], dimensions: list[Dimension], wanted: int) -> list[RatedCase]:
    """Spread from the worst rated to the best. Of equals, the least disputed, and then the shortest."""

    def level(case: RatedCase) -> float:
        return round(fmean(direction(d) * case.mean(d) / d.span for d in dimensions), 1)

    def doubt(case: RatedCase) -> tuple[float, int]:
        dispute = sum(max(case.given(d)) - min(case.given(d)) for d in dimensions)
        return dispute, len(case.item.input) + len(case.output.text)

    left = [case for case in development if all(case.given(d) for d in dimensions)]
    if not left:
        return []
    levels = [level(case) for case in left]
    chosen = []
    for aim in np.linspace(min(levels), max(levels), wanted):
        if not left:
            break
        nearest = min(left, key=lambda case: (abs(level(case) - aim), doubt(case)))
        chosen.append(nearest)
        left = [case for case in left if case.text_digest != nearest.text_digest]
    return chosen


def as_example(case: RatedCase, dimensions: list[Dimension]) -> JudgeExample:
    """A judge is shown the clinicians' mean as a score that it may give, and never as -0."""
    scores = {d.name: abs(round(float(nearest_score(np.array(case.mean(d)), d)), 2)) for d in dimensions}
    return JudgeExample(input=case.item.input, output=case.output.text, scores=scores)


def compare_judges(
    rated: list[RatedCase], dimensions: list[Dimension], held_out: Collection[str], old: Judge, new: Judge
) -> HeldOutTest:
    """`rated` are the outputs of both halves, and `held_out` the dialogues of the second."""
    examples = {text_digest(example.input) for example in (*old.examples, *new.examples)}
    is_held_out = np.array([case.dialogue in held_out for case in rated])
    columns = [
        RatedDimension(
            dimension,
            clinicians=np.array([case.mean(dimension) for case in rated]),
            old=np.array([case.score_by(old.id, dimension) for case in rated]),
            new=np.array([case.score_by(new.id, dimension) for case in rated]),
        )
        for dimension in dimensions
    ]
    for_fitting = ~is_held_out & np.array([case.text_digest not in examples for case in rated])
    return held_out_test(columns, codes(case.dialogue for case in rated), is_held_out, for_fitting)
