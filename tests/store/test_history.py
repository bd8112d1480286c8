import random

from medreview.store.history import History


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
