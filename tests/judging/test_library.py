"""Saved judges and their files."""

import random
import tomllib

import pytest

from medreview.api import judges
from medreview.api.access import Caller
from medreview.client.sessions import open_workspace, read_settings
from medreview.errors import MedreviewError, NotAllowed
from medreview.judging.judge_files import as_toml, read_judge_file, recipe_of
from medreview.records import Judge, JudgeExample, JudgeFile, Lesson, SavedJudge
from medreview.text import text_digest

STRICT = JudgeFile(name="strict", model="openai:judge-a", guidelines=["Be strict."])
EXAMPLE = JudgeExample(input="Patient: I cough.", output="A cough.", scores={"accuracy": 4.5})
AT_THE_WARD = STRICT.but(model="judge-a", base_url="http://127.0.0.1:1/v1", api_key_var="WARD_KEY")
HEAD = 'name = "strict"\nmodel = "openai:judge-a"\n'
ODD = [
    *"\"'\\\n\r\t\0\x1b\x7f\x85\u2028\ufeff #=[].aé😀",
    *('"""', "'''", '""""', "\\\n", "\r\n", "\\u0041", "\\n", "{{x}}"),
]


def keys(caller):
    return [saved.key for saved in judges.all_saved(caller)]


def test_a_change_adds_a_version_and_nothing_else_does(admin):
    fair = STRICT.but(name="Strict", guidelines=["Be fair."])
    same = STRICT.but(guidelines=["  Be   strict. ", ""], sampling={"temperature": 0.0})
    saved = [judges.save(admin, described) for described in (STRICT, STRICT, same, fair, STRICT)]
    assert [(each.judge.version, each.is_new) for each in saved] == [
        (1, True), (1, False), (1, False), (2, True), (3, True)
    ]  # fmt: skip
    assert saved[0].judge.judge == saved[4].judge.judge
    assert judges.version(admin, "STRICT").saved.key == "strict@3"
    second = judges.version(admin, "strict@2")
    assert second.parent.key == "strict@1"
    assert [(edit.is_added, edit.text) for edit in second.edits] == [
        (False, "Be strict."),
        (True, "Be fair."),
    ]


def test_a_new_address_adds_no_version_and_is_told(admin):
    judges.save(admin, AT_THE_WARD)
    moved = judges.save(admin, AT_THE_WARD.but(base_url="http://127.0.0.1:2/v1", api_key_var=None))
    assert keys(admin) == ["strict@1"]
    assert "with the key in WARD_KEY to http://127.0.0.1:2/v1" in moved.remarks[0]


def test_a_new_judge_cannot_take_a_name(admin):
    judges.save(admin, STRICT)
    with pytest.raises(MedreviewError, match="There is a judge strict already"):
        judges.save(admin, STRICT.but(name="STRICT", guidelines=[]), is_new_name=True)
    assert judges.save(admin, STRICT.but(guidelines=[]), dry_run=True).judge.key == "strict@2"
    assert keys(admin) == ["strict@1"]


def test_lessons_pass_to_edits_and_copies_and_outlast_removal(admin):
    judges.save(admin, STRICT.but(examples=[EXAMPLE], taught_by=["abc"]))
    judges.save(admin, STRICT, "strict@1")
    judges.save(admin, STRICT.but(name="copy", guidelines=["Be brief."]), "strict@2")
    lessons = sorted(["abc", text_digest(EXAMPLE.input)])
    assert [judges.version(admin, key).file.taught_by for key in keys(admin)] == [lessons] * 3

    assert [saved.key for saved in judges.remove(admin, "strict@1")] == ["strict@1"]
    assert not any(recipe.examples for recipe in admin.db.find(Judge))
    judges.remove(admin, "strict")
    assert keys(admin) == ["copy@1"]
    judges.save(admin, STRICT)
    assert judges.version(admin, "strict").file.taught_by == lessons


def test_an_exported_judge_is_the_same_judge_elsewhere(admin, tmp_path, monkeypatch):
    full = AT_THE_WARD.but(
        prompt="Mark it.\n{rubric}\n{output}",
        examples=[EXAMPLE],
        taught_by=["abc"],
        sampling={"max_tokens": 900, "extra_body": {"provider": {"order": ["a"]}}},
    )
    judges.save(admin, full)
    here = judges.version(admin, "strict")
    (tmp_path / "strict.toml").write_text(as_toml(here.file), "utf-8")
    monkeypatch.setenv("MEDREVIEW_HOME", str(tmp_path / "elsewhere"))
    with open_workspace(read_settings()) as workspace:
        elsewhere = Caller(workspace, variables={})
        judges.save(elsewhere, read_judge_file(tmp_path / "strict.toml"))
        there = judges.version(elsewhere, "strict")
    assert (there.saved.judge, there.file) == (here.saved.judge, here.file)
    assert len(there.file.taught_by) == 2


