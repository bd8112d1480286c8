import random
from datetime import datetime

import pytest

from medreview.records import Rating
from medreview.store.changes import insert
from medreview.store.history import History
from medreview.text import digest


def test_histories_behave_as_sets_of_writes():
    draw = random.Random(0)

    def some():
        spans = [
            (draw.choice("ab"), first := draw.randint(1, 20), first + draw.randint(0, 4)) for _ in range(4)
        ]
        writes = {(writer, number) for writer, first, last in spans for number in range(first, last + 1)}
        return History().plus(History.of(*span) for span in spans), writes

    for _ in range(300):
        (one, its_writes), (other, other_writes) = some(), some()
        assert (one.writes, one.lacks(other)) == (len(its_writes), len(other_writes - its_writes))
        assert one.has(other) == (other_writes <= its_writes)
        assert one.plus([other]).has(other) and History.parse(one.as_text()) == one


def revision(number, minute, comment):
    names = {"id": digest("output", "rater", number), "run": "run", "output": "output", "rater": "rater"}
    return Rating(**names, revision=number, comment=comment, created=datetime(2027, 1, 1, 0, minute))


@pytest.mark.parametrize(
    ("stored", "replayed", "kept"),
    [
        ([(5, 0, "a"), (6, 2, "c")], [(6, 1, "b")], {5: "a", 6: "b", 7: "c"}),
        ([(0, 5, "a"), (2, 1, "b")], [(0, 5, "a"), (2, 1, "b")], {0: "a", 2: "b"}),
        ([(0, 0, "a"), (1, 3, "d")], [(0, 1, "b"), (1, 2, "c")], {0: "a", 1: "b", 2: "c", 3: "d"}),
    ],
)
def test_a_replay_keeps_every_revision_once(workspace, stored, replayed, kept):
    db = workspace.db
    db.write(insert([revision(*row) for row in stored]))
    db.replay(insert([revision(*row) for row in replayed]), 0, History())
    assert {rating.revision: rating.comment for rating in db.find(Rating)} == kept
