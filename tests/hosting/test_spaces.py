import re
import signal

import pytest

from medreview import settings
from medreview.deploy import DURABLE_DIR, MOUNT, MOUNTED, PASSWORD, deploy, prepare
from tests.hub import TOKEN, Space, aim, stand_in

NAME, BUCKET = "team/audit", "team/audit-data"
OURS = {"type": "bucket", "source": BUCKET, "mountPath": MOUNT}
APP = ["app.py", "README.md", "requirements.txt", "data/sample.csv"]
PACKAGE = ["medreview/settings.py", "medreview/py.typed", "medreview/ui/static/app.css"]


@pytest.fixture(autouse=True)
def hub(monkeypatch, tmp_path):
    with stand_in(monkeypatch, tmp_path / "hub") as server:
        monkeypatch.setenv("HF_TOKEN", TOKEN)
        yield server


@pytest.fixture
def old(hub):
    """A Space that was deployed before."""
    hub.buckets[BUCKET] = "private"
    hub.spaces[NAME] = Space(
        "private",
        files=dict.fromkeys(["medreview/settings.py", "medreview/gone.py", "packages.txt"], b"old"),
        secrets={PASSWORD: "the old password", "OPENAI_API_KEY": "sk-old"},
        variables={DURABLE_DIR: MOUNT, MOUNTED: "true"},
        volumes=[OURS],
    )
    return hub.spaces[NAME]


def test_a_first_deployment(hub, cli, monkeypatch, home):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-named\n")
    monkeypatch.setenv("OPENROUTER_API_KEY", "sk-not-named")
    result = cli("deploy", NAME, "--secret", "OPENAI_API_KEY")
    assert (result.code, result.err) == (0, "")
    space = hub.spaces[NAME]
    assert (space.visibility, space.sdk, hub.buckets) == ("protected", "gradio", {BUCKET: "private"})
    assert (space.volumes, space.variables) == ([OURS], {DURABLE_DIR: MOUNT, MOUNTED: "true"})
    password = space.secrets.pop(PASSWORD)
    assert space.secrets == {"OPENAI_API_KEY": "sk-named"}
    assert len(password) >= 20 and result.out.count(password) == 1 and "sk-" not in result.out
    for words in ("https://team-audit-1a2b.hf.space", "paid", "identifiable patient data"):
        assert words in result.out
    assert {path.partition("/")[0] for path in space.files} == {
        ".gitattributes",
        *APP[:3],
        "data",
        "medreview",
    }
    assert space.files["medreview/settings.py"] == (settings.PACKAGE / "settings.py").read_bytes()
    assert "/commit/" in hub.changes[-1], "the app must not start before it has a password"
    assert not home.exists()


@pytest.mark.parametrize("bundled", ["", "medreview/_bundled/"], ids=["checkout", "wheel"])
def test_only_the_app_is_uploaded_and_as_the_repository_has_it(hub, cli, monkeypatch, tmp_path, bundled):
    strays = [".env", "notes.csv", "tests/test_a.py", "data/.DS_Store", "data/old.duckdb"]
    caches = ["medreview/__pycache__/a.pyc", "medreview/.mypy_cache/a.json"]
    root = tmp_path / ".venv"
    for name in (*(bundled + name for name in (*APP, *strays)), *PACKAGE, *caches):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(name.removeprefix(bundled))
    monkeypatch.setattr(settings, "PACKAGE", root / "medreview")
    monkeypatch.setattr(settings, "BUNDLED", root / bundled)
    assert cli("deploy", NAME).code == 0
    assert hub.spaces[NAME].files == {name: name.encode() for name in (*APP, *PACKAGE)} | {
        ".gitattributes": b""
    }


def test_the_password_of_the_variable_is_used_and_not_shown(hub, cli, monkeypatch):
    monkeypatch.setenv(PASSWORD, "correct horse")
    assert "correct horse" not in cli("deploy", NAME, "--visibility", "public").out
    assert (hub.spaces[NAME].secrets, hub.spaces[NAME].visibility) == ({PASSWORD: "correct horse"}, "public")


