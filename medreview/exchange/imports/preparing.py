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
from medreview.exchange.imports.roles import (
    ROLES,
    find_roles,
    guessed_roles,
    is_long,
    missing_roles,
    rivals_of_output,
)
from medreview.exchange.imports.score_columns import ScoreColumn, chosen_columns, split_at_column
from medreview.tables import nested
from medreview.tables.nested import ColumnUse
from medreview.tables.table import Table
from medreview.text import count, listing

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
    # The roles that rest on a header which often means something else.
    guessed: dict[str, str]
    # What has been made of columns that have no role.
    uses: dict[str, str] = field(default_factory=dict)

    @property
    def has_scores(self) -> bool:
        return self.request.is_wide or is_long(self.roles, self.request)

    @property
    def is_own_export(self) -> bool:
        return bool(self.table.find("output_status") and self.table.find("higher_is_better"))


def one_table(tables: Sequence[Table], request: ImportRequest, notices: list[str]) -> Table:
    table = tidying.joined([tidying.without_further_headers(t, request, notices) for t in tables], request)
    if not table.rows:
        raise MedreviewError(f"{table.name} has a header but no rows. Choose a file with data.")
    return table


def outline_of(table: Table, request: ImportRequest) -> Outline:
    by_column = nested.paths_in(table)
    typed = [n for n in request.named_columns if not table.find(n) and nested.column_of(n, table.columns)]
    paths = list(dict.fromkeys([*(path for paths in by_column.values() for path in paths), *typed]))
    sample = table.rearranged(range(min(len(table.rows), nested.SAMPLED_CELLS))) if paths else table
    opened = nested.with_paths(sample, dict.fromkeys(paths, ColumnUse.NAMED_SCORE))
    return Outline(opened, paths, [c for c in by_column if c not in paths])


def prepare(tables: Sequence[Table], request: ImportRequest) -> Prepared:
    notices: list[str] = []
    table = one_table(tables, request, notices)
    outline = outline_of(table, request)
    scores = chosen_columns(outline.table, request)
    roles = find_roles(outline.table, request, [score.column for score in scores])
    prepared = Prepared(table, outline, request, roles, scores, notices, guessed_roles(roles, request))
    _refuse_to_guess_output(prepared)
    _open_paths(prepared)
    for entry in request.only:
        prepared.uses[split_at_column(outline.table, entry, "=")[0]] = "to choose the rows"
    prepared.table = tidying.only_wanted_rows(prepared.table, request.only, notices)
    score_columns = [score.column for score in scores]
    if not score_columns and "score" in roles:
        score_columns = [roles["score"]]
    tidying.map_values(prepared.table, request.maps, score_columns, notices)
    if not prepared.is_own_export:
        _read_messages(prepared)
    if not prepared.is_own_export and not request.into:
        _settle_names(prepared)
    if prepared.has_scores:
        _require_roles(prepared)
    return prepared


def _refuse_to_guess_output(prepared: Prepared) -> None:
    outline, roles = prepared.outline, prepared.roles
    if "output" not in prepared.guessed or prepared.request.into:
        return
    if rivals := rivals_of_output(outline.table, outline.offered, roles):
        raise MedreviewError(
            f"In {prepared.table.name}, the model's output could be any of "
            f"{listing([roles['output'], *rivals])}. Say which it is (--column output=COLUMN)."
        )


def _read_messages(prepared: Prepared) -> None:
    roles, earlier = prepared.roles, 0
    for row in prepared.table.rows:
        if "input" in roles:
            row[roles["input"]] = nested.as_messages(row[roles["input"]])
        if "output" in roles:
            row[roles["output"]], before = nested.last_reply(row[roles["output"]])
            earlier += before
    if earlier:
        prepared.notices.append(
            f"In {roles['output']}, the assistant's last message is the output. "
            f"Left out: {count(earlier, 'earlier message')}."
        )


def _uses(prepared: Prepared) -> dict[str, ColumnUse]:
    """What each column or path is read for."""
    by_role = {"output": ColumnUse.OUTPUT}
    if prepared.has_scores:
        by_role |= {
            "comment": ColumnUse.COMMENT,
            **dict.fromkeys(("rater", "kind", "harm"), ColumnUse.RATING),
        }
    if is_long(prepared.roles, prepared.request):
        by_role |= {"dimension": ColumnUse.RATING, "score": ColumnUse.SCORE}
    uses = dict.fromkeys(prepared.request.named_columns, ColumnUse.OTHER)
    uses |= {column: by_role.get(role, ColumnUse.OTHER) for role, column in prepared.roles.items()}
    for score in prepared.scores:
        uses[score.column] = ColumnUse.NAMED_SCORE if score.is_judge or score.rater else ColumnUse.SCORE
    return uses


def _open_paths(prepared: Prepared) -> None:
    """Give each path that is used a column. A list of ratings or outputs becomes a row for each entry."""
    table, outline, roles, uses = prepared.table, prepared.outline, prepared.roles, _uses(prepared)
    paths = [column for column in (*outline.paths, *outline.containers) if column in uses]
    if not paths:
        return
    # Plain columns of scores go along, since one score beside a list of raters must be refused.
    wanted = {column: use for column, use in uses.items() if column in paths or use is ColumnUse.SCORE}
    prepared.table = opened = nested.with_paths(table, wanted)
    for path in paths:
        if path in prepared.request.named_columns and not any(row[path] for row in opened.rows):
            raise MedreviewError(
                f"No row of {table.name} has anything at {path}. "
                f"Its columns are: {listing((c for c in outline.offered if c != path), 40)}."
            )
    if len(opened.rows) == len(table.rows):
        return
    if _has_several_outputs_a_row(opened, roles.get("output")):
        prepared.notices.append(f"Each entry of the list in {roles['output']} is taken to be an output.")
    elif "rater" not in roles and prepared.request.is_wide and ColumnUse.SCORE in map(uses.get, paths):
        places = defaultdict[str, int](int)
        for at, row in enumerate(opened.rows):
            places[opened.where(at)] += 1
            row[_PLACE] = f"rater {places[opened.where(at)]}"
        roles["rater"] = _PLACE
        prepared.notices.append(
            "No column names the raters, so the first entry of every list is taken to be one person's, "
            "the second another's, and so on."
        )


def _has_several_outputs_a_row(opened: Table, column: str | None) -> bool:
    if column is None:
        return False
    texts = {(opened.where(at), row[column]) for at, row in enumerate(opened.rows) if row[column]}
    return len(texts) > len({where for where, _ in texts})


def _settle_names(prepared: Prepared) -> None:
    table, roles, request = prepared.table, prepared.roles, prepared.request
    for role in ("model", "group", "subset"):
        if role in roles and not (role == "model" and request.model):
            tidying.settle_spellings(table, roles[role], request, prepared.notices)
    if not prepared.has_scores:
        return
    if "item_id" in roles:
        who = [roles[role] for role in ("rater", "dimension", "model") if role in roles]
        tidying.settle_spellings(table, roles["item_id"], request, prepared.notices, beside=who)
        _tell_models_apart(prepared)
    elif "output" in roles:
        _number_by_texts(prepared)


def _tell_models_apart(prepared: Prepared) -> None:
    """Where several models share an id, know each output by its id and its model.

    The shared id pairs the models' outputs only if no column has the input or the dialogue's id, since each
    model's outputs may have been numbered separately.
    """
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
    if "input" not in roles and "group" not in roles:
        roles["group"] = roles["item_id"]
        prepared.notices.append("No column has the input, so outputs with one id are taken to share theirs.")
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
