"""Turn a finding that is absent into one that is present, or the reverse.

The source must take the same stance as the output. Otherwise the output may be wrong already, and the edit
would mend it. The words that deny a finding govern the whole list after them, so the list is read to its end,
and its "or" becomes "and".
"""

import re

from medreview.judging.edits.lexicon import COUNTABLE, Mention
from medreview.judging.edits.passage import REACH, Passage, article, cased_like, rotated
from medreview.judging.edits.stance import NEGATING, SUPPOSING, stance
from medreview.records import Span

_TO_PRESENT = {
    "denies": "reports",
    "denied": "reported",
    "denies having": "reports having",
    "does not have": "has",
    "did not have": "had",
    "has not had": "has had",
    "negative for": "positive for",
    "without": "with",
    "but no": "and",
    **{
        f"{word} no": word
        for word in (
            "has",
            "had",
            "is",
            "are",
            "was",
            "were",
            "with",
            "and",
            "shows",
            "showed",
            "reveals",
            "reports",
        )
    },
    "no": "positive for",
}
_TO_ABSENT = {
    "reports": "denies",
    "reported": "denied",
    "endorses": "denies",
    "complains of": "denies",
    "admits to": "denies",
    "positive for": "negative for",
    **{word: f"{word} no" for word in ("has", "there is", "there was", "shows", "reveals")},
}
_DENIAL = re.compile(
    rf"\b(?P<trigger>(?P<verb>{'|'.join(_TO_PRESENT)})(?: any)?) "
    r"(?P<frame>(?:(?:family |past )?history|evidence|signs) of )?"
    r"(?P<quality>(?:recent|associated|significant|acute|surrounding|obvious|prior|lower extremity) )?$"
)
_CLAIM = re.compile(
    rf"\b(?P<trigger>(?:also )?(?P<verb>{'|'.join(_TO_ABSENT)})(?: (?:an?|some|mild|occasional))*) $"
)
# Only this many mentions of each finding are tried, so that an output that repeats itself costs little.
_MOST_TRIES = 5
_DOUBLE_NEGATIVE = re.compile(r"\b(?:not|cannot|unable|never)\b|n't\b")
_ALL_WELL = re.compile(r"\b(?:normal|regular|clear|intact|soft|supple|stable|unremarkable|well)\b")
_LIST_END = re.compile(
    r"[.;:()\r\n]|$|,? (?:but|however|which|who|suggesting|consistent|although)\b"
    r"|,? and (?:is|was|has|had|he|she|the|his|her|an?|needs|asks|will|does|reports|denies)\b"
)
_PLAIN_LIST = re.compile(
    r"(?:(?:, [\w' -]{1,30})*,? (?P<conjunction>or|and) [\w' -]{1,45}|(?:, [\w' -]{1,25})*"
    r"| (?:in|on|of|to|at|with) [\w' -]{1,35})"
)
_UNFIT_FOR_LIST = re.compile(
    r"\b(?:any\w*|other|no|not|nor|either|normal|is|are|was|were|has|denies|reports)\b"
)


def flip_negation(source: Passage, note: Passage, chance: float) -> list[Span] | None:
    findings = [
        mention
        for term, mentions in note.mentions_by_term.items()
        if term.kind in ("finding", "diagnosis")
        for mention in mentions[:_MOST_TRIES]
    ]
    # A finding that is named once comes first, since the copy then does not contradict itself.
    for mention in sorted(rotated(findings, chance), key=lambda m: len(note.mentions_by_term[m.term]) > 1):
        if spans := _affirm(source, note, mention) or _deny(source, note, mention):
            return spans
    return None


