"""Models against each other, on the items that they share.

Each pair is compared three ways: by reward, by the judges' scores on each dimension, and by the clinicians'.
Only the judges that are on both panels take part. Each of the three is one family of tests across all the
pairs, within which Holm's method adjusts every `p`.
"""

from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import combinations

import numpy as np

from medreview.analysis import likeness
from medreview.analysis.by_clinicians import complete_outputs
from medreview.analysis.entrants import Entrant, Pairing, Side, entrants_of
from medreview.analysis.evidence import Evidence, Lessons, lessons_in, shared_judges
from medreview.analysis.leaderboard import LeaderboardEntry, leaderboard
from medreview.audits.counting import RatedRuns, Selection
from medreview.errors import MedreviewError
from medreview.records import Dimension, Record, Run
from medreview.scoring.matrix import judge_rewards
from medreview.stats.arrays import FloatArray, IntArray, mean_present
from medreview.stats.comparison import Contrast, Difference, compare, contrast_of_means, holm
from medreview.store.database import Database
from medreview.text import listing

MOST_RUNS = 8
# More models than this are ranked, but their pairs are not tested.
MOST_PAIRED = 24


class Differences(Record):
    """The first model minus the second. Every `p` is adjusted by Holm's method."""

    judges: list[str]
    reward: Contrast
    dimensions: dict[str, Difference]
    # False where a rating behind the clinicians' differences came after seeing the judges or the key.
    blind: bool


class Pair(Differences):
    # The `id` of each one's `LeaderboardEntry`.
    first: str
    second: str
    shared_items: int
    unshared_items: int
    # Items without an input: those that were paired by their ids, and those that would be with `same_ids`.
    paired_by_id: int
    unpaired_ids: int
    # Shared items whose references differ, or of which only one run has a reference.
    other_references: int
    unlike: list[str]
    # One of the two was imported, and the other is not from the same import.
    prompt_unknown: bool
    # Judges that play no part, since the two runs have different recipes under one name.
    namesakes: list[str]
    own_judges: list[str]
    without_own_judges: Differences | None


class Comparison(Record):
    leaderboard: list[LeaderboardEntry]
    pairs: list[Pair]


def comparison(
    db: Database, runs: list[Run], models: Collection[str] = (), *, same_ids: bool = False
) -> Comparison:
    """`models` narrows the runs that hold several to these. It has their names, or their entries' ids."""
    entrants = _narrowed(entrants_of(db, runs), models)
    if len({run.id for run in runs}) != len(runs) or len(runs) > MOST_RUNS or len(entrants) < 2:
        raise MedreviewError(
            f"A comparison takes 2 to {MOST_RUNS} different runs, or two or more models of one import. "
            "Choose that many. If a table holds several models, import it with --column model=COLUMN."
        )
    entries = leaderboard(db, entrants, [entrant.id for entrant in entrants] if same_ids else [])
    paired = entrants if len(entrants) <= MOST_PAIRED else []
    if len(runs) == 1:
        # Nobody chose the order of an import's models, so the better of each pair comes first.
        ranked = [entry.id for entry in entries]
        paired.sort(key=lambda entrant: ranked.index(entrant.id))
    return Comparison(leaderboard=entries, pairs=pairs_among(db, paired, same_ids=same_ids))


def pairs_among(db: Database, entrants: list[Entrant], *, same_ids: bool) -> list[Pair]:
    """Each against each that follows it, adjusted as one family of tests."""
    rated = RatedRuns(db, list(dict.fromkeys(entrant.run.id for entrant in entrants)))
    pairings = (Pairing(db, first, second, same_ids=same_ids) for first, second in combinations(entrants, 2))
    return _with_adjusted_p([_pair(db, pairing, rated) for pairing in pairings])


def _narrowed(entrants: list[Entrant], models: Collection[str]) -> list[Entrant]:
    for model in models:
        if not any(model in (entrant.id, entrant.model) for entrant in entrants):
            available = listing(dict.fromkeys(entrant.model for entrant in entrants))
            raise MedreviewError(f"These runs have no model {model!r}. Available: {available}.")
    return [
        entrant
        for entrant in entrants
        if not models or entrant.is_whole_run or entrant.id in models or entrant.model in models
    ]


