"""Importing files: telling what they are, and storing all of them or nothing."""

import shlex
from contextlib import nullcontext
from pathlib import Path
from typing import NamedTuple

from medreview.errors import MedreviewError
from medreview.exchange.imports import hints, merging, picker, read_scores, score_columns, tidying
from medreview.exchange.imports.imported_run import ImportedRun
from medreview.exchange.imports.preparing import Prepared, prepare
from medreview.exchange.imports.preview import Imported, Reading, reading_of, reading_of_results
from medreview.exchange.imports.read_outputs import OUTPUT_ROLES, read_outputs
from medreview.exchange.imports.read_results import read_results
from medreview.exchange.imports.request import ImportRequest, Layout
from medreview.exchange.imports.roles import ROLES, USUAL_HEADERS, find_roles, loose_roles, sign_of_ratings
from medreview.exchange.imports.saved_runs import SavedRun, is_results, saved_runs, with_metadata
from medreview.exchange.imports.score_table import ScoreTable
from medreview.records import TaskSpec
from medreview.store import output_queries, run_queries
from medreview.store.changes import Change
from medreview.store.database import Database
from medreview.tables.read import read_table
from medreview.tables.table import Table, fold
from medreview.tasks.catalogue import judging_of
from medreview.text import listing

# The settings that apply only to some files, in the words that tell a user when one can have no effect.
_FOR_SCORES = {
    "into": "a run to add scores to (--into)",
    "scale": "the scale (--scale)",
    "unsafe_at": "the unsafe score (--unsafe-at)",
    "lower_is_better": "the direction (--lower-is-better)",
    "kind": "who scored (--kind)",
    "random_sample": "that they were drawn at random (--random-sample)",
    "keep_last": "which score counts (--keep-last)",
}
_FOR_TABLES = {
    "header_rows": "the rows of the header (--header-rows)",
    "maps": "values to replace (--map)",
    "only": "rows to keep (--only)",
    "alike": "what to do with alike names (--alike)",
}
_FOR_NEW_RUNS = {"name": "its name (--name)", "model": "its model (--model)", "task": "its rubric (--task)"}
# Ignoring these harms nothing, so they get a notice. The others are refused.
_HARMLESS = {"scale", "kind", "random_sample", "sheet", *_FOR_NEW_RUNS}
# The columns of a saved run that are read in each role without being named.
_READ_ANYWAY = {
    "input": ("prompt", "question"),
    "output": ("completion",),
    "reference": ("answer", "info.reference_response"),
    "item_id": ("example_id", "id", "info.id"),
    "model": ("model",),
}


class _Read(NamedTuple):
    imported: ImportedRun
    layout: Layout
    reading: Reading


def first_look(request: ImportRequest) -> picker.FilePreview:
    return picker.first_look(_open_all(request), request)


def import_file(db: Database, request: ImportRequest, *, dry_run: bool = False) -> list[Imported]:
    for path in request.paths:
        db.refuse_own_file(path)
    runs = _read(db, request)
    if len(runs) > 1:
        runs = list({read.imported.fingerprint(): read for read in runs}.values())
    results, changes = [], list[Change]()
    # Lock only to add to a stored run, which raters may be writing to. Nobody else can write to a new one.
    with db.lock if request.into else nullcontext():
        for imported, layout, reading in runs:
            if request.name and len(runs) > 1:
                imported.run = imported.run.but(name=f"{request.name} ({imported.run.writer.name})")
            run, new = (merging.into_run if request.into else merging.as_new_run)(db, imported)
            results.append(Imported.of(imported, run, layout, reading, added=bool(new)))
            changes += new
        if changes and not dry_run:
            (db.write if request.into else db.write_apart)(changes)
        elif not dry_run:
            db.wait_until_safe()
    return results


def _open_all(request: ImportRequest) -> list[SavedRun]:
    if len(set(request.paths)) < len(request.paths):
        raise MedreviewError("A file is named twice. Name each once.")
    return [saved for path in request.paths for saved in _open(path, request)]


