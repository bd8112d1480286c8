"""The gate, through the command, against figures worked out here."""

import numpy as np
import pytest
from scipy import stats

import medreview
from medreview.api import findings, results
from medreview.records import Dimension
from tests.analysis.by_hand import parts
from tests.rated import ACCURACY, item_of, new_audit, order, rate_in_store, stored_run

RISK = Dimension(name="risk", scale=(0, 3), higher_is_better=False)
GOOD = [4, 5, 5, 3] * 15


@pytest.fixture
def gate(admin, cli):
    def only_check(run, *flags):
        done = cli("gate", run, *flags, "--json")
        (check,) = done.json["checks"]
        assert (done.code, done.json["passed"]) == (0 if check["passed"] else 1, check["passed"])
        return check

    return only_check


def rate(admin, runs, size, scores):
    """`scores` has each run's, by item."""
    audit = new_audit(admin, *runs, size=size)
    of_run = dict(zip(runs, scores, strict=True))
    given = {o: of_run[o.partition("-")[0]][item_of(o)] for o in order(admin.db, audit)[: size * len(runs)]}
    rate_in_store(admin.db, audit, "rater-a", {o: score for o, score in given.items() if score})


def test_the_unfavourable_end_must_clear_every_bar(admin, cli, gate):
    run = stored_run(admin.db, 60, {"a": [(score, 5 - score) for score in GOOD]}, dimensions=[ACCURACY, RISK])
    summary = results.detail(admin, run).summary
    accuracy, risk, reward = *summary.dimensions.values(), summary.metrics["reward"]
    for name, end, step in (
        ("accuracy", accuracy.low, 1e-4),
        ("reward", reward.low, 1e-4),
        ("risk", risk.high, -1e-4),
    ):
        assert gate(run, "--min", f"{name}={end - step}")["passed"]
        assert not gate(run, "--min", f"{name}={end + step}")["passed"]
    mixed = cli("gate", run, "--min", "accuracy=3", "--min", "risk=0.75")
    assert (mixed.code, mixed.out.count("by the panel"), "must be at most 0.75" in mixed.out) == (1, 2, True)
    assert medreview.gate(run, minimums={"accuracy": 3})
    assert not medreview.gate(run, minimums={"accuracy": 5})


@pytest.mark.parametrize("status", ["failed", "empty", "truncated", None, "unscored", "partly scored"])
def test_losing_its_worst_outputs_never_helps(admin, gate, status):
    given, lost = [(5, 0)] * 45 + [(1, 3)] * 15, range(45, 60)
    judges, statuses = {"a": given, "b": given}, dict.fromkeys(lost, status)
    if status in ("unscored", "partly scored"):
        gap = None if status == "unscored" else (None, 3)
        judges, statuses = judges | {"b": given[:45] + [gap] * 15}, None
    whole = stored_run(admin.db, 60, {"a": given, "b": given}, dimensions=[ACCURACY, RISK])
    run = stored_run(admin.db, 60, judges, dimensions=[ACCURACY, RISK], statuses=statuses)
    for bar in ("accuracy=4", "reward=0.8"):
        check, fair = gate(run, "--min", bar), gate(whole, "--min", bar)
        assert (check["passed"], check["missing"]) == (False, 15)
        assert (check["figure"]["value"], check["bound"]) == pytest.approx(
            (fair["figure"]["value"], fair["bound"])
        )
    assert gate(run, "--against", whole)["figure"]["value"] == 0
    # Nor does it help a run that the other lost those outputs.
    assert gate(whole, "--against", run)["figure"]["value"] < 0


def test_identical_scores_have_an_interval_that_a_failure_cannot_narrow(admin, gate):
    perfect = gate(stored_run(admin.db, 40, {"a": [5] * 40}), "--min", "accuracy=4.5")
    flawed = gate(stored_run(admin.db, 40, {"a": [5] * 40}, statuses={0: "failed"}), "--min", "accuracy=4.5")
    assert 4.5 < flawed["bound"] < perfect["bound"] < 5


@pytest.mark.parametrize(
    ("items", "judges", "statuses"),
    [
        (19, None, {}),
        (60, None, dict.fromkeys(range(41), "failed")),
        (60, None, dict.fromkeys(range(60))),
        (60, {}, {}),
    ],
)
def test_too_little_data_fails_the_lowest_bar(admin, gate, items, judges, statuses):
    run, other = stored_run(admin.db, items, judges, statuses=statuses), stored_run(admin.db, 60)
    for flags in (["--min", "accuracy=1"], ["--min", "reward=0"], ["--against", other, "--margin", "1"]):
        check = gate(run, *flags)
        assert (check["passed"], check["bound"], "cannot be tested" in check["sentence"]) == (
            False,
            None,
            True,
        )


