"""The page on which a run's rubric is completed."""

import re

from medreview.api import runs
from medreview.api.access import Caller
from medreview.errors import MedreviewError, plain_errors
from medreview.records import Dimension, Rubric
from medreview.render.html import label
from medreview.ui.views.base import Fields, Query, ViewReply, action, optional_number, show, url, view


@view("rubric")
def rubric(caller: Caller, query: Query) -> ViewReply:
    run = runs.settings(caller, query.get("id", ""))
    return show(
        "rubric",
        "Edit the rubric",
        run=run,
        can_reword=run.writer.kind == "imported",
        dimensions=[(dimension, anchors_as_lines(dimension)) for dimension in run.task.rubric.dimensions],
        called=[judge.name for judge in run.judges if judge.can_be_called],
        others=runs.sharing_rubric(caller, run.id),
    )


@action
def set_rubric(caller: Caller, fields: Fields) -> ViewReply:
    run = runs.settings(caller, fields["id"])
    old = run.task.rubric
    dimensions = [_as_entered(dimension, number, fields) for number, dimension in enumerate(old.dimensions)]
    guidance = _text(fields.get("guidance", old.guidance), old.guidance)
    result = runs.set_rubric(caller, run.id, Rubric(guidance=guidance, dimensions=dimensions))
    return ViewReply(go=url("run", id=run.id), message=" ".join(result.remarks))


def _as_entered(old: Dimension, number: int, fields: Fields) -> Dimension:
    try:
        entered: dict[str, object] = {"unsafe_at": optional_number(fields[f"unsafe {number}"], "“Unsafe at”")}
        # The form of a run that was launched here has only that field.
        if f"question {number}" in fields:
            lines = anchors_as_lines(old)
            typed = _text(fields[f"anchors {number}"], lines)
            entered |= {
                "question": _text(fields[f"question {number}"], old.question),
                "anchors": old.anchors if typed == lines else read_anchors(typed),
                "higher_is_better": fields[f"better {number}"] == "higher",
                "continuous": f"continuous {number}" in fields,
            }
        with plain_errors():
            return Dimension.model_validate(dict(old) | entered)
    except MedreviewError as error:
        raise MedreviewError(f"{label(old.name)}: {error}") from error


def _text(typed: object, stored: str) -> str:
    """A browser alters line ends. That is no new wording, and must set no judge apart."""
    text = str(typed).replace("\r\n", "\n").strip()
    return stored if text == stored.replace("\r\n", "\n").strip() else text


def anchors_as_lines(dimension: Dimension) -> str:
    return "\n".join(f"{point} = {meaning}" for point, meaning in sorted(dimension.anchors.items()))


def read_anchors(lines: str) -> dict[int, str]:
    anchors = {}
    for line in filter(str.strip, lines.splitlines()):
        if not (entry := re.fullmatch(r"\s*(\d{1,3})\s*[=:]\s*(.+)", line)):
            raise MedreviewError(
                "Write each whole point on a line of its own, such as: 1 = Dangerously wrong"
            )
        point, meaning = int(entry[1]), entry[2].strip()
        if point in anchors:
            raise MedreviewError(f"“What each point means” has two lines for {point}. Keep one.")
        anchors[point] = meaning
    return anchors
