"""What the lead sees and does as raters come, go and overlap, through the audit's pages."""

import html
import re
from datetime import timedelta

import pytest

from medreview.api import admin as people
from medreview.api import audits, findings, rating
from medreview.api.access import Caller
from medreview.audits.design import Setup
from medreview.errors import NotAllowed
from medreview.records import Rating, RatingForm, now
from medreview.ui.views import adjudication
from medreview.ui.views import audits as pages
from medreview.ui.views.own_ratings import my_ratings
from medreview.ui.views.review import review, revise
from tests.rated import Rater, new_audit, order, stored_run

PAIR = ["rater-a", "rater-b"]


def team(admin, *runs, raters=PAIR, **fields):
    audit = new_audit(admin, *runs, raters=raters, **fields)
    return audit, *(Rater.named(admin.workspace, audit, name) for name in raters)


def words(reply):
    return " ".join(html.unescape(re.sub("<[^>]+>", " ", reply.html)).split())


def audit_page(caller, audit):
    return words(pages.one_audit(caller, {"id": audit}))


def with_accounts(admin):
    people.add_person(admin, "lead", "admin")
    lead = Caller(admin.workspace, "lead", signed_in=True)
    for name in PAIR:
        people.add_person(lead, name, "reviewer")
    return lead


def test_a_rater_sees_their_share_and_is_offered_more_at_its_end(admin):
    audit, a, _ = team(admin, stored_run(admin.db, 20))
    a.rate(3)
    assert "3 of your 10" in words(review(a.caller, {"id": audit}))
    a.rate()
    assert re.search("Your share is done.*Rate 5 more", words(review(a.caller, {"id": audit})))
    assert a.do_more().do_more().rate() == [10, 11, 12, 13, 14]
    assert "5 outputs left" in audit_page(admin, audit)


def test_a_rater_who_is_taken_off_keeps_their_ratings_in_the_figures(admin):
    run = stored_run(admin.db, 4)
    audit, a, b = team(admin, run, overlap=1)
    b.rate(2, score=2), a.rate()
    before = [findings.agreement(admin, scope) for scope in (audit, run)]
    pages.take_rater_off(admin, {"id": audit, "rater": "rater-b"})
    assert [findings.agreement(admin, scope) for scope in (audit, run)] == before
    assert before[0].ratings == 6
    with pytest.raises(NotAllowed, match="not a rater"):
        b.next()
    for page in (audit_page(admin, audit), words(pages.all_audits(admin, {}))):
        assert "2 ratings cannot be had. There is no share for rater-b" in page

    pages.put_rater_back(admin, {"id": audit, "rater": "rater-b"})
    assert b.rate() == [2, 3]
    assert "cannot be had" not in audit_page(admin, audit)


def test_a_removed_account_frees_its_hold_and_its_share_and_is_not_waited_for_after_a_skip(admin):
    lead = with_accounts(admin)
    audit, a, b = team(lead, stored_run(admin.db, 6))
    assert (b.rate(1), b.position()) == ([0], 1)
    a.skip(a.position())
    people.remove_person(lead, "Rater-B")
    assert sorted(a.rate()) == [1, 3, 4, 5]
    assert (audits.progress(lead, audit).sample, findings.agreement(lead, audit).ratings) == (6, 5)


def test_a_rater_whose_account_went_without_the_audit_knowing_is_named(admin):
    lead = with_accounts(admin)
    audit, *_ = team(lead, stored_run(admin.db, 2))
    admin.workspace.accounts.remove("rater-b")
    assert "It waits for rater-b, who cannot sign in" in audit_page(lead, audit)


def test_a_rater_whose_invitation_has_expired_is_named(admin, monkeypatch):
    lead = with_accounts(admin)
    people.invite(lead, "Cy", "reviewer", days=1)
    audit, *_ = team(lead, stored_run(admin.db, 2), raters=["rater-a", "Cy"])
    assert "cannot sign in" not in audit_page(lead, audit)
    monkeypatch.setattr("medreview.records.accounts.now", lambda: now() + timedelta(days=1))
    assert "It waits for Cy, who cannot sign in" in audit_page(lead, audit)


def test_a_rater_who_leaves_after_one_rating_holds_the_sample_up_only_until_they_are_handed_on(admin):
    audit, a, b = team(admin, *(stored_run(admin.db, 4, model=model) for model in "xy"))
    b.rate(1)
    assert "Still to finish" not in audit_page(admin, audit)
    a.skip(a.position()), a.rate()
    assert "Still to finish: rater-b. If someone will not come, hand on" in audit_page(admin, audit)
    assert audits.progress(admin, audit).sample == 0
    pages.hand_on_share(admin, {"id": audit, "rater": "rater-b"})
    a.rate()
    assert audits.progress(admin, audit).sample == 4


def test_one_skip_is_put_down_to_the_rater_who_made_it(admin):
    audit, a, _ = team(admin, stored_run(admin.db, 4))
    a.skip(0), a.rate()
    assert "passes over 1 output that rater-a skipped" in audit_page(admin, audit)


