"""The judges of a run that medarc-eval or verifiers saved.

verifiers itself saves only a reward and metrics. medarc's benchmarks add `info.judge_feedback`, a list with
an entry for each time that the row was scored. An entry has a list of `judges` or, in the older form, is the
one judge's own. A judge gives either `scores` on named dimensions, or a single verdict. Any other form is
left out, and the user is told.
"""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from medreview.exchange.imports.imported_run import ImportedRun
from medreview.judging.judge import to_judgment
from medreview.models.base import Reply
from medreview.models.replies import read_reply
from medreview.records import PANEL, TUNED, Dimension, Item, Judgment, Output
from medreview.records.rubrics import MOST_DIMENSIONS
from medreview.tables.cells import cell_text
from medreview.tables.numerals import parse_number
from medreview.text import count, listing

# A row of results with its JSON parsed, or an object inside it.
Row = dict[str, Any]

LONGEST_ERROR = 600
FEEDBACK = "judge_feedback"
# What a single verdict becomes.
VERDICT = Dimension(name="verdict", scale=(0, 1))
# No file states its scale. medarc's is 1 to 5, which its judges now and then overstep.
_LEAST_ON_SCALE = 0.9


def entries(row: Row) -> list[Row]:
    """Each judge's entry for this row. Empty if there is none, or no telling which is the row's own."""
    given = row["info"].get(FEEDBACK)
    rounds = _objects(given if isinstance(given, list) else [given])
    # Rollouts that shared one `info` carry each other's feedback too. The reward tells which is whose.
    own = [attempt for attempt in rounds if attempt.get("score") == row["reward"]]
    if not own and (not rounds or any(attempt != rounds[0] for attempt in rounds)):
        return []
    feedback = (own or rounds)[-1]
    if "judges" in feedback:
        return _objects(feedback["judges"])
    # The older form's `score` is on a scale of the benchmark's own, where higher may be worse.
    return [{"raw": feedback.get("raw_judge")} | {key: feedback.get(key) for key in ("scores", "is_correct")}]


def scored_names(rows: list[Row]) -> list[str]:
    """The dimensions that the judges scored, on whatever scale."""
    given = [entry for row in rows for entry in entries(row)]
    stored = (pair for entry in given for pair in _stored_scores(entry).items())
    names = list(dict.fromkeys(name for name, score in stored if score is not None))
    if not names and any(_verdict(entry) is not None for entry in given):
        return [VERDICT.name]
    return names


def scored_dimensions(rows: list[Row]) -> list[Dimension]:
    """Empty unless their scale can be told."""
    names = scored_names(rows)
    if names == [VERDICT.name]:
        verdicts = (_verdict(entry) for row in rows for entry in entries(row))
        return [VERDICT.but(continuous=any(verdict not in (None, 0, 1) for verdict in verdicts))]
    stored = (_stored_scores(entry) for row in rows for entry in entries(row))
    scores = [score for by_name in stored for score in by_name.values() if score is not None]
    on_scale = sum(1 <= score <= 5 for score in scores)
    # With nothing above 1, the scale may as well be 0 to 1, on which 1 is the best score and not the worst.
    if (
        max(scores, default=0) <= 1
        or on_scale < _LEAST_ON_SCALE * len(scores)
        or len(names) > MOST_DIMENSIONS
    ):
        return []
    return [Dimension(name=name) for name in names]


def judgments(
    imported: ImportedRun, row: Row, item: Item, output: Output, unnamed: str
) -> Iterator[Judgment]:
    """Read each judge's raw reply again, since the stored scores count an unreadable reply as 0."""
    rubric = imported.run.task.rubric
    # A name that repeats is numbered. The names of the panels count as taken, so no judge gets one.
    names = Counter([PANEL, TUNED])
    for entry in entries(row):
        name = str(entry.get("model") or unnamed or "judge")
        names[name] += 1
        raw = _raw(entry)
        failed = not raw and entry.get("error")
        reply = Reply("failed", error=str(entry["error"])[:LONGEST_ERROR]) if failed else read_reply(raw)
        judge = imported.judge_id(name if names[name] == 1 else f"{name} ({names[name]})")
        judgment = to_judgment(reply, judge, rubric, item, output)
        # Each benchmark words a single verdict in its own way, so its own reading of that stands.
        is_asked = any(d.name == VERDICT.name and d.scale == VERDICT.scale for d in rubric.dimensions)
        if is_asked and not failed and (verdict := _verdict(entry)) is not None:
            status = "ok" if len(rubric.dimensions) == 1 else "partial"
            judgment = judgment.but(scores={VERDICT.name: verdict}, status=status, error=None)
        yield judgment


