from types import SimpleNamespace

import pytest

from medreview.accounts import Accounts
from medreview.api import admin as people
from medreview.api import findings
from medreview.api.access import Caller
from medreview.errors import MedreviewError, NotAllowed
from medreview.records import Account
from medreview.settings import Settings
from tests.rated import Rater, new_audit, stored_run

PASSWORD = "correct horse"
# Taken on import, before a fixture puts a cheap one in its place.
REAL_HASHER = Accounts._hasher


@pytest.fixture
def accounts(workspace):
    workspace.accounts.add("lead", "admin", PASSWORD)
    workspace.accounts.add("Rater-A", "reviewer", PASSWORD)
    return workspace.accounts


def refusal(accounts, name, password):
    with pytest.raises(MedreviewError) as raised:
        accounts.sign_in(name, password)
    return str(raised.value)


def test_a_password_is_stored_only_as_an_argon2_hash(workspace, monkeypatch):
    monkeypatch.setattr(Accounts, "_hasher", REAL_HASHER)
    workspace.accounts.add("lead", "admin", PASSWORD)
    stored = workspace.db.get(Account).model_dump_json()
    assert "$argon2id$v=19$m=65536" in stored
    assert PASSWORD not in stored
    assert workspace.accounts.sign_in(" LEAD ", PASSWORD) == "lead"


def test_a_wrong_name_and_a_wrong_password_look_alike(accounts):
    assert refusal(accounts, "lead", "wrong") == refusal(accounts, "nobody", PASSWORD)
    assert "is wrong" in refusal(accounts, "admin", "")


def test_failures_slow_down_one_name_up_to_a_limit(accounts, monkeypatch):
    clock = [0.0]
    monkeypatch.setattr("medreview.accounts.time", SimpleNamespace(monotonic=lambda: clock[0]))
    for _ in range(4):
        assert "is wrong" in refusal(accounts, "lead", "wrong")
    for wait in (2, 4, 8, 16, 32, 64, 128, 256, 300, 300):
        assert "is wrong" in refusal(accounts, "lead", "wrong")
        clock[0] += 0.5
        assert f"Wait {wait} s" in refusal(accounts, "Lead", PASSWORD)
        clock[0] += wait
    assert accounts.sign_in("rater-a", PASSWORD) == "rater-a"
    assert accounts.sign_in("lead", PASSWORD) == "lead"
    assert refusal(accounts, "lead", "wrong") == refusal(accounts, "lead", "wrong")


def test_a_reset_ends_the_old_password_and_the_wait(accounts):
    before = accounts.credential("rater-a")
    for _ in range(5):
        refusal(accounts, "rater-a", "wrong")
    made_up = accounts.reset("rater-a", None)
    assert "is wrong" in refusal(accounts, "rater-a", PASSWORD)
    assert accounts.sign_in("rater-a", made_up) == "rater-a"
    assert accounts.credential("rater-a") != before


def test_a_removal_takes_effect_at_once_and_keeps_the_ratings(admin, accounts):
    rater = Rater.named(admin.workspace, new_audit(admin, stored_run(admin.db, 2)))
    rater.rate(1)
    people.remove_person(admin, "rater-a")
    with pytest.raises(NotAllowed, match="not signed in"):
        rater.save(1)
    assert "is wrong" in refusal(accounts, "rater-a", PASSWORD)
    assert findings.agreement(admin, rater.audit).ratings == 1


def test_there_is_always_an_admin_while_sign_in_is_on(workspace, accounts):
    with pytest.raises(MedreviewError, match="last admin"):
        accounts.remove("lead")
    accounts.remove("rater-a")
    accounts.public = True
    with pytest.raises(MedreviewError, match="last admin"):
        accounts.remove("lead")
    accounts.public = False
    accounts.remove("lead")
    assert Caller(workspace).role == "admin"
    with pytest.raises(MedreviewError, match="must be an admin"):
        accounts.add("rater-a", "reviewer", None)


def test_the_variable_gives_an_admin_that_cannot_be_changed_from_inside(workspace):
    accounts = Accounts(workspace.db, Settings(admin_password="pässword"))
    assert (accounts.required, accounts.sign_in("admin", "pässword")) == (True, "admin")
    assert "is wrong" in refusal(accounts, "admin", "password")
    with pytest.raises(MedreviewError, match="MEDREVIEW_ADMIN_PASSWORD"):
        accounts.remove("admin")


def test_bad_names_and_passwords_are_refused(accounts):
    for name, password, message in (
        ("<b>", None, "A name has"),
        ("RATER-A", None, "already has an account"),
        ("rater-b", "short", "at least 8"),
    ):
        with pytest.raises(MedreviewError, match=message):
            accounts.add(name, "reviewer", password)
    assert list(accounts.roles) == ["lead", "rater-a"]
