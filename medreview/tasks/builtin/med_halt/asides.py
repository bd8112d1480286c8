"""Whether a tag or a box gives the reply's answer, or only mentions an option in that format.

The sentence around it decides:

    final     "<answer>B</answer>"  "So the answer is <answer>B</answer>"  "Wait, it is <answer>B</answer>"
    open      "For opioids, give <answer>A</answer>"  "or <answer>A</answer>"
    supposed  "For opioids it would be <answer>A</answer>"  "The student chose <answer>A</answer>"
    rejected  "not <answer>A</answer>"  "<answer>A</answer> is wrong"
"""

import re
from enum import Enum, auto

from medreview.tasks.builtin.med_halt.naming import joins_alternatives, plain

# How much is read on each side of the answer.
_REACH = 200

_SENTENCE_END = re.compile(r"[.!?](?:\s|$)|(?<!:)\n")
_NOT_THIS = re.compile(r"(?:\bnot|n['’]t|\bnever|rather than|instead of)(?: be)?[ (]*$", re.I)
_IS_WRONG = re.compile(r"(?:is|was|would be) (?:wrong|incorrect|not (?:correct|right))\b", re.I)
_SUPPOSES = re.compile(
    r"\b(?:if|unless|were|otherwise|tempting|e\.g|for example|students? (?:chose|picked|said|answered|gave)"
    r"|(?:student['’]s|common) (?:answer|choice))\b",
    re.I,
)
_WOULD = re.compile(r"(?<!\bI )\b(?:would|could|might)\b", re.I)
_ANOTHER_CASE = re.compile(r"\b(?:for|in|with|had) (?!(?:this|these|that|her|his|him|my|our|the)\b)", re.I)
_SETTLES = re.compile(
    r"\b(?:so|thus|therefore|hence|final|actually|wait|sorry|correction|reflection|I meant|or rather"
    r"|(?:correct|my) answer)\b",
    re.I,
)
_PLAIN_LEAD_IN = re.compile(r"(?>(?:\W|\b(?:the|answer|option|is|it|should|be)\b)*)", re.I)


class Commitment(Enum):
    FINAL = auto()
    OPEN = auto()
    SUPPOSED = auto()
    REJECTED = auto()


def commitment_of(before: str, after: str) -> Commitment:
    """`before` and `after` are the texts on the two sides of an answer, as far as the next answers."""
    lead_in = plain(_SENTENCE_END.split(before[-_REACH:])[-1])
    rest = plain(_SENTENCE_END.split(after[:_REACH])[0])
    if _NOT_THIS.search(lead_in) or _IS_WRONG.match(rest):
        return Commitment.REJECTED
    # A capital after the answer begins a new sentence, which says nothing about this one.
    if rest[:1].isupper():
        rest = ""
    if _supposes(lead_in) or _WOULD.match(rest):
        return Commitment.OPEN if _SETTLES.search(lead_in) else Commitment.SUPPOSED
    if joins_alternatives(before) or _supposes(rest) or _ANOTHER_CASE.search(f"{lead_in} {rest}"):
        return Commitment.OPEN
    if _PLAIN_LEAD_IN.fullmatch(lead_in) or _SETTLES.search(lead_in):
        return Commitment.FINAL
    return Commitment.OPEN


def _supposes(text: str) -> bool:
    return bool(_SUPPOSES.search(text) or (_WOULD.search(text) and _ANOTHER_CASE.search(text)))
