"""What each column of a table is, by what the user said or else by its header."""

from collections.abc import Collection
from typing import NamedTuple

from medreview.errors import MedreviewError
from medreview.exchange.imports import hints
from medreview.exchange.imports.request import ImportRequest
from medreview.tables.nested import column_of, last_name
from medreview.tables.table import Table, fold
from medreview.text import listing


class ColumnRole(NamedTuple):
    in_words: str
    # Headers that always mean this role, the surest first.
    headers: tuple[str, ...]
    # Headers that often mean something else. They count only where the table cannot be read without them.
    loose_headers: tuple[str, ...] = ()


ROLES = {
    "item_id": ColumnRole(
        "the id of the output",
        ("item_id", "output_id", "entry_id", "id"),
        ("trace_id", "case_id", "case", "note_id", "summary_id", "encounter_id", "item", "record_id"),
    ),
    "rater": ColumnRole(
        "the rater",
        ("rater", "annotator", "reviewer", "clinician", "username"),
        (
            *("rater_id", "rater_name", "your_name", "completed_by", "author", "author_user_name"),
            *("author_user_id", "doctor", "physician", "email_address", "email"),
        ),
    ),
    "kind": ColumnRole("human or judge", ("kind",), ("rater_type", "source")),
    "dimension": ColumnRole("the dimension", ("dimension", "criterion"), ("metric", "name")),
    "score": ColumnRole("the score", ("score",), ("value",)),
    "input": ColumnRole(
        "the input",
        ("input", "conversation", "dialogue", "src", "question", "prompt"),
        ("dialogues", "transcript", "messages"),
    ),
    "output": ColumnRole(
        "the output",
        ("output", "automatic summary", "completion", "response", "prediction", "summary"),
        ("model_output", "generated_note", "note"),
    ),
    "reference": ColumnRole(
        "the reference",
        ("reference", "reference summary", "reference_response", "tgt"),
        ("reference_summaries", "reference_note", "gold"),
    ),
    "group": ColumnRole("the id of the dialogue", ("group",)),
    "subset": ColumnRole("the subset", ("subset",)),
    "model": ColumnRole("the model", ("model",), ("model_name", "model_key", "vendor")),
    "comment": ColumnRole("the comment", ("comment", "comments", "explanation")),
    "harm": ColumnRole("the flag for harm", ("harm",)),
}
USUAL_HEADERS = [header for role in ROLES.values() for header in role.headers]
# What only a table with a row a score has.
LONG_ROLES = ("dimension", "score", "kind")


def find_roles(table: Table, request: ImportRequest, scores: Collection[str] = ()) -> dict[str, str]:
    """The column of each role that has one. A column of `scores` has no role, whatever its header."""
    if unknown := [role for role in request.columns if role not in ROLES]:
        raise MedreviewError(f"A column cannot be the {unknown[0]!r}. Use one of {listing(ROLES)}.")
    roles = {role: table.require(column) for role, column in request.columns.items() if column}
    taken = {None, *roles.values(), *scores}
    for name, role in ROLES.items():
        free = (header for header in map(table.find, role.headers) if header not in taken)
        if name not in request.columns and (column := next(free, None)):
            roles[name] = column
    if missing_roles(roles, request):
        roles |= _needed_loose_roles(table, request, roles, scores)
    if "harm" not in roles and "harm" not in request.columns:
        flags = [c for c in _free(table, roles, scores) if _is_the_harm_flag(table, c, scores)]
        if len(flags) == 1:
            roles["harm"] = flags[0]
    # An export of scores may give each score an id of its own, beside that of the trace that was scored.
    trace, own = table.find("trace_id"), roles.get("item_id", "")
    may_be_a_scores_id = fold(own) == "id" and is_long(roles, request) and "item_id" not in request.columns
    if trace and may_be_a_scores_id and _repeats(table, trace) and not _repeats(table, own):
        roles["item_id"] = trace
    return roles


def _repeats(table: Table, column: str) -> bool:
    filled = [row[column] for row in table.rows if row[column]]
    return len(set(filled)) < len(filled)


def _is_the_harm_flag(table: Table, column: str, scores: Collection[str]) -> bool:
    """A path counts by its last name if it lies beside a clinician's score, as `guard.unsafe` does not."""
    parent, _, name = column.rpartition(".")
    is_beside = parent and not hints.names_a_judge(parent) and any(s.startswith(f"{parent}.") for s in scores)
    return hints.asks_about_harm(name if is_beside else column) and hints.is_flag(table, column)


def guessed_roles(roles: dict[str, str], request: ImportRequest) -> dict[str, str]:
    """Those that neither the user nor a sure header has given."""
    return {
        role: column
        for role, column in roles.items()
        if role not in request.columns and fold(column) not in map(fold, ROLES[role].headers)
    }


def rivals_of_output(table: Table, offered: list[str], roles: dict[str, str]) -> list[str]:
    """The texts with no role that could as well be the output: a `note` may be the doctor's own."""
    free = [column for column in offered if not column_of(column, roles.values())]
    return [column for column in free if hints.is_text_like(table, column, roles["output"])]


def sign_of_ratings(table: Table) -> str | None:
    """A column that no saved run has, though the table may have a saved run's prompt and completion."""
    return table.find(*ROLES["rater"].headers, "raters", "ratings", "annotations")


def is_long(roles: Collection[str], request: ImportRequest) -> bool:
    return not request.is_wide and not request.outputs_only and ("dimension" in roles or "score" in roles)


def missing_roles(roles: Collection[str], request: ImportRequest) -> list[str]:
    """Those without which the table cannot be read."""
    if request.is_wide:
        needed = ["item_id"]
    elif is_long(roles, request):
        needed = ["item_id", "dimension", "rater", "score", *([] if request.kind else ["kind"])]
    else:
        needed = ["input", "output"]
    return [role for role in needed if role not in roles]


def loose_roles(table: Table, roles: dict[str, str], scores: Collection[str]) -> dict[str, str]:
    """For each role that has no column, one that might be it. A path counts by its last name."""
    free = {fold(last_name(column)): column for column in reversed(_free(table, roles, scores))}
    found = {}
    for name, role in ROLES.items():
        headers = [fold(header) for header in (*role.headers, *role.loose_headers) if fold(header) in free]
        if name not in roles and headers:
            found[name] = free[headers[0]]
    return found


def _needed_loose_roles(
    table: Table, request: ImportRequest, roles: dict[str, str], scores: Collection[str]
) -> dict[str, str]:
    loose = {r: column for r, column in loose_roles(table, roles, scores).items() if r not in request.columns}
    loose.pop("harm", None)  # Whose flag a path such as `guard.harm` holds is not known.
    # Alone, `name`, `value` or `source` may be anything.
    if request.is_wide or not {"dimension", "score"} <= {*roles, *loose}:
        return {role: column for role, column in loose.items() if role not in LONG_ROLES}
    if request.kind:
        loose.pop("kind", None)
    return loose


def _free(table: Table, roles: dict[str, str], scores: Collection[str]) -> list[str]:
    return [column for column in table.columns if column not in scores and column not in roles.values()]
