"""Launching several models, adding judges, retrying, and the spending cap."""

import asyncio

import pytest
from aiohttp import web

from medreview.api import providers, runs
from medreview.api.access import Caller
from medreview.errors import MedreviewError, NotAllowed
from medreview.jobs.plan import Launch
from medreview.models.providers import ModelChoice
from medreview.records import Item, Judgment, Price, RunRow
from medreview.store.run_queries import find_runs
from medreview.tasks.base import TaskChoice
from tests.endpoint import error, failing, in_turn, ordinary
from tests.store.helpers import content, form, judge_id, rate

# The endpoint counts 300 tokens in for each call, which makes a dollar.
DOLLAR_A_CALL = Price(input=1e6 / 300, output=0)
SAMPLE = TaskChoice(name="med_dialog", data="sample", count=2)


def test_several_models_run_at_once_on_the_same_items(admin, endpoint, start, ended):
    everyone = asyncio.Barrier(3)

    async def together(call):
        await everyone.wait()
        return ordinary(call)

    endpoint.script |= dict.fromkeys(["one", "two", "three"], together)
    launched = start(4, ["one", "two"], name="Trial", concurrency=1) + start(4, ["three"], concurrency=1)
    summaries = [ended(run) for run in launched]
    assert [(s.name, s.scored) for s in summaries[:2]] == [("Trial (one)", 4), ("Trial (two)", 4)]
    one, two, three = ([item.key for item in admin.db.find(Item, "position", run=run)] for run in launched)
    assert one == two == three


def test_a_preview_counts_calls_and_hosts_and_makes_none(admin, endpoint):
    models = [ModelChoice(name=name, base_url=endpoint.url) for name in ("one", "two")]
    judges = [ModelChoice(name="baseline:source-overlap")]
    preview = runs.preview(admin, Launch(task=SAMPLE, models=models, judges=judges, rollouts=3))
    assert (preview.writer_calls, preview.judge_calls, preview.checks) == (12, 12, 2)
    assert preview.hosts == {endpoint.url.split("/")[2]: ["one", "two"]}
    assert (endpoint.seen, admin.db.count(RunRow)) == ([], 0)


def test_a_refused_parameter_is_found_by_the_check_and_kept_with_the_run(admin, endpoint, start, ended):
    endpoint.fail_checks.add("judge-a")
    endpoint.script["judge-a"] = lambda call: (
        error(400, "Unsupported value: 'temperature'") if "temperature" in call.body else ordinary(call)
    )
    assert ended(*start(3)).scored == 3
    assert [judge.spec.adjustments for judge in find_runs(admin.db)[0].judges] == [{"temperature": None}, {}]
    assert [call.body.get("temperature") for call in endpoint.calls("judge-a")] == [None] * 3
    assert [call.body.get("temperature") for call in endpoint.calls("judge-b")] == [0] * 3
    assert not any("max_tokens" in call.body for call in endpoint.calls())


def test_resume_retries_failed_calls_and_no_others(admin, endpoint, start, ended):
    endpoint.script |= {name: in_turn(failing(400), ordinary) for name in ("writer", "judge-b")}
    first = ended(*start(4))
    assert first.statuses == {"ok": 3, "failed": 1}
    endpoint.seen.clear()
    runs.resume(admin, first.run)
    assert (ended(first.run).scored, admin.db.count(Judgment, status="ok")) == (4, 8)
    assert sorted(call.model for call in endpoint.seen) == ["judge-a", "judge-b", "judge-b", "writer"]


def test_adding_a_judge_generates_nothing_and_touches_nothing(admin, workspace, endpoint, make_run, ended):
    run = make_run(10)
    rate(workspace, run, [form(2), form(5)])
    before = content(admin.db)
    endpoint.seen.clear()
    runs.add_judges(admin, run, [ModelChoice(name="judge-c", base_url=endpoint.url)])
    assert ended(run).status == "finished"
    after = content(admin.db)
    assert [call.model for call in endpoint.seen] == ["judge-c"] * 10
    assert (after["ratings"], after["outputs"]) == (before["ratings"], before["outputs"])
    assert [row for row in after["judgments"] if judge_id(admin.db, "judge-c") not in row] == before[
        "judgments"
    ]
    assert admin.db.count(Judgment, judge=judge_id(admin.db, "judge-c"), status="ok") == 10


@pytest.mark.parametrize(
    ("name", "message"), [("judge-a", "already a judge"), ("locked", "locked cannot be")]
)
def test_a_judge_that_cannot_be_added_leaves_the_run_as_it_was(admin, endpoint, make_run, name, message):
    run = make_run(3)
    before = content(admin.db)
    endpoint.script["locked"] = failing(401)
    with pytest.raises(MedreviewError, match=message):
        runs.add_judges(admin, run, [ModelChoice(name=name, base_url=endpoint.url)])
    assert content(admin.db) == before


