"""What strangers and reviewers can reach over HTTP, whatever the pages show them."""

import itertools
import json
import re

import pytest

from medreview.accounts import Accounts
from medreview.api import admin as people
from medreview.api import audits
from medreview.audits.design import Setup
from medreview.records import Account, Audit, RunRow
from medreview.ui import gate
from medreview.ui.blocks import FORMS
from medreview.ui.views.base import ACTIONS, FORM_PAGES, VIEWS
from tests.app import PASSWORD, Visitor

REVIEWERS_VIEWS = {"review", "my-ratings"}
REVIEWERS_ACTIONS = {
    "keep_draft",
    "save_rating",
    "go_back",
    "revise",
    "dispute_key",
    "show_judges",
    "discard_change",
}


@pytest.fixture
def team(admin):
    people.add_person(admin, "lead", "admin", PASSWORD)
    people.add_person(admin, "rater-a", "reviewer", PASSWORD)


def test_every_handler_as_a_reviewer_and_as_nobody(url, admin, team, make_run):
    run = make_run(model="CANARY-model", judges=["CANARY-judge"])
    audit = audits.create(admin, Setup(runs=[run], raters=["rater-a"], size=2))
    before = [admin.db.find(kind) for kind in (RunRow, Audit, Account)]
    nobody, reviewer = Visitor(url), Visitor(url, "rater-a")
    output = f"{run}-0-0"
    fields = {"id": run, "output": output, "first": run, "second": run, "name": "lead", "role": "admin"}
    fields |= {
        "size": 3,
        "rater": "rater-a",
        "closed": True,
        "token": "",
        "comment": "",
        "ratings": 0,
        "outputs": 1,
        "judge judge-a": "on",
        "copy": "",
        "struck_out": "",
        "judge": "",
        "guidelines": "",
        "base_url": "http://127.0.0.1:1/v1",
    }

    for name in VIEWS:
        assert nobody.view(name, **fields).status_code == 401, name
        reply = reviewer.view(name, **fields | {"id": audit if name in REVIEWERS_VIEWS else run})
        assert "CANARY" not in reply.text, name
        assert reply.status_code == (200 if name in REVIEWERS_VIEWS else 403), name
    for name in ACTIONS:
        assert nobody.act(name, **fields).status_code == 401, name
        if name not in REVIEWERS_ACTIONS:
            assert reviewer.act(name, **fields).status_code == 403, name

    config = Visitor(url, "lead").get("config")
    assert "CANARY" not in config.text
    handlers = [event["id"] for event in config.json()["dependencies"] if event["backend_fn"]]
    assert len(handlers) > 20
    for visitor, status in ((nobody, 401), (reviewer, 403)):
        for route in ("run/predict", "queue/join"):
            for handler in handlers:
                call = {"fn_index": handler, "data": [], "session_hash": "s"}
                assert visitor.post(f"gradio_api/{route}", json=call).status_code == status
        assert visitor.post("gradio_api/upload", files={"files": b"x"}).status_code == status
        for what in ("backup", "report", "results"):
            assert visitor.get("download", params={"id": run, "what": what}).status_code == status
        assert visitor.get(f"gradio_api/file={admin.db.path}").status_code == status
    assert [admin.db.find(kind) for kind in (RunRow, Audit, Account)] == before
    assert Visitor(url, "lead").get(f"gradio_api/file={admin.db.path}").status_code == 403


def test_a_reviewers_browser_gets_no_form(url, team):
    reviewer, lead = Visitor(url, "rater-a"), Visitor(url, "lead")
    assert "Spending cap" in lead.get("launch").text
    for address in ("", "?page=launch", "launch", "tasks", "restore"):
        page = reviewer.get(address, follow_redirects=True)
        config = json.loads(re.search(r"window\.gradio_config = (.*?);\s*</script>", page.text, re.S)[1])
        assert [component["type"] for component in config["components"]] == ["html"], address
        assert config["dependencies"] == [], address
    for address in ("config", "config?page=launch", "gradio_api/info", "launch/"):
        assert reviewer.get(address).status_code == 403, address


def test_a_forms_handlers_check_the_role_even_if_the_gate_lets_a_reviewer_by(url, team, monkeypatch):
    monkeypatch.setattr(gate, "_FOR_REVIEWERS", re.compile(".*"))
    reviewer = Visitor(url, "rater-a")
    config = reviewer.get("config").json()
    values = {component["id"]: component["props"].get("value") for component in config["components"]}
    for event in config["dependencies"]:
        if event["backend_fn"] and event["render_id"] is None:
            call = {
                "fn_index": event["id"],
                "data": [values[i] for i in event["inputs"]],
                "session_hash": "s",
            }
            assert "Only an admin" in reviewer.post("gradio_api/run/predict", json=call).text, event


