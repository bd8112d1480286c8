"""The scores in a table, long (a row a score) or wide (a column a dimension), by output and rater."""

import shlex
import unicodedata
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from medreview.errors import MedreviewError
from medreview.exchange.imports import hints, score_columns
from medreview.exchange.imports.preparing import Prepared
from medreview.exchange.imports.roles import ROLES
from medreview.exchange.imports.score_columns import ScoreColumn
from medreview.priority import giving_way
from medreview.records import PANEL, TUNED, Rubric, dimension_key
from medreview.tables.numerals import is_number, parse_number, parse_score
from medreview.tables.table import fold
from medreview.text import count, listing

T = TypeVar("T")

_KINDS = {
    "human": "human",
    "clinician": "human",
    "annotation": "human",
    "judge": "judge",
    "eval": "judge",
    "llm": "judge",
    "adjudication": "adjudication",
}
_FLAGS = ("disputed", "blind")
# The roles that describe an output. They are not read when scores are added to a stored run.
ABOUT_OUTPUTS = ("input", "output", "reference", "group", "subset", "model")
# Read only in our own export: elsewhere, a column with one of these names may mean anything.
_EXPORT_COLUMNS = (
    *("status", "skip_reason", "revision", "counted", "selection", "seconds", "created", "on_panel"),
    *("task", "scale", "unsafe_at", "higher_is_better", "output_status", "task_reward", "definition"),
    "taught",
)

# An output's name in the table, the kind of rater, the rater, and the revision.
EntryKey = tuple[str, str, str, int]


@dataclass(slots=True)
class RaterScores:
    """One rater's scores for one output, and the rows that they came from. Both are by dimension."""

    scores: dict[str, float] = field(default_factory=dict)
    rows: dict[str, int] = field(default_factory=dict)
    # Each dimension that is scored again, with that row. The row may have a comment or a flag of its own.
    further_rows: list[tuple[str, int]] = field(default_factory=list)

    @property
    def row(self) -> int:
        return next(iter(self.rows.values()))

    @property
    def all_rows(self) -> list[int]:
        return [*self.rows.values(), *(row for _, row in self.further_rows)]


class _Series(NamedTuple):
    """A column of scores, with who gave each and on what."""

    column: str
    kinds: list[str]
    raters: list[str]
    dimensions: list[str]


