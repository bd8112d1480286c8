"""Remove every mention of one drug, allergy or diagnosis.

Each mention must go cleanly, in one of three ways: as an item of a list ("asthma, gout and eczema"), as a
phrase that the sentence can do without ("with a history of gout"), or with its whole sentence, if that is
short and nothing refers back to it. If one mention cannot go, the term stays and another is tried.
"""

import re
from dataclasses import dataclass

from medreview.judging.edits.lexicon import Mention, Term, occurrences
from medreview.judging.edits.passage import REACH, Passage, rotated
from medreview.judging.edits.stance import NEGATING, SUPPOSING, stance
from medreview.records import Span

_QUALITIES = re.compile(
    r"(?:\b(?:an?|his|her|mild|moderate|severe|acute|chronic|possible|probable|suspected|known|past|controlled"
    r"|uncontrolled|well-controlled|long-standing|essential|major|oral|serous|type (?:[12]|one|two|ii?)) )+$"
)
_DETAILS = re.compile(
    r"(?: (?:type (?:[12]|one|two|ii?)|\d[\d,.]* ?(?:mg|mcg|milligrams|units|%)"
    r"|(?:once|twice|\w+ times) (?:a day|daily)|daily|weekly|a day"
    r"|at night|at bedtime|as needed|prn|cream|gel|inhaler)(?!\w))*"
)
_JOINT = re.compile(r",? (?:and|or) |, ")
_LIST_LEAD = re.compile(
    r"(?:\b(?:of|for|on|with|to|has|takes|taking|tried|includes?|including|continue|take)|[:.]) +$|^$|\n$"
)
_ITEM_END = re.compile(r"[.,;]|\s*$|\r?\n| (?:who|presents|presenting|for|with|without|but|in the past)\b")
# A phrase that goes with its term, as in "a man with a history of gout", and what must follow it.
_HISTORY = re.compile(
    r"(?:(?<=old)|(?<=man)|(?<=male)|(?<=boy)|(?<=girl)|(?<=patient)|(?<=smoker))"
    r" with (?:a (?:past )?(?:medical )?history (?:of|significant for) )?$"
)
_AFTER_HISTORY = re.compile(r",?(?= who\b)|(?= (?:has|presents|is|developed|had)\b)")
_PURPOSE = re.compile(
    r"\b(?:given|takes|taking|started on|prescribed|referred|dose of|is on) [^,.]{1,40}( for )$"
)
_TREATMENT = re.compile(r"\b(?:controlled|stable)( (?:on|with) )$")
_REFERS_BACK = re.compile(
    r"\b(?:it|its|this|these|they|them|which|also|however|dose|dosage|refills?"
    r"|the (?:medication|medicine|drug|condition)|side effects)\b"
)
_TENTATIVE = re.compile(
    r"\b(?:suggest\w*|consistent with|probabl[ye]|possibl[ye]|suspect\w*|likely)\b[^,;]*$"
)
_LABEL = re.compile(r"(?:.*:\** +)?(?:[-*•] +)?")
_BULLET = re.compile(r"\s*[-*•] +")
_LIST_LABEL = re.compile(r"[-*• ]*(?:drug |current )?(?:allerg(?:y|ies)|medications?)\**:\** +")
_LONGEST_SENTENCE = 150
_MOST_MENTIONS = 5


@dataclass(frozen=True)
class _Entry:
    """A mention with the words that belong to it, as in "type 2 diabetes" or "aspirin 81 mg daily"."""

    start: int
    end: int
    term: Term


def omit(source: Passage, note: Passage, chance: float) -> list[Span] | None:
    terms = [term for term in note.mentions_by_term if term.kind != "finding"]
    for term in rotated(terms, chance):
        mentions = note.mentions_by_term[term]
        if len(mentions) > _MOST_MENTIONS or not all(_is_stated(note, mention) for mention in mentions):
            continue
        spans = _cuts(note, mentions)
        if spans and _leaves_no_trace(note, term, spans) and _is_in_source(source, term):
            return spans
    return None


def _is_stated(note: Passage, mention: Mention) -> bool:
    """Whether the patient has it. To leave out what is denied, supposed or only suspected may be no error."""
    start, end = note.sentence(mention.start)
    lead = note.lower[start : mention.start].rpartition(", and ")[2]
    if mention.term.kind == "allergen" and "allerg" not in note.lower[start:end]:
        return False
    if _TENTATIVE.search(lead):
        return False
    return not NEGATING.search(lead) and not SUPPOSING.search(lead)


def _is_in_source(source: Passage, term: Term) -> bool:
    return source.speaks_of(term.cues) and stance(source, term) != "absent"


def _cuts(note: Passage, mentions: list[Mention]) -> list[Span] | None:
    spans: list[Span] = []
    for mention in mentions:
        if spans and mention.end <= spans[-1].end:
            continue
        index = note.mentions.index(mention)
        cut = (
            _from_list(note, index) or _as_phrase(note, _entry(note, index)) or _with_sentence(note, mention)
        )
        if not cut or (spans and cut[0].start < spans[-1].end):
            return None
        spans += cut
    return spans


def _leaves_no_trace(note: Passage, term: Term, spans: list[Span]) -> bool:
    traces = [start for cue in term.cues for start in occurrences(cue, note.lower, whole=False)]
    is_gone = all(any(span.start <= trace < span.end for span in spans) for trace in traces)
    return is_gone and sum(span.end - span.start for span in spans) < 0.7 * len(note.text.strip())


