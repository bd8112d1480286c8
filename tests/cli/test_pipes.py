"""All that a command writes reaches a slow reader, even where a write is cut short."""

import array
import fcntl
import json
import os
import signal
import termios

import pytest

from tests.commands import command
from tests.store.helpers import wait_until

TALK = "Patient: I cough at night. " * 8_000


def wait_until_full(pipe):
    def is_full():
        waiting = array.array("i", [0])
        fcntl.ioctl(pipe, termios.FIONREAD, waiting)
        return waiting[0] > 60_000

    wait_until(is_full)


@pytest.fixture
def launch(tmp_path):
    (tmp_path / "talks.json").write_text(
        json.dumps([{"src": f"{TALK}{i}", "tgt": "Cough"} for i in range(3)])
    )
    return ["run", "med_dialog", "--data", tmp_path / "talks.json", "-m", "baseline:extract"]


@pytest.mark.parametrize("kind", ["export", "json", "text"])
def test_a_command_that_is_suspended_mid_write_loses_nothing(cli, launch, kind):
    arguments = {
        "export": ["export", cli(*launch, "--json").json["run"]],
        "json": [*launch, "--dry-run", "--json"],
        "text": [*launch, "--dry-run"],
    }[kind]
    expected = cli(*arguments).out.encode()
    with command(*arguments, PYTHONUNBUFFERED="1") as child:
        received = child.stdout.buffer.read(20_480)
        wait_until_full(child.stdout)
        child.send_signal(signal.SIGSTOP)
        os.waitpid(child.pid, os.WUNTRACED)
        child.send_signal(signal.SIGCONT)
        received += child.stdout.buffer.read()
        assert (child.wait(), len(received)) == (0, len(expected))
    assert received == expected


def test_ctrl_c_ends_an_export_that_nobody_reads_and_leaves_no_copy(cli, launch, tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    with command("export", cli(*launch, "--json").json["run"], TMPDIR=str(scratch)) as child:
        wait_until_full(child.stdout)
        child.send_signal(signal.SIGINT)
        assert child.wait() == 1
    assert list(scratch.iterdir()) == []


def test_a_letter_that_the_terminal_lacks_is_no_crash(tmp_path):
    (tmp_path / "judge.toml").write_text('name = "zoë"\nmodel = "baseline:source-overlap"', encoding="utf-8")
    with command("judges", "add", tmp_path / "judge.toml", PYTHONIOENCODING="ascii") as child:
        assert (child.communicate(), child.returncode) == (("Saved zo\\xeb@1.\n", ""), 0)