class ScoreTable:
    """Dimensions and raters that differ only in how they are typed are one, under their first spelling."""

    def __init__(self, prepared: Prepared, known: Rubric | None) -> None:
        self.table, self.request, self.notices = prepared.table, prepared.request, prepared.notices
        self.is_own_export = prepared.is_own_export
        self._roles = dict(prepared.roles)
        if self.request.is_wide:
            self._roles = {role: c for role, c in self._roles.items() if role not in ("dimension", "score")}
        taken = {None, *prepared.roles.values(), *(score.column for score in prepared.scores)}
        further = {
            name: self.table.find(name)
            for name in (_FLAGS + _EXPORT_COLUMNS if self.is_own_export else _FLAGS)
        }
        self.columns = self._roles | {
            name: found for name, found in further.items() if found and found not in taken
        }
        self._dimensions = {_typed_key(d.name): d.name for d in known.dimensions} if known else {}
        self._raters: dict[str, str] = {}
        self.items = self.values("item_id", _required)
        self._scores = score_columns.completed(
            prepared.scores,
            self._dimensions.values(),
            prepared.outline.paths,
            has_rater="rater" in self._roles,
        )
        self._series = [self._wide(score) for score in self._scores] or [self._long()]
        self.personal = self._personal_columns([c for c in self.table.columns if c not in taken])
        self._point_out_hidden_raters()
        self._point_out_labels()

    def uses(self) -> dict[str, str]:
        """What each column that is read is taken to be."""
        uses = dict.fromkeys(self.table.columns, "as medreview exported it") if self.is_own_export else {}
        for name, column in self.columns.items():
            if name in ABOUT_OUTPUTS and self.request.into:
                continue
            if name in ROLES or name in _FLAGS:
                uses[column] = ROLES[name].in_words if name in ROLES else f"whether the rating is {name}"
        for score in self._scores:
            who = f"the judge {score.rater}" if score.is_judge else score.rater or "clinicians"
            uses[score.column] = f"scores of {self._dimension(score.dimension)}, by {who}"
        for (rater, role), column in self.personal.items():
            uses[column] = f"{ROLES[role].in_words} of {rater}"
        return uses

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

    def kinds(self) -> set[str]:
        return {kind for series in self._series for kind in series.kinds}

    def with_clinicians_fractions(self) -> set[str]:
        """The dimensions on which a clinician's score is no whole number."""
        return {
            dimension
            for column, kinds, _, dimensions in self._series
            for kind, dimension, score in zip(kinds, dimensions, self._scores_in(column), strict=True)
            if kind != "judge" and (score or 0) % 1
        }

    def entries(self, rubric: Rubric) -> dict[EntryKey, RaterScores]:
        scales = {dimension.name: dimension.scale for dimension in rubric.dimensions}
        entries = defaultdict[EntryKey, RaterScores](RaterScores)
        revisions, replaced = self.values("revision", _revision), 0
        for column, kinds, raters, dimensions in self._series:
            scores = self._scores_in(column)
            keys = giving_way(zip(self.items, kinds, raters, revisions, strict=True))
            for row, (key, dimension, score) in enumerate(zip(keys, dimensions, scores, strict=True)):
                if dimension not in scales:
                    raise MedreviewError(
                        f"{self.table.where(row, self.columns.get('dimension', column))}: the rubric has no "
                        f"dimension {dimension!r}. Use one of {listing(scales)}."
                    )
                if score is None and not raters[row]:
                    continue
                entry = entries[key]
                if entry.rows.setdefault(dimension, row) != row:
                    entry.further_rows.append((dimension, row))
                if score is None:
                    continue
                self._check(row, column, raters[row], score, dimension, scales)
                # A wide table repeats a judge's scores on each clinician's row, so only a clash is wrong.
                if entry.scores.setdefault(dimension, score) == score:
                    continue
                if not self.request.keep_last:
                    raise MedreviewError(
                        f"{self.table.where(row, column)}: {raters[row]} already gave {self.items[row]!r} "
                        f"{entry.scores[dimension]:g} on {dimension}. Check the id and rater columns. "
                        "If it was scored twice, keep one score, or let the last count (--keep-last)."
                    )
                entry.scores[dimension] = score
                replaced += 1
        if replaced:
            self.notices.append(
                f"Replaced by a lower row of the same rater: {count(replaced, 'score')}. "
                "The comments and flags of both rows are kept."
            )
        if taken := {rater for _, kind, rater, _ in entries if kind == "judge"} & {PANEL, TUNED}:
            raise MedreviewError(
                f"{self.table.name} has a judge called {min(taken)}, which names the judges' mean. Rename it."
            )
        return entries

    def _scores_in(self, column: str) -> list[float | None]:
        """A refusal names all the words in the column, so that they can be mapped in one go."""
        try:
            return self.table.values(column, mappable(parse_score, column))
        except MedreviewError as error:
            words = [
                text for text in dict.fromkeys(self.table.values(column, str.strip)) if not _is_score(text)
            ]
            if len(words) < 2:
                raise
            others = listing((f'"{text[:40]}"' for text in words[1:]), 10)
            raise MedreviewError(f"{error} The same goes for {others}.") from None

    def _check(
        self,
        row: int,
        column: str,
        rater: str,
        score: float,
        dimension: str,
        scales: dict[str, tuple[int, int]],
    ) -> None:
        low, high = scales[dimension]
        if not rater:
            raise MedreviewError(f"{self.where(row, 'rater')}: the cell is empty. Say who gave the score.")
        if not low <= score <= high:
            own_scale = f" If {dimension} has a scale of its own, {self.how_to_set_apart()}."
            raise MedreviewError(
                f"{self.table.where(row, column)}: {score:g} is outside the scale, {low} to {high}. "
                "Mend the score, or give the right scale (--scale LOW-HIGH). "
                f"If it is a code for no score, replace it with nothing (--map '*:{score:g}=')."
                + (own_scale if len(scales) > 1 else "")
            )

    def how_to_set_apart(self) -> str:
        """The remedy for a dimension that is not on the others' scale."""
        remedy = "take the rubric from a task that gives each its own (--task)"
        if "dimension" not in self.columns:
            return remedy
        return f"{remedy}, or name the dimensions to keep (--only {self.columns['dimension']}=DIMENSION)"

    def _long(self) -> _Series:
        return _Series(
            self.columns["score"], *self._raters_by_row(), self.values("dimension", self._dimension)
        )

    def _wide(self, score: ScoreColumn) -> _Series:
        rows = len(self.table.rows)
        dimensions = [self._dimension(score.dimension)] * rows
        if not score.rater:
            return _Series(score.column, *self._raters_by_row(), dimensions)
        kind = "judge" if score.is_judge else "human"
        return _Series(score.column, [kind] * rows, [self._rater(score.rater)] * rows, dimensions)

    def _raters_by_row(self) -> tuple[list[str], list[str]]:
        """The kind and the name of each row's rater."""
        if "kind" in self.columns:
            kinds = self.values("kind", mappable(_kind, self.columns["kind"]))
        else:
            kinds = [self.request.kind or "human"] * len(self.table.rows)
        if "rater" not in self.columns:
            return kinds, kinds
        rows = list(zip(kinds, self.values("rater", self._rater), strict=True))
        # Where no judge has a name, there is one judge. Beside named ones, a blank may be a slip.
        unnamed = "" if any(name for kind, name in rows if kind == "judge") else "judge"
        return kinds, [name or (unnamed if kind == "judge" else "") for kind, name in rows]

    def _personal_columns(self, free: list[str]) -> dict[tuple[str, str], str]:
        """Such as `R1 Harm` beside `R1 Accuracy`, by rater and role."""
        personal = {}
        raters = {self._rater(score.rater) for score in self._scores if score.rater and not score.is_judge}
        for column in free:
            for rater in raters:
                before, name, after = f" {hints.words_of(column)} ".partition(f" {hints.words_of(rater)} ")
                if not name:
                    continue
                if hints.asks_about_harm(f"{before} {after}") and hints.is_flag(self.table, column):
                    personal[rater, "harm"] = column
                elif "comment" in hints.words_of(column):
                    personal[rater, "comment"] = column
        return personal

    def _point_out_hidden_raters(self) -> None:
        unnamed = [score.column for score in self._scores if not score.rater]
        if "rater" in self.columns or (self._scores and not unnamed):
            return
        notice = "No column names the rater, so all the clinicians' scores are taken to be one person's."
        if not self._scores:
            notice = (
                "No column names the raters, so there is taken to be one clinician and one judge at most."
            )
        elif score_columns.shared_dimensions(unnamed):
            notice += " If each column is one rater's, name it as COLUMN=RATER:DIMENSION."
        elif self.request.more_paths:
            notice += (
                " If each file is one rater's, take the rater from the column file (--column rater=file)."
            )
        self.notices.append(notice)

    def _point_out_labels(self) -> None:
        """A label may say, in words that are not known here, that its point is no score."""
        cells = {row[series.column].strip() for series in self._series for row in self.table.rows}
        labelled = [
            (parse_score(text), text[:60])
            for text in cells
            if not is_number(text) and _is_score(text) and parse_score(text) is not None
        ]
        if labelled:
            points = listing((f'"{text}"' for _, text in sorted(labelled)), 40)
            self.notices.append(
                f"Read as the number in each: {points}. "
                "If one means that there is no score, replace it with nothing (--map '*:LABEL=')."
            )

    def _dimension(self, text: str) -> str:
        return self._note_respelling(text, self._dimensions.setdefault(_typed_key(text), _required(text)))

    def _rater(self, text: str) -> str:
        key = unicodedata.normalize("NFKC", _name(text)).casefold()
        return self._note_respelling(text, self._raters.setdefault(key, _name(text)))

    def _note_respelling(self, text: str, first: str) -> str:
        if _name(text) != first and (notice := f'"{_name(text)}" is read as "{first}".') not in self.notices:
            self.notices.append(notice)
        return first


def _typed_key(dimension: str) -> str:
    """Full-width letters, as East Asian keyboards type them, spell the same name."""
    return dimension_key(unicodedata.normalize("NFKC", dimension))


def mappable(parse: Callable[[str], T], column: str | None) -> Callable[[str], T]:
    """`parse`, whose refusals also say how to go on without editing the file."""

    def parse_or_advise(text: str) -> T:
        try:
            return parse(text)
        except ValueError as error:
            entry = shlex.quote(f"{column}:{text.strip()[:40]}=VALUE")
            raise ValueError(
                f"{error} The import can replace it, with a value or nothing (--map {entry})."
            ) from None

    return parse_or_advise


def _is_score(text: str) -> bool:
    try:
        parse_score(text)
    except ValueError:
        return False
    return True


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
