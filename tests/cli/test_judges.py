"""Saved judges in the shell and in Python."""

from contextlib import nullcontext

import pytest

import medreview
from tests.store.helpers import APP, process

KEY = "sk-of-the-ward"
RUN = ("run", "med_dialog", "--data", "sample", "-n", 2, "-m", "baseline:sample", "--json")


@pytest.fixture
def judge_file(tmp_path, endpoint):
    def write(name, guideline):
        path = tmp_path / f"{name}.toml"
        path.write_text(
            f'name = "{name}"\nmodel = "judge-a"\nbase_url = "{endpoint.url}"\n'
            f'api_key_var = "WARD_KEY"\nguidelines = ["{guideline}"]\n'
        )
        return path

    return write


@pytest.fixture(params=["alone", "with the app up"])
def either_way(request, home):
    """The app starts before the key is set, so that only the command can give it."""
    with nullcontext() if request.param == "alone" else process(APP):
        yield


def test_a_run_takes_judges_by_name_version_and_file(
    cli, either_way, home, endpoint, judge_file, monkeypatch
):
    for guideline in ("First.", "Second."):
        assert cli("judges", "add", judge_file("strict", guideline)).code == 0
    assert "WARD_KEY, which is not set" in cli(*RUN, "--judge", "strict").refusal
    monkeypatch.setenv("WARD_KEY", KEY)

    named = ("--judge", "strict", "--judge", "strict@1", "--judge", judge_file("unsaved", "Third."))
    summary = cli(*RUN, *named).json
    assert (summary["status"], summary["scored"]) == ("finished", 2)
    calls = endpoint.calls("judge-a")
    assert [sum(f"- {word}." in call.text for call in calls) for word in ("First", "Second", "Third")] == [
        2
    ] * 3
    assert {call.headers["authorization"] for call in endpoint.seen} == {f"Bearer {KEY}"}
    scores = cli("export", summary["run"], "--what", "scores").rows
    assert {row["rater"] for row in scores} == {"strict@2", "strict@1", "unsaved"}
    assert [judge["key"] for judge in cli("judges", "--json").json] == ["strict@2", "strict@1"]
    assert not any(KEY.encode() in path.read_bytes() for path in home.rglob("*") if path.is_file())

    assert "Name each judge once" in cli(*RUN, "--judge", "strict", "--judge", "strict@2").refusal
    assert "There is no judge 'strict@3'" in cli(*RUN, "--judge", "strict@3").refusal
    # The run still calls its judge strict@2, so no other recipe may have that number.
    assert cli("judges", "remove", "strict@2").code == 0
    assert cli("judges", "add", judge_file("strict", "Fourth."), "--json").json["judge"] == "strict@3"


def test_python_and_the_shell_keep_the_same_judges(cli, judge_file, tmp_path):
    assert "No judge is saved" in cli("judges").out
    path = judge_file("strict", "Naïve.")
    assert [medreview.add_judge(path), medreview.add_judge(str(path))] == ["strict@1"] * 2
    (listed,) = cli("judges", "--json").json
    assert listed == medreview.judges()[0].model_dump(mode="json")
    assert [listed[field] for field in ("key", "name", "version", "model")] == [
        "strict@1",
        "strict",
        1,
        "judge-a",
    ]
    assert listed["evidence"]["summary"] in cli("judges").out
    assert cli("judges", "export", "strict").out == medreview.export_judge("strict@1")

    (tmp_path / "bad.toml").write_text('name = "bad"')
    assert "model is needed" in cli("judges", "add", tmp_path / "bad.toml").refusal
    assert medreview.remove_judge("strict") == ["strict@1"]
    assert medreview.judges() == []
    with pytest.raises(medreview.MedreviewError, match="no saved judge 'strict'"):
        medreview.export_judge("strict")
