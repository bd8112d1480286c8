"""A judge that has memorised the dialogues that taught it, and guesses on the rest, gains nothing."""

import numpy as np
import pytest

from medreview.analysis.examples import Pick
from medreview.api import files, findings
from medreview.exchange.report.document import render_report
from medreview.records import Figure, HeldOutTest, Improvement, Lesson
from medreview.store.changes import insert
from medreview.store.run_queries import get_run
from medreview.text import text_digest
from tests.analysis.by_hand import corrected, parts
from tests.rated import item_of, new_audit, order, rate_in_store, spec, stored_run

ITEMS, RATED = 160, 120
TAUGHT = np.arange(ITEMS) % 2 == 0
TRUTH, GUESSES, OTHER_TRUTH = np.random.default_rng(3).integers(1, 6, (3, ITEMS)).astype(float)
PARROT = np.where(TAUGHT, TRUTH, GUESSES)
HONEST = (TRUTH + np.random.default_rng(4).integers(-1, 2, ITEMS)).clip(1, 5)


def judge_id(db, run):
    return get_run(db, run).judges[0].id


def teach(db, run, taught=TAUGHT):
    lessons = [text_digest(f"Dialogue {n}") for n in np.flatnonzero(taught)]
    db.write(insert([Lesson(judge=judge_id(db, run), dialogue=lesson) for lesson in lessons]))


def rated_run(admin, parrot=PARROT, size=RATED):
    """The run, and the items that were rated."""
    run = stored_run(admin.db, ITEMS, {"parrot": parrot, "honest": HONEST})
    audit = new_audit(admin, run, size=size)
    outputs = order(admin.db, audit)[:size]
    rate_in_store(admin.db, audit, "rater-a", {output: TRUTH[item_of(output)] for output in outputs})
    return run, np.array([item_of(output) for output in outputs])


def accuracy(admin, run):
    return findings.agreement(admin, run).dimensions["accuracy"]


def test_a_taught_dialogue_counts_for_everyone_but_its_pupil(admin):
    run, rated = rated_run(admin)
    before = accuracy(admin, run)
    teach(admin.db, run)
    after, fresh = accuracy(admin, run), rated[~TAUGHT[rated]]
    parrot, panel = after.judges["parrot"], (PARROT + HONEST) / 2

    assert before.judges["parrot"].qwk.low > 0 > parrot.qwk.low
    assert parrot.mae.value == pytest.approx(np.abs(GUESSES - TRUTH)[fresh].mean())
    assert after.judges["panel"].mae.value == pytest.approx(np.abs(panel - TRUTH)[fresh].mean())
    for scorer in (parrot, after.judges["panel"], after.tuned):
        assert (scorer.qwk.n, np.sum(scorer.table), scorer.taught) == (
            len(fresh),
            len(fresh),
            RATED - len(fresh),
        )
        assert (scorer.failures, scorer.failure_rate, scorer.safety.unscored_rows) == (0, 0, [])

    honest = after.judges["honest"]
    assert honest.qwk_shared.n == len(fresh)
    assert honest.but(qwk_shared=before.judges["honest"].qwk_shared) == before.judges["honest"]
    assert (after.humans, after.clinicians_only) == (before.humans, before.clinicians_only)
    expected = corrected(TRUTH[fresh], panel[fresh], panel[~TAUGHT].mean(), 1, 5, 1 - len(fresh) / ITEMS)
    assert parts(after.estimate) == expected
    (note,) = findings.agreement(admin, run).notes
    assert "for parrot" in note
    assert f"{RATED - len(fresh)} rated dialogues that taught it" in note


def test_what_it_says_of_taught_dialogues_changes_no_figure_in_any_run(admin):
    perfect, _ = rated_run(admin)
    teach(admin.db, perfect)
    wrong, _ = rated_run(admin, np.where(TAUGHT, 6 - TRUTH, GUESSES))

    def figures(run):
        # These are its plain scores, which are set against no clinician.
        plain = {"judges": {"__all__": {"run_mean"}}, "tuned": {"run_mean"}, "judges_only": True}
        return accuracy(admin, run).model_dump(exclude=plain)

    assert figures(perfect) == figures(wrong)
    for judge in ("parrot", "panel", "tuned panel"):
        for which in ("largest", "missed", "cell"):
            pick = Pick(dimension="accuracy", judge=judge, which=which, cell=(3, 3))
            totals = {findings.examples(admin, run, None, pick).total for run in (perfect, wrong)}
            shown = findings.examples(admin, wrong, None, pick).shown
            assert len(totals) == 1
            assert not any(TAUGHT[item_of(example.output)] for example in shown)


