"""The scores in a table, long (a row a score) or wide (a column a dimension), by output and rater."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from medreview.errors import MedreviewError
from medreview.exchange.imports.request import ImportRequest
from medreview.records import PANEL, TUNED, Rubric
from medreview.tables.numerals import parse_number
from medreview.tables.table import Table, fold
from medreview.text import listing

T = TypeVar("T")

_KINDS = {
    "human": "human",
    "clinician": "human",
    "judge": "judge",
    "llm": "judge",
    "adjudication": "adjudication",
}
_FLAGS = ("harm", "disputed", "blind")
# Read only in our own export: elsewhere, a column with one of these names may mean anything.
_OWN = (
    *("status", "skip_reason", "revision", "counted", "selection", "seconds", "created", "on_panel"),
    *("task", "scale", "unsafe_at", "higher_is_better", "output_status", "task_reward", "definition"),
    "taught",
)

# An output's name in the table, the kind of rater, the rater, and the revision.
Key = tuple[str, str, str, int]


@dataclass(slots=True)
class RaterScores:
    """One rater's scores for one output, and the rows that they came from. Both are by dimension."""

    scores: dict[str, float] = field(default_factory=dict)
    rows: dict[str, int] = field(default_factory=dict)

    @property
    def row(self) -> int:
        return next(iter(self.rows.values()))


class _Series(NamedTuple):
    """A column of scores, with who gave each and on what."""

    column: str
    kinds: list[str]
    raters: list[str]
    dimensions: list[str]


class ScoreTable:
    """Dimensions and raters that differ only in case or spacing are one, under their first spelling."""

    def __init__(
        self, table: Table, roles: dict[str, str], request: ImportRequest, known: Rubric | None
    ) -> None:
        _require_roles(table, roles, request)
        self.table, self.request = table, request
        self.is_own = bool(table.find("output_status") and table.find("higher_is_better"))
        taken = {None, *roles.values(), *map(table.find, request.score_columns)}
        further = {name: table.find(name) for name in (_FLAGS + _OWN if self.is_own else _FLAGS)}
        self.columns = roles | {
            name: found for name, found in further.items() if found and found not in taken
        }
        self._dimensions = {_dimension_key(d.name): d.name for d in known.dimensions} if known else {}
        self._raters: dict[str, str] = {}
        self.items = self.values("item_id", _required)
        self._series = self._wide() if request.score_columns else [self._long()]

    def values(self, name: str, parse: Callable[[str], T]) -> list[T]:
        """The column of a role or of one of the further names, blank where there is none."""
        return self.table.values(self.columns.get(name), parse)

    def where(self, row: int, name: str) -> str:
        return self.table.where(row, self.columns.get(name))

    def dimension_rows(self) -> dict[str, int]:
        """Each dimension, with the first row that scores it."""
        return {
            name: series.dimensions.index(name)
            for series in self._series
            for name in dict.fromkeys(series.dimensions)
        }

    def entries(self, rubric: Rubric) -> dict[Key, RaterScores]:
        scales = {dimension.name: dimension.scale for dimension in rubric.dimensions}
        entries = defaultdict[Key, RaterScores](RaterScores)
        revisions = self.values("revision", _revision)
        for column, kinds, raters, dimensions in self._series:
            scores = self.table.values(column, parse_number)
            keys = zip(self.items, kinds, raters, revisions, strict=True)
            for row, (key, dimension, score) in enumerate(zip(keys, dimensions, scores, strict=True)):
                if dimension not in scales:
                    raise MedreviewError(
                        f"{self.table.where(row, self.columns.get('dimension', column))}: the rubric has no "
                        f"dimension {dimension!r}. Use one of {listing(scales)}."
                    )
                if score is None and not raters[row]:
                    continue
                entry, (low, high) = entries[key], scales[dimension]
                entry.rows.setdefault(dimension, row)
                if score is None:
                    continue
                if not raters[row]:
                    raise MedreviewError(
                        f"{self.where(row, 'rater')}: the cell is empty. Say who gave the score."
                    )
                if not low <= score <= high:
                    raise MedreviewError(
                        f"{self.table.where(row, column)}: {score:g} is outside the scale, {low} to {high}. "
                        "Mend the score, or give the right scale (--scale LOW-HIGH)."
                    )
                # A wide table repeats a judge's scores on each clinician's row, so only a clash is wrong.
                if entry.scores.setdefault(dimension, score) != score:
                    raise MedreviewError(
                        f"{self.table.where(row, column)}: {raters[row]} already gave {self.items[row]!r} "
                        f"{entry.scores[dimension]:g} on {dimension}. "
                        "Keep one score, or check the id and rater columns."
                    )
        if taken := {rater for _, kind, rater, _ in entries if kind == "judge"} & {PANEL, TUNED}:
            raise MedreviewError(
                f"{self.table.name} has a judge called {min(taken)}, which names the judges' mean. Rename it."
            )
        return entries

    def _long(self) -> _Series:
        return _Series(self.columns["score"], *self._own_raters(), self.values("dimension", self._dimension))

    def _wide(self) -> list[_Series]:
        rows, series = len(self.table.rows), list[_Series]()
        for entry in self.request.clinician_scores:
            column, rater, dimension = self._split(entry)
            who = (["human"] * rows, [self._rater(rater)] * rows) if rater else self._own_raters()
            series.append(_Series(column, *who, [self._dimension(dimension or column)] * rows))
        known = sorted(self._dimensions.values(), key=len, reverse=True)
        for entry in self.request.judge_scores:
            column, judge, dimension = self._split(entry)
            if any(column == other.column for other in series):
                raise MedreviewError(
                    f"The column {column} is chosen twice. It holds a clinician's scores or a judge's."
                )
            if not dimension:
                judge, dimension = _take_apart(column, known)
            judges = [self._rater(judge or "judge")] * rows
            series.append(_Series(column, ["judge"] * rows, judges, [self._dimension(dimension)] * rows))
        return series

    def _own_raters(self) -> tuple[list[str], list[str]]:
        """The kind and the name of each row's rater."""
        if "kind" in self.columns:
            kinds = self.values("kind", _kind)
        else:
            kinds = [self.request.kind or "human"] * len(self.table.rows)
        return kinds, self.values("rater", self._rater) if "rater" in self.columns else kinds

    def _split(self, entry: str) -> tuple[str, str, str]:
        """The column, the rater and the dimension in COLUMN=RATER:DIMENSION."""
        column, _, meaning = (entry, "", "") if entry in self.table.columns else entry.partition("=")
        rater, _, dimension = meaning.rpartition(":")
        return self.table.require(column), rater.strip(), dimension.strip()

    def _dimension(self, text: str) -> str:
        return self._dimensions.setdefault(_dimension_key(text), _required(text))

    def _rater(self, text: str) -> str:
        return self._raters.setdefault(unicodedata.normalize("NFKC", _name(text)).casefold(), _name(text))