def _affirm(source: Passage, note: Passage, mention: Mention) -> list[Span] | None:
    lead = note.before(mention.start, 60)
    denial = _DENIAL.search(lead)
    if not denial or not (tail := _rest_of_list(note, mention)):
        return None
    start, end = (mention.start - len(lead) + position for position in denial.span("trigger"))
    if (
        not _reads_well_affirmed(note, start, denial["verb"], tail)
        or stance(source, mention.term) != "absent"
    ):
        return None
    words = _TO_PRESENT[denial["verb"]]
    is_history = "history" in (denial["frame"] or "")
    if is_history and denial["verb"] == "no":
        # "No history of gout" becomes "History of gout".
        end += 2
        words = note.text[end - 1]
    elif is_history or (not denial["frame"] and mention.name in COUNTABLE):
        words += " " + article(note.lower[end + 1 : mention.end])
    spans = [Span(start=start, end=end, text=cased_like(note.text[start:end], words))]
    if tail["conjunction"] == "or":
        spans.append(_conjunction(mention, tail, "and"))
    return spans + _without_contrast(note, mention.end + tail.end())


def _reads_well_affirmed(note: Passage, start: int, verb: str, tail: re.Match[str]) -> bool:
    if _is_supposed(note, start):
        return False
    if verb == "no":
        return note.opens_sentence(start)
    if verb in ("and no", "but no") and tail["conjunction"]:
        return False
    if verb == "without" and note.before(start, 5).endswith(" and "):
        return False
    # "Cannot walk without pain" says that there is pain.
    if verb == "without" and _DOUBLE_NEGATIVE.search(note.lower, note.sentence(start)[0], start):
        return False
    # "Normal, with murmurs" is nonsense, where "normal, without murmurs" was not.
    is_attached = verb in ("without", "with no", "and no")
    return not (is_attached and _ALL_WELL.search(note.before(start, 45).rpartition(".")[2]))


def _deny(source: Passage, note: Passage, mention: Mention) -> list[Span] | None:
    if mention.term.kind != "finding" or len(note.mentions_by_term[mention.term]) > 1:
        return None
    lead = note.before(mention.start)
    claim = _CLAIM.search(lead)
    if not claim or not (tail := _rest_of_list(note, mention)):
        return None
    start, end = (mention.start - len(lead) + position for position in claim.span("trigger"))
    # Whatever came after the list would describe a finding that is no longer there.
    if not note.lower.startswith(".", mention.end + tail.end()) or len(tail[0].split()) > 6:
        return None
    if any(character.isdigit() for character in tail[0]):
        return None
    if _is_supposed(note, start) or NEGATING.search(lead) or stance(source, mention.term) != "present":
        return None
    spans = [Span(start=start, end=end, text=cased_like(note.text[start:end], _TO_ABSENT[claim["verb"]]))]
    if tail["conjunction"] == "and":
        spans.append(_conjunction(mention, tail, "or"))
    return spans


def _rest_of_list(note: Passage, mention: Mention) -> re.Match[str] | None:
    """What follows the finding in its clause, if that is nothing, more findings or a place."""
    rest = _LIST_END.split(note.lower[mention.end : mention.end + REACH], maxsplit=1)[0]
    tail = _PLAIN_LIST.fullmatch(rest)
    if not tail or _UNFIT_FOR_LIST.search(rest):
        return None
    has_stray_or = not tail["conjunction"] and "or" in rest.split()
    return None if has_stray_or else tail


def _is_supposed(note: Passage, position: int) -> bool:
    return bool(SUPPOSING.search(note.before(position, 100).rpartition(".")[2]))


def _conjunction(mention: Mention, tail: re.Match[str], word: str) -> Span:
    start, end = tail.span("conjunction")
    return Span(start=mention.end + start, end=mention.end + end, text=word)


def _without_contrast(note: Passage, list_end: int) -> list[Span]:
    """In "no fever, but has a cough", the "but" goes with the "no"."""
    contrast = re.match(r",? (but) (?!no\b)", note.lower[list_end : list_end + 10])
    if not contrast:
        return []
    return [Span(start=list_end + contrast.start(1), end=list_end + contrast.end(1), text="and")]
