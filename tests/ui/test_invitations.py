"""From making a link to landing on the queue."""

import re
from datetime import timedelta

import pytest

import medreview
from medreview.api import admin as people
from medreview.api import files
from medreview.api.access import Caller
from medreview.errors import MedreviewError
from medreview.records import Rating, now
from tests.app import PASSWORD, Visitor
from tests.rated import Rater, new_audit, stored_run


@pytest.fixture
def lead(admin):
    people.add_person(admin, "lead", "admin", PASSWORD)


def accept(visitor, link, password=PASSWORD, **fields):
    form = {"secret": link.partition("#")[2], "accepting": "true", "password": password, "repeated": password}
    return visitor.post("invitation", data=form | fields)


def test_a_link_works_once_and_only_setting_a_password_uses_it(url, admin, lead, cli, home, caplog):
    link = cli("users", "invite", "O’Brien", "--url", url, "--json").json["link"]
    secret, visitor = link.partition("#")[2], Visitor(url)
    audit = new_audit(admin, stored_run(admin.db, 2), raters=["o'brien"])
    assert visitor.get(link).status_code == 200
    assert "Welcome, O’Brien" in visitor.post("invitation", data={"secret": secret}).text
    for mistake, message in (
        ({"password": ""}, "is empty"),
        ({"password": "short"}, "at least 8"),
        ({"repeated": "another one"}, "differ"),
        ({"years_in_practice": "many"}, "“Years in practice” must be a whole number"),
    ):
        refused = accept(visitor, link, profession="Nurse", **mistake)
        assert message in refused.text and 'value="Nurse"' in refused.text
    assert visitor.view("review").status_code == 401

    assert accept(visitor, link).headers["location"] == "./?page=review"
    assert visitor.view("review").json()["go"] == f"?page=review&id={audit}"
    assert "has been used" in accept(Visitor(url), link, "another password").text
    assert Visitor(url, "o'brien").view("review").status_code == 200
    assert secret not in caplog.text
    assert not [file for file in home.iterdir() if secret.encode() in file.read_bytes()]


def test_a_link_ends_when_it_expires_or_is_replaced_or_withdrawn(url, admin, lead, monkeypatch, tmp_path):
    replaced, expiring, withdrawn = (medreview.invite(name).link for name in ("ann", "Ann", "Bo"))
    people.back_up(admin, tmp_path / "before.duckdb")
    people.remove_person(admin, "bo")
    assert [person.name for person in people.invited(admin)] == ["Ann"]
    assert [accept(Visitor(url), link).status_code for link in (replaced, withdrawn)] == [400, 400]
    people.restore(admin, tmp_path / "before.duckdb")
    assert "has expired" in accept(Visitor(url), withdrawn).text
    assert not people.invited(admin)[0].has_expired
    monkeypatch.setattr("medreview.records.accounts.now", lambda: now() + timedelta(days=7))
    assert "has expired" in accept(Visitor(url), expiring).text
    assert "Link expired" in Visitor(url, "lead").view("settings").text


def test_settings_makes_the_link_for_the_address_that_the_browser_is_at(url, lead):
    visitor = Visitor(url, "lead")
    visitor.headers["Referer"] = "https://ward.test/medreview/?page=settings"
    page = visitor.act("invite", name="Ann", role="viewer").json()["html"]
    assert re.search(r">https://ward.test/medreview/invitation#[\w-]{43}<", page)


def test_no_invitation_leaves_the_app_with_sign_in_and_no_admin(url, admin):
    with pytest.raises(MedreviewError, match="must be an admin"):
        medreview.invite("Ann")
    assert "turns sign-in on" in medreview.invite("lead", role="admin").cautions[-1]
    assert Caller(admin.workspace).role == "admin"
    people.add_person(admin, "lead", "admin", PASSWORD)
    link = medreview.invite("Ann").link
    people.remove_person(admin, "lead")
    assert "must be an admin" in accept(Visitor(url), link).text
    assert Caller(admin.workspace).role == "admin"


@pytest.mark.parametrize("way_in", ["invitation", "sign-in"])
def test_what_a_lead_read_before_there_were_accounts_is_not_rated_blind(url, admin, way_in):
    run, visitor = stored_run(admin.db, 3), Visitor(url)
    visitor.view("runs")
    visitor.view("output", id=f"{run}-0-0")
    visitor.act("give_name", name="Dr Lee")
    visitor.view("output", id=f"{run}-1-0")
    if way_in == "invitation":
        accept(visitor, medreview.invite("lead", role="admin").link)
    else:
        people.add_person(admin, "lead", "admin", PASSWORD)
        visitor.post("sign-in", data={"name": "lead", "password": PASSWORD})
    Rater.named(admin.workspace, new_audit(admin, run, raters=["lead"]), "lead").rate()
    assert [rating.blind for rating in admin.db.find(Rating, "output")] == [False, False, True]


def test_the_report_summarises_those_who_rated_and_names_nobody(url, admin, lead, tmp_path):
    answers = {
        "Ann Lee": ("Nurse", "4"),
        "Bo Chan": ("nurse", "11"),
        "Cy Dole": ("", ""),
        "Idle": ("vet", "40"),
    }
    for name, (profession, years) in answers.items():
        accept(Visitor(url), medreview.invite(name).link, profession=profession, years_in_practice=years)
    audit = new_audit(admin, stored_run(admin.db, 12), raters=answers)
    for name in list(answers)[:3]:
        Rater.named(admin.workspace, audit, name).rate(1)
    files.write_report(admin, audit, tmp_path / "report.html")
    report = (tmp_path / "report.html").read_text()
    assert (
        "Profession, as given by 2 of 3: nurse (2). Years in practice, as given by 2 of 3: median 7.5,"
        in report
    )
    assert not [name for name in answers if name in report]
