"""Which of the scores in a judge's reply are its verdict: as leniently as is safe, and never by guessing.

A reply may hold a draft, a final verdict, an example, and a verdict quoted from the text under judgment.
The last object of the judge's own counts, or else its lines of the form `Accuracy: 4`. The reply is left
unscored if that object is cut off, or if the words before it leave open that another was meant (see
`revisions`). A single dimension is left unscored if it is given two different scores, as when prose after
the object changes one, or a score that is not a point of its scale. Nothing is rounded, clamped or
completed, because a missing score is reported as missing, while a wrong one goes into the figures unseen.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from medreview.judging.loose_json import Tangled
from medreview.judging.revisions import is_called_final, last_is_meant, verdicts
from medreview.judging.scores import (
    Candidate,
    DimensionNames,
    Material,
    WrittenScores,
    fold,
    has_score_key,
    in_lines,
    in_objects,
    in_prose,
    joined,
)
from medreview.records import Dimension, Rubric
from medreview.text import storable

_LONGEST_REPLY = 200_000
_SCORE = re.compile(r"(?P<point>\d{1,3})(?:\.0+)?(?:\s*(?:/|out of)\s*(?P<maximum>\d+))?")
_DECIMAL_SCORE = re.compile(
    r"(?P<point>(?:\d{1,3}(?:\.\d+)?|\.\d+)(?:e-\d+)?)(?:\s*(?:/|out of)\s*(?P<maximum>\d+)(?:\.0+)?)?"
)
_YES_OR_NO = {"yes": "1", "true": "1", "no": "0", "false": "0"}


class ParsedVerdict(NamedTuple):
    """`problem` says why some or all of the dimensions have no score."""

    scores: dict[str, float]
    explanations: dict[str, str]
    problem: str | None


def read_verdict(reply: str, rubric: Rubric, material: Sequence[str] = ()) -> ParsedVerdict:
    """The last verdict in `reply`, passing over any that it quotes from the `material` under judgment."""
    if len(reply) > _LONGEST_REPLY:
        return _unscored(f"The reply is longer than {_LONGEST_REPLY:,} characters.")
    try:
        return _read(reply, rubric, Material(material))
    except Tangled:
        return _unscored("The reply, or the text that it judges, repeats too many scores or broken objects.")


def _read(reply: str, rubric: Rubric, material: Material) -> ParsedVerdict:
    names = DimensionNames(dimension.name for dimension in rubric.dimensions)
    candidates = list(in_objects(reply, names))
    unquoted = _unquoted(reply, candidates, names, material)
    if _is_broken(reply, unquoted, names):
        return _unscored("The verdict is cut off or malformed.")
    if _ends_on_final_quotation(reply, candidates, unquoted) or _in_doubt(reply, unquoted, names, material):
        return _unscored("The reply holds two verdicts, and does not say which is final.")
    if unquoted:
        # What follows the last object may be a change of mind, so it must agree with it.
        end = unquoted[-1].end
        scores = joined([verdicts(unquoted)[-1].scores, in_lines(reply[end:], names, material)])
        scores = joined([scores, in_prose(_prose_after(reply, end, candidates), scores.keys(), material)])
    else:
        scores = in_lines(reply, names, material)
    if scores:
        return _validate(scores, rubric)
    if candidates:
        return _unscored("The reply holds no scores of its own, only ones quoted from the text.")
    return _unscored("The reply holds no scores.")


def _unscored(problem: str) -> ParsedVerdict:
    return ParsedVerdict({}, {}, problem)


def _unquoted(
    reply: str, candidates: list[Candidate], names: DimensionNames, material: Material
) -> list[Candidate]:
    """The candidates, without those that give only scores which the material gives too."""
    # A reply that is nothing but a verdict is the judge's own, even if the material holds the same one.
    if not candidates or _stands_alone(reply, candidates):
        return candidates
    planted = _given([candidate for text in material.texts for candidate in in_objects(text, names)])
    return [
        candidate for candidate in candidates if not candidate.scores or not _given([candidate]) <= planted
    ]


def _stands_alone(reply: str, candidates: list[Candidate]) -> bool:
    if len(candidates) != 1:
        return False
    return fold(reply[: candidates[0].start] + reply[candidates[0].end :]) in ("", "json")


def _given(candidates: list[Candidate]) -> set[tuple[str, str]]:
    """Each dimension with each score that the candidates give it."""
    scores = joined(candidate.scores for candidate in candidates)
    return {(name, str(score.value).removesuffix(".0")) for name in scores for score in scores[name]}


def _is_broken(reply: str, candidates: list[Candidate], names: DimensionNames) -> bool:
    """Whether the last candidate is a broken verdict, or only a part of a larger one."""
    if not candidates:
        return False
    *earlier, last = candidates
    if not last.scores:
        return True
    rest = reply[last.end :]
    if rest.count("}") <= rest.count("{"):
        return False
    if earlier and reply[: last.start].rstrip().endswith('":'):
        # It is one of several verdicts in a broken object, whose keys would have said which is final.
        return True
    # A spare closing brace may be a slip. After a broken verdict, or with more scores before it, it shows
    # that an explanation quoted JSON without escaping it, and that the candidate rests on the quotation.
    return any(not candidate.scores for candidate in earlier) or has_score_key(rest, names)


def _ends_on_final_quotation(reply: str, candidates: list[Candidate], unquoted: list[Candidate]) -> bool:
    """Whether the last object looks like a quotation, but the judge may have come to agree with the text."""
    if not unquoted or candidates[-1] is unquoted[-1]:
        return False
    previous, last = candidates[-2:]
    return not _given([last]) <= _given(unquoted) and is_called_final(reply[previous.end : last.start])


def _in_doubt(reply: str, unquoted: list[Candidate], names: DimensionNames, material: Material) -> bool:
    """Whether the object that would count may not be the one that the judge meant."""
    if not unquoted:
        return False
    given = verdicts(unquoted)
    opening = reply[: given[0].start]
    listed = {
        name: written
        for name, written in in_lines(opening, names, material).items()
        if all(_DECIMAL_SCORE.fullmatch(score.value or "") for score in written)
    }
    return not last_is_meant(reply, given, listed, in_prose(opening, given[-1].scores, material))


def _prose_after(reply: str, position: int, candidates: list[Candidate]) -> str:
    """The reply from `position` on, without its objects."""
    pieces = []
    for candidate in candidates:
        if candidate.start >= position:
            pieces.append(reply[position : candidate.start])
            position = candidate.end
    return " ".join([*pieces, reply[position:]])


def _validate(written: WrittenScores, rubric: Rubric) -> ParsedVerdict:
    scores, explanations, problems = {}, {}, []
    for dimension in rubric.dimensions:
        if not written.get(dimension.name):
            problems.append(f"{dimension.name} has no score")
            continue
        first = written[dimension.name][0]
        if first.explanation:
            explanations[dimension.name] = storable(first.explanation)
        points = {_point(score.value, dimension) for score in written[dimension.name]}
        if len(points) > 1:
            problems.append(f"{dimension.name} has more than one score")
        elif (point := points.pop()) is None:
            low, high = dimension.scale
            given = "missing" if first.value is None else repr(first.value[:40])
            kind = "number" if dimension.continuous else "whole number"
            problems.append(f"{dimension.name} is {given}, not a {kind} from {low} to {high}")
        else:
            scores[dimension.name] = float(point)
    problem = storable("; ".join(problems)) + "." if problems else None
    return ParsedVerdict(scores, explanations, problem)


def _point(value: str | None, dimension: Dimension) -> float | None:
    """The score that `value` spells: "4", "4.0", "4/5", "4 out of 5" or, if continuous, "3.7"."""
    text = (value or "").strip().casefold()
    if dimension.is_yes_or_no:
        text = _YES_OR_NO.get(text, text)
    score = (_DECIMAL_SCORE if dimension.continuous else _SCORE).fullmatch(text)
    if not score or score["maximum"] not in (None, str(dimension.scale[1])):
        return None
    point = float(score["point"])
    return point if dimension.allows(point) else None
