"""The scores on a run's page: the headline, its charts, and the same by judge and by subset."""

from dataclasses import dataclass
from math import ceil, floor

from medreview.analysis.summary import Detail, Part
from medreview.records import Dimension, Figure, Run
from medreview.render.charts import Bar, Plot, PlotRow, bars
from medreview.render.html import label
from medreview.tasks.catalogue import grader_of
from medreview.text import listing

# An imported file's own reward is there to measure ours against.
_REFERENCE_MARKS = ("source_reward",)


@dataclass(frozen=True)
class FigureRow:
    name: str
    figures: list[Figure]


@dataclass(frozen=True)
class JudgeRow:
    name: str
    on_panel: bool
    is_of_earlier_wording: bool
    figures: list[Figure]


@dataclass(frozen=True)
class JudgeTable:
    # What rests on the panel.
    sentence: str
    headers: list[str]
    rows: list[JudgeRow]
    can_change_panel: bool


@dataclass(frozen=True)
class Breakdown:
    """The scores of groups of outputs: a plot where the task grades them, and else a table."""

    title: str
    plot: Plot | None
    headers: list[str]
    rows: list[FigureRow]


@dataclass(frozen=True)
class RunScores:
    headline: str
    reward: Figure
    scored: int
    planned: int
    cautions: list[str]
    plots: list[Plot]
    histogram: list[Bar]
    by_judge: JudgeTable | None
    breakdowns: list[Breakdown]


def run_scores(detail: Detail) -> RunScores:
    run, summary = detail.settings, detail.summary
    task = grader_of(run.task)
    headline = task.headline if task else "reward"
    breakdowns = detail.breakdowns if summary.scored else {}
    return RunScores(
        headline="The reward" if headline == "reward" else detail.titles[headline],
        reward=summary.metrics["reward"],
        scored=summary.scored,
        planned=summary.planned,
        cautions=summary.cautions,
        plots=[_metrics_plot(detail), *_dimension_plots(detail)] if summary.scored else [],
        histogram=[] if run.task.grader else bars(detail.histogram),
        by_judge=_judge_table(detail) if run.judges and summary.outputs else None,
        breakdowns=[_breakdown(title, parts, detail) for title, parts in breakdowns.items()],
    )


def panel_dimensions(run: Run) -> list[Dimension]:
    """The dimensions that the panel has scored. A run without one has no column or plot for any."""
    return run.task.rubric.dimensions if run.panel else []


def _metrics_plot(detail: Detail) -> Plot:
    task, metrics = grader_of(detail.settings.task), dict(detail.summary.metrics)
    if task and task.headline != "reward" and task.headline in metrics:
        del metrics["reward"]  # The headline is the same number.
    references = _REFERENCE_MARKS + (task.reference_marks if task else ())
    rows = [
        PlotRow(detail.titles.get(name, label(name)), figure, is_reference=name in references)
        for name, figure in metrics.items()
    ]
    return _fitted(rows, *(task.axis if task else (0, 1)))


def _fitted(rows: list[PlotRow], low: float, high: float, rule: float | None = None) -> Plot:
    """Widen the axis, by halves, until it holds every dot. An imported reward can have any range."""
    values = [row.figure.value for row in rows if row.figure.value is not None]
    return Plot(rows, floor(min([low, *values]) * 2) / 2, ceil(max([high, *values]) * 2) / 2, rule)


def _dimension_plots(detail: Detail) -> list[Plot]:
    """One plot for each scale."""
    by_scale: dict[tuple[int, int], list[PlotRow]] = {}
    for dimension in panel_dimensions(detail.settings):
        name = label(dimension.name) + ("" if dimension.higher_is_better else " (lower is better)")
        row = PlotRow(name, detail.summary.dimensions[dimension.name])
        by_scale.setdefault(dimension.scale, []).append(row)
    return [Plot(rows, *scale) for scale, rows in sorted(by_scale.items())]


def _breakdown(title: str, parts: dict[str, Part], detail: Detail) -> Breakdown:
    run = detail.settings
    if run.task.grader:
        dots = [PlotRow(name, part.reward) for name, part in parts.items()]
        return Breakdown(title, _fitted(dots, 0, 1, detail.summary.metrics["reward"].value), [], [])
    dimensions = panel_dimensions(run)
    rows = [FigureRow(name, _figures(part, dimensions)) for name, part in parts.items()]
    return Breakdown(title, None, _headers(title, dimensions), rows)


def _judge_table(detail: Detail) -> JudgeTable:
    run, dimensions = detail.settings, detail.settings.task.rubric.dimensions
    panel = listing(judge.name for judge in run.panel)
    if not panel:
        sentence = "No judge is on the panel."
    elif run.task.grader:
        sentence = f"The reward does not come from judges. The dimensions' means rest on the panel: {panel}."
    else:
        sentence = f"The reward rests on the panel: {panel}."
    eligible = [judge for judge in run.judges if not judge.earlier_rubric]
    return JudgeTable(
        sentence=sentence,
        headers=_headers("Judge", dimensions),
        rows=[
            JudgeRow(
                judge.name,
                judge.on_panel,
                bool(judge.earlier_rubric),
                _figures(detail.judges[judge.name], dimensions),
            )
            for judge in run.judges
        ],
        can_change_panel=len(eligible) > 1 or bool(eligible and not run.panel),
    )


def _headers(first: str, dimensions: list[Dimension]) -> list[str]:
    return [first, "Reward", *(label(dimension.name) for dimension in dimensions)]


def _figures(part: Part, dimensions: list[Dimension]) -> list[Figure]:
    return [part.reward, *(part.dimensions[dimension.name] for dimension in dimensions)]
