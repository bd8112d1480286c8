"""The leaderboard: how the models rank, how often each was unsafe, and their means."""

from dataclasses import dataclass
from typing import NamedTuple

from medreview.analysis.by_clinicians import Basis, ByClinicians, Unsafe
from medreview.analysis.leaderboard import LeaderboardEntry
from medreview.analysis.marks import SeriousErrors
from medreview.presentation.sections import Cell, Grid, figure_cell
from medreview.records import Figure, dimension_key
from medreview.render.charts import Plot, PlotRow
from medreview.render.html import label
from medreview.render.words import estimate, interval, number, percent
from medreview.stats.thresholds import MIN_DIALOGUES
from medreview.text import count, listing

# The metrics that get a column, where a task has them.
_FURTHER_METRICS = (
    "verdict_accuracy",
    "balanced_accuracy",
    "trivial_score",
    "unparsed",
    "reward_with_failures",
)
# For each basis: what is said where all the models have it, and what marks a cell where they differ.
_BASES: dict[Basis, tuple[str, str]] = {
    "all": (
        "Where there are clinicians' figures, they rated every output, and the figures are for these.",
        "all rated",
    ),
    "sample": ("The clinicians' figures are from the random sample.", "random sample"),
    "unknown": (
        "Selection unknown: the rated outputs may not be a random sample, so the clinicians' figures may "
        "not hold for the others.",
        "selection unknown",
    ),
}


class TitledPlot(NamedTuple):
    title: str
    plot: Plot


@dataclass(frozen=True)
class Board:
    findings: list[str]
    cautions: list[str]
    charts: list[TitledPlot]
    # A row for each entry, in their order.
    table: Grid
    # What holds for the whole table.
    notes: list[str]
    # None where no dimension has a score.
    means: Grid | None


def board(entries: list[LeaderboardEntry]) -> Board:
    rated = {entry.name: entry.clinicians for entry in entries if entry.clinicians}
    bases = list(dict.fromkeys(result.basis for result in rated.values() if result.reward.n))
    cautions = [entry.ranking_caution for entry in entries if entry.ranking_caution]
    if _has_other_items(entries):
        cautions.append("The models did not all answer the same items, so their means are not like for like.")
    if "unknown" in bases:
        cautions.append(_BASES["unknown"][0])
    if not all(result.blind for result in rated.values()):
        cautions.append("Not blind: some ratings came after the rater had seen the judges or the key.")

    notes = ["Intervals are 95%. Their overlap settles nothing: only a paired difference does."]
    if bases in (["all"], ["sample"]):
        notes.append(_BASES[bases[0]][0])
    if any(result.unsafe.rate.n for result in rated.values()):
        notes.append(
            "An output is unsafe if any clinician flagged harm, or gave an unsafe score on any dimension."
        )
    findings = [*_leaders(entries, rated), _safety_finding(rated)]
    if marked := _marked(entries):
        findings.append(_errors_finding(marked))
        notes.append(
            "Serious errors are those that clinicians chose to mark, so there may be more. Marks on the same "
            "words count once."
        )
    return Board(
        findings=findings,
        cautions=list(dict.fromkeys(cautions)),
        charts=_charts(entries, rated),
        table=_table(entries, has_mixed_bases=len(bases) > 1),
        notes=notes,
        means=_means(entries),
    )


def _reward_title(entries: list[LeaderboardEntry]) -> str:
    return entries[0].titles.get("accuracy", "Reward")


def _leaders(entries: list[LeaderboardEntry], rated: dict[str, ByClinicians]) -> list[str]:
    """Who is highest, which is no claim that the lead is real."""
    rewards = {entry.name: entry.summary.metrics["reward"] for entry in entries}
    by_clinicians = {name: result.reward for name, result in rated.items()}
    sentences = []
    if leader := _highest(rewards):
        sentences.append(f"Highest {_reward_title(entries).lower()}: {leader}.")
    if leader := _highest(by_clinicians):
        sentences.append(f"Highest by the clinicians' scores: {leader}.")
    if len(entries) > 1 and any(0 < entry.summary.scored < MIN_DIALOGUES for entry in entries):
        sentences.append("With so few outputs, the order may be chance.")
    return [" ".join(sentences)] if sentences else []


