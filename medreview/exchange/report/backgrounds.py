"""Who the raters are, as far as they said, with nobody named."""

from collections import Counter
from statistics import median

from medreview.accounts import account_name
from medreview.records import Background
from medreview.store.database import Database


def backgrounds_in_words(db: Database, raters: list[str]) -> str:
    """Each fact is tallied by itself, since the three together would point to a person."""
    given = db.find(Background, name=[account_name(rater) for rater in raters])
    years = [person.years_in_practice for person in given if person.years_in_practice is not None]
    facts = [
        ("Profession", [person.profession for person in given if person.profession]),
        ("Specialty", [person.specialty for person in given if person.specialty]),
    ]
    sentences = [
        f"{title}, as given by {len(answers)} of {len(raters)}: {_tally(answers)}."
        for title, answers in facts
        if answers
    ]
    if years:
        spread = f"{years[0]}"
        if min(years) < max(years):
            spread = f"median {median(years):g}, from {min(years)} to {max(years)}"
        sentences.append(f"Years in practice, as given by {len(years)} of {len(raters)}: {spread}.")
    return " ".join(sentences)


def _tally(answers: list[str]) -> str:
    """The commonest first. Answers that differ only in case are one."""
    spelt = {answer.casefold(): answer for answer in sorted(answers)}
    counts = Counter(sorted(answer.casefold() for answer in answers))
    return ", ".join(f"{spelt[answer]} ({people})" for answer, people in counts.most_common())