@pytest.mark.parametrize(("size", "basis"), [(10, "panel"), (40, "clinician-corrected"), (60, "clinicians")])
def test_clinicians_overrule_a_lenient_panel(admin, gate, size, basis):
    run, other = (stored_run(admin.db, 60, {"a": GOOD}, model=model) for model in "xy")
    rate(admin, [run, other], size, [[score - 2 for score in GOOD], GOOD])
    for flags in (
        ["--min", "accuracy=3.5"],
        ["--min", "reward=0.7"],
        ["--against", other, "--margin", "0.1"],
    ):
        check = gate(run, *flags)
        assert (check["basis"], check["passed"]) == (basis, basis == "panel")
    assert check["figure"]["value"] == pytest.approx(0 if basis == "panel" else -0.4)


def test_a_corrected_figure_is_averaged_with_the_worst_for_what_failed(admin, gate):
    run = stored_run(admin.db, 60, {"a": GOOD}, statuses=dict.fromkeys(range(6), "refused"))
    other = stored_run(admin.db, 60, {"a": GOOD})
    rate(admin, [run, other], 45, [[None] * 6 + GOOD[6:], GOOD])
    estimate = findings.agreement(admin, run).dimensions["accuracy"].estimate
    check = gate(run, "--min", "accuracy=3")
    assert check["bound"] == pytest.approx(0.9 * estimate.low + 0.1 * 1)
    for first, second in ((run, other), (other, run)):
        lead = gate(first, "--against", second)
        assert (lead["basis"], lead["figure"]["value"]) == ("clinician-corrected", pytest.approx(0.1 * -0.8))


def test_against_is_paired_and_by_shared_judges(admin, gate):
    old = np.array([1, 2, 3, 4, 5] * 12)
    new = np.where(np.arange(60) % 10 == 4, old - 1, old)
    release, run = (
        stored_run(admin.db, 60, {"a": old}),
        stored_run(admin.db, 60, {"a": new, "kind": [5] * 60}),
    )
    low = stats.ttest_rel(new / 5, old / 5).confidence_interval().low
    check = gate(run, "--against", release)
    assert (check["passed"], check["bound"]) == (False, pytest.approx(low))
    assert tuple(check["figure"].values())[:4] == parts(
        findings.compare(admin, [run, release]).pairs[0].reward.difference
    )
    assert gate(run, "--against", release, "--margin", 0.001 - low)["passed"]
    for unlike in (
        {"judges": {"b": old}},
        {"judges": {"a": old}, "dimensions": [ACCURACY.but(question="Kind?")]},
    ):
        assert gate(run, "--against", stored_run(admin.db, 60, **unlike), "--margin", 1)["bound"] is None


def test_a_graded_task_goes_by_its_answer_key(admin, gate, make_run):
    run = make_run(24, task="med_halt")
    reward = results.detail(admin, run).summary.metrics["reward"]
    check = gate(run, "--min", "accuracy=0")
    assert (check["basis"], check["passed"], check["bound"]) == (
        "answer key",
        True,
        pytest.approx(reward.low),
    )
    assert gate(run, "--against", make_run(24, task="med_halt"), "--margin", 1)["passed"]
    assert not gate(run, "--against", stored_run(admin.db, 24), "--margin", 1)["passed"]


def test_an_imports_models_are_gated_one_by_one(admin, cli, gate, tmp_path):
    rows = [
        f"{m}{n},{n},{m},accuracy,j,judge,{GOOD[n] - 2 * (m == 'bad')}"
        for m in ("good", "bad")
        for n in range(30)
    ]
    (tmp_path / "s.csv").write_text("\n".join(["item_id,group,model,dimension,rater,kind,score", *rows]))
    run = cli("import", tmp_path / "s.csv", "--json").json["run"]
    assert "--model NAME): bad, good" in cli("gate", run, "--min", "accuracy=2.5").refusal
    assert [gate(run, "--min", "accuracy=2.5", "--model", m)["passed"] for m in ("good", "bad")] == [
        True,
        False,
    ]
    lead = gate(run, "--model", "good", "--against", run, "--against-model", "bad")
    assert lead["bound"] == pytest.approx(0.4)


def test_a_request_that_makes_no_sense_is_refused(admin, cli):
    run = stored_run(admin.db, 2)
    for flags, words in {
        "": "needs a bar",
        "--min accuracy": "NAME=VALUE",
        "--min accuracy=nan": "must be a number",
        "--min accuracy=0.8": "from 1 to 5",
        "--min acuracy=3": "reward, accuracy",
        "--min accuracy=3 --margin 0.1": "--against",
        f"--against {run}": "itself",
        f"--against {run} --margin -0.1": "0 to 1",
        f"--against {run} --margin nan": "margin",
        "--against nothing": "no run",
    }.items():
        assert words in cli("gate", run, *flags.split()).refusal