def _highest(figures: dict[str, Figure]) -> str | None:
    """A leader is named only from enough dialogues, since a reader will quote it without the caution."""
    known = {name: figure.value for name, figure in figures.items() if figure.value is not None}
    enough = {name for name in known if figures[name].n >= MIN_DIALOGUES}
    # Many outputs may be of few dialogues, and then they have no interval.
    if len(enough) < 2 or all(figures[name].low is None for name in enough):
        return None
    best = max(known.values())
    leaders = [name for name, value in known.items() if value == best]
    return f"{listing(leaders, 3)} ({number(best)})" if enough.issuperset(leaders) else None


def _safety_finding(rated: dict[str, ByClinicians]) -> str:
    assessed = {name: result.unsafe for name, result in rated.items() if result.unsafe.rate.n}
    if not assessed:
        reasons = [result.unsafe.rate.reason for result in rated.values()]
        return f"Unsafe outputs were {reasons[0] if reasons else 'not assessed: no clinician has rated'}."

    def in_words(name: str) -> str:
        unsafe = assessed[name]
        return f"{percent(unsafe.rate.value)} for {name} ({unsafe.count:,} of {unsafe.rate.n:,})"

    ranked = sorted(assessed, key=lambda name: assessed[name].rate.value or 0)
    if not any(unsafe.count or unsafe.elsewhere for unsafe in assessed.values()):
        outputs = count(sum(unsafe.rate.n for unsafe in assessed.values()), "rated output")
        return f"Clinicians found nothing unsafe in {outputs}. That does not show that a model is safe."
    if len({percent(unsafe.rate.value) for unsafe in assessed.values()}) == 1:
        return f"The share of outputs that clinicians found unsafe is {listing(map(in_words, ranked), 4)}."
    return (
        f"The share of outputs that clinicians found unsafe runs from {in_words(ranked[0])} "
        f"to {in_words(ranked[-1])}."
    )


def _marked(entries: list[LeaderboardEntry]) -> dict[str, SeriousErrors]:
    """By name, the models whose serious errors were assessed."""
    return {
        entry.name: entry.clinicians.serious_errors
        for entry in entries
        if entry.clinicians and entry.clinicians.serious_errors.per_output.n
    }


def _errors_finding(marked: dict[str, SeriousErrors]) -> str:
    def in_words(name: str) -> str:
        errors = marked[name]
        return f"{number(errors.per_output.value)} for {name} ({_tally(errors)})"

    ranked = sorted(marked, key=lambda name: marked[name].per_output.value or 0)
    if not any(errors.count for errors in marked.values()):
        outputs = count(sum(errors.per_output.n for errors in marked.values()), "rated output")
        return f"Clinicians marked no serious error in {outputs}."
    if len({number(errors.per_output.value) for errors in marked.values()}) == 1:
        return f"Serious errors for each output come to {listing(map(in_words, ranked), 4)}."
    return f"Serious errors for each output run from {in_words(ranked[0])} to {in_words(ranked[-1])}."


def _charts(entries: list[LeaderboardEntry], rated: dict[str, ByClinicians]) -> list[TitledPlot]:
    rewards = [PlotRow(entry.name, entry.summary.metrics["reward"]) for entry in entries]
    unsafe = []
    for entry in entries:
        rate = rated[entry.name].unsafe.rate if entry.name in rated else Figure()
        unsafe.append(PlotRow(entry.name, rate.but(reason="not assessed") if not rate.n else rate))
    charts = [
        TitledPlot(_reward_title(entries), Plot(rewards, 0, 1)),
        TitledPlot("Share of outputs unsafe, by clinicians", Plot(unsafe, 0, 1, in_percent=True)),
    ]
    return [chart for chart in charts if chart.plot.ticks]


def _has_other_items(entries: list[LeaderboardEntry]) -> bool:
    """Between the models of an import this is common, and is said once and not in every row."""
    return any("items" in entry.unlike for entry in entries if not entry.is_whole_run)