def test_an_update_changes_the_code_alone(hub, old, cli, monkeypatch):
    monkeypatch.setenv(PASSWORD, "for the app on this machine")
    result = cli("deploy", NAME)
    assert "password is unchanged" in result.out
    assert all(re.search("validate-yaml|preupload|commit|pause|restart", change) for change in hub.changes)
    assert "medreview/gone.py" not in old.files and old.files["packages.txt"] == b"old"
    assert old.files["medreview/settings.py"] != b"old"


def test_an_update_changes_what_is_asked_for(old, cli, monkeypatch):
    monkeypatch.setenv(PASSWORD, "a new password")
    assert cli("deploy", NAME, "--secret", PASSWORD, "--visibility", "protected").code == 0
    assert old.secrets == {PASSWORD: "a new password", "OPENAI_API_KEY": "sk-old"}
    assert old.visibility == "protected"


def test_an_update_never_runs_two_apps(hub, old, cli, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-new")
    old.volumes, old.variables = [], {}
    assert cli("deploy", NAME, "--secret", "OPENAI_API_KEY", "--visibility", "protected").code == 0
    assert (old.overlaps, old.stage) == (0, "BUILDING") and hub.changes[-1].endswith("/restart")


@pytest.mark.parametrize("step", ["pause", "POST .*secrets", "POST .*commit"])
def test_an_update_that_fails_starts_the_space_again(hub, old, cli, monkeypatch, step):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-new")
    hub.refusals[step] = 500, "Internal error"
    result = cli("deploy", NAME, "--secret", "OPENAI_API_KEY")
    assert (result.code, old.stage) == (2, "BUILDING") and "Started the Space again" in result.out


@pytest.mark.parametrize("steps", ["restart", "commit|restart"])
def test_a_space_that_stays_paused_is_reported_and_started_by_the_next_update(hub, old, cli, steps):
    hub.refusals[steps] = 503, "Unavailable"
    result = cli("deploy", NAME)
    assert (result.code, old.stage) == (2, "PAUSED") and "may still be paused" in result.out + result.err
    hub.refusals.clear()
    assert (cli("deploy", NAME).code, old.stage, old.overlaps) == (0, "BUILDING", 0)


def test_ctrl_c_starts_the_space_again_with_its_old_app(old, request):
    # A process that was started in the background ignores Ctrl-C.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    said = []
    with pytest.raises(KeyboardInterrupt):
        for step in deploy(prepare(NAME, None, [], {})):
            said.append(step)
            if old.stage == "PAUSED":
                signal.raise_signal(signal.SIGINT)
    assert (old.stage, old.files["medreview/settings.py"]) == ("BUILDING", b"old")
    assert f"{NAME}/settings" in said[0] and said[-1] == "The update broke off. Started the Space again."


def test_output_that_nobody_reads_leaves_no_space_paused(old):
    steps = deploy(prepare(NAME, None, [], {}))
    while old.stage != "PAUSED":
        next(steps)
    steps.close()
    assert old.stage == "BUILDING"


def test_a_token_that_may_not_pause_still_updates(hub, old, cli):
    hub.refusals["pause|restart"] = 403, "Only the owner"
    result = cli("deploy", NAME)
    assert result.code == 0 and "may not pause" in result.out and "app.py" in old.files


@pytest.mark.parametrize("flags", [[], ["--visibility", "private", "--dry-run"]])
def test_a_private_space_has_no_address_for_clinicians(old, cli, flags):
    said = cli("deploy", NAME, *flags).out
    assert "hf.space" not in said and "--visibility protected" in said


def test_other_volumes_stay(old, cli):
    models = {"type": "model", "source": "team/model", "mountPath": "/models", "readOnly": True}
    old.volumes, old.variables = [models], {DURABLE_DIR: "/tmp/lost-at-restart"}
    assert cli("deploy", NAME).code == 0
    assert (old.volumes, old.variables) == ([models, OURS], {DURABLE_DIR: MOUNT, MOUNTED: "true"})


def test_a_bucket_that_already_holds_the_ratings_stays_in_use(hub, old, cli):
    theirs = {"type": "bucket", "source": "team/own", "mountPath": "/data"}
    hub.buckets, old.volumes, old.variables = {"team/own": "private"}, [theirs], {DURABLE_DIR: "/data/audit"}
    assert "bucket team/own" in cli("deploy", NAME).out
    assert (list(hub.buckets), old.volumes, old.variables) == (
        ["team/own"],
        [theirs],
        {DURABLE_DIR: "/data/audit", MOUNTED: "true"},
    )


@pytest.mark.parametrize("step", ["POST /api/buckets", "PUT .*volumes", "POST .*secrets", "POST .*commit"])
def test_a_deployment_that_broke_off_is_finished_by_the_next(hub, cli, step):
    hub.refusals[step] = 500, "Internal error"
    first = cli("deploy", NAME)
    assert first.code == 2 and "run the command again" in first.err
    hub.refusals.clear()
    second, space = cli("deploy", NAME), hub.spaces[NAME]
    assert second.code == 0 and (first.out + second.out).count(space.secrets[PASSWORD]) == 1
    assert (space.volumes, space.variables) == (
        [OURS],
        {DURABLE_DIR: MOUNT, MOUNTED: "true"},
    ) and "app.py" in space.files


def test_a_dry_run_needs_no_token_makes_no_request_and_shows_no_secret(hub, cli, monkeypatch):
    monkeypatch.delenv("HF_TOKEN")
    monkeypatch.setenv(PASSWORD, "hidden password")
    monkeypatch.setenv("OPENAI_API_KEY", "hidden key")
    result = cli("deploy", "Team/my_audit", "--secret", "OPENAI_API_KEY", "--dry-run")
    assert (result.code, hub.requests) == (0, []) and "hidden" not in result.out
    for words in (
        "protected",
        "pause it",
        "start it again",
        "OPENAI_API_KEY",
        "  app.py",
        "https://team-my-audit.hf.space",
        "paid",
        "patient",
    ):
        assert words in result.out


@pytest.mark.parametrize(
    ("arguments", "variables", "words"),
    [
        ([NAME], {"HF_TOKEN": ""}, "no Hugging Face token"),
        (["audit"], {}, "OWNER/SPACE"),
        (["https://example.org/spaces/team/audit"], {}, "OWNER/SPACE"),
        ([NAME], {PASSWORD: "short"}, "at least 8"),
        ([NAME, "--secret", "OPENAI_API_KEY"], {}, "OPENAI_API_KEY is not set"),
        ([NAME, "--secret", "OPENAI_API_KEY=sk-typed"], {}, "not its value"),
        ([NAME, "--secret", DURABLE_DIR], {DURABLE_DIR: "/x"}, "no secret"),
        ([NAME, "--visibility", "secret"], {}, "protected"),
    ],
)
def test_bad_input_is_refused_before_any_request(hub, cli, monkeypatch, arguments, variables, words):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    refusal = cli("deploy", *arguments).refusal
    assert words in refusal and "sk-typed" not in refusal and hub.requests == []


@pytest.mark.parametrize(("status", "words"), [(401, "not valid"), (402, "PRO, Team"), (403, "may write")])
def test_a_refusal_by_the_hub_leaves_nothing_behind(hub, cli, status, words):
    hub.refusals["repos/create"] = status, "The Hub's reason"
    refusal = cli("deploy", NAME).refusal
    assert words in refusal and "The Hub's reason" in refusal and not hub.spaces and not hub.buckets


def test_a_secret_that_the_hub_quotes_is_not_repeated(hub, old, cli, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-quoted")
    hub.refusals["POST .*secrets"] = 400, "Bad value sk-quoted"
    assert "Bad value [secret]" in cli("deploy", NAME, "--secret", "OPENAI_API_KEY").err


def test_a_public_bucket_is_refused(hub, cli):
    hub.buckets[BUCKET] = "public"
    assert f"{BUCKET} is public" in cli("deploy", NAME).refusal and hub.changes == []


@pytest.mark.parametrize("space", [Space(files={"app.py": b"theirs"}), Space(sdk="docker")])
def test_a_space_with_another_app_is_left_alone(hub, cli, space):
    hub.spaces[NAME] = space
    assert "another app" in cli("deploy", NAME).refusal and hub.changes == []


def test_a_volume_in_the_way_is_left_alone(hub, old, cli):
    old.volumes = [OURS | {"readOnly": True}]
    assert f"mounted at {MOUNT}" in cli("deploy", NAME).refusal and hub.changes == []


def test_no_network(cli, monkeypatch, dead_url):
    aim(monkeypatch, dead_url)
    assert "could not be reached" in cli("deploy", NAME).refusal
