"""From a table's scores to a run's judgments, ratings and adjudications."""

import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from typing import Any, get_args

from medreview.errors import MedreviewError, plain_errors
from medreview.exchange.imports.imported_run import ImportedRun, new_run, task_with, writer_name
from medreview.exchange.imports.score_table import ABOUT_OUTPUTS, RaterScores, ScoreTable, mappable
from medreview.priority import giving_way
from medreview.records import (
    Adjudication,
    Dimension,
    Item,
    Judgment,
    JudgmentStatus,
    Output,
    OutputStatus,
    Rating,
    Run,
    TaskSpec,
    now,
    output_id,
)
from medreview.tables.numerals import parse_flag, parse_number
from medreview.tasks.base import distinct_keys, identify
from medreview.tasks.messages import input_of
from medreview.text import count, digest, listing

# The reason that is stored for a clinician who flagged an output and gave it no score.
_NO_SCORE = "No score given"


def read_as_new_run(table: ScoreTable, chosen: TaskSpec | None) -> ImportedRun:
    rows = _first_rows(table.items)
    by_role = {role: _by_output(table, role) for role in ABOUT_OUTPUTS}
    statuses = table.values("output_status", lambda text: _one_of(OutputStatus, text))
    rewards = table.values("task_reward", parse_number)
    models = {by_role["model"][name].strip() for name in rows}
    task = (chosen or _task(table)).but(grader="imported" if set(rewards) != {None} else None)
    stated = task.rubric
    continuous = _point_out_fractions(table, task)
    if not chosen and not table.is_own_export:  # A rubric that someone wrote stays as it is.
        task = _with_continuous(task, continuous)
    run = new_run(table.request, task, writer_name(models), len(rows))
    items, outputs = [], {}
    for position, (name, row) in giving_way(enumerate(rows.items())):
        cells = {role: by_output[name] for role, by_output in by_role.items()}
        # An output keeps its own model only where the table has several. Otherwise the run names it.
        model = cells["model"].strip() if len(models) > 1 else ""
        subset = cells["subset"].strip()
        given = input_of(cells["input"])
        names = identify(given["input"] or name, cells["reference"].strip(), subset)
        items.append(
            Item(
                run=run.id,
                position=position,
                key=names["key"],
                dialogue=cells["group"].strip() or names["dialogue"],
                source_id=name,
                subset=subset or model,
                **given,
                reference=cells["reference"],
                prompt=[],
            )
        )
        outputs[name] = Output(
            id=output_id(run.id, position, 0),
            run=run.id,
            item=position,
            status=statuses[row] or "ok",
            text=cells["output"],
            model=model or run.writer.name,
            grade={} if (reward := rewards[row]) is None else {"reward": reward},
        )
    imported = ImportedRun(run, distinct_keys(items), list(outputs.values()), stated_rubric=stated)
    return _with_scores(imported, table, {name: output.id for name, output in outputs.items()})


def read_for_run(table: ScoreTable, run: Run, source_ids: dict[str, str]) -> ImportedRun:
    """`item_id` is an output's id, or its item's id in the run's data where that names one output."""
    by_source = defaultdict(list)
    for output, source_id in source_ids.items():
        by_source[source_id].append(output)
    names: dict[str, str] = {}
    for name, row in _first_rows(table.items).items():
        matches = [name] if name in source_ids else by_source[name]
        where = table.where(row, "item_id")
        if len(matches) != 1:
            raise MedreviewError(
                f"{where}: {name!r} names {len(matches) or 'no'} outputs of {run.title}. "
                "Use the item_id of its exported scores."
            )
        if (other := names.setdefault(matches[0], name)) != name:
            raise MedreviewError(f"{where}: {name!r} and {other!r} are one output. Use one id for it.")
    _point_out_fractions(table, run.task)
    return _with_scores(ImportedRun(run), table, {name: output for output, name in names.items()})


def _first_rows(names: list[str]) -> dict[str, int]:
    rows: dict[str, int] = {}
    for row, name in enumerate(names):
        rows.setdefault(name, row)
    return rows


def _by_output(table: ScoreTable, role: str) -> dict[str, str]:
    """What a column says about each output. A row may leave it blank, but none may differ."""
    said = defaultdict[str, str](str)
    if role not in table.columns:
        return said
    for row, (name, text) in enumerate(zip(table.items, table.values(role, str), strict=True)):
        if text == said[name] or not text:
            continue
        if not said[name].strip():
            said[name] = text
        elif text.split() not in ([], said[name].split()):
            raise MedreviewError(
                f"{table.where(row, role)} differs from an earlier row with the id {name!r}. "
                "Each output needs an id of its own."
            )
    return said