def _pair(db: Database, pairing: Pairing, rated: RatedRuns) -> Pair:
    first, second, sides = pairing.first, pairing.second, pairing.sides
    is_one_run = first.run.id == second.run.id
    if is_one_run:
        outputs = complete_outputs(first.run_matrix)
    else:
        outputs = {output for side in sides for output in side.matrix.ids[side.complete]}
    selection = rated.select([first.run.id, second.run.id], outputs)

    judges = shared_judges([first.run, second.run], panel_only=True)
    own_judges = [name for name in judges if name in first.own_judges + second.own_judges]
    other_judges = [name for name in judges if name not in own_judges]
    lessons = lessons_in(db, [first.run, second.run])
    return Pair(
        **dict(_differences(sides, selection, judges, lessons)),
        first=first.id,
        second=second.id,
        shared_items=pairing.shared_items,
        unshared_items=pairing.unshared_items,
        paired_by_id=pairing.paired_by_id,
        unpaired_ids=pairing.unpaired_ids,
        other_references=pairing.other_references,
        unlike=likeness.unlike(first.run, second.run),
        prompt_unknown=not is_one_run and likeness.is_prompt_unknown(first.run, second.run),
        namesakes=likeness.namesakes(first.run, second.run),
        own_judges=own_judges,
        without_own_judges=_differences(sides, selection, other_judges, lessons) if own_judges else None,
    )


def _differences(
    sides: tuple[Side, Side], selection: Selection, judges: list[str], lessons: Lessons
) -> Differences:
    evidence = [Evidence([side.matrix], [side.complete], selection, judges, lessons) for side in sides]
    dimensions, behind = {}, set(selection.sample or ())
    for as_each_has_it in _shared_dimensions(sides[0].matrix.run, sides[1].matrix.run):
        first, second = (
            replace(of_side.scores(dimension), groups=side.dialogues[side.complete])
            for side, of_side, dimension in zip(sides, evidence, as_each_has_it, strict=True)
        )
        if first.is_all_rated and second.is_all_rated:
            # Nothing was left out, so it cannot matter how the ratings were selected.
            first = replace(first, sample=np.ones(len(first.groups), bool))
            second = replace(second, sample=np.ones(len(second.groups), bool))
            behind.update(evidence[0].ids, evidence[1].ids)
        dimensions[first.dimension.name] = compare(first, second)
    ratings = [rating for of_side in evidence for rating in of_side.ratings if rating.output in behind]
    return Differences(
        judges=judges,
        reward=_reward_contrast(sides, judges),
        dimensions=dimensions,
        blind=all(rating.blind for rating in ratings),
    )


def _shared_dimensions(first: Run, second: Run) -> Iterator[tuple[Dimension, Dimension]]:
    in_second = second.task.rubric.by_key
    for key, ours in first.task.rubric.by_key.items():
        theirs = in_second.get(key)
        if theirs and (ours.scale, ours.higher_is_better) == (theirs.scale, theirs.higher_is_better):
            yield ours, theirs


def _reward_contrast(sides: tuple[Side, Side], judges: list[str]) -> Contrast:
    """Where judges give the reward, it is worked out again from these judges alone."""

    def rewards(side: Side) -> tuple[FloatArray, IntArray]:
        matrix, run = side.matrix, side.matrix.run
        values = matrix.rewards
        if not run.task.grader:
            columns = [column for column, judge in enumerate(run.judges) if judge.name in judges]
            values = mean_present(judge_rewards(matrix.scores[:, columns], run.task.rubric), axis=1)
        return values[side.shared], side.dialogues[side.shared]

    return contrast_of_means(*rewards(sides[0]), *rewards(sides[1]))


def _with_adjusted_p(pairs: list[Pair]) -> list[Pair]:
    """The tables without a model's own judge repeat the same tests, so they are adjusted by themselves."""
    repeats = iter(_adjusted([pair.without_own_judges for pair in pairs if pair.without_own_judges]))
    adjusted_pairs = []
    for pair, adjusted in zip(pairs, _adjusted(list(pairs)), strict=True):
        repeat = next(repeats) if pair.without_own_judges else None
        adjusted_pairs.append(pair.but(**dict(adjusted), without_own_judges=repeat))
    return adjusted_pairs


def _adjusted(tables: list[Differences]) -> list[Differences]:
    cells = [cell for table in tables for cell in table.dimensions.values()]
    rewards = _as_family([table.reward for table in tables])
    by_judges = _as_family([cell.judges for cell in cells])
    by_clinicians = _as_family([cell.clinicians for cell in cells])
    adjusted = []
    for table in tables:
        dimensions = {
            name: cell.but(judges=next(by_judges), clinicians=next(by_clinicians))
            for name, cell in table.dimensions.items()
        }
        adjusted.append(
            Differences(judges=table.judges, blind=table.blind, reward=next(rewards), dimensions=dimensions)
        )
    return adjusted


def _as_family(contrasts: list[Contrast]) -> Iterator[Contrast]:
    for contrast, p in zip(contrasts, holm([contrast.p for contrast in contrasts]), strict=True):
        yield contrast.but(p=p)
