from types import SimpleNamespace

import pytest

import medreview
from medreview.accounts import Accounts
from medreview.api import admin as people
from medreview.api import audits, findings, results
from medreview.api.access import Caller
from medreview.errors import MedreviewError, NotAllowed
from medreview.records import Account
from medreview.settings import Settings
from medreview.store.changes import insert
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
    assert accounts.sign_in("rater-a", PASSWORD) == "Rater-A"
    assert accounts.sign_in("lead", PASSWORD) == "lead"
    assert refusal(accounts, "lead", "wrong") == refusal(accounts, "lead", "wrong")


def test_a_reset_ends_the_old_password_and_the_wait(accounts):
    before = accounts.credential("rater-a")
    for _ in range(5):
        refusal(accounts, "rater-a", "wrong")
    made_up = accounts.reset("rater-a", None)
    assert "is wrong" in refusal(accounts, "rater-a", PASSWORD)
    assert accounts.sign_in("rater-a", made_up) == "Rater-A"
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
        ("", None, "A name has"),
        ("Ann, Bo", None, "A name has"),
        ("Ann\u202e", None, "A name has"),
        ("RATER-A", None, "already has an account"),
        ("rater-b", "short", "at least 8"),
    ):
        with pytest.raises(MedreviewError, match=message):
            accounts.add(name, "reviewer", password)
    assert list(accounts.roles) == ["Rater-A", "lead"]


@pytest.mark.parametrize(
    ("name", "typed"),
    [
        ("O’Brien", "o'brien"),
        ("डॉ. शर्मा", "डॉ.  शर्मा"),
        ("José Strauß", "JOSE\u0301 STRAUSS"),
        ("Ka\u02bbiulani Lee\u2011Ng", "ka'iulani lee-ng"),
        ("ד\u05f4ר כהן", "ד\u05f4ר כהן"),
        ("アン\u30fbリー", "アン\u30fbリー"),
        ("Ann+ward@example.org", "ann+ward@example.org"),
    ],
)
def test_a_name_keeps_its_spelling_and_is_one_person_however_it_is_typed(
    admin, accounts, tmp_path, name, typed
):
    accounts.add(name, "reviewer", PASSWORD)
    assert accounts.sign_in(typed, PASSWORD) == name
    with pytest.raises(MedreviewError, match="already has an account"):
        accounts.add(typed, "reviewer", PASSWORD)
    run = stored_run(admin.db, 1)
    audit = new_audit(admin, run, raters=[typed])
    Rater.named(admin.workspace, audit, name).rate()
    assert findings.agreement(admin, audit).raters == [name]

    sheet = tmp_path / "sheet.csv"
    sheet.write_text(f"item_id,dimension,rater,kind,score\n{run}-0-0,accuracy,{typed},human,4\n", "utf-8")
    medreview.import_file(sheet, into=run)
    assert findings.agreement(admin, run).raters == [name]


def test_a_released_lower_case_account_stays_one_person_when_it_is_added_again_with_capitals(admin, accounts):
    admin.db.write(
        insert([Account(name="ann lee", role="reviewer", password_hash=accounts._hash(PASSWORD)[1])])
    )
    accounts.reload()
    audit = new_audit(admin, stored_run(admin.db, 2), raters=["Ann Lee"])
    Rater.named(admin.workspace, audit, accounts.sign_in("Ann Lee", PASSWORD)).rate(1)
    accounts.remove("Ann Lee")
    accounts.add("Ann Lee", "reviewer", PASSWORD)
    Rater.named(admin.workspace, audit, "Ann Lee").rate()
    assessed = findings.agreement(admin, audit)
    assert (assessed.raters, assessed.ratings) == (["ann lee"], 2)
    assert accounts.spelling("o’brien", ["O'Brien", "O’Brien"]) == "O’Brien"


@pytest.mark.parametrize("names", [("\u795e田", "\ufa19田"), ("o'brien", "o\u02bcbrien")])
def test_released_accounts_whose_names_look_alike_stay_two_people(admin, accounts, names):
    first, second = names
    for name, role in ((first, "admin"), (second, "reviewer")):
        admin.db.write(insert([Account(name=name, role=role, password_hash=accounts._hash(name * 4)[1])]))
    accounts.reload()
    assert [accounts.sign_in(name.upper(), name * 4) for name in names] == [first, second]
    assert [accounts.role_of(name) for name in names] == ["admin", "reviewer"]
    assert "is wrong" in refusal(accounts, first, second * 4)
    with pytest.raises(MedreviewError, match="already has an account"):
        accounts.add(first.upper(), "viewer", None)

    run = stored_run(admin.db, 2)
    with pytest.raises(NotAllowed, match="not a rater"):
        Rater.named(admin.workspace, new_audit(admin, run, raters=[first]), second).next()
    audit = new_audit(admin, run, raters=names, overlap=1)
    assert Rater.named(admin.workspace, audit, second).rate() == [0, 1]
    people.remove_person(admin, second)
    assert audits.progress(admin, audit).audit.allowed_raters == [first]
    assert Rater.named(admin.workspace, audit, first).rate() == [0, 1]
    assert findings.agreement(admin, audit).ratings == 4


def test_what_a_lower_case_account_saw_still_counts_once_it_has_capitals(admin, accounts):
    run = stored_run(admin.db, 1)
    accounts.add("ann lee", "admin", PASSWORD)
    results.open_output(Caller(admin.workspace, "ann lee", signed_in=True), f"{run}-0-0")
    accounts.remove("ann lee")
    accounts.add("Ann Lee", "reviewer", PASSWORD)
    audit = new_audit(admin, run, raters=["Ann Lee"])
    Rater.named(admin.workspace, audit, "Ann Lee").rate()
    assessed = findings.agreement(admin, audit)
    assert (assessed.ratings, assessed.blind) == (1, False)