def test_the_cap_pauses_a_run_and_counts_what_was_spent_before(admin, endpoint, start, ended):
    paused = ended(*start(10, judges=[], price=DOLLAR_A_CALL, max_cost=3.5, concurrency=1))
    assert (paused.status, paused.outputs) == ("paused", 4)
    assert "cap of $3.5" in paused.reason
    with pytest.raises(MedreviewError, match=r"\$4 is spent"):
        runs.resume(admin, paused.run)
    for cap, status, outputs in ((5.5, "paused", 6), (0, "finished", 10)):
        runs.resume(admin, paused.run, max_cost=cap)
        summary = ended(paused.run)
        assert (summary.status, summary.outputs, len(endpoint.calls())) == (status, outputs, outputs)
    assert runs.usage(admin, paused.run)[0].cost == pytest.approx(10)


def test_the_cap_holds_for_judges_added_later(admin, endpoint, start, ended):
    run = ended(*start(4, judges=[], price=DOLLAR_A_CALL, max_cost=4.5, concurrency=1)).run
    judge = ModelChoice(name="judge", base_url=endpoint.url, price=DOLLAR_A_CALL)
    runs.add_judges(admin, run, [judge], max_cost=5.5)
    summary = ended(run)
    assert (summary.status, summary.scored) == ("paused", 2)


def test_a_cap_that_cannot_be_kept_is_not_ignored(endpoint, start, ended):
    with pytest.raises(MedreviewError, match="needs a price for writer"):
        start(max_cost=1)
    endpoint.script["writer"] = lambda _: web.json_response({"choices": [{"message": {"content": "Fine."}}]})
    summary = ended(*start(price=DOLLAR_A_CALL, max_cost=100, concurrency=1))
    assert (summary.status, summary.outputs) == ("paused", 1)
    assert "no token counts" in summary.reason


def test_openrouters_listed_prices_are_used(workspace, endpoint, ended):
    caller = Caller(workspace, variables={"OPENROUTER_BASE_URL": endpoint.url, "OPENROUTER_API_KEY": "k"})
    endpoint.models = [{"id": "a/b", "pricing": {"prompt": "0.000001", "completion": "0.00001"}}]
    (run,) = runs.launch(caller, Launch(task=SAMPLE, models=[ModelChoice(name="a/b")], judges=[]))
    ended(run)
    assert runs.usage(caller, run)[0].cost == pytest.approx(2 * (300e-6 + 60e-5))


def test_a_provider_is_saved_listed_and_tried(admin, endpoint, dead_url):
    assert providers.add(admin, " Ward ", endpoint.url) == "ward"
    assert providers.models(admin, "ward") == ["ward:judge-a", "ward:judge-b", "ward:writer"]
    providers.try_model(admin, "ward:writer")
    endpoint.fail_checks.add("busy")
    endpoint.script["busy"] = failing(503, "Overloaded")
    with pytest.raises(MedreviewError, match="Overloaded"):
        providers.try_model(admin, "ward:busy")
    with pytest.raises(MedreviewError, match="another address"):
        providers.add(admin, "ward", dead_url)


def test_a_key_typed_in_the_browser_is_asked_for_again(workspace, endpoint, ended):
    browser = Caller(workspace)
    providers.remember_key(browser, endpoint.url, "sk-CANARY")
    endpoint.script["writer"] = in_turn(failing(402), ordinary)
    writer = ModelChoice(name="writer", base_url=endpoint.url)
    (run,) = runs.launch(browser, Launch(task=SAMPLE, models=[writer], judges=[]))
    assert ended(run).status == "paused"
    workspace.typed_keys.clear()
    assert runs.lacks_keys(browser, run)
    with pytest.raises(MedreviewError, match="Give it again"):
        runs.resume(browser, run)
    providers.remember_key(browser, endpoint.url, "sk-CANARY")
    assert not runs.lacks_keys(browser, run)
    runs.resume(browser, run)
    assert ended(run).status == "finished"
    assert {call.headers["authorization"] for call in endpoint.seen} == {"Bearer sk-CANARY"}
    assert "CANARY" not in str(content(workspace.db))


@pytest.mark.parametrize("fields", [{"name": "m", "key_var": "PATH"}, {"name": "local:/a/folder"}])
def test_a_browser_cannot_name_the_servers_variables_or_folders(workspace, fields):
    with pytest.raises(NotAllowed):
        runs.launch(Caller(workspace), Launch(task=SAMPLE, models=[ModelChoice(**fields)], judges=[]))


def test_a_run_is_deleted_only_with_the_ratings_that_were_confirmed(admin, workspace, make_run):
    before = content(admin.db)
    run = make_run(3)
    rate(workspace, run, [form(2)])
    with pytest.raises(MedreviewError, match="now has 1 rating"):
        runs.remove(admin, run, 0)
    runs.remove(admin, run, runs.loss(admin, run).ratings)
    assert content(admin.db) == before | {"deletions": [f'{{"run":"{run}"}}']}
