"""Which items of two runs are the same item.

The same input is the same item, whatever its spacing, and whether it was imported or run here. This is
worked out whenever it is needed, so it holds for runs that any release has stored.

A file's own ids and groups mean something only inside that file: any two sheets are numbered from 1. So they
pair the models of one import, but they pair two runs only if the user says that they mean the same, and then
only where an input is missing. Two different inputs are never one item.

An input may come several times in a run. Its copies are then told apart by their references and
subsets, as far as the other run has the same ones, and then by groups that mean the same in both. Those that
cannot be told apart are paired as a whole.

Example. One run has the input Q with the references A and B. Against a run that has Q with A, only the first
is shared. Against a run that has Q with no reference, both are, and their mean is what is compared.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

from scipy.cluster.hierarchy import DisjointSet

from medreview.records import Run, output_id
from medreview.store import run_queries
from medreview.store.database import Database
from medreview.store.run_queries import ItemNames
from medreview.text import digest

# One of an item's names. An empty one matches nothing.
NameOf = Callable[[ItemNames], str]


class Match(NamedTuple):
    """One item, as each run has it. A side has several where its run repeats the input."""

    first: list[ItemNames]
    second: list[ItemNames]

    @property
    def size(self) -> int:
        return min(len(self.first), len(self.second))

    @property
    def has_one_reference(self) -> bool:
        return {item.reference for item in self.first} == {item.reference for item in self.second}

    @property
    def lacks_an_input(self) -> bool:
        return not any(item.input for item in self.first) or not any(item.input for item in self.second)


class Matches(NamedTuple):
    certain: list[Match]
    # These hold only if the two runs' ids mean the same.
    by_id: list[Match]


def match_items(
    first: Run,
    second: Run,
    first_items: Sequence[ItemNames],
    second_items: Sequence[ItemNames],
    *,
    same_ids: bool = False,
) -> Matches:
    are_two_imports = _is_imported(first) and _is_imported(second) and first.id != second.id
    by_group = ["dialogue"] if same_ids or not are_two_imports else []
    left = _Unmatched(list(first_items), list(second_items), ["reference", "subset", *by_group])
    certain = []
    if first.id == second.id:
        certain += left.match(_dialogue, _dialogue, then_by=["input"])
    certain += left.match(_input, _input)

    # A task's input may be a prompt that is built around the data. The dialogue of an item that was run here
    # is then the digest of the data alone, and an export keeps it, even one without texts.
    certain += left.match(_input, _dialogue) + left.match(_dialogue, _input)
    # With an answer key, one question with other options is another item. Only its key shows that.
    has_answer_keys = first.task.has_answer_key and second.task.has_answer_key
    has_inputs = any(map(_input, first_items)) and any(map(_input, second_items))
    if not (_is_imported(first) and _is_imported(second)) and not (has_answer_keys and has_inputs):
        certain += left.match(_dialogue, _dialogue)
    certain += left.match(_key, _key)

    # Exported scores have the ids of their run's outputs, which no other run has.
    certain += left.match(_source_id, lambda item: output_id(second.id, item.position, 0))
    certain += left.match(lambda item: output_id(first.id, item.position, 0), _source_id)

    if first.id == second.id:
        return Matches(certain, [])
    # Without a group or an input, an item's dialogue is the digest of its id.
    by_id = left.match(_dialogue, _dialogue, then_by=["source_id"]) or left.match(_source_id, _source_id)
    return Matches(certain, [match for match in by_id if match.lacks_an_input])


class Dialogues:
    """The dialogues of several runs. Two that have an item in common are one, whatever their names."""

    def __init__(self) -> None:
        self._sets = DisjointSet()

    def add(self, run: Run, items: Sequence[ItemNames]) -> None:
        for item in items:
            self._sets.add(_Dialogue.of(run, item))

    def join(self, first: Run, second: Run, matches: list[Match]) -> None:
        for match in matches:
            members = [_Dialogue.of(first, item) for item in match.first]
            members += [_Dialogue.of(second, item) for item in match.second]
            for member in members[1:]:
                self._sets.merge(members[0], member)

    def names(self, run: Run, items: Sequence[ItemNames]) -> dict[int, str]:
        """By each item's position. A dialogue keeps one of its names, unless another has that name too."""
        leaders = [(min(members), members) for members in self._sets.subsets()]
        uses = Counter(leader.name for leader, _ in leaders)
        name_of = {
            member: leader.name if uses[leader.name] == 1 else digest(*leader)
            for leader, members in leaders
            for member in members
        }
        return {item.position: name_of[_Dialogue.of(run, item)] for item in items}


def shared_dialogues(db: Database, runs: list[Run]) -> dict[str, dict[int, str]]:
    """For each run's id, each item's dialogue by its position, under names that hold in all of the runs."""
    items = {run.id: run_queries.item_names(db, run.id) for run in runs}
    dialogues = Dialogues()
    for run in runs:
        dialogues.add(run, items[run.id])
    for first, second in combinations(runs, 2):
        dialogues.join(first, second, match_items(first, second, items[first.id], items[second.id]).certain)
    return {run.id: dialogues.names(run, items[run.id]) for run in runs}


class _Dialogue(NamedTuple):
    # The import within which the name holds. Empty for a run made here, whose names are digests.
    within: str
    name: str

    @staticmethod
    def of(run: Run, item: ItemNames) -> "_Dialogue":
        return _Dialogue(run.id if _is_imported(run) else "", item.dialogue)


@dataclass
class _Unmatched:
    first: list[ItemNames]
    second: list[ItemNames]
    # The fields that tell apart items of the same name, unless `match` is given others.
    then_by: Sequence[str]

    def match(self, of_first: NameOf, of_second: NameOf, then_by: Sequence[str] = ()) -> list[Match]:
        """Take out the items whose name both runs have. `then_by` tells apart those of one name."""
        matches = _grouped(Match(self.first, self.second), of_first, of_second)
        names = {of_first(match.first[0]) for match in matches}
        self.first = [item for item in self.first if of_first(item) not in names]
        self.second = [item for item in self.second if of_second(item) not in names]
        for field in then_by or self.then_by:
            matches = [part for match in matches for part in _told_apart(match, field)]
        return matches


def _told_apart(match: Match, field: str) -> list[Match]:
    if len(match.first) == len(match.second) == 1:
        return [match]

    def name_of(item: ItemNames) -> str:
        # Having no reference or no subset tells a copy apart too, so this is never empty.
        return f"{field} {getattr(item, field)}"

    return _grouped(match, name_of, name_of) or [match]


def _grouped(items: Match, of_first: NameOf, of_second: NameOf) -> list[Match]:
    by_name: dict[str, Match] = defaultdict(lambda: Match([], []))
    for item in items.first:
        by_name[of_first(item)].first.append(item)
    for item in items.second:
        by_name[of_second(item)].second.append(item)
    return [match for name, match in by_name.items() if name and match.size]


def _is_imported(run: Run) -> bool:
    return run.writer.kind == "imported"


def _input(item: ItemNames) -> str:
    return item.input


def _dialogue(item: ItemNames) -> str:
    return item.dialogue


def _source_id(item: ItemNames) -> str:
    return item.source_id


def _key(item: ItemNames) -> str:
    """The key of an item without an input is made from its id, and so proves nothing."""
    return item.key if item.input else ""
