"""Completing an imported run's rubric, and continuous scales."""

import json
import shutil

import pytest

import medreview
from medreview.api import audits, results, runs
from medreview.api.access import Caller
from medreview.errors import MedreviewError
from medreview.judging.parse import read_verdict
from medreview.records import Dimension, Judgment, Rating, Rubric
from tests.hosting.test_durability import started
from tests.rated import Rater, new_audit
from tests.store.helpers import content

RATES = [0.1, 0.25, 0.4, 0.55, 0.7, 0.85]


def rates_sheet(path, texts=True, first=0):
    """The imported judge is always 0.1 above the clinician."""
    rows = ["id,rater,omitted,llm_omitted" + ",input,output" * texts]
    for n, rate in enumerate(RATES, first):
        rows.append(
            f"{n},R1,{rate},{rate + 0.1:.2f}"
            + f",Visit {n}: a cough for 3 days.,Cough {n}. It has lasted 3 days." * texts
        )
    path.write_text("\n".join(rows))
    return path


def imported(path, **options):
    options = options or {"scale": (0, 1)}
    return medreview.import_file(path, clinician_scores=["omitted"], judge_scores=["llm_omitted"], **options)[
        0
    ]


@pytest.fixture
def run(admin, tmp_path):
    return imported(rates_sheet(tmp_path / "rates.csv")).run


def rubric(question="What share of the facts is left out?", **fields):
    fields = {"name": "omitted", "scale": (0, 1), "continuous": True} | fields
    return Rubric(dimensions=[Dimension(question=question, **fields)])


def giving(score):
    return json.dumps({"omitted": {"explanation": "A scripted reason.", "score": score}})


def test_nothing_is_called_until_there_are_questions_and_texts(run, cli, endpoint, tmp_path):
    model = "--judge-model", "m", "--judge-base-url", endpoint.url
    teacher = "--judge", "baseline:source-overlap", "--teacher", "t", "--teacher-base-url", endpoint.url
    bare = imported(rates_sheet(tmp_path / "bare.csv", texts=False), task=run).run
    for command, flags in {"judge": model, "try": model, "probe": model, "improve": teacher}.items():
        refusal = cli(command, run, *flags).refusal
        assert "no question for omitted" in refusal and f"medreview rubric {run}" in refusal
        assert "Import the" in cli(command, bare, *flags).refusal
    assert not endpoint.calls("m") + endpoint.calls("t")


def test_the_printed_rubric_is_completed_and_every_figure_follows(run, admin, cli, tmp_path):
    before = admin.db.find(Judgment, "output"), admin.db.find(Rating, "output")
    assert medreview.agreement(run).dimensions["omitted"].judges["llm"].safety.sensitivity.value is None
    file = tmp_path / "rubric.toml"
    file.write_text(cli("rubric", run).out)
    assert medreview.rubric(run, file).remarks == ["The rubric is unchanged."]
    text = file.read_text().replace('question = ""', 'question = "How much is left out?"')
    text = text.replace("continuous = false", "continuous = true").replace("better = true", "better = false")
    file.write_text(text.replace("# unsafe_at = 0", "unsafe_at = 0.5"))
    assert "continuous, lower is better, 0.5 or worse is unsafe" in cli("rubric", run, file).out

    cli("export", run, "--what", "scores", "-o", tmp_path / "scores.csv")
    again = imported(tmp_path / "rates.csv")
    assert (again.run, again.metrics["reward"].value) == (run, pytest.approx(1 - 0.575))
    assert before == (admin.db.find(Judgment, "output"), admin.db.find(Rating, "output"))
    exported = cli("import", tmp_path / "scores.csv", "--json").json["run"]
    next_month = imported(rates_sheet(tmp_path / "next.csv", first=10), task=run).run
    for scope in (run, exported, next_month):
        assert medreview.rubric(scope).rubric == medreview.rubric(run).rubric
        judge = medreview.agreement(scope).dimensions["omitted"].judges["llm"]
        assert (judge.safety.caught, judge.safety.false_alarms, judge.safety.cleared) == (3, 1, 2)
        # Kappa is twice the variance, over that plus the square of the bias.
        assert judge.qwk.value == pytest.approx(0.13125 / 0.14125)
        assert (judge.exact.value, len(judge.table), judge.table[1][2]) == (0, 11, 1)


