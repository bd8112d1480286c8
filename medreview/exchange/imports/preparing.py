"""From tables as they were saved to one table whose columns are understood.

In order: further header rows go, the files are joined, and the columns get their roles. The paths into JSON
that are used become columns. Rows are chosen and values replaced. Last, each output gets one id.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from medreview.errors import MedreviewError
from medreview.exchange.imports import tidying
from medreview.exchange.imports.request import ImportRequest
from medreview.exchange.imports.roles import ROLES, find_roles, is_long, missing_roles
from medreview.exchange.imports.score_columns import ScoreColumn, chosen_columns, split_at_column
from medreview.tables import nested
from medreview.tables.table import Table
from medreview.text import listing

_TEXTS = ("input", "output", "reference")
# The names of the columns that are made here. The brackets keep them from being those of a file.
_OUTPUT_ID, _PLACE = "(output)", "(place in the list)"


@dataclass
class Outline:
    """A table with a column for every path into its JSON, to choose from. It may lack the later rows."""

    table: Table
    paths: list[str]
    # The columns that are known only by the paths into them.
    containers: list[str]

    @property
    def offered(self) -> list[str]:
        return [column for column in self.table.columns if column not in self.containers]


@dataclass
class Prepared:
    table: Table
    outline: Outline
    request: ImportRequest
    # The column of each role. Some columns are made from others, and are not in the user's file.
    roles: dict[str, str]
    scores: list[ScoreColumn]
    notices: list[str]
    # What has been made of columns that have no role.
    uses: dict[str, str] = field(default_factory=dict)

    @property
    def has_scores(self) -> bool:
        return self.request.is_wide or is_long(self.roles, self.request)

    @property
    def is_own_export(self) -> bool:
        return bool(self.table.find("output_status") and self.table.find("higher_is_better"))


def one_table(tables: Sequence[Table], request: ImportRequest, notices: list[str]) -> Table:
    table = tidying.joined([tidying.without_further_headers(t, request, notices) for t in tables])
    if not table.rows:
        raise MedreviewError(f"{table.name} has a header but no rows. Choose a file with data.")
    return table


def outline_of(table: Table, request: ImportRequest) -> Outline:
    by_column = nested.paths_in(table)
    typed = [n for n in request.named_columns if not table.find(n) and nested.column_of(n, table.columns)]
    paths = list(dict.fromkeys([*(path for paths in by_column.values() for path in paths), *typed]))
    sample = table.rearranged(range(min(len(table.rows), nested.SAMPLED_CELLS))) if paths else table
    return Outline(nested.with_paths(sample, paths), paths, [c for c in by_column if c not in paths])


def prepare(tables: Sequence[Table], request: ImportRequest) -> Prepared:
    notices: list[str] = []
    table = one_table(tables, request, notices)
    outline = outline_of(table, request)
    scores = chosen_columns(outline.table, request)
    roles = find_roles(outline.table, request, [score.column for score in scores])
    prepared = Prepared(table, outline, request, roles, scores, notices)
    _open_paths(prepared)
    for entry in request.only:
        prepared.uses[split_at_column(outline.table, entry, "=")[0]] = "to choose the rows"
    prepared.table = tidying.only_wanted_rows(prepared.table, request.only, notices)
    score_columns = [score.column for score in scores] or [roles[r] for r in roles if r == "score"]
    tidying.map_values(prepared.table, request.maps, score_columns, notices)
    for role, unwrap in (("input", nested.as_messages), ("output", nested.last_message)):
        if role in roles and not prepared.is_own_export:
            for row in prepared.table.rows:
                row[roles[role]] = unwrap(row[roles[role]])
    if not prepared.is_own_export and not request.into:
        _settle_names(prepared)
    if prepared.has_scores:
        _require_roles(prepared)
    return prepared


def _open_paths(prepared: Prepared) -> None:
    table, outline, roles = prepared.table, prepared.outline, prepared.roles
    # A text is taken whole, even if it is JSON.
    used = [column for role, column in roles.items() if role not in _TEXTS or column not in table.columns]
    used += [score.column for score in prepared.scores] + prepared.request.named_columns
    whole = {roles[role] for role in _TEXTS if roles.get(role) in table.columns}
    paths = [c for c in (*outline.paths, *outline.containers) if c in used and c not in whole]
    clinicians = [score.column for score in prepared.scores if not score.is_judge and not score.rater]
    aligned = [path for path in paths if path in clinicians or path == roles.get("rater")]
    prepared.table = opened = nested.with_paths(table, paths, aligned)
    for path in paths:
        if path in prepared.request.named_columns and not any(row[path] for row in opened.rows):
            raise MedreviewError(
                f"No row of {table.name} has anything at {path}. "
                f"Its columns are: {listing((c for c in outline.offered if c != path), 40)}."
            )
    if "rater" not in roles and len(opened.rows) > len(table.rows) and aligned:
        places = defaultdict[str, int](int)
        for at, row in enumerate(opened.rows):
            places[opened.where(at)] += 1
            row[_PLACE] = f"rater {places[opened.where(at)]}"
        roles["rater"] = _PLACE
        prepared.notices.append(
            "No column names the raters, so the first entry of every list is taken to be one person's, "
            "the second another's, and so on."
        )


def _settle_names(prepared: Prepared) -> None:
    table, roles, request = prepared.table, prepared.roles, prepared.request
    for role in ("model", "group", "subset"):
        if role in roles and not (role == "model" and request.model):
            tidying.settle_spellings(table, roles[role], request, prepared.notices)
    if not prepared.has_scores:
        return
    if "item_id" in roles:
        who = [roles[role] for role in ("rater", "dimension", "model") if role in roles]
        tidying.settle_spellings(table, roles["item_id"], request, prepared.notices, told_by=who)
        _tell_models_apart(prepared)
    elif "output" in roles:
        _number_by_texts(prepared)


def _tell_models_apart(prepared: Prepared) -> None:
    """Where several models share an id, it is the id of their dialogue."""
    table, roles = prepared.table, prepared.roles
    if "model" not in roles:
        return
    pairs = [(row[roles["item_id"]].strip(), row[roles["model"]].strip()) for row in table.rows]
    named = {(name, model) for name, model in pairs if model}
    if len(named) == len({name for name, _ in named}):
        return
    for at, (row, (name, model)) in enumerate(zip(table.rows, pairs, strict=True)):
        if not name or not model:
            raise MedreviewError(
                f"{table.where(at)} lacks its id or its model. Several models share ids, so fill in both."
            )
        row[_OUTPUT_ID] = f"{name} ({model})"
    prepared.notices.append(
        f"Several models share values of {roles['item_id']}, so an output is known by that and its model."
    )
    roles.setdefault("group", roles["item_id"])
    prepared.uses[roles["item_id"]] = "with the model, the id of the output"
    roles["item_id"] = _OUTPUT_ID


def _number_by_texts(prepared: Prepared) -> None:
    table, roles = prepared.table, prepared.roles
    columns = [roles[role] for role in ("input", "output", "model") if role in roles]
    numbers: dict[tuple[str, ...], int] = {}
    for at, row in enumerate(table.rows):
        if not row[roles["output"]].strip():
            raise MedreviewError(
                f"{table.where(at, roles['output'])} is empty, and no column has the output's id. "
                "Fill it in, or say which column has the id (--column item_id=COLUMN)."
            )
        texts = tuple(" ".join(row[column].split()) for column in columns)
        row[_OUTPUT_ID] = str(numbers.setdefault(texts, len(numbers) + 1))
    roles["item_id"] = _OUTPUT_ID
    prepared.notices.append("No column has the output's id, so rows with the same texts are one output.")


def _require_roles(prepared: Prepared) -> None:
    missing = missing_roles(prepared.roles, prepared.request)
    if prepared.request.columns.get("rater") == "":  # The user has said that there is none.
        missing = [role for role in missing if role != "rater"]
    if missing:
        flags = " ".join(f"--column {role}=COLUMN" for role in missing)
        remedy = "Add it, or say who scored (--kind)" if missing == ["kind"] else f"Say which it is ({flags})"
        if missing == ["rater"]:
            remedy += ", or that there is none (--column rater=)"
        elif "dimension" in missing:
            remedy += ", or choose a column of scores for each dimension (--clinician-score)"
        raise MedreviewError(
            f"{prepared.table.name} has no column for {listing(ROLES[role].in_words for role in missing)}. "
            f"{remedy}. Its columns are: {listing(prepared.outline.offered, 40)}."
        )
