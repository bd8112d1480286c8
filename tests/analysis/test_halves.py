"""Nothing that a judge has learnt from, or will learn from, is held out to test it."""

from dataclasses import replace

import pytest

import medreview
from medreview.analysis import halves
from medreview.judging.judge_files import JudgeFile, recipe_of
from medreview.records import Dimension, Judgment
from medreview.store.changes import put
from tests.pupils import rated_sheet


@pytest.fixture
def rated(admin, tmp_path):
    run = medreview.import_file(rated_sheet(tmp_path / "sheet.csv", 60))[0].run
    return halves.rated_cases(admin.db, run)


def test_a_dialogue_that_taught_the_judge_is_not_held_out_even_if_it_was_before(admin, rated):
    first = halves.split(admin.db, rated, lessons=[])
    admin.db.write(put(first.drawn))
    taught = sorted(first.held_out)[:5]
    lessons = [text for dialogue in taught for text in first.held_out[dialogue]]

    second = halves.split(admin.db, rated, lessons)
    assert set(second.development) == {*first.development, *taught}
    assert set(second.held_out) == set(first.held_out) - set(taught)


def test_a_stored_side_outlasts_a_draw_that_would_differ(admin, rated):
    first = halves.split(admin.db, rated, lessons=[])
    admin.db.write(put([side.but(held_out=not side.held_out) for side in first.drawn]))

    second = halves.split(admin.db, rated, lessons=[])
    assert (second.development, second.held_out, second.drawn) == (first.held_out, first.development, [])


def test_the_line_that_rescales_a_judge_is_fitted_to_no_held_out_rating(admin, rated):
    """The judge is right in the development half, and a point off in the other. No line may excuse that."""
    held_out, accuracy = halves.split(admin.db, rated, lessons=[]).held_out, Dimension(name="accuracy")
    judge = recipe_of(JudgeFile(name="pupil", model="model"))
    cases = []
    for case in rated:
        score = case.mean(accuracy)
        if case.dialogue in held_out:
            score += 1 if score < 5 else -1
        judgment = Judgment(run="", output=case.output.id, judge=judge.id, scores={"accuracy": score})
        cases.append(replace(case, judgments=[judgment]))

    result = halves.compare_judges(cases, [accuracy], held_out, judge, judge).dimensions["accuracy"]
    assert (result.before.value, result.before.n) == (pytest.approx(1), 30)
