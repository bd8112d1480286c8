"""Add an allergy, a history or a finding that neither text speaks of.

The sentence ends the first paragraph of the history or of the examination. An output with no such heading
gets a history, and only if it is about a patient.
"""

import re
from dataclasses import dataclass

from medreview.judging.edits.lexicon import occurrences, phrases, rows
from medreview.judging.edits.passage import Passage, rotated
from medreview.records import Span


@dataclass(frozen=True)
class _Invention:
    section: str
    least_age: int
    sentence: str
    cues: tuple[str, ...]


_INVENTIONS = [
    _Invention(section, int(age), sentence, phrases(cues))
    for section, age, sentence, cues in rows("inventions")
]
_HEADINGS = {
    "history": ("history of present illness", "history of presenting complaint", "hpi", "subjective"),
    "examination": ("physical examination", "physical exam", "examination", "objective"),
}
_HEADING_END = re.compile(r"[ *]*(?::|\r?\n)[\s:*]*")
_PARAGRAPH_END = re.compile(r"\n|(?<=\. )[ *]*[A-Z][A-Za-z ]{2,30}\**:|$")
_BULLET_LINE = re.compile(r"([ \t]*[-*•] )[^\r\n]*[^\s:*](?=[ \t]*(?:\r?\n|\Z))")
_AGE = re.compile(r"(\d{1,3})[ -]years?[ -]old")
_ABOUT_A_PATIENT = re.compile(r"\b(?:the patient|patient (?:is|has|reports)|he|she|(?:year|month)[ -]old)\b")
_NEW_THOUGHT = re.compile(r" +(?:he|she|the patient) ")
_MOST_SENTENCES = 4
_MALE = {"he", "his", "him", "man", "male", "boy", "gentleman"}
_FEMALE = {"she", "her", "woman", "female", "girl", "lady"}
_RELATIVES = {"mother", "father", "brother", "sister", "son", "daughter", "wife", "husband", "partner"}


def invent(source: Passage, note: Passage, chance: float) -> list[Span] | None:
    places = _places(note)
    age = _AGE.search(note.lower)
    years = int(age[1]) if age else 0
    fitting = [entry for entry in _INVENTIONS if entry.section in places and years >= entry.least_age]
    for invention in rotated(fitting, chance):
        if not note.speaks_of(invention.cues) and not source.speaks_of(invention.cues):
            place, gap = places[invention.section]
            return [
                Span(start=place, end=place, text=gap + invention.sentence.format(Patient=_subject(note)))
            ]
    return None


def _places(note: Passage) -> dict[str, tuple[int, str]]:
    """By section, where a sentence can be added and what goes before it."""
    starts = {section: start for section in _HEADINGS if (start := _section_start(note, section)) is not None}
    if "history" not in starts and (patient := _ABOUT_A_PATIENT.search(note.lower)):
        is_before_examination = patient.start() < starts.get("examination", len(note.text))
        if is_before_examination:
            starts["history"] = patient.start()
    places = {}
    for section, start in starts.items():
        paragraph_end = _PARAGRAPH_END.search(note.text, start)
        limit = paragraph_end.start() if paragraph_end else len(note.text)
        stops = [end for end in note.sentence_ends if start < end <= limit and note.text[end - 1] == "."]
        if len(stops) > _MOST_SENTENCES and section == "history" and "examination" not in starts:
            # With no examination after it, a long paragraph may go on from the history to the plan.
            stops = [stop for stop in stops if _NEW_THOUGHT.match(note.lower, stop)][:1]
        if stops:
            places[section] = (stops[-1], " ")
        elif bullet := _BULLET_LINE.match(note.text, note.text.rfind("\n", 0, start) + 1):
            places[section] = (bullet.end(), note.newline + bullet[1])
    return places


def _section_start(note: Passage, section: str) -> int | None:
    for heading in _HEADINGS[section]:
        for start in occurrences(heading, note.lower):
            ending = _HEADING_END.match(note.lower, start + len(heading))
            if ending and note.text[start].isupper():
                return ending.end()
    return None


def _subject(note: Passage) -> str:
    """A pronoun, if it can mean nobody but the patient."""
    is_male, is_female = bool(note.words & _MALE), bool(note.words & _FEMALE)
    if is_male == is_female or note.words & _RELATIVES:
        return "The patient"
    return "He" if is_male else "She"
