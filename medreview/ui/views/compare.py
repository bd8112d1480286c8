"""The leaderboard, paired differences, and two models side by side."""

from collections.abc import Sequence
from math import ceil
from typing import NamedTuple

from medreview.analysis.comparison import MOST_RUNS, Pair
from medreview.analysis.entrants import is_entrant_of
from medreview.analysis.leaderboard import LeaderboardEntry
from medreview.api import findings
from medreview.api.access import Caller
from medreview.presentation.comparison import Card, is_rated_by_clinicians, pair_cards
from medreview.presentation.leaderboard import board
from medreview.presentation.sections import Cell
from medreview.text import count, listing
from medreview.ui.views.base import Choices, Query, ViewReply, show, url, view, whole_number
from medreview.ui.views.output import item_view, output_view
from medreview.ui.views.pieces import Link

_RUNS_A_PAGE = 10


class LeaderboardRow(NamedTuple):
    id: str
    is_chosen: bool
    cells: Sequence[Cell]


class LinkedCard(NamedTuple):
    card: Card
    links: list[Link]


@view("compare")
def compare(caller: Caller, query: Query) -> ViewReply:
    """`runs` has the ids of entries. That of an import with several models leads to its leaderboard."""
    boards, is_admin = findings.boards(caller), caller.role == "admin"
    if not boards:
        return show(
            "nothing_yet",
            "Compare",
            purpose="Here you will see which model does better, and how surely.",
            may_launch=is_admin,
        )
    choices, asked = Choices(query), query.get("runs", "").split(",")
    task = choices.among("task", boards, "task") or max(boards, key=lambda name: asked[0] in boards[name])
    # The box names the runs that it was ticked for, so that it never speaks for one that is ticked later.
    vouched_for = set(query.get("same_ids", "").split())
    same_ids = bool(vouched_for) and set(asked) <= vouched_for
    pages = ceil(len(boards[task]) / _RUNS_A_PAGE)
    number = min(max(whole_number(query.get("number")), 1), pages)
    shown = _on_page(caller, boards[task], number, asked) if pages > 1 else boards[task]
    # The others are set against the newest run that was asked for.
    entries = findings.leaderboard(
        caller, sorted(shown, key=lambda run: run not in asked), asked if same_ids else []
    )

    chosen = _chosen(entries, asked)
    known = {"", *boards[task], *(entry.id for entry in entries)}
    if absent := [name for name in asked if name not in known]:
        choices.refusals["runs"] = f"This leaderboard has no run {listing(absent)}. Tick runs that it lists."
    if len(chosen) > MOST_RUNS:
        choices.refusals["runs"] = f"Up to {MOST_RUNS} runs or models can be compared at once. Untick some."

    ranking, pairs = board(entries), []
    if 1 < len(chosen) <= MOST_RUNS:
        runs = list(dict.fromkeys(entry.summary.run for entry in chosen.values()))
        pairs = findings.pairs(caller, runs, list(chosen), same_ids)
    return show(
        "compare",
        "Compare",
        tasks=[(name, name) for name in boards],
        task=task,
        may_launch=is_admin,
        board=ranking,
        extent=_extent(len(boards[task]), number, len(shown)) if pages > 1 else "",
        number=number,
        pages=pages,
        # What was ticked stays so on the next page. The page's own choice of two does not.
        address=url("compare", task=task, runs=query.get("runs"), same_ids=query.get("same_ids")),
        rows=[
            LeaderboardRow(entry.id, entry.id in chosen, cells)
            for entry, cells in zip(entries, ranking.table.rows, strict=True)
        ],
        pairs=_cards(caller, pairs, chosen),
        asks_about_ids=any(pair.unpaired_ids or pair.paired_by_id for pair in pairs),
        ids_of=" ".join(chosen),
        same_ids=same_ids,
    ).but(refusals=choices.refusals)


def _on_page(caller: Caller, runs: list[str], number: int, asked: list[str]) -> list[str]:
    """In the order given. A ticked run is on every page, so that any two can be compared."""
    ranked = findings.best_first(caller, runs)[(number - 1) * _RUNS_A_PAGE : number * _RUNS_A_PAGE]
    return [run for run in runs if run in ranked or any(is_entrant_of(name, run) for name in asked)]


def _extent(runs: int, number: int, shown: int) -> str:
    first, last = (number - 1) * _RUNS_A_PAGE + 1, min(number * _RUNS_A_PAGE, runs)
    places = f"places {first:,} to {last:,}" if first < last else f"place {last:,}"
    others = shown - (last - first + 1)
    ticked = f", and {count(others, 'ticked run')} from other pages" if others else ""
    return (
        f"Of this task's {runs:,} runs, this page has {places} by reward{ticked}. "
        "Its findings are about these alone."
    )


def _chosen(entries: list[LeaderboardEntry], asked: list[str]) -> dict[str, LeaderboardEntry]:
    """Those that were ticked, or else the best two that are like for like, but for their items if need be."""
    chosen = [entry for entry in entries if entry.id in asked]
    for run in dict.fromkeys(asked):
        chosen += [s for s in entries if s.summary.run == run and not s.is_whole_run][:2]
    if not chosen:
        # The models of an import often differ in their items, and are compared on those that they share.
        alike = [s for s in entries if not s.unlike or (s.unlike == ["items"] and not s.is_whole_run)]
        if len(alike) < 2:
            # Their card then says what they share, or why they were not paired.
            alike += [s for s in entries if s.unlike == ["items"] and s.is_whole_run]
        chosen = alike[:2]
    return {entry.id: entry for entry in chosen}


def _cards(caller: Caller, pairs: list[Pair], chosen: dict[str, LeaderboardEntry]) -> list[LinkedCard]:
    names = {entry.id: entry.name for entry in chosen.values()}
    linked = []
    for pair in pairs:
        card, *others = pair_cards(pair, names)
        links = _links(pair, chosen[pair.first], chosen[pair.second]) if caller.role == "admin" else []
        linked.append(LinkedCard(card, links))
        linked += [LinkedCard(other, []) for other in others]
    return linked


def _links(pair: Pair, first: LeaderboardEntry, second: LeaderboardEntry) -> list[Link]:
    if not pair.shared_items:
        return []
    both = {"first": first.summary.run, "second": second.summary.run}
    for side, entry in (("first", first), ("second", second)):
        if not entry.is_whole_run:
            both[f"{side}_model"] = entry.summary.model
    if pair.paired_by_id:
        # Clinicians would have no input to read, so no audit is offered.
        return [Link("Read them side by side", url("side-by-side", **both, same_ids="yes"))]
    links = [Link("Read them side by side", url("side-by-side", **both))]
    if not is_rated_by_clinicians(pair):
        runs = ",".join(dict.fromkeys([first.summary.run, second.summary.run]))
        links.append(Link("Have clinicians confirm it", url("new-audit", runs=runs)))
    return links


@view("side-by-side")
def side_by_side(caller: Caller, query: Query) -> ViewReply:
    both = {
        name: query.get(name, "") for name in ("first", "second", "first_model", "second_model", "same_ids")
    }
    pair = findings.side_by_side(
        caller,
        both["first"],
        both["second"],
        whole_number(query.get("number")),
        both["first_model"],
        both["second_model"],
        bool(both["same_ids"]),
    )
    outputs = output_view(caller, pair.first), output_view(caller, pair.second)
    return show(
        "side_by_side",
        "Side by side",
        pair=pair,
        address=url("side-by-side", **both),
        item=item_view(pair.first, mark_answer=False),
        outputs=list(zip(pair.names, outputs, strict=True)),
    )