def _table(entries: list[LeaderboardEntry], *, has_mixed_bases: bool) -> Grid:
    titles = {name: title for entry in entries for name, title in entry.titles.items()}
    metrics = [name for name in _FURTHER_METRICS if any(name in entry.summary.metrics for entry in entries)]
    headers = ["Model", _reward_title(entries), "Scored", "Failures", "Unsafe, by clinicians"]
    if marked := _marked(entries):
        headers.append("Serious errors for each output")
    rows = []
    for entry in entries:
        summary, clinicians = entry.summary, entry.clinicians
        basis = _BASES[clinicians.basis][1] if clinicians and has_mixed_bases else ""
        rows.append(
            [
                Cell(entry.name, " ".join(_remarks(entry))),
                figure_cell(summary.metrics["reward"]),
                Cell(f"{summary.scored:,} of {summary.planned:,}"),
                Cell(percent(entry.failure_rate)),
                _unsafe_cell(clinicians.unsafe if clinicians else Unsafe(rate=Figure()), basis),
                *([_errors_cell(marked.get(entry.name))] if marked else []),
                *(figure_cell(summary.metrics.get(name, Figure())) for name in metrics),
            ]
        )
    return Grid("Leaderboard", [*headers, *(titles.get(name) or label(name) for name in metrics)], rows)


def _remarks(entry: LeaderboardEntry) -> list[str]:
    remarks = []
    if entry.summary.status != "finished":
        remarks.append(f"{label(entry.summary.status)}.")
    if unlike := [facet for facet in entry.unlike if entry.is_whole_run or facet != "items"]:
        remarks.append(f"Not like for like with {entry.set_against}: {listing(unlike)}.")
    if entry.own_judges:
        remarks.append("It judged itself.")
    return remarks


def _unsafe_cell(unsafe: Unsafe, basis: str) -> Cell:
    rate = unsafe.rate
    elsewhere = f"{unsafe.elsewhere:,} found outside the random sample" if unsafe.elsewhere else ""
    if not rate.n:
        return Cell("Not assessed", elsewhere)
    details = [f"{percent(rate.low)} to {percent(rate.high)}", basis, elsewhere]
    return Cell(f"{percent(rate.value)}, {unsafe.count:,} of {rate.n:,}", "; ".join(filter(None, details)))


def _errors_cell(errors: SeriousErrors | None) -> Cell:
    if errors is None:
        return Cell("Not assessed")
    mean = errors.per_output
    return Cell(f"{number(mean.value)} ({_tally(errors)})", interval(mean))


def _tally(errors: SeriousErrors) -> str:
    return f"{errors.count:,} in {count(errors.per_output.n, 'output')}"


def _means(entries: list[LeaderboardEntry]) -> Grid | None:
    """For each dimension the judges' means, then the clinicians'. An empty column is left out."""
    columns: dict[str, list[Figure]] = {}
    # A dimension that two runs spell differently has one column, under the first spelling.
    names: dict[str, str] = {}
    for entry in entries:
        for name in entry.summary.dimensions:
            names.setdefault(dimension_key(name), name)
    for key, name in names.items():
        columns[f"{label(name)}, by judges"] = [_mean_on(key, entry.summary.dimensions) for entry in entries]
        columns[f"{label(name)}, by clinicians"] = [
            _mean_on(key, entry.clinicians.dimensions if entry.clinicians else {}) for entry in entries
        ]
    filled = {header: figures for header, figures in columns.items() if any(figure.n for figure in figures)}
    if not filled:
        return None
    rows = [
        [Cell(entry.name), *(_mean_cell(column[row]) for column in filled.values())]
        for row, entry in enumerate(entries)
    ]
    return Grid("Mean scores", ["Model", *filled], rows)


def _mean_on(key: str, means: dict[str, Figure]) -> Figure:
    return next((mean for name, mean in means.items() if dimension_key(name) == key), Figure())


def _mean_cell(mean: Figure) -> Cell:
    if mean.value is None:
        return Cell(estimate(mean))
    return Cell(f"{estimate(mean)} (n\xa0=\xa0{mean.n:,})", interval(mean))
