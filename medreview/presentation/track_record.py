"""A judge's evidence from wherever it was rated, and what a new run makes of it."""

from collections.abc import Callable
from typing import NamedTuple

from medreview.analysis.inheritance import InheritedJudge, InheritedTuning
from medreview.analysis.past_tests import PastTest
from medreview.analysis.track_record import Showing, TrackRecord
from medreview.presentation.grid import USE_TITLES
from medreview.presentation.sections import Badge, Cell, Grid, figure_cell, use_badge
from medreview.render.html import label
from medreview.render.words import dollars, interval, number
from medreview.stats.recheck import Recheck, RecheckResult
from medreview.stats.thresholds import KAPPA_MARGIN
from medreview.text import count, joined

# Gives the address of a run's or an audit's agreement, from its id.
ScopeLinker = Callable[[str], str] | None

_BADGES: dict[RecheckResult, Badge] = {
    "holds": Badge("✓", "Holds", "good"),
    "has fallen": Badge("✕", "Has fallen", "bad"),
    "too little to tell": Badge("?", "Too little to tell", ""),
}
HOW_TO_READ = (
    "Kappa is agreement with the clinicians: 1 is perfect, and 0 is chance. It holds if its interval rules "
    f"out a fall of {KAPPA_MARGIN} or more. Otherwise it has fallen if the interval shows a fall."
)


class ShowingTable(NamedTuple):
    title: str
    address: str | None
    # What is true of every cell.
    basis: str
    grid: Grid


class Verdicts(NamedTuple):
    """A sentence, and then the table behind it."""

    finding: str
    grid: Grid


def in_brief(record: TrackRecord) -> str:
    cost = "" if record.cost is None else f" It last cost {dollars(record.cost)} an output."
    if not record.showings:
        return f"No clinician's rating counts for it yet, so nothing shows what it is fit for.{cost}"
    kinds = [shown.kind for shown in record.showings]
    places = [count(kinds.count(kind), kind) for kind in ("run", "audit") if kind in kinds]
    return f"It has been set against clinicians in {joined(places)}.{cost}"


def in_a_few_words(record: TrackRecord, tests: list[PastTest]) -> str:
    """It names the latest test and not the best, with a count that shows how many tries there were."""
    if not tests:
        return in_brief(record) if record.showings else "None yet."
    which = "Held-out test" if len(tests) == 1 else f"Latest of {count(len(tests), 'held-out test')}"
    return f"{in_brief(record)} {which}, against {tests[0].against}: {tests[0].test.result}."


def showing_table(shown: Showing, link: ScopeLinker = None) -> ShowingTable:
    basis = f"{label(shown.kind)} of {shown.created:%d %b %Y}, with {count(shown.rated, 'rated output')}"
    if shown.taught:
        basis += f", besides {shown.taught:,} that taught it and do not count"
    basis += "." if shown.cost is None else f". It cost {dollars(shown.cost)} an output."
    rows = []
    for dimension in shown.rubric.dimensions:
        record = shown.dimensions[dimension.name]
        uses = [Cell(badge=use_badge(getattr(record.uses, use))) for use in USE_TITLES]
        rows.append(
            [Cell(label(dimension.name), "{} to {}".format(*dimension.scale)), figure_cell(record.qwk), *uses]
        )
    grid = Grid(f"Evidence from {shown.title}", ["Dimension", "Kappa", *USE_TITLES.values()], rows)
    return ShowingTable(shown.title, link(shown.scope) if link else None, basis, grid)


def recheck_table(judge: InheritedJudge) -> Verdicts | None:
    if not judge.rechecks:
        return None
    names: dict[RecheckResult, list[str]] = {}
    for name, check in judge.rechecks.items():
        names.setdefault(check.result, []).append(label(name).lower())
    openings: dict[RecheckResult, str] = {
        "has fallen": "Its agreement has fallen on {}, so do not rely on that evidence here.",
        "holds": "It agrees about as well as it did there, or better, on {}.",
        "too little to tell": "There is too little to tell whether its agreement holds on {}.",
    }
    findings = [
        opening.format(joined(names[result])) for result, opening in openings.items() if result in names
    ]
    rows = [
        [Cell(label(name)), figure_cell(check.here), figure_cell(check.there), _recheck_cell(check)]
        for name, check in judge.rechecks.items()
    ]
    rated = count(judge.rated_here, "rated output")
    basis = f"Checked on {rated} of this run, against {judge.showings[0].title}."
    headers = ["Dimension", "Kappa here", "Kappa there", "Does it still hold?"]
    return Verdicts(" ".join([basis, *findings]), Grid(f"Check of {judge.name}", headers, rows))


def _recheck_cell(check: Recheck) -> Cell:
    detail = check.change.reason or f"change {interval(check.change, signed=True)}"
    return Cell(detail=detail, badge=_BADGES[check.result])


def tuning_table(tuning: InheritedTuning, judges: list[InheritedJudge]) -> Verdicts:
    finding = (
        "These are this run's mean scores as corrected by the tuned panel that was fitted on "
        f"{tuning.title}. No rating of this run is in that fit, so they are a guide, and have no interval."
    )
    if any(check.result == "has fallen" for judge in judges for check in judge.rechecks.values()):
        finding += " Since a judge's agreement has fallen, the fit may not suit these outputs."
    rows = [
        [
            Cell(label(name)),
            Cell(number(mean.panel)),
            Cell(number(mean.tuned), "no usable fit there" if mean.tuned is None else ""),
        ]
        for name, mean in tuning.dimensions.items()
    ]
    return Verdicts(
        finding, Grid("Tuned on other outputs", ["Dimension", "Panel", "Tuned on other outputs"], rows)
    )
