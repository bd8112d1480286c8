"""The app in clean environments, outside the checkout."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
from huggingface_hub import SpaceCard

from tests.app import PASSWORD, ROOT, App, Visitor

SAMPLE_RUN = ["run", "med_dialog", "--data", "sample", "-m", "baseline:sample", "--json"]
SAMPLE_RUN += ["--judge-model", "baseline:source-overlap"]


def call(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def uv(*arguments):
    call(sys.executable, "-m", "uv", "-q", *arguments)


def environment(folder, *wanted):
    uv("venv", "--python", sys.executable, folder)
    uv("pip", "install", "--python", folder, *wanted)
    lend_bytecode(next(folder.glob("lib/*/site-packages")))
    return folder / "bin"


def lend_bytecode(packages):
    """Compiling the libraries again would take longer than the test.

    This adds no module: Python uses a cached file only beside a source file of the same time and size.
    """
    ours = Path(sysconfig.get_path("purelib"))
    for cache in ours.rglob("__pycache__"):
        target = packages / cache.relative_to(ours)
        if target.parent.is_dir():
            shutil.copytree(cache, target, dirs_exist_ok=True)


@pytest.fixture
def copy(tmp_path):
    """The files that git holds, as they are now."""
    for name in call("git", "ls-files", cwd=ROOT).splitlines():
        (tmp_path / "copy" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, tmp_path / "copy" / name)
    return tmp_path / "copy"


def wheel(copy):
    uv("build", "--wheel", "--out-dir", copy.with_name("dist"), copy)
    return next(copy.with_name("dist").glob("*.whl"))


def git_url(copy):
    author = ["-c", "user.name=test", "-c", "user.email=test@localhost"]
    for step in (["init", "-q"], ["add", "."], [*author, "commit", "-qm", "Copy"]):
        call("git", *step, cwd=copy)
    return f"git+{copy.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_an_installed_package_runs_and_probes_the_sample_and_can_deploy(
    copy, tmp_path, source, dead_url, request
):
    command = environment(tmp_path / "env", source(copy)) / "medreview"
    shutil.rmtree(copy)
    app = App(tmp_path / "app.log", [command], tmp_path)
    request.addfinalizer(app.stop)
    visitor = Visitor(app.start().url)
    run = json.loads(call(command, *SAMPLE_RUN, cwd=tmp_path))
    assert (run["status"], run["scored"]) == ("finished", 5)
    assert visitor.get("", follow_redirects=True).status_code == 200
    assert "5 of 5 outputs scored" in visitor.view("run", id=run["run"]).json()["html"]
    (probed,) = json.loads(call(command, "probe", run["run"], "--json", cwd=tmp_path))["judges"].values()
    assert probed["errors"]["invention"]["caught"]["n"] == 4  # No rule fits the fifth output.
    plan = call(
        command,
        "deploy",
        "owner/space",
        "--dry-run",
        cwd=tmp_path,
        env=os.environ | {"HF_ENDPOINT": dead_url},
    )
    assert "owner/space" in plan


def test_a_copy_starts_as_a_space_would_and_takes_a_rating_and_a_probe(copy, tmp_path, open_tab, request):
    gradio = f"gradio[oauth,mcp]=={SpaceCard((copy / 'README.md').read_text('utf-8')).data.sdk_version}"
    python = environment(tmp_path / "env", "-r", copy / "requirements.txt", gradio) / "python"
    app = App(tmp_path / "app.log", [python, "app.py"], copy)
    request.addfinalizer(app.stop)
    app.start(SPACE_ID="owner/space", SYSTEM="spaces", MEDREVIEW_ADMIN_PASSWORD=PASSWORD)
    tab = open_tab(app.url)
    tab.sees("Sign in to medreview")
    tab.sign_in("admin").sees("lost when it restarts", "Before you launch")
    tab.page.get_by_role("button", name="Launch").click()
    tab.click("Rate blind first")
    tab.rate("2", "3", "4")
    tab.click("See agreement")
    tab.sees("1 rating of 1 output")
    tab.click("Runs")
    tab.click("baseline:sample")
    tab.click("Probe the judges")
    tab.click("Start the probe")
    tab.sees("baseline:source-overlap noticed")
