"""Every operation, called by those who may not."""

import importlib
import inspect
import pkgutil

import pytest

import medreview.api
from medreview.api import admin as people
from medreview.api import audits, files, rating
from medreview.api.access import OPERATIONS, Caller
from medreview.errors import MedreviewError, NotAllowed
from medreview.records import RatingForm
from tests.rated import Rater, new_audit, stored_run

MODULES = [
    importlib.import_module(f"medreview.api.{module.name}")
    for module in pkgutil.iter_modules(medreview.api.__path__)
]
FOR_REVIEWERS = {
    "rating.dispute",
    "rating.do_more",
    "rating.go_back",
    "rating.keep_draft",
    "rating.discard_change",
    "rating.my_audits",
    "rating.next_output",
    "rating.own_ratings",
    "rating.revisit",
    "rating.save",
    "rating.show_judges",
    "rating.warnings",
}


@pytest.fixture
def reviewer(admin):
    people.add_person(admin, "lead", "admin")
    people.add_person(admin, "rater-a", "reviewer")
    return Caller(admin.workspace, "rater-a", signed_in=True)


def admitted(caller):
    """The operations that got as far as their arguments, which are all invalid."""
    names = set()
    for name, (function, _) in OPERATIONS.items():
        try:
            function(caller, *[object()] * (len(inspect.signature(function).parameters) - 1))
        except NotAllowed:
            continue
        except MedreviewError:
            pass
        names.add(name)
    return names


def test_a_reviewer_may_rate_and_nothing_else(reviewer):
    assert admitted(reviewer) == FOR_REVIEWERS


def test_nobody_else_may_do_anything(admin, reviewer):
    people.remove_person(admin, "rater-a")
    for caller in (Caller(admin.workspace), Caller(admin.workspace, "lead"), reviewer):
        assert admitted(caller) == set()


def test_an_admin_may_do_everything(reviewer):
    assert admitted(Caller(reviewer.workspace, "lead", signed_in=True)) == OPERATIONS.keys()


def test_every_public_function_that_takes_a_caller_is_checked():
    checked = {function for function, _ in OPERATIONS.values()}
    unchecked = {
        name
        for module in MODULES
        for name, function in inspect.getmembers(module, inspect.isfunction)
        if not name.startswith("_") and function not in checked
        if function.__annotations__.get("caller") is Caller
    }
    assert unchecked == {"known_as", "require_role"}


def test_a_reviewer_is_kept_out_of_other_peoples_audits(admin, reviewer):
    run = stored_run(admin.db, 2)
    theirs, open_to_admins, own = (
        new_audit(admin, run, raters=["lead"]),
        audits.solo(admin, run),
        new_audit(admin, run, raters=["Rater-A"]),
    )
    assert [offer.audit for offer in rating.my_audits(reviewer)] == [own]
    arguments = {"position": 0, "form": RatingForm(scores={"accuracy": 3})}
    for name in FOR_REVIEWERS - {"rating.my_audits", "rating.warnings"}:
        function = OPERATIONS[name][0]
        given = {key: value for key, value in arguments.items() if key in function.__annotations__}
        for audit in (theirs, open_to_admins, "no such audit"):
            with pytest.raises(NotAllowed, match="not a rater of this audit"):
                function(reviewer, audit, **given)
    assert Rater(reviewer, own).rate() == [0, 1]
    with pytest.raises(MedreviewError, match="no account for rater-b"):
        new_audit(admin, run, raters=["rater-b"])


def test_a_browser_cannot_name_a_path_outside_its_uploads(admin, tmp_path):
    run, uploads = stored_run(admin.db, 1), tmp_path / "uploads"
    uploads.mkdir()
    (uploads / "link").symlink_to(tmp_path)
    browser = Caller(admin.workspace, uploads=uploads)
    for path in (tmp_path / "file", uploads / ".." / "file", uploads / "link" / "file"):
        for function, *before in ((people.back_up,), (people.restore,), (files.write_report, run)):
            with pytest.raises(NotAllowed, match="cannot be named from the browser"):
                function(browser, *before, path)
    assert not (tmp_path / "file").exists()