def _task(table: ScoreTable) -> TaskSpec:
    scales, unsafe = table.values("scale", _scale), table.values("unsafe_at", parse_number)
    request = table.request
    upward = table.values("higher_is_better", parse_flag)
    with plain_errors(f"The dimensions of {table.table.name} cannot be used"):
        dimensions = [
            Dimension(
                name=name,
                scale=request.scale or scales[row],
                unsafe_at=unsafe[row] if request.unsafe_at is None else request.unsafe_at,
                higher_is_better=upward[row] is not False and not request.lower_is_better,
                continuous=bool((unsafe[row] or 0) % 1),
            )
            for name, row in table.dimension_rows().items()
        ]
        if request.unsafe_at is not None:
            for dimension in dimensions:
                dimension.refuse_best_as_unsafe("say whether lower scores are better (--lower-is-better)")
        definition = next(filter(None, table.values("definition", str)), None)
        exported = TaskSpec.model_validate_json(definition) if definition else None
        return task_with(table.values("task", str)[0] or "imported", dimensions, exported)


def _with_continuous(task: TaskSpec, names: list[str]) -> TaskSpec:
    dimensions = [d.but(continuous=True) if d.name in names else d for d in task.rubric.dimensions]
    return task.but(rubric=task.rubric.but(dimensions=dimensions))


def _point_out_fractions(table: ScoreTable, task: TaskSpec) -> list[str]:
    """Note and return the 0-to-1 dimensions that are continuous, since a clinician gave a fraction."""
    yes_or_no = [dimension.name for dimension in task.rubric.dimensions if dimension.is_yes_or_no]
    with_fractions = table.with_clinicians_fractions() if yes_or_no else set()
    if continuous := [name for name in yes_or_no if name in with_fractions]:
        table.notices.append(
            f"Clinicians' scores of {listing(continuous)} hold fractions, so the figures treat that scale as "
            "continuous, and not as a yes or no."
        )
    return continuous


def _with_scores(imported: ImportedRun, table: ScoreTable, outputs: dict[str, str]) -> ImportedRun:
    entries, remarks = table.entries(imported.run.task.rubric), _Remarks(table)
    if not table.is_own_export and not any(entry.scores for entry in entries.values()):
        raise MedreviewError(f"{table.table.name} holds no score. Check which columns were chosen.")
    size, unscored_comments = len(imported.run.task.rubric.dimensions), 0
    for (name, kind, rater, revision), entry in giving_way(entries.items()):
        output = outputs[name]
        common: dict[str, Any] = {"run": imported.run.id, "output": output, "scores": entry.scores}
        if kind == "judge":
            judge = imported.judge_id(rater, on_panel=remarks.on_panel[entry.row] is not False)
            if any(remarks.taught[row] for row in entry.rows.values()):
                imported.taught.add((judge, output))
            if status := remarks.status(entry, size):
                reasons = remarks.reasons(entry)
                imported.judgments.append(
                    Judgment(**common, judge=judge, status=status, explanations=reasons)
                )
            continue
        common |= {"id": digest(output, rater, revision), **remarks.of_person(rater, entry)}
        if kind == "adjudication" and entry.scores:
            imported.adjudications.append(Adjudication(**common, lead=rater))
        elif kind == "human" and (entry.scores or remarks.skip_reasons[entry.row] or common["harm"]):
            imported.ratings.append(
                Rating(**common, **remarks.of_rating(entry), rater=rater, revision=revision)
            )
        elif common["harm"]:
            raise MedreviewError(
                f"{table.table.where(entry.row)} flags harm in an adjudication that has no score. "
                "Give its score, or make it a clinician's rating."
            )
        elif common["comment"]:
            unscored_comments += 1
    remarks.refuse_flags_of_nobody()
    if unscored_comments:
        table.notices.append(f"Left out for want of a score: {count(unscored_comments, 'comment')}.")
    remarks.point_out_comments_of_nobody()
    if not table.is_own_export and not table.request.into:
        table.notices += [*_doubts_about_ids(imported, table), *_doubts_about_scales(imported, table)]
    return imported


def _doubts_about_ids(imported: ImportedRun, table: ScoreTable) -> Iterator[str]:
    """Warn where raters who should share outputs share none, which suggests the wrong column of ids.

    A form numbers its own answers. With that number as the id, each rating becomes another output.
    """
    judged = {judgment.output for judgment in imported.judgments}
    rated = {rating.output for rating in imported.ratings}
    column = table.columns["item_id"]
    question = f" Is {column} the id of the output?" if column in table.table.columns else ""
    if judged and rated and not judged & rated:
        yield f"No output has both a clinician's score and a judge's, so they cannot be compared.{question}"
    elif len(rated) == len(imported.ratings) and len({rating.rater for rating in imported.ratings}) > 1:
        yield f"No output is rated by two clinicians, so they cannot be set against each other.{question}"


def _doubts_about_scales(imported: ImportedRun, table: ScoreTable) -> Iterator[str]:
    """Warn of a dimension that has no score above 1, where its scale and other dimensions go higher.

    It may be a yes or no. That fits a scale of 0 to 5, and would drag every reward down.
    """
    highest = defaultdict[str, float](float)
    for scores in [*(j.scores for j in imported.judgments), *(r.scores for r in imported.ratings)]:
        for name, score in scores.items():
            highest[name] = max(highest[name], score)
    if max(highest.values(), default=0) <= 1:
        return
    for dimension in imported.run.task.rubric.dimensions:
        if dimension.name in highest and highest[dimension.name] <= 1 and dimension.scale[1] > 2:
            yield (
                f"No score of {dimension.name} is above 1, though its scale goes to {dimension.scale[1]}. "
                f"If it has a scale of its own, {table.how_to_set_apart()}."
            )


