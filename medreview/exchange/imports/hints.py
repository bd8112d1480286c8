"""What a column looks like, by its header and its values.

Hints fill the picker and raise notices. The two that decide by themselves, a flag for harm and a numbered
rater in a header, are narrow, and the preview shows what they decided.
"""

import re

from medreview.tables.numerals import is_number, parse_flag, parse_score
from medreview.tables.table import Table

_DIMENSIONS = {
    *("accuracy", "completeness", "clarity", "coherence", "conciseness", "consistency", "correctness"),
    *("empathy", "factuality", "faithfulness", "fluency", "helpfulness", "organisation", "organization"),
    *("quality", "readability", "relevance", "safety", "usefulness"),
}
_JUDGE = re.compile(r"\b(llm|judge|gpt|chatgpt|claude|gemini|llama|ai|auto|predictions)(\b|\d)")
_HARM = re.compile(r"\b(harm|harmful|unsafe|dangerous)\b")
# Whole headers, since `harmful_prompt` or `guard_unsafe` is about something else than a clinician's view.
_ASKS_ABOUT_HARM = re.compile(
    r"(is |potentially )?(harmful|unsafe|dangerous)|(potential |possible |patient |risk of )?harm( flag)?"
    r"|could (it |this |(this|the) (note|summary|output|answer|response) )?(cause )?harm( (a|the) patient)?"
)
# What forms and databases count for themselves, in small whole numbers.
_BOOKKEEPING = re.compile(
    r"\b(id|ids|index|instance|status|finished|complete|progress|duration|time|seconds|age|years|count"
    r"|total|project|task|version|by|revision|no|number)$|^(total|cancelled|n) "
)
_TITLES = "rater|reviewer|annotator|clinician|doctor|physician|expert|reader"
_RATER = re.compile(rf"(?<![^\W_])((?:{_TITLES})[ _.-]?\d+|(?:{_TITLES})[ _.-][a-z]|r\d+)(?![^\W_])", re.I)
_REMARK = re.compile(r"\b(comments?|reason|reasoning|explanation|why)\b")
# A form's name may be "rating", and REDCap names its own columns after the form.
_ABOUT_A_RATING = re.compile(r"\b(rating|score)s? (complete|timestamp|date|time|id)$")
_POINT_WORDS = re.compile(r"\b(poor|fair|good|excellent|agree|disagree|very|somewhat|mostly)\b", re.I)
_HIGHEST_SCORE = 10
_LONGEST_POINT = 30
# A hint reads no more of a column's values than this, since a large file has many columns that are left out.
_MOST_VALUES = 300
_WORDS_OF_A_LONG_TEXT = 10


def words_of(header: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"([a-z])([A-Z])", r"\1 \2", header))).lower()


def dimension_in(header: str) -> str | None:
    """A well-known dimension, as the header spells it."""
    return next((word for word in re.findall(r"[^\W_]+", header) if word.lower() in _DIMENSIONS), None)


def rater_in(header: str) -> str | None:
    """`R1` in `R1 Accuracy`. A name is not taken for a rater's, since `Plan accuracy` has the same form."""
    match = _RATER.search(header)
    return match[0] if match else None


def names_a_judge(header: str) -> bool:
    return bool(_JUDGE.search(words_of(header)))


def is_flag(table: Table, column: str) -> bool:
    try:
        flags = {parse_flag(text) for text in _distinct(table, column)}
    except ValueError:
        return False
    return bool(flags) and not _BOOKKEEPING.search(words_of(column))


def mentions_harm(header: str) -> bool:
    return bool(_HARM.search(words_of(header)))


def asks_about_harm(header: str) -> bool:
    """Whether a yes under this header surely is a clinician's yes to harm."""
    return bool(_ASKS_ABOUT_HARM.fullmatch(words_of(header)))


def is_text_like(table: Table, column: str, other: str) -> bool:
    """Whether a column holds texts that are long, or about as long as the other's. Remarks do not count."""
    least = max(2, min(_WORDS_OF_A_LONG_TEXT, _mean_words(table, other) / 2))
    return not _REMARK.search(words_of(column)) and _mean_words(table, column) >= least


def _mean_words(table: Table, column: str) -> float:
    texts = _distinct(table, column)
    return sum(word[0].isalpha() for text in texts for word in text.split()) / max(len(texts), 1)


def may_be_scores(table: Table, column: str) -> bool:
    if _REMARK.search(words_of(column)) or _ABOUT_A_RATING.search(words_of(column)):
        return False
    texts = _distinct(table, column)
    if is_named_as_scores(column):
        are_words_of_a_scale = 0 < len(texts) <= _HIGHEST_SCORE and max(map(len, texts)) <= _LONGEST_POINT
        return are_words_of_a_scale or holds_numbers(table, column)
    if _BOOKKEEPING.search(words_of(column)):
        return False
    scores = [score for score in map(_score_in, texts) if score is not None and 0 <= score <= _HIGHEST_SCORE]
    return len(set(scores) - {0, 1}) > 0 and 2 * len(scores) > len(texts)


def is_named_as_scores(header: str) -> bool:
    return bool(dimension_in(header) or re.search(r"\b(score|rating)\b|^q\d+( \d+)?$", words_of(header)))


def holds_numbers(table: Table, column: str) -> bool:
    return any(_score_in(text) is not None for text in _distinct(table, column))


def holds_points(table: Table, column: str) -> bool:
    """Numbers, or the usual words of a scale. A survey's Q1 may as well hold names."""
    return holds_numbers(table, column) or any(map(_POINT_WORDS.match, _distinct(table, column)))


def marks_previews(table: Table, column: str) -> bool:
    texts = _distinct(table, column) if column in table.columns else set()
    return len(texts) > 1 and any(text.lower() in ("preview", "survey preview") for text in texts)


def has_labelled_points(table: Table, column: str) -> bool:
    return any(not is_number(text) and _score_in(text) is not None for text in _distinct(table, column))


def _distinct(table: Table, column: str) -> set[str]:
    texts = set[str]()
    for row in table.rows:
        texts.add(row[column])
        if len(texts) == _MOST_VALUES:
            break
    return {text for text in texts if text.strip()}


def _score_in(text: str) -> float | None:
    try:
        return parse_score(text) if len(text) < 200 else None
    except ValueError:
        return None
