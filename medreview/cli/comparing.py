"""`compare`."""

from typing import TYPE_CHECKING, Annotated

import typer

from medreview.cli.options import AsJson, SameIds, Texts

if TYPE_CHECKING:
    from medreview.analysis.comparison import Comparison
    from medreview.presentation.sections import Grid

# Beside the names, no more columns of figures than this fit the width.
_MOST_COLUMNS = 4


def compare(
    runs: Annotated[
        list[str],
        typer.Argument(metavar="RUN ...", help="Two to eight runs, or one import that holds several models."),
    ],
    model: Annotated[
        Texts, typer.Option(metavar="NAME", help="Of an import's models, only this one. Repeat it.")
    ] = None,
    same_ids: SameIds = False,
    as_json: AsJson = False,
) -> None:
    """Rank models, and test their differences on the items that they share."""
    from medreview.api import findings
    from medreview.cli.display import print_json
    from medreview.client.sessions import connect

    with connect() as session:
        comparison = session.interruptible(findings.compare, runs, model or [], same_ids)
    if as_json:
        print_json(comparison)
    else:
        _print_comparison(comparison)


def _print_comparison(comparison: "Comparison") -> None:
    from medreview.analysis.comparison import MOST_RUNS
    from medreview.cli.display import say_wrapped
    from medreview.presentation.comparison import cards
    from medreview.presentation.leaderboard import board

    ranking = board(comparison.leaderboard)
    say_wrapped("\n".join([*ranking.findings, *ranking.cautions]))
    _print_in_parts(ranking.table)
    _print_in_parts(ranking.means)
    say_wrapped("\n".join(ranking.notes))
    for card in cards(comparison):
        say_wrapped("\n".join(["", card.title, *card.findings, *card.cautions]))
        _print_in_parts(card.table)
        for note in card.notes:
            say_wrapped(note)
    if len(comparison.leaderboard) > MOST_RUNS:
        say_wrapped("For any two models in full, add --model A --model B.")


def _print_in_parts(grid: "Grid | None") -> None:
    """A wide table becomes several, each of which begins with the names."""
    from medreview.cli.display import print_grid

    if grid is None:
        return
    for part in grid.in_parts(_MOST_COLUMNS):
        print_grid(part)