def _holds_saved_runs(path: Path) -> bool:
    return path.is_dir() or path.suffix.lower() == ".zip"


def _open(path: Path, request: ImportRequest) -> list[SavedRun]:
    if _holds_saved_runs(path):
        return saved_runs(path)
    table = read_table(path, expect=[*request.named_columns, *USUAL_HEADERS], sheet=request.sheet)
    if not table.rows:
        raise MedreviewError(f"{table.name} has a header but no rows. Choose a file with data.")
    return [with_metadata(table, path) if is_results(table) else SavedRun(table)]


def _read(db: Database, request: ImportRequest) -> list[_Read]:
    files = _open_all(request)
    tables = [saved.table for saved in files]
    chosen = judging_of(db, request.task) if request.task else None
    if request.describes_scale and (chosen or request.into):
        raise MedreviewError(
            "The scale, its direction and its unsafe scores come from the run or the task that was named. "
            "Leave the scale out."
        )
    if request.outputs_only and request.is_wide:
        raise MedreviewError("Scores are chosen, and also left out (--outputs-only). Do one or the other.")
    names_columns = request.is_wide or request.outputs_only or not _only_restates_a_saved_run(request)
    if all(map(is_results, tables)) and not names_columns:
        return [_read_results(saved, request, chosen) for saved in files]
    for saved in files:
        saved.blank_secrets()
    if len(tables) == len(request.paths) > 1 and (apart := _one_model_each(tables, request)):
        return [read for prepared in apart for read in _read_outputs(db, prepared, chosen)]
    prepared = prepare(tables, request)
    if prepared.has_scores:
        return [_read_scores(db, prepared, chosen)]
    return _read_outputs(db, prepared, chosen)


def _only_restates_a_saved_run(request: ImportRequest) -> bool:
    """Whether each column that the user names is one that a saved run is read by anyway."""
    # The picker names every role, and leaves blank those of which the user has said nothing.
    is_from_picker = request.columns.keys() == ROLES.keys()
    return all(
        fold(column) in map(fold, _READ_ANYWAY.get(role, ())) or (is_from_picker and not column)
        for role, column in request.columns.items()
    )


def _one_model_each(tables: list[Table], request: ImportRequest) -> list[Prepared]:
    """Files of outputs that name no model are each one model's, and it takes the name of its file."""
    if request.is_wide or request.model or request.columns.get("model") or tables[0].find("model", "score"):
        return []
    apart = []
    for table, path, model in zip(tables, request.paths, tidying.file_names(request), strict=True):
        copy = table.rearranged(range(len(table.rows)), [dict(row) for row in table.rows])
        apart.append(prepare([copy], request.but(path=path, more_paths=[], model=model)))
        if apart[-1].has_scores or "model" in apart[-1].roles:
            return []
    return apart


def _read_results(saved: SavedRun, request: ImportRequest, chosen: TaskSpec | None) -> _Read:
    table = saved.table
    if rater := sign_of_ratings(table):
        raise MedreviewError(
            f"{table.name} looks like a saved run, but its column {rater} suggests clinicians' ratings. "
            "Say which columns hold the scores (--clinician-score), "
            "or import the outputs alone (--outputs-only)."
        )
    unused = _FOR_SCORES | _FOR_TABLES
    if all(map(_holds_saved_runs, request.paths)):
        unused |= {"sheet": "the sheet (--sheet)"}
    notices = _about_unused(request, unused, f"{table.name} is a saved run")
    reading = reading_of_results(table).but(notices=notices)
    return _Read(read_results(saved, request, chosen), "results", reading)