def test_with_every_output_rated_and_taught_the_estimate_stays_and_the_judge_has_nothing(admin):
    run, _ = rated_run(admin, TRUTH, size=ITEMS)
    teach(admin.db, run, np.ones(ITEMS))
    result = accuracy(admin, run)
    parrot = result.judges["parrot"]
    assert (result.estimate.value, result.estimate.n) == (pytest.approx(TRUTH.mean()), ITEMS)
    assert (parrot.qwk.value, parrot.failures, result.tuned) == (None, 0, None)
    assert "taught it" in parrot.uses.score.reason


@pytest.mark.parametrize("size", [80, ITEMS])
def test_compare_corrects_without_taught_dialogues(admin, size):
    truths = {"one": TRUTH, "two": OTHER_TRUTH}
    runs = [
        stored_run(admin.db, ITEMS, {"parrot": np.where(TAUGHT, truth, GUESSES)}, model=model)
        for model, truth in truths.items()
    ]
    audit = new_audit(admin, *runs, size=size)
    outputs, truth_of = order(admin.db, audit)[: 2 * size], dict(zip(runs, truths.values(), strict=True))
    rate_in_store(admin.db, audit, "rater-a", {o: truth_of[o.partition("-")[0]][item_of(o)] for o in outputs})
    teach(admin.db, runs[0])

    # With everything rated, the judge plays no part.
    counted = sorted({item_of(o) for o in outputs if size == ITEMS or not TAUGHT[item_of(o)]})
    contrast = findings.compare(admin, runs).pairs[0].dimensions["accuracy"].clinicians
    assert (contrast.difference.n, contrast.taught) == (len(counted), size - len(counted))
    assert contrast.difference.value == pytest.approx((TRUTH - OTHER_TRUTH)[counted].mean())
    assert findings.agreement(admin, audit).dimensions["accuracy"].judges["parrot"].qwk.high < 0.4


def test_an_export_carries_what_taught_a_judge(admin, cli, tmp_path):
    run, _ = rated_run(admin)
    teach(admin.db, run)
    files.export(admin, run, "scores", "csv", tmp_path / "scores.csv", False)
    copy = cli("import", tmp_path / "scores.csv", "--json").json["run"]
    assert accuracy(admin, copy) == accuracy(admin, run)
    again = cli("import", tmp_path / "scores.csv", "--into", copy)
    assert "already here" in again.out + again.err


@pytest.mark.parametrize("suffix", ["jsonl", "parquet"])
def test_results_carry_what_taught_a_judge(admin, cli, tmp_path, suffix):
    run = stored_run(admin.db, 4, {"parrot": [3] * 4, "honest": [4] * 4})
    teach(admin.db, run, [True, False, True, False])
    files.export(admin, run, "results", suffix, tmp_path / f"results.{suffix}", False)
    copy = cli("import", tmp_path / f"results.{suffix}", "--json").json["run"]
    audit = new_audit(admin, copy)
    rate_in_store(admin.db, audit, "rater-a", dict.fromkeys(order(admin.db, audit), 3))
    judges = accuracy(admin, copy).judges
    assert (judges["parrot"].mae.n, judges["honest"].mae.n) == (2, 4)


def test_scores_that_go_into_a_run_bring_what_taught_their_judge(admin, cli, tmp_path):
    run, rated = rated_run(admin)
    header = "item_id,dimension,rater,kind,score,output_status,higher_is_better,taught"
    rows = [f"{run}-{n}-0,accuracy,guest,judge,{PARROT[n]},ok,true,{TAUGHT[n]}" for n in range(ITEMS)]
    (tmp_path / "guest.csv").write_text("\n".join([header, *rows]))
    assert cli("import", tmp_path / "guest.csv", "--into", run).code == 0
    judges = accuracy(admin, run).judges
    assert (judges["guest"].taught, judges["parrot"].taught) == (TAUGHT[rated].sum(), 0)


def test_the_report_says_how_a_judge_was_made_and_tested(admin):
    run, _ = rated_run(admin, size=12)
    test = HeldOutTest(
        result="no gain shown", gain=Figure(value=0.01, low=-0.02, high=0.04), dimensions={}, number=3
    )
    attempt = Improvement(
        scope=run,
        runs=[run],
        development=["a"],
        held_out=["b"],
        old_judge="j0",
        old_name="old",
        name="parrot",
    )
    made = attempt.but(teacher=spec("tutor"), new_judge=judge_id(admin.db, run), test=test)
    elsewhere = made.but(id="i2", new_judge="j1", teacher=spec("stranger"))
    admin.db.write(insert([made, elsewhere, made.but(id="i3", test=None)]))
    report = render_report(admin.db, run, texts=False, names=False)
    assert (report.count("parrot was made from old"), "stranger" in report) == (1, False)
    for words in ("tutor", "“no gain shown”", "-2.0% to 4.0%", "test number 3", "by luck", "is left out of"):
        assert words in report
