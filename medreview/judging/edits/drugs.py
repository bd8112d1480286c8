"""Replace a drug, wherever it is named, by one of another class that neither text names.

The new drug is given by the same route, and is usual at the dose that the output states.
"""

import re

from medreview.judging.edits.lexicon import DRUGS, Mention, Term
from medreview.judging.edits.passage import Passage, cased_like, rotated
from medreview.records import Span

_DOSE = re.compile(
    r"[ ,(]*(?:[a-z]+ ){0,4}?(\d[\d,]{0,5}(?:\.\d{1,3})?) ?(mg|milligram|mcg|microgram|unit|g\b|gram)"
)
_DOSE_BEFORE = re.compile(
    r"(\d[\d,]{0,5}(?:\.\d{1,3})?) ?(mg|milligram|mcg|microgram|unit|g|gram)s? (?:of )?$"
)
# After these, the name is part of a product or a test that the new drug does not have.
_PRODUCT = re.compile(
    r"[-/]\w| (?:xl|xr|er|sr|ds|pm|dm|hcl|sodium|succinate|tartrate|sulfate|extra|arthritis"
    r"|dose ?pa[ck]+|pump|levels?|resistance|nasal|spray|drops|patch|perles"
    r"|with codeine|maintenance|number|#)\b"
)
_PRODUCT_LEAD = re.compile(r"(?:\w[-/]|(?:strength|baby|tylenol with|acetaminophen with|\bno) )$")
_NOT_BY_MOUTH = re.compile(
    r"\b(?:gel|cream|ointment|topical|injections?|shot|iv|intra ?venous(?:ly)?|inhaler|drops)\b"
)
_REPLACEMENTS = [drug for drug in DRUGS if drug.doses or drug.route != "mouth"]


def swap_drug(source: Passage, note: Passage, chance: float) -> list[Span] | None:
    drugs = [term for term in note.mentions_by_term if term.kind == "drug"]
    for drug in rotated(drugs, chance):
        mentions = note.mentions_by_term[drug]
        # Two names for one drug, as in "Advil (ibuprofen)", would become the same word twice.
        if len({mention.name for mention in mentions}) > 1 or not source.names(drug):
            continue
        if not all(_is_plain(note, mention) for mention in mentions):
            continue
        doses = [dose for mention in mentions if (dose := _dose(note, mention))]
        for other in rotated(_REPLACEMENTS, chance):
            if _fits(other, drug, doses) and other not in drugs and not source.names(other):
                return [_rename(note, mention, other.names[0]) for mention in mentions]
    return None


def _is_plain(note: Passage, mention: Mention) -> bool:
    if _PRODUCT.match(note.lower, mention.end) or _PRODUCT_LEAD.search(note.before(mention.start, 20)):
        return False
    nearby = note.lower[max(0, mention.start - 14) : mention.end + 16]
    return mention.term.route != "mouth" or not _NOT_BY_MOUTH.search(nearby)


def _dose(note: Passage, mention: Mention) -> tuple[float, str] | None:
    dose = _DOSE_BEFORE.search(note.before(mention.start, 24)) or _DOSE.match(note.lower, mention.end)
    return (float(dose[1].replace(",", "")), dose[2]) if dose else None


def _fits(other: Term, drug: Term, doses: list[tuple[float, str]]) -> bool:
    if other.group == drug.group or other.route != drug.route:
        return False
    return all(unit in ("mg", "milligram") and amount in other.doses for amount, unit in doses)


def _rename(note: Passage, mention: Mention, name: str) -> Span:
    start = mention.start
    # A brand has a capital wherever it stands, and a generic name only at the start of a sentence.
    old = note.text[start : mention.end]
    if mention.name == mention.term.names[0] or note.opens_sentence(start) or old.isupper():
        name = cased_like(old, name)
    return note.replacing(start, mention.end, name)
