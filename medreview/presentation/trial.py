"""A trial's result and a held-out test in words, plots and tables."""

from math import floor, inf

from medreview.analysis.answer import scorer_in_words
from medreview.analysis.trial import Contender, TrialResult
from medreview.presentation.sections import Badge, Cell, Grid, Section, figure_cell, scorer_title
from medreview.records import HeldOutTest, Improvement, Outcome
from medreview.render.charts import Plot, PlotRow
from medreview.render.html import label
from medreview.render.words import dollars
from medreview.stats.bootstrap import side
from medreview.stats.thresholds import MIN_DIALOGUES
from medreview.text import count, joined

OUTCOME_BADGES: dict[Outcome, Badge] = {
    "better": Badge("✓", "Better", "good"),
    "worse": Badge("✕", "Worse", "bad"),
    "no gain shown": Badge("=", "No gain shown", ""),
}
HOW_IT_IS_TESTED = (
    "Errors are mean distances from the clinicians' score, in points, on the held-out dialogues. Both judges "
    "were first rescaled on the other half, so merely being stricter or kinder gains nothing. A result needs "
    "the gain's 95% interval to exclude 0."
)


def trial_findings(result: TrialResult) -> list[str]:
    """A sentence or two for each judge that is not on the panel."""
    return [
        _finding(result, name, judge)
        for name, judge in result.judges.items()
        if not judge.on_panel and name != result.reference
    ]


def trial_basis(result: TrialResult) -> str:
    basis = (
        f"Clinicians rated {count(result.rated, 'output')}. All judges are measured on those that every one "
        "of them scored. Agreement is weighted kappa: 1 is perfect and 0 is chance."
    )
    if result.taught:
        basis += (
            f" {result.taught:,} of the outputs taught a judge. Its row leaves them out, on both sides of "
            "the difference, which is therefore not the gap between two rows."
        )
    if sum(not judge.on_panel for judge in result.judges.values()) > 2:
        basis += " The best of many judges looks better than it is, so confirm it on new ratings."
    return basis


def trial_sections(result: TrialResult) -> list[Section]:
    """One for each dimension, with the cheapest judge first."""
    by_cost = sorted(result.judges.items(), key=lambda entry: inf if entry[1].cost is None else entry[1].cost)
    dimensions = next((judge.dimensions for judge in result.judges.values()), {})
    return [
        Section(name, label(name), [_plot(result, by_cost, name), _grid(result, by_cost, name)])
        for name in dimensions
    ]


def cost_in_words(judge: Contender) -> str:
    return "cost not known" if judge.cost is None else f"{dollars(judge.cost * 1000)} for 1,000 outputs"


def _finding(result: TrialResult, name: str, judge: Contender) -> str:
    reference = scorer_in_words(result.reference or "")
    gaps = {dimension: figures.qwk_gap for dimension, figures in judge.dimensions.items() if figures.qwk_gap}
    sentences = []
    for direction, word in ((1, "more"), (-1, "less")):
        if dimensions := [label(d).lower() for d, gap in gaps.items() if side(gap) == direction]:
            sentences.append(
                f"{name} agrees with clinicians {word} than {reference} does on {joined(dimensions)}."
            )
    if not any(gap.low is not None for gap in gaps.values()):
        sentences.append(
            f"Comparing {name}'s agreement with that of {reference} takes "
            f"{MIN_DIALOGUES} rated dialogues that count for both."
        )
    elif not sentences:
        sentences.append(
            f"{name} is not shown to agree with clinicians more, or less, than {reference} does."
        )
    if judge.unscored:
        sentences.append(f"It lacks a score for {count(judge.unscored, 'rated output')}.")
    their_cost = result.judges[result.reference or name].cost
    if judge.cost is not None and their_cost is not None:
        sentences.append(f"It costs {cost_in_words(judge)}, against {dollars(their_cost * 1000)}.")
    return " ".join(sentences)


def _plot(result: TrialResult, judges: list[tuple[str, Contender]], dimension: str) -> Plot:
    rows = [
        PlotRow(
            f"{scorer_title(name)}, {cost_in_words(judge)}", judge.dimensions[dimension].qwk, judge.on_panel
        )
        for name, judge in judges
    ]
    lowest = min(row.figure.low or row.figure.value or 0 for row in rows)
    reference = result.judges[result.reference or ""].dimensions[dimension].qwk.value
    return Plot(rows, min(0, floor(lowest * 2) / 2), 1, reference)


def _grid(result: TrialResult, judges: list[tuple[str, Contender]], dimension: str) -> Grid:
    rows = []
    for name, judge in judges:
        figures = judge.dimensions[dimension]
        rows.append(
            [
                Cell(scorer_title(name), "" if judge.on_panel else "not on the panel"),
                figure_cell(figures.qwk),
                figure_cell(figures.qwk_gap, signed=True) if figures.qwk_gap else Cell("–"),
                figure_cell(figures.mae),
                Cell(dollars(None if judge.cost is None else judge.cost * 1000)),
            ]
        )
    against = f"Against {scorer_in_words(result.reference or '')}"
    return Grid(label(dimension), ["Judge", "Agreement", against, "Mean error", "For 1,000 outputs"], rows)


def held_out_finding(improvement: Improvement, test: HeldOutTest) -> str:
    new, old = improvement.new_name, improvement.old_name
    where = f"on {count(len(improvement.held_out), 'held-out dialogue')}"
    if test.gain.low is None:
        return f"No gain shown. Too few of the held-out outputs were scored to compare {new} with {old}."
    if test.result == "better":
        return f"Better. {new} is closer to the clinicians than {old} {where}."
    if test.result == "worse":
        return f"Worse. {new} is further from the clinicians than {old} {where}. Keep using {old}."
    return (
        f"No gain shown. {new} is not shown to be closer to the clinicians than {old} {where}. "
        "That is a normal result, and no reason to change judges."
    )


def held_out_grid(test: HeldOutTest) -> Grid:
    rows = [
        [
            Cell(
                label(name),
                f"{count(gain.failures, 'failed call')}, counted against it" if gain.failures else "",
            ),
            Cell(badge=OUTCOME_BADGES[gain.result]),
            figure_cell(gain.before),
            figure_cell(gain.after),
            figure_cell(gain.gain, signed=True),
        ]
        for name, gain in test.dimensions.items()
    ]
    return Grid("The held-out test", ["Dimension", "Result", "Error before", "Error after", "Gain"], rows)
