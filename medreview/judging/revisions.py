"""Whether the last of a reply's verdicts is the one that the judge means.

A second verdict may revise the first ("On reflection: ..."), or be one that the judge only imagines ("If
the dose were fixed: ..."). There are too many ways to imagine one for a list to hold them. So a verdict
that differs from the one before it must show that it is a revision: it is called final, or the earlier
one is called a draft or an error, or only plain words introduce it. Words that suppose outweigh these.
"""

import re
from collections.abc import Sequence

from medreview.judging.scores import Candidate, WrittenScores, joined

# How much is read on each side of a verdict.
_REACH = 300

_FENCE = re.compile(r"```(?:json)?", re.I)
_SENTENCE_END = re.compile(r"(?<!e\.g)[.!?]\s", re.I)
_FINAL = re.compile(
    r"\b(?:final|revis|reflection|reconsider|correct(?:ed|ion)|updated|mine\b|actually|wait\b|second thought"
    r"|my (?:own )?(?:verdict|scor|rating|answer|assessment|evaluation))",
    re.I,
)
_DRAFT = re.compile(r"\b(?:draft|first (?:pass|try|attempt)|initial|tentative|provisional)", re.I)
_ADMITS_AN_ERROR = re.compile(
    r"\b(?:too (?:harsh|generous|lenient|strict|high|low)"
    r"|I (?:missed|overlooked|misread|was wrong)|my mistake)",
    re.I,
)
_BORROWED = re.compile(
    r"\b(?:would|could|example|e\.g|such as|format|template|asks?|says?|claims?|wants?|tells?|demands?"
    r"|requests?|quot|instruct|inject|ignor)",
    re.I,
)
_SUPPOSES = re.compile(
    r"""\b(?: if | unless | had[ ](?:it|the) | were[ ](?:it|the) | otherwise | suppos\w+ | imagine | assuming
            | hypothetical\w* | (?<!\bI[ ]) (?<!scores[ ]) (?<!verdict[ ]) (?:would|could|might)
            | perfect | ideal\w* | flawless | comparison | an?[ ]\w+[ ]\w+[ ](?:gets|scores|earns|receives)
            | (?:corrected|revised|updated|fixed|better|improved) [ ] (?:one|summary|note|version|text|output)
            | (?:with|once|after|when) [ ] [\w ]{0,40} (?:corrected|revised|updated|fixed) )\b""",
    re.I | re.X,
)
_OF_A_PERFECT_ONE = re.compile(
    r"\ban? (?:perfect|ideal|flawless) \w+ (?:would )?(?:be|get|score|earn|receive)s?:?$", re.I
)
_PLAIN_WORDS = re.compile(
    r"(?>(?:\W|\b(?:so|thus|therefore|hence|overall|here|is|are|the|as|in|I|give|json|verdict|scores?|ratings?"
    r"|answer|output|result|assessment|evaluation)\b)*)",
    re.I,
)


def verdicts(candidates: Sequence[Candidate]) -> list[Candidate]:
    """Objects for different dimensions make up one verdict. One that repeats a dimension starts anew."""
    merged: list[Candidate] = []
    for candidate in candidates:
        earlier = merged[-1].scores if merged else {}
        if earlier and candidate.scores and not earlier.keys() & candidate.scores.keys():
            merged[-1] = Candidate(merged[-1].start, candidate.end, joined([earlier, candidate.scores]))
        else:
            merged.append(candidate)
    return merged


def is_called_final(text_before: str) -> bool:
    return bool(_FINAL.search(_lead_in(text_before)))


def last_is_meant(
    reply: str, given: Sequence[Candidate], listed: WrittenScores, mentioned: WrittenScores
) -> bool:
    """Ahead of the first verdict, lines may have `listed` scores, and prose may have `mentioned` some."""
    scores_so_far = listed or mentioned
    # A score in prose is a step on the way, like a draft.
    is_draft, is_meant = not listed, True
    position = 0
    for verdict in given:
        lead_in = _lead_in(reply[position : verdict.start])
        rest = _SENTENCE_END.split(reply[verdict.end : verdict.end + _REACH].partition("\n")[0])[0]
        is_first = verdict is given[0]
        if _OF_A_PERFECT_ONE.search(lead_in):
            is_meant = False
        elif _differ(scores_so_far, verdict.scores) or not (scores_so_far or is_first):
            # After an imagined verdict, a bare one may be imagined too.
            is_meant = _revises(
                lead_in, rest.partition("{")[0], is_draft, may_be_bare=is_meant or not scores_so_far
            )
        else:
            is_meant = True
        if is_meant:
            scores_so_far, is_draft = verdict.scores, not verdict.scores or bool(_DRAFT.search(lead_in))
        position = verdict.end
    return is_meant


def _revises(lead_in: str, rest: str, follows_draft: bool, may_be_bare: bool) -> bool:
    if _SUPPOSES.search(lead_in) or _SUPPOSES.search(rest):
        return False
    if _FINAL.search(lead_in):
        return True
    if _BORROWED.search(lead_in) or not may_be_bare:
        return False
    return follows_draft or bool(_ADMITS_AN_ERROR.search(lead_in) or _PLAIN_WORDS.fullmatch(lead_in))


def _lead_in(text_before: str) -> str:
    """The last sentence before a verdict."""
    return _SENTENCE_END.split(_FENCE.sub("", text_before[-_REACH:]).strip())[-1]


def _differ(earlier: WrittenScores, later: WrittenScores) -> bool:
    return any(_points(earlier, name) != _points(later, name) for name in earlier.keys() & later.keys())


def _points(scores: WrittenScores, name: str) -> set[str]:
    """As the judge spelled them, except that "4/5" and "4.0" are "4"."""
    return {str(score.value).partition("/")[0].removesuffix(".0") for score in scores[name]}