def notices(imported: ImportedRun, rows: list[Row], named_judge: str) -> Iterator[str]:
    """What looks like judges' scores and was not read. `rows` has a row for each output."""
    judged = {judgment.output for judgment in imported.judgments}
    left_out = [
        (row, output)
        for row, output in zip(rows, imported.outputs, strict=True)
        if row["info"].get(FEEDBACK) and output.id not in judged
    ]
    if unfinished := sum(output.status != "ok" for _, output in left_out):
        yield f"The judges' scores of {count(unfinished, 'empty or cut-off output')} are left out."
    if unread := [row for row, output in left_out if output.status == "ok"]:
        yield f"The judges' feedback on {count(len(unread), 'output')} is left out. {_why(imported, unread)}"
    if unreadable := sum(judgment.status in ("unreadable", "partial") for judgment in imported.judgments):
        yield (
            f"Of {count(len(imported.judgments), 'judgment')}, {unreadable:,} could not be read in full on "
            "this rubric. The scores that are lacking count as missing."
        )
    if not judged and (fields := _fields_about_judges(rows)):
        yield (
            f"What may be judges' scores or replies is left out: {listing(fields)}. "
            "To audit a judge, import its scores as a table."
        )
    elif named_judge and not judged and not left_out:
        yield f"The run names the judge {named_judge}, but saved nothing of its scores other than the reward."


def _why(imported: ImportedRun, rows: list[Row]) -> str:
    if not any(map(entries, rows)):
        return "It names no judge, or holds several verdicts and does not show which is the output's own."
    if names := scored_names(rows):
        return (
            f"It scores {listing(names)}. To read it, choose a task with those dimensions and their scale; "
            f"this import has {listing(d.name for d in imported.run.task.rubric.dimensions)}."
        )
    return "Its form is not known here. To audit those judges, import their scores as a table."


def _fields_about_judges(rows: list[Row]) -> list[str]:
    fields: dict[str, None] = {}
    for row in rows:
        for holder in _objects([row, row["info"], row.get("metrics")]):
            fields |= dict.fromkeys(name for name in holder if "judge" in name.lower() and name != FEEDBACK)
    return list(fields)


def _objects(values: Any) -> list[Row]:
    return [value for value in values if isinstance(value, dict)] if isinstance(values, list) else []


def _raw(entry: Row) -> str | None:
    """The judge's reply. Where only its scores were saved, they stand in for it."""
    raw = entry.get("raw")
    if raw in (None, "None"):
        return cell_text(entry["scores"]) if any(_stored_scores(entry).values()) else None
    return raw if isinstance(raw, str) else cell_text(raw)


def _stored_scores(entry: Row) -> dict[str, float | None]:
    scores = entry.get("scores")
    if not isinstance(scores, dict):
        return {}
    return {
        name: _number(cell.get("score") if isinstance(cell, dict) else cell) for name, cell in scores.items()
    }


def _verdict(entry: Row) -> float | None:
    """Right or wrong, or the judge's own reward from 0 to 1."""
    if entry.get("scores") or entry.get("raw") in (None, "", "None"):
        return None
    if isinstance(entry.get("is_correct"), bool):
        return float(entry["is_correct"])
    score = _number(entry.get("score"))
    return score if score is not None and 0 <= score <= 1 else None


def _number(value: Any) -> float | None:
    try:
        return parse_number(str(value))
    except ValueError:
        return None
