"""The page "Your ratings"."""

from dataclasses import dataclass

from medreview.api import rating
from medreview.api.access import Caller
from medreview.audits.own_ratings import OwnRating, OwnRatings
from medreview.store.rating_queries import RatingRole
from medreview.ui.views.base import Fields, Query, ViewReply, action, show, view, whole_number
from medreview.ui.views.pieces import Button, Tag
from medreview.ui.views.review_models import RatingBeside, rating_beside

_STANDING: dict[RatingRole | None, Tag] = {
    "counted": Tag("Counts", "good"),
    "set_apart": Tag("From the hunt for errors: counts if the random sample reaches it"),
    "displaced": Tag("Does not count: it was not blind, and blind ratings take its place", "warn"),
    None: Tag("Given outside this audit, and not in its figures"),
}


@dataclass(frozen=True)
class ListedRating:
    beside: RatingBeside
    standing: Tag
    lacks_judges: bool
    is_changed: bool
    buttons: list[Button]


@view("my-ratings")
def my_ratings(caller: Caller, query: Query) -> ViewReply:
    audit, number = query.get("id", ""), whole_number(query.get("number"))
    page = rating.own_ratings(caller, audit, number)
    show_all = Button(
        "Show the judges for all",
        "show_judges",
        {"audit": audit},
        confirm="Show the judges? After that, a change to any of these ratings will not count.",
    )
    return show(
        "my_ratings",
        "Your ratings",
        page=page,
        ratings=[_listed(caller, audit, page, rated) for rated in page.shown],
        buttons=[show_all] if page.may_ask else [],
        audit=audit,
        number=number,
    )


@action
def show_judges(caller: Caller, fields: Fields) -> ViewReply:
    rating.show_judges(caller, fields["audit"], fields.get("position"))
    return ViewReply()


def _listed(caller: Caller, audit: str, page: OwnRatings, rated: OwnRating) -> ListedRating:
    place = {"audit": audit, "position": str(rated.rating.position), "rater": caller.name}
    buttons = [] if page.closed else [Button("Change", "revise", place)]
    if page.may_ask and page.may_ask_singly and not rated.is_revealed:
        buttons.append(Button("Show the judges", "show_judges", place))
    return ListedRating(
        beside=rating_beside(rated.rating),
        standing=_STANDING[rated.role],
        lacks_judges=rated.is_revealed and not rated.rating.judges,
        is_changed=rated.is_changed and not page.closed,
        buttons=buttons,
    )