def test_any_text_survives_the_file(tmp_path):
    path, draw = tmp_path / "odd.toml", random.Random(15)

    def text():
        return "".join(draw.choices(ODD, k=draw.randrange(7)))

    for _ in range(150):
        described = STRICT.but(
            prompt=f"{text()}{{rubric}}{text()}{{material}}{text()}",
            guidelines=[text(), text()],
            sampling={"stop": [text()], text(): {text(): draw.random()}, "z": [{"a": text()}]},
            examples=[JudgeExample(input=text(), output=text(), scores={text(): draw.random()})],
        )
        path.write_bytes(as_toml(described).encode())
        assert JudgeFile(**tomllib.loads(as_toml(described))) == described
        assert recipe_of(read_judge_file(path)).id == recipe_of(described).id


def test_another_editor_writes_the_same_judge(tmp_path):
    text = HEAD.replace("strict", "Zoë") + 'prompt = """\nMark it.\n{rubric}\n{output}"""\n'
    (tmp_path / "a.toml").write_bytes(text.encode())
    (tmp_path / "b.toml").write_bytes(text.replace("\n", "\r\n").replace("ë", "e\u0308").encode("utf-8-sig"))
    assert read_judge_file(tmp_path / "a.toml") == read_judge_file(tmp_path / "b.toml")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "name is needed"),
        ("name = strict", "not valid TOML"),
        (HEAD + "guideline = []", "guideline is not known"),
        (HEAD + 'guidelines = "Be strict."', "guidelines must be a list"),
        (HEAD + 'prompt = "Score it."', "must hold {rubric}"),
        (HEAD + 'prompt = "{rubric} {output} {note}"', "has {note}"),
        (HEAD + 'base_url = "ward"', "http"),
        (HEAD + "[sampling]\nmax_tokens = '900'", "max_tokens must be a number"),
        (HEAD + "[sampling]\ntemperature = nan", "only texts, numbers"),
        (HEAD + "[[examples]]\ninput = 'a'\noutput = 'b'\nscores = {a = 1}\n" * 5, "at most 4"),
        (HEAD.replace("strict", "strict@2"), "version is added for you"),
        (HEAD.replace("strict", "Panel"), "mean of the judges"),
        (HEAD.replace("openai:judge-a", "baseline:source-overlap") + "guidelines = ['a']", "counts words"),
        (HEAD + 'api_key = "sk-secret"', "holds a key"),
        (HEAD + 'api_key_var = "sk-secret"', "name of a variable"),
        (HEAD + '[sampling]\napi_key = "sk-secret"', "may not set api_key"),
        (HEAD + 'base_url = "http://user:sk-secret@127.0.0.1:1/v1"', "key"),
    ],
)
def test_a_bad_file_is_refused_by_its_cause(tmp_path, content, cause):
    (tmp_path / "bad.toml").write_text(content)
    with pytest.raises(MedreviewError) as refusal:
        read_judge_file(tmp_path / "bad.toml")
    assert str(refusal.value).startswith("bad.toml")
    assert cause in str(refusal.value)
    assert "sk-secret" not in str(refusal.value)


def test_a_refused_judge_leaves_nothing(admin):
    with pytest.raises(MedreviewError, match="must hold"):
        judges.save(admin, STRICT.but(prompt="Score it.", examples=[EXAMPLE]))
    assert [admin.db.count(kind) for kind in (SavedJudge, Judge, Lesson)] == [0, 0, 0]


def test_a_browser_keeps_a_variable_only_where_the_shell_put_it(admin):
    browser = Caller(admin.workspace)
    unknown = judges.save(browser, AT_THE_WARD.but(name="uploaded"))
    assert unknown.judge.api_key_var is None
    assert "WARD_KEY is left out" in unknown.remarks[0]

    judges.save(admin, AT_THE_WARD)
    edited = AT_THE_WARD.but(guidelines=["Be fair."])
    assert judges.save(browser, edited).judge.api_key_var == "WARD_KEY"
    for changes in ({"base_url": "http://127.0.0.1:2/v1"}, {"base_url": None}, {"api_key_var": "OTHER_KEY"}):
        assert judges.vet(browser, edited.but(**changes)).file.api_key_var is None
    with pytest.raises(NotAllowed, match="Hub id"):
        judges.save(browser, STRICT.but(model="local:./weights"))
