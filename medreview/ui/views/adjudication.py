"""The page on which a lead records an output's final score."""

from dataclasses import dataclass

from medreview.api import audits, results
from medreview.api.access import Caller
from medreview.records import Dimension, RatingForm
from medreview.ui.views.base import Fields, Query, ViewReply, action, show, url, view
from medreview.ui.views.output import item_view, output_view

# A dimension's field is its name after this, so that none can be taken for another field of the form.
_SCORE = "score "


@dataclass(frozen=True)
class FinalScoreField:
    dimension: str
    name: str
    points: list[tuple[float, str]]
    chosen: float | None


@view("adjudicate")
def adjudication(caller: Caller, query: Query) -> ViewReply:
    """An output that has a final score opens with it, so that one part can be changed."""
    opened = results.open_output(caller, query.get("output", ""))
    earlier = opened.adjudications[-1] if opened.adjudications else RatingForm()
    fields = [
        FinalScoreField(d.name, _SCORE + d.name, _points(d), earlier.scores.get(d.name))
        for d in opened.task.rubric.dimensions
    ]
    return show(
        "adjudicate",
        "Record a final score",
        audit=query.get("id", ""),
        output_id=opened.output.id,
        item=item_view(opened),
        output=output_view(caller, opened),
        fields=fields,
        earlier=earlier,
    )


@action
def adjudicate(caller: Caller, fields: Fields) -> ViewReply:
    scores = {name.removeprefix(_SCORE): value for name, value in fields.items() if name.startswith(_SCORE)}
    form = RatingForm(scores=scores, comment=fields["comment"], harm="harm" in fields)
    audits.adjudicate(caller, fields["output"], form)
    return ViewReply(
        go=url("audit", id=fields["id"]), message="The final score is recorded. The original ratings stay."
    )


def _points(dimension: Dimension) -> list[tuple[float, str]]:
    anchors = dict[float, str](dimension.anchors.items())
    return [
        (point, f"{point}: {anchors[point]}" if point in anchors else str(point))
        for point in dimension.points
    ]
