"""What Compare sets side by side: whole runs, and the models inside a run that holds several."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from medreview.analysis.evidence import is_own_judge, named_alike, with_names_of
from medreview.records import Run
from medreview.scoring.matrix import ScoreMatrix, codes, matrices_at, revisions_of
from medreview.scoring.pairing import Dialogues, Match, match_items
from medreview.stats.arrays import BoolArray, IntArray
from medreview.store import run_queries
from medreview.store.database import Database
from medreview.store.run_queries import ItemNames
from medreview.text import digest


@dataclass(frozen=True)
class Entrant:
    # The run's own id, where the run has one model.
    id: str
    # No other entrant of the comparison has it.
    name: str
    model: str
    # Of this model's outputs alone.
    matrix: ScoreMatrix
    # Of the whole run.
    run_matrix: ScoreMatrix

    @property
    def run(self) -> Run:
        return self.matrix.run

    @property
    def is_whole_run(self) -> bool:
        return self.matrix is self.run_matrix

    @property
    def own_judges(self) -> list[str]:
        return [judge.name for judge in self.run.panel if is_own_judge(judge, self.run, self.model)]

    def with_judges_named_as_in(self, other: Run) -> "Entrant":
        run = named_alike([other, self.run])[1]
        if run is self.run:
            return self
        whole = with_names_of(run, self.run_matrix)
        own = whole if self.is_whole_run else with_names_of(run, self.matrix)
        return replace(self, matrix=own, run_matrix=whole)


def entrants_of(db: Database, runs: list[Run]) -> list[Entrant]:
    has_one_task = len({run.task.title for run in runs}) == 1
    entrants = []
    for run, matrix in zip(runs, matrices_at(revisions_of(db, runs)), strict=True):
        models = sorted(set(matrix.models.tolist()))
        if len(models) > 1:
            for model in models:
                part = _rows_of(matrix, matrix.models == model)
                entrants.append(Entrant(f"{run.id}-{digest(model)}", model, model, part, matrix))
        else:
            name = run.title.removesuffix(f" on {run.task.title}") if has_one_task else run.title
            entrants.append(Entrant(run.id, name, run.writer.name, matrix, matrix))
    uses = Counter(entrant.name for entrant in entrants)
    return [
        replace(entrant, name=f"{entrant.name} ({entrant.run.id})") if uses[entrant.name] > 1 else entrant
        for entrant in entrants
    ]


def is_entrant_of(entrant_id: str, run_id: str) -> bool:
    return entrant_id == run_id or entrant_id.startswith(f"{run_id}-")


@dataclass(frozen=True)
class Side:
    """One model of a pair."""

    entrant: Entrant
    # Its outputs on the items that the other model has too.
    shared: BoolArray
    # Each output's dialogue, in codes that both sides use.
    dialogues: IntArray

    @property
    def matrix(self) -> ScoreMatrix:
        return self.entrant.matrix

    @property
    def complete(self) -> BoolArray:
        return np.asarray(self.shared & (self.matrix.status == "ok"))

    @property
    def incomplete(self) -> BoolArray:
        return self.shared & ~self.complete


class Pairing:
    """The items that two models share. With `same_ids`, the user says that their runs' ids mean the same.

    A judge of both goes by the first's name for it.
    """

    def __init__(self, db: Database, first: Entrant, second: Entrant, *, same_ids: bool = False) -> None:
        second = second.with_judges_named_as_in(first.run)
        self.first, self.second = first, second
        self._items = _items_of(db, first), _items_of(db, second)
        certain, by_id = match_items(first.run, second.run, *self._items, same_ids=same_ids)
        self.matches: list[Match] = certain + by_id if same_ids else certain
        self.shared_items = sum(match.size for match in self.matches)
        matched = sum(len(match.first) + len(match.second) for match in self.matches)
        self.unshared_items = sum(map(len, self._items)) - matched
        with_ids = sum(match.size for match in by_id)
        self.paired_by_id, self.unpaired_ids = (with_ids, 0) if same_ids else (0, with_ids)
        # What came without its input says nothing of its reference either.
        self.other_references = sum(
            match.size for match in certain if not (match.has_one_reference or match.lacks_an_input)
        )

    @cached_property
    def sides(self) -> tuple[Side, Side]:
        first, second = self.first, self.second
        dialogues = Dialogues()
        dialogues.add(first.run, self._items[0])
        dialogues.add(second.run, self._items[1])
        dialogues.join(first.run, second.run, self.matches)
        names = []
        for entrant, items in zip((first, second), self._items, strict=True):
            name_of = dialogues.names(entrant.run, items)
            names += [name_of[position] for position in entrant.matrix.items.tolist()]
        of_first, of_second = np.split(codes(names), [len(first.matrix.ids)])
        in_first = [item.position for match in self.matches for item in match.first]
        in_second = [item.position for match in self.matches for item in match.second]
        return (
            Side(first, np.isin(first.matrix.items, in_first), of_first),
            Side(second, np.isin(second.matrix.items, in_second), of_second),
        )

    def widest_gaps_first(self) -> list[tuple[str, str]]:
        """For each shared item, an output of each model, in order of the gap between their rewards."""
        first, second = self.first.matrix, self.second.matrix
        pairs = [pair for match in self.matches for pair in zip(match.first, match.second, strict=False)]
        # A matrix is in the order of its items, so this finds each item's first output.
        in_first = np.searchsorted(first.items, [item.position for item, _ in pairs])
        in_second = np.searchsorted(second.items, [item.position for _, item in pairs])
        order = np.argsort(-np.abs(first.rewards[in_first] - second.rewards[in_second]), kind="stable")
        return list(zip(first.ids[in_first[order]], second.ids[in_second[order]], strict=True))


def has_same_items(db: Database, first: Entrant, second: Entrant, *, same_ids: bool) -> bool:
    # Runs made here with the same keys need no look at their texts, which is slow on a long leaderboard.
    is_made_here = "imported" not in (first.run.writer.kind, second.run.writer.kind)
    if first is second or (is_made_here and set(first.matrix.keys) == set(second.matrix.keys)):
        return True
    return not Pairing(db, first, second, same_ids=same_ids).unshared_items


def _items_of(db: Database, entrant: Entrant) -> list[ItemNames]:
    positions = set(entrant.matrix.items.tolist())
    return [item for item in run_queries.item_names(db, entrant.run.id) if item.position in positions]


def _rows_of(matrix: ScoreMatrix, rows: BoolArray) -> ScoreMatrix:
    return ScoreMatrix(
        run=matrix.run,
        ids=matrix.ids[rows],
        items=matrix.items[rows],
        status=matrix.status[rows],
        lengths=matrix.lengths[rows],
        keys=matrix.keys[rows],
        dialogues=matrix.dialogues[rows],
        subsets=matrix.subsets[rows],
        models=matrix.models[rows],
        facts={name: column[rows] for name, column in matrix.facts.items()},
        marks={name: column[rows] for name, column in matrix.marks.items()},
        scores=matrix.scores[rows],
    )
