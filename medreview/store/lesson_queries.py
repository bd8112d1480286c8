"""Which dialogues of a run taught a judge.

A run's own id for a dialogue may be whatever a file called it. So lessons name a dialogue by its text, and
are translated here.
"""

from collections import defaultdict

from medreview.records import Item, Lesson
from medreview.store.caching import kept_until_changed
from medreview.store.database import Database
from medreview.text import text_digest


def lesson_key(dialogue: str, text: str) -> str:
    """What a lesson calls one text of a dialogue. A dialogue without a text stands for itself."""
    return text_digest(text) if text else dialogue


@kept_until_changed(Item, most=8)
def text_digests(db: Database, run_id: str) -> dict[str, set[str]]:
    """For each dialogue of a run, those of its texts."""
    digests = defaultdict(set)
    for dialogue, text in db.rows("SELECT dialogue, input FROM items WHERE run = ?", run_id):
        digests[dialogue].add(lesson_key(dialogue, text))
    return dict(digests)


@kept_until_changed(Lesson)
def lessons_of(db: Database, judge_id: str) -> frozenset[str]:
    return frozenset(lesson.dialogue for lesson in db.find(Lesson, judge=judge_id))


def dialogues_that_taught(db: Database, judge_id: str, run_id: str) -> set[str]:
    """By their ids in this run."""
    if not (lessons := lessons_of(db, judge_id)):
        return set()
    return {dialogue for dialogue, texts in text_digests(db, run_id).items() if texts & lessons}
