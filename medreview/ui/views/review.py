"""The rating page."""

from typing import Any

from medreview.api import rating
from medreview.api.access import Caller
from medreview.audits.blinding import Revealed
from medreview.audits.rating_page import RatingPage
from medreview.errors import NotAllowed
from medreview.ui.views.base import Fields, Query, ViewReply, action, show, url, view
from medreview.ui.views.review_models import (
    SKIP_REASONS,
    queue_end,
    rating_beside,
    rating_layout,
    rating_scales,
)


@view("review")
def review(caller: Caller, query: Query) -> ViewReply:
    if not caller.signed_in and (not caller.name or "rename" in query):
        return show("review_name", "Rate", name=caller.name, audit=query.get("id", ""))
    if audit := query.get("id"):
        return _rating_page(caller, rating.next_output(caller, audit, "hunt" in query))
    audits = rating.my_audits(caller)
    waiting = [listed for listed in audits if listed.left]
    if waiting and "all" not in query:
        return ViewReply(go=url("review", id=waiting[0].audit))
    return _show(caller, "review_list", audits=audits, has_work=bool(waiting))


@action
def give_name(caller: Caller, fields: Fields) -> ViewReply:
    return ViewReply(name=rating.claim_name(caller, fields["name"]), go=url("review", id=fields.get("id")))


@action
def do_more(caller: Caller, fields: Fields) -> ViewReply:
    rating.do_more(caller, fields["id"])
    return ViewReply(go=url("review", id=fields["id"]))


@action
def keep_draft(caller: Caller, fields: Fields) -> ViewReply:
    hunting, waited = bool(fields.get("hunting")), fields.get("waited", 0)
    if rating.keep_draft(caller, *_place(caller, fields), fields["form"], hunting, waited):
        return ViewReply()
    return ViewReply(
        message="This browser held older answers for an output. What you entered later, elsewhere, stays."
    )


@action
def save_rating(caller: Caller, fields: Fields) -> ViewReply:
    hunting = bool(fields.get("hunting"))
    result = rating.save(caller, *_place(caller, fields), fields["form"], hunting, fields.get("seconds"))
    if isinstance(result, Revealed):
        return _show(
            caller, "review_reveal", rating=rating_beside(result), audit=fields["audit"], hunting=hunting
        )
    message = "Your change is saved. The earlier rating is kept beside it." if result.revised else None
    return _rating_page(caller, result).but(message=message)


@action
def go_back(caller: Caller, fields: Fields) -> ViewReply:
    return _rating_page(caller, rating.go_back(caller, *_place(caller, fields), bool(fields.get("hunting"))))


@action
def revise(caller: Caller, fields: Fields) -> ViewReply:
    return _rating_page(caller, rating.revisit(caller, *_place(caller, fields), bool(fields.get("hunting"))))


@action
def discard_change(caller: Caller, fields: Fields) -> ViewReply:
    page = rating.discard_change(caller, *_place(caller, fields), bool(fields.get("hunting")))
    return _rating_page(caller, page).but(message="The change is discarded. What you had saved stays.")


@action
def dispute_key(caller: Caller, fields: Fields) -> ViewReply:
    rating.dispute(caller, *_place(caller, fields))
    return ViewReply(message="Noted: you think that the answer key is wrong.")


def _place(caller: Caller, fields: Fields) -> tuple[str, Any]:
    """The audit and position that this tab showed, which must have been to the same person."""
    if fields["rater"] != caller.name:
        raise NotAllowed(
            f"This tab was opened as {fields['rater']}, but the browser is now {caller.name or 'nobody'}. "
            "Change back in another tab, then try again here."
        )
    return fields["audit"], fields.get("position")


def _rating_page(caller: Caller, page: RatingPage) -> ViewReply:
    if page.assignment is None:
        return _show(caller, "review_done", page=page, end=queue_end(page, is_admin=caller.role == "admin"))
    return _show(
        caller,
        "review",
        page=page,
        layout=rating_layout(page.assignment),
        scales=rating_scales(page.assignment),
        skip_reasons=SKIP_REASONS,
    )


def _show(caller: Caller, template: str, **context: object) -> ViewReply:
    return show(template, "Rate", person=caller, is_admin=caller.role == "admin", **context)