def test_both_addresses_of_a_form_lead_to_it_through_sign_in(url, team):
    assert {form.page for form in FORMS} == set(FORM_PAGES)
    for page, address in itertools.product(FORM_PAGES, ("?page={}&runs=a&runs=b", "{}?runs=a,b")):
        visitor = Visitor(url)
        sign_in = visitor.get(f"{address.format(page)}&__theme=dark", follow_redirects=True).url
        arrived = visitor.post(sign_in, data={"name": "lead", "password": PASSWORD}, follow_redirects=True)
        assert (arrived.status_code, arrived.url.path) == (200, f"/{page}")
        assert dict(arrived.url.params) == {"runs": "a,b", "__theme": "dark"}


def test_a_session_ends_with_a_reset_and_a_made_up_cookie_starts_none(url, admin, team):
    visitor = Visitor(url, "rater-a")
    assert visitor.view("review").status_code == 200
    people.reset_password(admin, "rater-a")
    assert visitor.view("review").status_code == 401
    assert Visitor(url).get("view", headers={"Cookie": 'medreview=["lead","",""]'}).status_code == 401
    assert Visitor(url).get("?page=review&id=a1").headers["location"] == "sign-in?to=page%3Dreview%26id%3Da1"


def test_signing_out_ends_every_copy_of_that_cookie_and_no_other_session(url, admin, team, tmp_path):
    laptop, tablet, copy = Visitor(url, "rater-a"), Visitor(url, "rater-a"), Visitor(url)
    copy.cookies = laptop.cookies
    people.back_up(admin, tmp_path / "before.duckdb")
    assert copy.view("review").status_code == 200
    laptop.post("sign-out")
    assert copy.view("review").status_code == 401
    people.restore(admin, tmp_path / "before.duckdb")
    admin.workspace.accounts = Accounts(admin.db, admin.workspace.settings)  # As a restart does.
    assert [visitor.view("review").status_code for visitor in (copy, laptop, tablet)] == [401, 401, 200]


def test_a_name_given_before_accounts_existed_is_no_sign_in(url, admin):
    visitor = Visitor(url)
    assert visitor.act("give_name", name="lead").status_code == 200
    people.add_person(admin, "lead", "admin", PASSWORD)
    assert visitor.view("runs").status_code == 401


def test_without_sign_in_only_this_machines_own_pages_are_answered(url):
    visitor = Visitor(url)
    for headers in (
        {"Host": "elsewhere.test"},
        {"X-Forwarded-Host": "elsewhere.test"},
        {"X-Forwarded-For": "192.0.2.1"},
        {"Origin": "http://elsewhere.test"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "cors"},
        {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Mode": "no-cors"},
    ):
        assert visitor.get("view", headers=headers).status_code == 403, headers
    followed = visitor.get(
        "?page=runs", headers={"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "navigate"}
    )
    assert followed.status_code == 200
    assert followed.headers["content-security-policy"].startswith("default-src 'self'")
    assert visitor.get("health", headers={"Host": "elsewhere.test"}).json() == {"status": "ok"}


def test_bad_requests_get_a_sentence(url, make_run):
    visitor, run = Visitor(url), make_run()
    replies = [
        visitor.post("act/rename_run", content=b"{"),
        visitor.post("act/rename_run", content=b"[" * 100_000),
        visitor.act("rename_run", id=run),
        visitor.act("rename_run", id=[], name=5),
        visitor.act("nothing"),
        visitor.view("run", id="r0"),
        visitor.view("output", id="x"),
        visitor.view("audit", id=run),
        visitor.get("download", params={"id": run, "what": "../x", "format": "exe"}),
    ]
    for reply in replies:
        assert reply.status_code == 400 and reply.json()["error"].endswith("."), reply.request.url
    for page, field in (("run", "sort"), ("agreement", "precision"), ("agreement", "subset")):
        assert visitor.view(page, id=run, **{field: "none such"}).json()["refusals"][field].endswith(".")
    assert visitor.post("act/rename_run", content=b" " * 2_000_001).status_code == 413


@pytest.mark.parametrize(("arguments", "space"), [(["--host", "ward.test"], None), ([], "owner/space")])
def test_the_app_refuses_to_face_others_without_accounts(cli, monkeypatch, arguments, space):
    if space:
        monkeypatch.setenv("SPACE_ID", space)
    monkeypatch.setattr("socket.create_server", None)
    assert "MEDREVIEW_ADMIN_PASSWORD" in cli("serve", *arguments).refusal


def test_a_space_with_no_durable_folder_warns_on_every_page(monkeypatch, request):
    monkeypatch.setenv("SPACE_ID", "owner/space")
    monkeypatch.setenv("MEDREVIEW_ADMIN_PASSWORD", PASSWORD)
    visitor = Visitor(request.getfixturevalue("url"), "admin")
    for page in ("launch", "review"):
        assert "lost when it restarts" in visitor.view(page).json()["header"]