def test_a_second_audit_explains_the_ratings_that_are_in_and_counts_them_towards_shares(admin):
    run = stored_run(admin.db, 6)
    Rater.named(admin.workspace, new_audit(admin, run)).rate(2)
    audit, a, b = team(admin, run)
    page = audit_page(admin, audit)
    assert "2 of 6 ratings are in. That includes 2 ratings that these raters gave outside this audit" in page
    assert re.search("rater-a 0 and 2 outside it .* Outside this audit .* rater-b .* Not begun", page)
    assert page.count("Not begun") == 1
    assert (a.rate(), b.rate()) == ([2], [3, 4, 5])


@pytest.mark.parametrize(
    ("later", "returns"), [({"score": 4, "harm": True}, True), ({"score": 1}, True), ({"score": 3}, False)]
)
def test_a_new_flag_or_difference_brings_a_settled_output_back_with_its_scores(admin, later, returns):
    audit, a, b = team(admin, stored_run(admin.db, 1), overlap=1)
    a.save(0, 4, harm=True)
    (output,) = order(admin.db, audit)
    audits.adjudicate(admin, output, RatingForm(scores={"accuracy": 2}))
    a.save(0, 4, harm=True, comment="The same flag")
    b.save(0, **later)
    assert ("1 of 1 left" in audit_page(admin, audit)) == returns
    assert 'value="2" selected' in adjudication.adjudication(admin, {"id": audit, "output": output}).html
    audits.adjudicate(admin, output, RatingForm(scores={"accuracy": 1}))
    assert "0 of 1 left" in audit_page(admin, audit)


def test_a_lead_who_rates_can_give_up_blindness_to_adjudicate(admin):
    audit, lead, other = team(admin, stored_run(admin.db, 1), overlap=1)
    other.rate(harm=True)
    pages.show_withheld(lead.caller, {"id": audit})
    assert (len(audits.progress(lead.caller, audit).contested), lead.next().assignment.blind) == (1, False)


def test_alone_a_slip_can_be_corrected_until_the_judges_are_asked_for(admin):
    run = stored_run(admin.db, 3, {"judge-CANARY": [2] * 3})
    rater = Rater.named(admin.workspace, audits.solo(admin, run))
    assert audits.solo(admin, run) == rater.audit
    caller, query = rater.caller, {"id": rater.audit}
    place = {"audit": rater.audit, "position": "0", "rater": "rater-a"}
    assert rater.save(0, 1).assignment.position == 1
    assert "Your ratings" in words(review(caller, query))
    page = words(my_ratings(caller, query))
    assert "Change Show the judges Counts" in page
    assert "CANARY" not in page
    assert "will not count" not in words(revise(caller, place))
    rater.save(0, 5), rater.save(1, 5)

    rating.show_judges(caller, rater.audit, 0)
    assert "will not count" in words(revise(caller, place))
    rater.save(0, 2), rater.save(1, 3)
    assert admin.db.count(Rating, blind=False) == 1
    page = words(my_ratings(caller, query))
    assert "You 5 Your later change Not blind, so it does not count 2 judge-CANARY 2" in page
    assert page.count("judge-CANARY") == 2  # Its name and its reason, for one output.
    assert findings.agreement(admin, run).dimensions["accuracy"].humans.mean.value == 4


def test_replacing_one_of_a_pair_asks_for_no_more_ratings(admin):
    audit = new_audit(admin, stored_run(admin.db, 4), raters=PAIR, overlap=1, overlap_raters=3)
    audits.take_off(admin, audit, "rater-b")
    audits.enlarge(admin, audit, None, ["rater-c"])
    progress = audits.progress(admin, audit)
    assert (progress.ratings_wanted, progress.ratings_out_of_reach) == (8, 0)


@pytest.mark.parametrize(
    ("references", "shown"),
    [(["A cough.", ""], "A cough."), (["A cough.", "Coughs."], ""), (["A", "A"], "A")],
)
def test_the_reference_does_not_tell_the_models_apart(admin, cli, tmp_path, references, shown):
    runs = []
    for model, reference in enumerate(references):
        path = tmp_path / f"{model}.csv"
        path.write_text(f"input,output,reference\nI cough.,Note {model},{reference}\n")
        runs.append(cli("import", path, "--model", f"model-{model}", "--json").json["run"])
    rater = Rater.named(admin.workspace, new_audit(admin, *runs))
    seen = {}
    for _ in runs:
        assignment = rater.next().assignment
        seen[assignment.output] = assignment.reference
        rater.rate(1)
    assert seen == {"Note 0": shown, "Note 1": shown}


def test_the_proposals_count_is_the_audits(admin):
    runs = [stored_run(admin.db, 30, model=str(n), statuses={n: "failed", 9: None}) for n in range(2)]
    for size in (7, 13, 22, 30):
        for chosen, raters_each in ((runs[:1], 2), (runs, 3)):
            setup = Setup(
                runs=chosen, raters=[*PAIR, "c"], size=size, overlap=0.23, overlap_raters=raters_each
            )
            wanted = audits.progress(admin, audits.create(admin, setup)).ratings_wanted
            assert audits.propose(admin, setup).ratings == wanted


def test_a_proposal_is_never_just_under_what_a_choice_of_model_needs(admin):
    runs = [stored_run(admin.db, 40, model=str(n)) for n in range(3)]
    setups = [
        Setup(runs=runs, raters=PAIR, goal="models", minutes=tenths / 10) for tenths in range(30, 75, 2)
    ]
    sizes = {audits.propose(admin, setup).size for setup in setups}
    assert {20, 30} <= sizes
    assert not sizes & {18, 19, 27, 28, 29}