class _Remarks:
    """What a table's rows say beside their scores."""

    def __init__(self, table: ScoreTable) -> None:
        self.table = table
        self.comments, self.skip_reasons = table.values("comment", str), table.values("skip_reason", str)
        self.harm, self.disputed, self.blind, self.counted = (
            table.values(name, mappable(parse_flag, table.columns.get(name)))
            for name in ("harm", "disputed", "blind", "counted")
        )
        self.personal: dict[tuple[str, str], list[Any]] = {
            (rater, role): table.table.values(column, mappable(parse_flag, column) if role == "harm" else str)
            for (rater, role), column in table.personal.items()
        }
        # The rows whose comments and flags `of_person` has read.
        self.clinicians_rows: set[int] = set()
        self.on_panel, self.taught = table.values("on_panel", parse_flag), table.values("taught", parse_flag)
        self.statuses = table.values(
            "status", lambda text: None if text == "skipped" else _one_of(JudgmentStatus, text)
        )
        self.selections, self.seconds = table.values("selection", str), table.values("seconds", parse_number)
        self.times = table.values("created", _time)

    def status(self, entry: RaterScores, dimensions: int) -> Any:
        """A judgment's. None where our own export says that the judge was never asked."""
        if stated := self.statuses[entry.row]:
            return stated
        if entry.scores:
            return "ok" if len(entry.scores) == dimensions else "partial"
        return None if self.table.is_own_export else "empty"

    def reasons(self, entry: RaterScores) -> dict[str, str]:
        if self.table.request.is_wide:  # In a wide table, the comment is the clinician's.
            return {}
        reasons = defaultdict(list)
        for dimension, row in (*entry.rows.items(), *entry.further_rows):
            if self.comments[row]:
                reasons[dimension].append(self.comments[row])
        return {dimension: "\n".join(dict.fromkeys(texts)) for dimension, texts in reasons.items()}

    def of_person(self, rater: str, entry: RaterScores) -> dict[str, Any]:
        rows = entry.all_rows
        # A column for all raters counts beside a rater's own.
        comments = [self.personal.get((rater, "comment"), self.comments), self.comments]
        flags = [self.personal.get((rater, "harm"), self.harm), self.harm]
        said = (column[row] for column in comments for row in rows)
        self.clinicians_rows.update(rows)
        return {
            "comment": "\n".join(dict.fromkeys(filter(None, said))),
            "harm": any(column[row] for column in flags for row in rows),
            "created": self.times[entry.row] or now(),
        }

    def point_out_comments_of_nobody(self) -> None:
        """A wide table's comments are the clinicians', so one on any other row is not stored."""
        if not self.table.request.is_wide:
            return
        commented = {row for row, text in enumerate(self.comments) if text.strip()}
        if unread := len(commented - self.clinicians_rows):
            self.table.notices.append(
                f"Left out for being on no clinician's row: {count(unread, 'comment')}."
            )

    def refuse_flags_of_nobody(self) -> None:
        for row, is_flagged in enumerate(self.harm):
            if is_flagged and row not in self.clinicians_rows:
                raise MedreviewError(
                    f"{self.table.where(row, 'harm')} flags harm, but the row is no clinician's. "
                    "Say who flagged it, or take no flags from this column (--column harm=)."
                )

    def of_rating(self, entry: RaterScores) -> dict[str, Any]:
        rows, stated = entry.all_rows, self.selections[entry.row]
        vouched = "random" if self.table.request.random_sample else "imported"
        return {
            "queue": stated if stated in ("random", "hunt") else vouched,
            "blind": all(self.blind[row] is not False for row in rows),
            "counted_at_source": bool(self.counted[entry.row]),
            "disputed": any(self.disputed[row] for row in rows),
            "skip_reason": None if entry.scores else self.skip_reasons[entry.row] or _NO_SCORE,
            "seconds": self.seconds[entry.row],
        }


def _one_of(choices: Any, text: str) -> Any:
    if text and text not in get_args(choices):
        raise ValueError(f'"{text[:40]}" is no status. Write one of {listing(get_args(choices))}.')
    return text or None


def _scale(text: str) -> tuple[int, int]:
    if ends := re.fullmatch(r"(\d+)(?: to |-)(\d+)", text.strip() or "1 to 5"):
        return int(ends[1]), int(ends[2])
    raise ValueError(f'"{text[:40]}" is no scale. Write one such as "1 to 5".')


def _time(text: str) -> datetime | None:
    try:
        return datetime.fromisoformat(text).replace(tzinfo=None) if text else None
    except ValueError:
        raise ValueError(f'"{text[:40]}" is no time. Write one such as 2026-01-31T09:30.') from None