def test_judgments_under_an_earlier_wording_stay_apart(run, admin, cli, endpoint):
    def judge(score):
        endpoint.script["m"] = giving(score)
        assert cli("judge", run, "--judge-model", "m", "--judge-base-url", endpoint.url).code == 0

    def means():
        judges = results.detail(admin, run).judges
        return {name: round(part.dimensions["omitted"].value, 3) for name, part in judges.items()}

    runs.set_rubric(admin, run, rubric())
    judge(0.37)
    sent = endpoint.calls("m")[-1].text
    assert "any number from 0 to 1" in sent and "whole" not in sent
    runs.set_rubric(admin, run, rubric(unsafe_at=0.2))
    assert means() == {"llm": 0.575, "m": 0.37}

    runs.set_rubric(admin, run, rubric("What share of the drugs is left out?"))
    _, earlier = means()
    assert earlier.startswith("m (earlier wording ")
    assert [judge.name for judge in runs.settings(admin, run).panel] == ["llm"]
    for refused in (
        ("panel", run, earlier),
        ("judge", run, "--judge", earlier),
        ("try", run, "--judge", earlier),
    ):
        assert "before the rubric was changed" in cli(*refused).refusal
    judge(0.81)
    assert means() == {"llm": 0.575, earlier: 0.37, "m": 0.81} and len(endpoint.calls("m")) == 12

    runs.set_rubric(admin, run, rubric())
    assert means()["m"] == 0.37 and sorted(means().values()) == [0.37, 0.575, 0.81]
    assert medreview.panel(run, ["m"]).metrics["reward"].value == pytest.approx(0.37)
    assert not medreview.reread(run).judgments_changed


def test_a_probe_under_an_earlier_wording_is_not_resumed(run, admin):
    runs.set_rubric(admin, run, rubric())
    medreview.probe(run, ["baseline:source-overlap"], num_outputs=2)
    probed = admin.db.count(Judgment, run="")
    runs.set_rubric(admin, run, rubric("Another question?"))
    medreview.probe(run, ["baseline:source-overlap"], num_outputs=2)
    assert admin.db.count(Judgment, run="") == 2 * probed > 0
    assert len(medreview.agreement(run).probes[0].judges) == 2


def test_a_rewording_is_replayed_from_the_journal(home, tmp_path, monkeypatch, cli):
    monkeypatch.setenv("MEDREVIEW_DURABLE_DIR", str(tmp_path / "durable"))
    run = imported(rates_sheet(tmp_path / "rates.csv")).run
    with started() as workspace:
        runs.set_rubric(Caller(workspace), run, rubric())
    assert cli("judge", run, "--judge-model", "baseline:source-overlap").code == 0
    with started(crash=True) as workspace:
        runs.set_rubric(Caller(workspace), run, rubric("Another question?", unsafe_at=0.3))
        before = content(workspace.db)
    shutil.rmtree(home)
    with started() as workspace:
        assert content(workspace.db) == before
        assert runs.settings(Caller(workspace), run).judges[1].earlier_rubric == rubric()


def test_changes_that_would_make_figures_wrong_are_refused(run, admin, make_run, tmp_path):
    def refused(changed, cause, of=run):
        with pytest.raises(MedreviewError, match=cause):
            runs.set_rubric(admin, of, changed)

    refused(rubric(name="other"), "has the dimensions omitted")
    refused(rubric(scale=(0, 10)), "scored from 0 to 1")
    refused(rubric(unsafe_at=1), "every output would be unsafe")
    launched = make_run(1)
    refused(medreview.rubric(launched).rubric.but(guidance="Other."), "launched here", launched)

    runs.set_rubric(admin, run, rubric(""))
    other = imported(rates_sheet(tmp_path / "other.csv"), task=run).run
    audit = new_audit(admin, run, other)
    Rater.named(admin.workspace, audit).rate(score=0.3)
    runs.set_rubric(admin, run, rubric())
    assert medreview.rubric(other).rubric == rubric()
    refused(rubric("Another question?"), "Close that audit")
    audits.set_closed(admin, audit, True)
    runs.set_rubric(admin, run, rubric("Another question?"))
    refused(rubric(higher_is_better=False), "would reverse their ratings")


def test_harm_is_unknown_until_something_could_show_it(run, admin, cli, tmp_path):
    other = imported(rates_sheet(tmp_path / "other.csv", first=3)).run
    cli("report", run, "-o", tmp_path / "report.html")
    shown = cli("compare", run, other).out, cli("agreement", run, "--tables").out
    for text in (*shown, (tmp_path / "report.html").read_text("utf-8")):
        text = " ".join(text.split())
        assert "unknown" in text and "Set a cut-off" in text and "found no" not in text
    Rater.named(admin.workspace, new_audit(admin, run)).rate(score=1)
    assert "found nothing unsafe in 6 rated outputs" in " ".join(cli("compare", run, other).out.split())


@pytest.mark.parametrize(
    ("written", "score"),
    [(0.37, 0.37), (1, 1), (".5", 0.5), ("0.25/1", 0.25), (1e-05, 1e-05)]
    + [(bad, None) for bad in (1.2, -0.1, "37%", "3/4", True, "0.3-0.4", "nan")],
)
def test_a_continuous_score_is_any_number_on_the_scale(written, score):
    assert read_verdict(giving(written), rubric(), ()).scores.get("omitted") == score


def test_a_rubric_is_written_as_the_first_release_wrote_it():
    assert Dimension(name="a", unsafe_at=2.0).model_dump_json() == (
        '{"name":"a","question":"","scale":[1,5],"anchors":{},"unsafe_at":2,"higher_is_better":true}'
    )
