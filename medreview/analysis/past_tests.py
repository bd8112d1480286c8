"""The held-out tests that a judge has had. They follow its recipe, so an edit inherits none."""

from medreview.records import Improvement, Record
from medreview.records.improvements import HeldOutTest
from medreview.store.database import Database


class PastTest(Record):
    # The id of its `Improvement`, and what that called the judge to beat.
    improvement: str
    against: str
    test: HeldOutTest


def past_tests(db: Database, judge_id: str) -> list[PastTest]:
    """The latest first."""
    return [
        PastTest(improvement=attempt.id, against=attempt.old_name, test=attempt.test)
        for attempt in db.find(Improvement, "created DESC", new_judge=judge_id)
        if attempt.test
    ]