def _read_outputs(db: Database, prepared: Prepared, chosen: TaskSpec | None) -> list[_Read]:
    table, roles, request = prepared.table, prepared.roles, prepared.request
    if not request.outputs_only:
        _refuse_to_drop_ratings(prepared)
    if "output" not in roles:
        raise MedreviewError(
            f"Say which columns of {table.name} hold scores (--clinician-score, --judge-score), or which "
            f"holds the outputs (--column output=NAME). "
            f"Its columns are: {listing(prepared.outline.offered, 40)}."
        )
    prepared.notices += _about_unused(request, _FOR_SCORES, f"{table.name} holds outputs and no scores")
    used = [role for role in OUTPUT_ROLES if role in roles and not (role == "model" and request.model)]
    reading = reading_of(prepared, {roles[role]: ROLES[role].in_words for role in used})
    if not chosen:
        notice = (
            "They get MedDialog's rubric, for one-sentence summaries. For others, choose a task (--task)."
        )
        reading = reading.but(notices=[*reading.notices, f"The outputs come with no rubric. {notice}"])
    runs = read_outputs(table, roles, request, chosen or judging_of(db, "med_dialog"))
    return [_Read(imported, "outputs", reading) for imported in runs]


def _refuse_to_drop_ratings(prepared: Prepared) -> None:
    """Refuse to import only the outputs of a table that seems to hold scores, and suggest the flags.

    The signs are a column of raters, or numbers under the name of a dimension.
    """
    outline, roles = prepared.outline, prepared.roles
    guess = picker.with_suggested_scores(outline, prepared.request)
    entries = [*guess.clinician_scores, *guess.judge_scores]
    may_have_rater = loose_roles(outline.table, roles, ()).get("rater")
    is_rated = any(
        (may_have_rater or hints.dimension_in(score.column) or hints.rater_in(score.column))
        and hints.holds_numbers(outline.table, score.column)
        for score in score_columns.chosen_columns(outline.table, guess)
    )
    if not is_rated and "rater" not in roles and not (entries and "output" not in roles):
        return
    flags = [f"--clinician-score {shlex.quote(entry)}" for entry in guess.clinician_scores]
    flags += [f"--judge-score {shlex.quote(entry)}" for entry in guess.judge_scores]
    rater = roles.get("rater") or may_have_rater
    if guess.clinician_scores and rater and "rater" not in find_roles(outline.table, guess):
        flags.append(f"--column {shlex.quote(f'rater={rater}')}")
    remedy = f"Say which columns hold them ({' '.join(flags) or '--clinician-score, --judge-score'})"
    if "output" in roles:
        remedy += ", or import the outputs alone (--outputs-only)"
    raise MedreviewError(
        f"{prepared.table.name} seems to hold scores. {remedy}. "
        f"Its columns are: {listing(outline.offered, 40)}."
    )


def _read_scores(db: Database, prepared: Prepared, chosen: TaskSpec | None) -> _Read:
    request = prepared.request
    if request.into:
        prepared.notices += _about_unused(request, _FOR_NEW_RUNS, "The run is there already")
        run = run_queries.get_run(db, request.into)
        scores = ScoreTable(prepared, run.task.rubric)
        imported = read_scores.read_for_run(scores, run, output_queries.source_ids(db, run.id))
    else:
        scores = ScoreTable(prepared, chosen.rubric if chosen else None)
        imported = read_scores.read_as_new_run(scores, chosen)
    if request.kind and (column := prepared.roles.get("kind")):
        if request.kind not in scores.kinds():
            raise MedreviewError(
                f"By the column {column}, no score is a {request.kind}'s. Leave out who scored (--kind), "
                "or do not use that column (--column kind=)."
            )
        prepared.notices += _about_unused(request, {"kind": _FOR_SCORES["kind"]}, f"{column} says who scored")
    return _Read(imported, "scores", reading_of(prepared, scores.uses()))


def _about_unused(request: ImportRequest, settings: dict[str, str], reason: str) -> list[str]:
    """Of `settings`, those that were given get a notice if they are harmless, and are otherwise refused."""
    given = request.model_dump(exclude_defaults=True)
    unused = {setting: words for setting, words in settings.items() if setting in given}
    if refused := [words for setting, words in unused.items() if setting not in _HARMLESS]:
        raise MedreviewError(f"{reason}, so this would have no effect: {listing(refused)}. Leave it out.")
    return [f"{reason}, so this has no effect: {listing(unused.values())}."] if unused else []
