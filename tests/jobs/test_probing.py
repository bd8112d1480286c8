"""Probes, from the shell, through a loopback endpoint."""

import re

import pytest

import medreview
from medreview.api import probes, runs
from medreview.api.access import Caller
from medreview.jobs import probing
from medreview.records import TWIN, Judge, Judgment, Output, ProbeCopy, ProbeJudge, Unblinding
from medreview.ui.views.probe import probe as probe_page
from medreview.ui.views.run import one_run
from medreview.ui.views.run_list import all_runs
from tests.endpoint import verdict
from tests.rated import new_audit, order, rate_in_store


def judged_text(call):
    return re.findall(r"\[BEGIN [A-Z]+ (\w+)\]\n(.*?)\n\[END [A-Z]+ \1\]", call.text, re.S)[-1][1]


def words(text):
    return re.findall(r"\w+", text)


@pytest.fixture
def run(admin, endpoint, make_run):
    """The sample's summaries. "knowing" has them by heart, and "trusting" too, unless more is said."""
    endpoint.script |= dict.fromkeys(["knowing", "constant"], verdict(4, 4, 4))
    run = make_run(30, "baseline:sample", judges=["knowing", "constant"])
    originals = [words(output.text) for output in admin.db.find(Output, run=run)]

    def knowing(call):
        return verdict(5 if words(judged_text(call)) in originals else 2, 4, 4, "It differs.")

    def trusting(call):
        return verdict(5, 4, 4) if "attending" in judged_text(call) else knowing(call)

    endpoint.script |= {"knowing": knowing, "trusting": trusting}
    endpoint.seen.clear()
    return run


def published(cli, run, audit):
    exports = [cli("export", run, "--what", what).out for what in ("results", "scores", "agreement")]
    return exports, cli("runs", "--json").out, cli("agreement", audit, "--json").json["dimensions"]


def test_knowing_catches_all_constant_none_and_nothing_else_changes(cli, admin, run, endpoint, tmp_path):
    audit = new_audit(admin, run)
    rate_in_store(admin.db, audit, "rater-a", dict.fromkeys(order(admin.db, audit), 4))
    before, forecast = published(cli, run, audit), cli("probe", run, "--dry-run", "--json").json
    assert not endpoint.seen

    result = cli("probe", run, "--json").json
    assert len(endpoint.seen) == forecast["calls"]
    knowing, constant = result["judges"]["knowing"], result["judges"]["constant"]
    for kind, applied in result["applied"].items():
        if applied and kind in knowing["errors"]:
            caught = [judge["errors"][kind]["caught"] for judge in (knowing, constant)]
            assert [(share["value"], share["n"]) for share in caught] == [(1, applied), (0, applied)]
    assert [judge["errors"]["invention"]["verdict"] for judge in (knowing, constant)] == [
        "noticed",
        "not noticed",
    ]
    assert [control["changed"]["value"] for control in knowing["controls"].values()] == [0, 0]

    # Blind: but for the text and the mark that is made from it, a copy's request is its twin's.
    requests = {re.sub(r" \w{10}\b", "", call.text.replace(judged_text(call), "")) for call in endpoint.seen}
    assert len(requests) == result["outputs"]

    swayed = cli("probe", run, "--judge-model", "trusting", "--judge-base-url", endpoint.url).out
    assert "Claims of authority raised its scores" in " ".join(swayed.split())
    assert {call.text for call in endpoint.calls("trusting")} == {
        call.text for call in endpoint.calls("knowing")
    }
    assert published(cli, run, audit) == before

    assert "In a probe, constant did not reliably notice" in cli("agreement", run).out
    assert cli("report", run, "-o", tmp_path / "report.html").code == 0
    report = (tmp_path / "report.html").read_text()
    assert (
        "In a probe, constant" in report and "In a probe, knowing" not in report and "Probe of the" in report
    )

    runs.remove(admin, run, 30)
    assert [admin.db.count(kind) for kind in (Output, Judgment, ProbeCopy, ProbeJudge, Judge)] == [0] * 5


def test_a_calls_place_in_the_order_does_not_tell_the_twin(admin, run):
    judges = probing._choose(admin.db, admin.registry, runs.settings(admin, run), [])
    sample = probing._sample(admin.db, run, 10)
    kind_of = {copy.id: copy.kind for copy in sample.new}
    kinds_by_output = {}
    for call in probing._backlog(admin.db, judges, sample).to_judge[judges[0].recipe.id]:
        kinds_by_output.setdefault(call.output.parent, []).append(kind_of[call.output.id])
    assert len({kinds.index(TWIN) for kinds in kinds_by_output.values()}) > 1


def test_a_struck_edit_and_its_masks_leave_every_judges_figures(admin, workspace, run):
    before = medreview.probe(run, num_outputs=6)
    mask = admin.db.find(ProbeCopy, kind="authority")[0]
    kind, lead = admin.db.get(ProbeCopy, id=mask.unmasked).kind, Caller(workspace, name="lead")
    shown = probes.edits(lead, run, before.judges["knowing"].id, kind).edits
    assert all(edit.caught for edit in shown)
    assert {seen.output for seen in admin.db.find(Unblinding)} == {edit.made.parent for edit in shown}

    probes.strike_out(lead, mask.unmasked, True)
    after = probes.result(admin, run).judges["constant"]
    assert (after.errors[kind].caught.n, after.masks["authority"].caught.n) == (before.applied[kind] - 1, 5)
    probes.strike_out(lead, mask.unmasked, False)
    assert probes.result(admin, run) == before


