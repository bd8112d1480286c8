"""A first look at some files, with a guess at what their columns are. The user confirms it, or changes it."""

from collections.abc import Sequence

from medreview.exchange.imports import score_columns
from medreview.exchange.imports.preparing import Outline, one_table, outline_of
from medreview.exchange.imports.request import ImportRequest
from medreview.exchange.imports.roles import (
    find_roles,
    guessed_roles,
    is_long,
    loose_roles,
    rivals_of_output,
    sign_of_ratings,
)
from medreview.exchange.imports.saved_runs import SavedRun, is_results
from medreview.records import Record
from medreview.tables.table import fold

_SHOWN_ROWS = 5
_SHOWN_CHARACTERS = 120


class FilePreview(Record):
    is_results: bool
    rows: int
    columns: list[str]
    first_rows: list[list[str]]
    # The files' columns differ, so each is read by its own headers and there is no guess below.
    shapes_differ: bool = False
    # Columns and paths into them, from which the user chooses.
    offered: list[str] = []
    roles: dict[str, str] = {}
    clinician_scores: list[str] = []
    judge_scores: list[str] = []


def first_look(files: Sequence[SavedRun], request: ImportRequest) -> FilePreview:
    first = files[0]
    # As they were saved, since a survey's further header rows say what its questions were.
    shown = FilePreview(
        is_results=is_results(first.table) and not sign_of_ratings(first.table),
        rows=sum(len(saved.table.rows) for saved in files),
        columns=first.table.columns,
        first_rows=[
            [first.without_secrets(row[column])[:_SHOWN_CHARACTERS] for column in first.table.columns]
            for row in first.table.rows[:_SHOWN_ROWS]
        ],
    )
    if len({frozenset(map(fold, saved.table.columns)) for saved in files}) > 1:
        return shown.but(offered=first.table.columns, shapes_differ=True)
    table = one_table([saved.table for saved in files], request, [])
    outline = outline_of(table, request)
    if shown.is_results:
        return shown.but(offered=outline.offered)
    request = with_suggested_scores(outline, request)
    scores = [score.column for score in score_columns.chosen_columns(outline.table, request)]
    roles = find_roles(outline.table, request, scores)
    if request.is_wide:
        loose = loose_roles(outline.table, roles, scores)
        # Without an input beside it, a `note` may as well be a rater's remark.
        texts = ("input", "output") if {"input", "output"} <= {*roles, *loose} else ()
        roles |= {role: loose[role] for role in ("rater", "comment", *texts) if role in loose}
    if "output" in guessed_roles(roles, request) and rivals_of_output(outline.table, outline.offered, roles):
        del roles["output"]
    return shown.but(
        rows=len(table.rows),
        offered=outline.offered,
        roles=roles,
        clinician_scores=request.clinician_scores,
        judge_scores=request.judge_scores,
    )


def with_suggested_scores(outline: Outline, request: ImportRequest) -> ImportRequest:
    roles = find_roles(outline.table, request)
    if is_long(roles, request) and "dimension" in roles:
        return request
    free = [
        column for column in outline.offered if column not in roles.values() or column == roles.get("score")
    ]
    clinicians, judges = score_columns.suggested(outline.table, free, has_rater="rater" in roles)
    return request.but(clinician_scores=clinicians, judge_scores=judges)