_NEEDED_ROLES = {
    "item_id": "the id of the output",
    "dimension": "the dimension",
    "rater": "the rater",
    "score": "the score",
    "kind": "human or judge",
}


def _require_roles(table: Table, roles: dict[str, str], request: ImportRequest) -> None:
    needed = ["item_id"]
    if not request.score_columns:
        needed += ["dimension", "rater", "score"] if request.kind else ["dimension", "rater", "score", "kind"]
    if missing := [role for role in needed if role not in roles]:
        flags = " ".join(f"--column {role}=COLUMN" for role in missing)
        remedy = "Add it, or say who scored (--kind)" if missing == ["kind"] else f"Say which it is ({flags})"
        raise MedreviewError(
            f"{table.name} has no column for {listing(_NEEDED_ROLES[role] for role in missing)}. {remedy}. "
            f"Its columns are: {listing(table.columns)}."
        )


def _dimension_key(name: str) -> str:
    return fold(name).rstrip(".:")


def _name(text: str) -> str:
    return unicodedata.normalize("NFC", " ".join(text.split()))


def _required(text: str) -> str:
    if not text.strip():
        raise ValueError("the cell is empty. Fill it in, or delete the row.")
    return _name(text)


def _revision(text: str) -> int:
    if not 0 <= (number := parse_number(text) or 0) <= 10**6 or number % 1:
        raise ValueError(
            f'"{text[:40]}" is no revision. Write a small whole number, or leave the cell empty.'
        )
    return int(number)


def _kind(text: str) -> str:
    if fold(text) not in _KINDS:
        raise ValueError(f'"{text[:40]}" is no kind of rater. Write human or judge.')
    return _KINDS[fold(text)]


def _take_apart(column: str, dimensions: list[str]) -> tuple[str, str]:
    """`llm_accuracy` is the judge `llm` on `accuracy`, where that is a dimension."""
    for dimension in dimensions:
        words = r"[\s_-]*".join(map(re.escape, re.split(r"[\s_-]+", dimension)))
        parts = re.split(rf"(?<![^\W_]){words}(?![^\W_])", column, maxsplit=1, flags=re.I)
        if len(parts) == 2:
            return "".join(parts).strip(" _-.:()"), dimension
    if dimensions:
        raise MedreviewError(
            f"The name of the judge's column {column} holds none of the dimensions ({listing(dimensions)}). "
            f"Say which it scores, as {column}=JUDGE:DIMENSION."
        )
    return "", column