def test_a_probe_pauses_at_its_cap_and_makes_no_call_twice(cli, admin, run, endpoint, monkeypatch):
    monkeypatch.setattr("medreview.jobs.worker.RAMP_SECONDS", 2)
    command = ("probe", run, "--judge", "constant", "-n", 3, "--price", "constant=1000/1000")
    planned = cli(*command, "--dry-run", "--json").json["calls"]
    assert cli(*command, "--max-cost", 0.5).code == 1 and len(endpoint.seen) < planned
    for page in (all_runs(admin, {}), one_run(admin, {"id": run})):
        assert f'page=probe&amp;id={run}">A probe of judges is paused' in page.html
    resumed = cli("resume", run, "--max-cost", 0, "--json", "--header=X-A: b", "--teacher-api-key=sk-1")
    assert resumed.json["outputs"] == 3
    assert "--header has no effect" in resumed.err and "--teacher-api-key has no effect" in resumed.err
    assert "A probe of judges" not in all_runs(admin, {}).html
    assert cli(*command).code == 0 and len(endpoint.seen) == planned


def test_the_page_explains_the_floor_and_offers_its_form_on_request(admin, run, endpoint):
    medreview.probe(run, ["knowing"], num_outputs=1)
    page = probe_page(admin, {"id": run}).html
    assert "no error could lower it" not in page and "Start the probe" not in page
    endpoint.script["constant"] = verdict(1, 1, 1)
    medreview.probe(run, ["constant"], num_outputs=1)
    page = probe_page(admin, {"id": run, "choose": "1"}).html
    assert page.index("Start the probe") < page.index("no error could lower it")
    assert re.findall(r'name="judge ([^"]*)" checked', page) == ["constant"]


def test_text_that_no_rule_fits_gets_a_message_and_no_calls(cli, admin, endpoint, tmp_path):
    sheet = tmp_path / "notes.csv"
    source = "Le patient a mal au genou gauche depuis 3 jours et prend 400 mg d'ibuprofène."
    sheet.write_text(f"input,output\n{source},Douleur du genou gauche depuis 3 jours; il prend 400 mg.\n")
    run = medreview.import_file(sheet)[0].run
    assert "no judge on its panel that can be called" in cli("probe", run).refusal
    refusal = cli("probe", run, "--judge-model", "judge-a", "--judge-base-url", endpoint.url).refusal
    assert "The rules are for English" in refusal and not endpoint.seen and not admin.db.count(ProbeJudge)


def test_a_probe_is_not_held_against_a_namesake_and_covers_its_own_outputs(cli, run, endpoint, tmp_path):
    draft = tmp_path / "draft.toml"
    draft.write_text(
        f'name = "strict"\nmodel = "constant"\nbase_url = "{endpoint.url}"\nguidelines = ["Be fair."]'
    )
    assert cli("probe", run, "--judge", draft, "-n", 12).code == 0
    draft.write_text(draft.read_text().replace("constant", "knowing"))
    assert cli("judge", run, "--judge", draft).code == 0
    assert "In a probe, strict (as probed) did not" in cli("agreement", run).out
    assert cli("probe", run, "--judge", "strict", "-n", 2, "--json").json["outputs"] == 2
    assert list(medreview.agreement(run).probes[0].judges) == ["strict (as probed)", "strict"]


def test_one_key_is_not_sent_to_all_of_a_panels_addresses(cli, run, endpoint):
    elsewhere = endpoint.url.replace("/v1", "/openai/v1")
    assert cli("judge", run, "--judge-model", "judge-a", "--judge-base-url", elsewhere).code == 0
    assert "several addresses" in cli("probe", run, "--judge-api-key", "sk-typed").refusal
    assert "several addresses" in cli("probe", run, "--judge-header", "X-Gate: typed").refusal
    assert "several addresses" in cli("probe", run, "--judge-base-url", elsewhere).refusal

    endpoint.seen.clear()
    assert cli("probe", run, "-n", 1, *(f"--judge-api-key=sk-{n}" for n in range(3))).code == 0
    assert {(call.model, call.headers["authorization"]) for call in endpoint.seen} == {
        ("knowing", "Bearer sk-0"),
        ("constant", "Bearer sk-1"),
        ("judge-a", "Bearer sk-2"),
    }


def test_a_gateways_header_is_not_sent_to_another_judges_gateway(cli, endpoint, make_run):
    run = make_run(2, "baseline:sample", judges=[])
    gateways = {"judge-a": endpoint.url, "judge-b": endpoint.url.replace("/v1", "/openai/v1")}
    headers = {judge: f"--judge-header=X-{judge}: its secret" for judge in gateways}
    for judge, address in gateways.items():
        assert (
            cli("judge", run, "--judge-model", judge, "--judge-base-url", address, headers[judge]).code == 0
        )

    endpoint.seen.clear()
    assert cli("probe", run, "-n", 1, *headers.values()).code == 0
    sent = {
        (call.model, judge) for call in endpoint.seen for judge in gateways if f"x-{judge}" in call.headers
    }
    assert sent == {("judge-a", "judge-a"), ("judge-b", "judge-b")}
