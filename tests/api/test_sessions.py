import json
import os
import signal
import stat
import subprocess
import sys
import threading

import pytest

from medreview.api import results
from medreview.client.scripting import follow
from medreview.client.sessions import answering, connect
from medreview.errors import MedreviewError
from tests.endpoint import error, ordinary
from tests.store.helpers import APP, ROOT, process, wait_until

BASELINES = ["--data", "sample", "-n", "3", "--judge-model", "baseline:source-overlap", "--json"]
# A background job inherits an ignored SIGINT, which a terminal would not have.
COMMAND = """
import signal
from medreview.cli.main import main
signal.signal(signal.SIGINT, signal.default_int_handler)
main()
"""
SCORES = "item_id,dimension,rater,kind,score\n007,tone,Ann,human,4\n007,tone,gpt,judge,3\n"


def test_commands_give_the_same_output_through_the_app(cli, tmp_path, monkeypatch):
    """The app works in another folder than the commands, whose paths are relative."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "scores.csv").write_text(SCORES)
    with process(APP):
        one, two = (
            cli("run", "med_dialog", "-m", f"baseline:{name}", *BASELINES).json["run"]
            for name in ("extract", "sample")
        )
        assert cli("judge", one, "--judge-model", "baseline:reference-overlap").code == 0
        rated = cli("import", "scores.csv", "--json").json["run"]
        assert cli("backup", "backup.duckdb").code == 0
        assert cli("users", "add", "gone", "--role", "admin").code == 0
        assert cli("users", "remove", "gone").code == 0
        assert cli("restore", "backup.duckdb").code == 0
        assert cli("users", "add", "dee", "--role", "admin").code == 0
        commands = [
            ["runs"],
            ["runs", "--json"],
            ["agreement", rated],
            ["agreement", rated, "--json"],
            ["compare", one, two],
            ["compare", one, two, "--json"],
            ["import", "scores.csv"],
            ["export", one],
            ["export", rated, "--what", "agreement", "--format", "csv"],
            ["export", rated, "--what", "scores", "-o", "out.xlsx"],
            ["users", "list"],
            ["agreement", "absent"],
            ["import", "absent.csv"],
        ]
        forwarded = [cli(*command) for command in commands]
        workbook = (tmp_path / "out.xlsx").read_bytes()
    assert [result.code for result in forwarded] == [0] * 11 + [2] * 2
    with connect():
        assert [cli(*command) for command in commands] == forwarded
    assert (tmp_path / "out.xlsx").read_bytes() == workbook


def test_keys_and_data_are_the_commands_and_ctrl_c_stops_its_run(cli, endpoint, tmp_path, monkeypatch, home):
    (tmp_path / "talks.json").write_text(
        json.dumps([{"id": i, "src": f"Talk {i}", "tgt": "S"} for i in range(4)])
    )
    # Keeps the run going, with no call in flight for the stop to wait on.
    endpoint.script["writer"] = lambda call: error(503, "Busy", {"Retry-After": "20"})
    arguments = [
        "run",
        "med_dialog",
        "--data",
        "talks.json",
        "-m",
        "writer",
        "-b",
        endpoint.url,
        "-k",
        "MY_KEY",
    ]
    arguments += [
        "--judge-model",
        "judge",
        "--judge-base-url",
        endpoint.url,
        "--judge-api-key",
        "sk-typed",
        "--json",
    ]
    with process(APP) as app:
        monkeypatch.setenv("MY_KEY", "sk-mine")
        with subprocess.Popen(
            [sys.executable, "-c", COMMAND, *arguments],
            cwd=tmp_path,
            env=os.environ | {"PYTHONPATH": str(ROOT)},
            stdout=subprocess.PIPE,
        ) as command:
            wait_until(lambda: len(endpoint.calls()) == 4 and cli("runs", "--json").json)
            command.send_signal(signal.SIGINT)
            stopped = json.loads(command.communicate()[0])
        assert (command.returncode, stopped["status"], app.poll()) == (1, "stopped", None)
        endpoint.script["writer"] = ordinary
        resumed = cli("resume", stopped["run"], "--judge-api-key", "sk-typed", "--json").json
    assert (resumed["status"], resumed["scored"]) == ("finished", 4)
    keys = {(call.model, call.headers["authorization"]) for call in endpoint.seen}
    assert keys == {("writer", "Bearer sk-mine"), ("judge", "Bearer sk-typed")}
    assert not any(b"sk-" in file.read_bytes() for file in home.iterdir())


def test_only_the_apps_user_can_read_the_key_and_nothing_works_without_it(cli, home):
    door = home / "app.json"
    with process(APP) as app:
        assert [stat.S_IMODE(path.stat().st_mode) for path in (home, door)] == [0o700, 0o600]
        real = door.read_text()
        door.write_text(json.dumps(json.loads(real) | {"key": "00" * 32}))
        assert "in use by" in cli("runs").refusal
        door.write_text(real)
        with connect() as session:
            assert session(results.all_runs) == []
            app.kill()
            app.wait()
            with pytest.raises(MedreviewError, match="has gone"):
                session(results.all_runs)
            with pytest.raises(MedreviewError, match="Go on with `medreview resume r1`"):
                follow(session, ["r1"])
    assert cli("runs").code == 0
    assert not door.exists()


def test_an_app_that_ends_stops_listening(workspace, home):
    with answering(workspace):
        assert (home / "app.json").exists()
    assert not (home / "app.json").exists()
    assert "commands" not in [thread.name for thread in threading.enumerate()]