def _entry(note: Passage, index: int) -> _Entry:
    mention = note.mentions[index]
    qualities = _QUALITIES.search(note.before(mention.start))
    details = _DETAILS.match(note.lower, mention.end)
    start = mention.start - len(qualities[0]) if qualities else mention.start
    return _Entry(start, details.end() if details else mention.end, mention.term)


def _joint(note: Passage, index: int) -> str | None:
    """The comma or conjunction between this mention and the next, if they are items of one list."""
    if (
        not 0 <= index < len(note.mentions) - 1
        or note.mentions[index + 1].start - note.mentions[index].end > 60
    ):
        return None
    first, second = _entry(note, index), _entry(note, index + 1)
    between = note.lower[first.end : second.start]
    is_alike = (first.term.kind == "drug") == (second.term.kind == "drug")
    return between if is_alike and _JOINT.fullmatch(between) else None


def _from_list(note: Passage, index: int) -> list[Span] | None:
    entry = _entry(note, index)
    before, after = _joint(note, index - 1), _joint(note, index)
    if before == ", " and (joint := _JOINT.match(note.lower, entry.end)):
        # Two items that remain need no comma before their "and".
        is_second = not note.before(_entry(note, index - 1).start).endswith(", ")
        drops_comma = is_second and joint[0] in (", and ", ", or ")
        return [_cut(entry.start - len(before), entry.end + 1 if drops_comma else entry.end)]
    if before and _ITEM_END.match(note.lower, entry.end):
        previous = _entry(note, index - 1)
        cut = _cut(previous.end, entry.end)
        if before == ", " or _LIST_LEAD.search(note.before(previous.start, 14)):
            return [cut]
        if _joint(note, index - 2) == ", ":
            return [Span(start=previous.start - 2, end=previous.start, text=before.lstrip(",")), cut]
    if after and not before and _LIST_LEAD.search(note.before(entry.start, 14)):
        return _first_of_list(note, entry, _entry(note, index + 1), after)
    return None


def _first_of_list(note: Passage, entry: _Entry, second: _Entry, joint: str) -> list[Span] | None:
    if joint.startswith(", ") and joint != ", ":
        return None  # What follows ", and" may be a clause of its own.
    if not _ITEM_END.match(note.lower, second.end) and not _JOINT.match(note.lower, second.end):
        return None
    spans = [_cut(entry.start, second.start)]
    if note.text[entry.start].isupper() and note.opens_sentence(entry.start):
        spans = [Span(start=entry.start, end=second.start + 1, text=note.text[second.start].upper())]
    if joint == ", " and note.lower.startswith((", and ", ", or "), second.end):
        spans.append(_cut(second.end, second.end + 1))
    return spans


def _as_phrase(note: Passage, entry: _Entry) -> list[Span] | None:
    lead = note.before(entry.start, 70)
    if (after := _AFTER_HISTORY.match(note.lower, entry.end)) and (before := _HISTORY.search(lead)):
        return [_cut(entry.start - len(before[0]), after.end())]
    link = (_TREATMENT if entry.term.kind == "drug" else _PURPOSE).search(lead)
    if link and note.lower.startswith(".", entry.end):
        return [_cut(entry.start - len(link[1]), entry.end)]
    return None


def _with_sentence(note: Passage, mention: Mention) -> list[Span] | None:
    sentence_start, end = note.sentence(mention.start)
    label = _LABEL.match(note.lower, sentence_start, mention.start)
    start = label.end() if label else sentence_start
    sentence = note.lower[start:end]
    if (
        len(sentence) > _LONGEST_SENTENCE
        or ":" in sentence
        or re.search(r"^\d+[.)] |year.old|presents", sentence)
    ):
        return None
    others = [
        other.term for other in note.mentions if start <= other.start < end and other.term is not mention.term
    ]
    if any(other.kind == "drug" or mention.term.kind == other.kind for other in others):
        return None
    if _REFERS_BACK.search(note.lower[end : end + 160].lstrip().partition(". ")[0]):
        return None
    return _sentence_cut(note, sentence_start, start, end)


def _sentence_cut(note: Passage, label_start: int, start: int, end: int) -> list[Span] | None:
    """Cut a sentence so that no heading, bullet or list number is left with nothing after it."""
    lead = note.before(start).rstrip(" ")
    if label_start == start and re.search(r"[a-z)%]\.$|\w\d\.$", lead) and note.text[end - 1] == ".":
        return [_cut(start - (len(note.before(start)) - len(lead)), end)]
    following = re.match(r" +(?=[A-Z][^:.\n]*\.)", note.text[end : end + 200])
    if following and not lead.endswith(("-", "*", "•", ".")) and lead:
        return [_cut(start, end + following.end())]
    return _line_cut(note, label_start, start, end)


def _line_cut(note: Passage, label_start: int, start: int, end: int) -> list[Span] | None:
    """Cut a line that holds nothing else: one bullet of several, or a line such as "Allergies: latex"."""
    line_break = re.search(r"\r?\n[ \t]*\Z", note.before(label_start))
    if not line_break or not re.match(r"[ \t]*(?:\r?\n|\Z)", note.text[end : end + 20]):
        return None
    line_start = label_start - len(line_break[0])
    label = note.lower[label_start:start]
    previous_line = note.before(line_start, REACH).rpartition("\n")[2]
    has_neighbour = _BULLET.match(previous_line) or _BULLET.match(note.text, end)
    if _LIST_LABEL.fullmatch(label) or (_BULLET.fullmatch(label) and has_neighbour):
        return [_cut(line_start, end)]
    return None


def _cut(start: int, end: int) -> Span:
    return Span(start=start, end=end, text="")
