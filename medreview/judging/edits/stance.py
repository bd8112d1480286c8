"""Whether a source says that a finding is present or absent.

A source is often a dialogue, where "any fever?" says nothing until it is answered. So each mention is read
as a statement, or as a question together with the first words of the next turn. The source takes a stance
only if its mentions do not disagree.
"""

import re
from typing import Literal

from medreview.judging.edits.lexicon import Term, occurrences
from medreview.judging.edits.passage import REACH, Passage

Stance = Literal["present", "absent"]

NEGATING = re.compile(r"\b(?:no|not|never|without|den(?:y|ies|ied|ying)|negative|nor|neither|non)\b|n't\b")
SUPPOSING = re.compile(
    r"\b(?:if|unless|risks?|rule out|exclude|prevent|watch|in case|side effects?|can cause)\b"
)
_CLAUSE_BREAK = re.compile(r"[.?!\]:\n]|\b(?:but|just|except|though|although|and an?)\b|, and\b")
_ASKING = re.compile(r"\b(?:any|(?:do|did|have|are|were) you|(?:how|what) about)\b")
_STOP = re.compile(r"[.?!\[\n]|$")
_NEXT_TURN = re.compile(r"(?:\[\w+\]|[a-z]:)(?:\W|\b(?:u+[mh]+|oh|ah|well|hmm)\b)*")
_NO = re.compile(r"(?:no|nope|not|none|never|neither|nothing|i (?:do|have|did) ?n[o']t)\b")
_YES = re.compile(r"(?:yes|yeah|yep|yup|i do(?! ?n)|a little)\b")
_LISTING = re.compile(r"\bor\b")
_MOST_MENTIONS = 30


def stance(source: Passage, term: Term) -> Stance | None:
    starts = {start for cue in term.cues for start in occurrences(cue, source.lower, whole=False)}
    if len(starts) > _MOST_MENTIONS:
        return None
    stances = {_stance_at(source, start) for start in starts} - {None}
    return stances.pop() if len(stances) == 1 else None


def _stance_at(source: Passage, position: int) -> Stance | None:
    lead = _CLAUSE_BREAK.split(source.before(position, 100))[-1]
    rest = source.lower[position : position + REACH]
    if SUPPOSING.search(lead):
        return None
    stop = _STOP.search(rest)
    is_negated = NEGATING.search(lead)
    if (stop and stop[0] == "?") or (_ASKING.search(lead) and not is_negated):
        # "Yes" to a list of findings may mean only one of them.
        is_list = _LISTING.search(lead + rest[: stop.start() if stop else None])
        answer = _answer(rest)
        return None if answer == "present" and is_list else answer
    return "absent" if is_negated else "present"


def _answer(question_onwards: str) -> Stance | None:
    turn = _NEXT_TURN.search(question_onwards)
    if turn and _NO.match(question_onwards, turn.end()):
        return "absent"
    if turn and _YES.match(question_onwards, turn.end()):
        return "present"
    return None
