import io

import pytest

pytestmark = pytest.mark.usefixtures("workspace")


def test_accounts_are_added_listed_reset_and_removed(cli, workspace, monkeypatch):
    assert "no sign-in" in cli("users", "list").out
    made_up = cli("users", "add", "lead", "--role", "admin").out.split()[-1]
    assert workspace.accounts.sign_in("lead", made_up) == "lead"

    cli("users", "add", "rater-a")
    monkeypatch.setattr("sys.stdin", io.StringIO("correct horse\n"))
    assert cli("users", "reset", "rater-a", "--password-stdin").out == "Reset rater-a.\n"
    assert workspace.accounts.sign_in("rater-a", "correct horse") == "rater-a"
    assert cli("users", "list", "--json").json == [
        {"name": "lead", "role": "admin"},
        {"name": "rater-a", "role": "reviewer"},
    ]

    assert "ratings stay" in cli("users", "remove", "rater-a").out
    assert "rater-a" not in cli("users", "list").out


def test_a_mistake_gets_one_line(cli, monkeypatch):
    assert "must be an admin" in cli("users", "add", "rater-a").refusal
    assert "no account 'rater-a'" in cli("users", "remove", "rater-a").refusal
    monkeypatch.setattr("sys.stdin", io.StringIO(""))
    assert "no password" in cli("users", "add", "lead", "--role", "admin", "--password-stdin").refusal
