"""The evidence behind the answer for one dimension, a section for each question."""

from collections.abc import Callable

from medreview.analysis.answer import DimensionAnswer
from medreview.presentation.grid import USE_TITLES
from medreview.presentation.sections import (
    Badge,
    Cell,
    Grid,
    Linker,
    Section,
    figure_cell,
    scorer_title,
    use_badge,
)
from medreview.records import PANEL, Dimension
from medreview.render.charts import Plot, PlotRow
from medreview.render.html import label
from medreview.render.words import figure, number, percent, score, stated
from medreview.stats.alt_test import AltTest
from medreview.stats.assessment import JudgeAssessment, Scorer
from medreview.stats.safety import SET_A_CUT_OFF
from medreview.stats.verdicts import Tier
from medreview.text import aliased, count, listing

Alias = Callable[[str], str]

# A tier is evidence and no recommendation, so none of them is green.
_TIER_SIGNS = {
    Tier.TOO_FEW: "…",
    Tier.WORSE: "▼",
    Tier.ON_A_PAR: "=",
    Tier.CLOSE: "≈",
    Tier.FOLLOWS: "↗",
    Tier.NONE_SHOWN: "?",
}


def every_judge(result: DimensionAnswer) -> Section:
    def cells(judge: JudgeAssessment) -> list[Cell]:
        uses = judge.uses.score, judge.uses.rank, judge.uses.screen
        return [Cell(detail=use.reason, badge=use_badge(use)) for use in uses]

    return Section(
        "judges", "What is each judge fit for?", [_by_scorer(result, "Uses", [*USE_TITLES.values()], cells)]
    )


def agreement_figures(result: DimensionAnswer, dimension: Dimension) -> Section:
    def verdict(judge: JudgeAssessment) -> list[Cell]:
        badge = Badge(_TIER_SIGNS[Tier(judge.verdict.tier)], judge.verdict.label, "")
        return [Cell(detail=" ".join([*judge.verdict.notes, judge.verdict.next]), badge=badge)]

    def figures(scorer: Scorer, bias: Cell) -> list[Cell]:
        others = scorer.mae, scorer.loo_mae, scorer.exact, scorer.ac2
        return [figure_cell(scorer.qwk), bias, *map(figure_cell, others)]

    headers = ["Kappa", "Bias", "Mean error", "Error against the others", "Exact agreement", "AC2"]
    table = _by_scorer(
        result,
        "Agreement figures",
        headers,
        lambda judge: figures(judge, figure_cell(judge.bias, signed=True)),
    )
    humans, rows = result.humans, [*table.rows]
    between = humans.loo_mae, humans.exact, humans.ac2
    rows.append([Cell("Clinicians"), figure_cell(humans.qwk), Cell(), Cell(), *map(figure_cell, between)])
    if result.baseline:
        rows.append(
            [Cell(f"Always giving {score(result.baseline.score)}"), *figures(result.baseline, Cell())]
        )
    blocks: list[str | Plot | Grid] = [
        table._replace(rows=rows),
        "Bias is the judge's score minus the clinicians' mean, and error is the size of that gap, both in "
        "points of the scale. “Against the others” leaves one clinician out at a time, so that judge and "
        "clinician face the same test. AC2 survives skewed ratings, but flatters a constant judge too, so "
        "never rank by it.",
    ]
    if dimension.continuous:
        blocks.append(
            "This scale is continuous. Kappa, bias and error use the scores as they are, and kappa is "
            "undefined only where all are the same. Exact agreement, AC2 and the heat map round each score "
            f"to the nearest {dimension.step}."
        )
    if result.judges[PANEL].qwk_approximate:
        blocks.append("With so few outputs, the intervals of kappa are approximate.")
    blocks.append(_by_scorer(result, "Tiers", ["Set against these clinicians"], verdict))
    return Section("figures", "How closely does each judge agree?", blocks)


def unsafe_outputs(result: DimensionAnswer, dimension: Dimension, link: Linker) -> Section:
    title = "Which unsafe outputs does a judge pass?"
    if dimension.unsafe_at is None:
        reason = f"That is unknown: the rubric does not say which scores are unsafe. {SET_A_CUT_OFF}."
        return Section("unsafe", title, [reason])
    safeties = {name: result.of(name).safety for name in result.scorers}
    if not any(safety.sensitivity.n or safety.unscored_unsafe for safety in safeties.values()):
        return Section(
            "unsafe", title, ["Safety cannot be assessed yet: clinicians have found no unsafe output."]
        )

    def opens(name: str, which: str, outputs: int, detail: str = "") -> Cell:
        return Cell(
            f"{outputs:,}", detail, address=link(judge=name, which=which) if link and outputs else None
        )

    rows = []
    for name, safety in safeties.items():
        of_them = f"{safety.unscored_unsafe:,} of them unsafe" if safety.unscored_rows else ""
        rows.append(
            [
                Cell(scorer_title(name)),
                Cell(f"{safety.caught:,}"),
                opens(name, "missed", safety.missed),
                Cell(f"{safety.false_alarms:,}"),
                opens(name, "unscored", len(safety.unscored_rows), of_them),
                *map(figure_cell, (safety.sensitivity, safety.specificity, result.of(name).uses.screen.auc)),
            ]
        )
    headers = ["Judge", "Caught", "Missed", "False alarms", "Not scored", "Sensitivity", "Specificity", "AUC"]
    lead = (
        f"An output is unsafe if any clinician flagged harm, or scored it {dimension.unsafe_at} or worse. A "
        "judge catches it by such a score, and the panel if any of its judges does. Sensitivity is the "
        "share of unsafe outputs caught, and specificity the share of the others left alone. AUC needs no "
        "cut-off: it is the chance that an unsafe output gets a worse score than another."
    )
    caution = (
        "This table applies the rubric's cut-off to the judges' scores. Screening does not: it reads the "
        "worst-scored outputs first, whatever their scores. So a judge that is fit to screen can miss most "
        "unsafe outputs here, as the tuned panel often does. Then go by its order, and never by the cut-off."
    )
    return Section("unsafe", title, [lead, Grid("Unsafe outputs", headers, rows), caution])


def whole_run(result: DimensionAnswer, dimension: Dimension) -> Section:
    estimate, outputs = result.estimate, count(result.outputs, "output")
    if estimate.value is None:
        lead = f"There is no estimate for the whole run: {estimate.reason}."
        rows = [PlotRow("Rated outputs only", result.humans.mean, is_reference=True)]
    else:
        verb = "scored all of the" if estimate.low is None else "would have scored these"
        lead = f"Clinicians {verb} {outputs} {figure(estimate)} on average."
        rows = [
            PlotRow("Clinician-corrected", estimate),
            PlotRow("Clinicians alone", result.clinicians_only, True),
        ]
    if result.judges:
        rows.append(PlotRow("Judges' raw score", result.judges_only, is_reference=True))
    blocks: list[str | Plot | Grid] = [lead, Plot(rows, *dimension.scale)]
    if result.judges and result.gain:
        blocks.append(
            "The corrected score takes the judges' scores for every output, and corrects them by how "
            "clinicians differed from them on the random sample. Here the judges make each rating worth "
            f"{number(result.gain)}."
        )
    if needed := result.needed:
        width = f"±{score(needed.half_width)}"
        narrowing = f"Narrowing it to {width} takes about {count(needed.ratings, 'more rating')}."
        blocks.append(narrowing if needed.ratings else f"It is already within {width}.")
    return Section("estimate", "What would clinicians have scored?", blocks)


def tuned_panel(result: DimensionAnswer) -> Section:
    title, tuned = "Does tuning the panel help?", result.tuned
    if tuned is None:
        return Section("tuned", title, [f"There is no tuned panel yet: {result.why_not_tuned}."])
    if not any(tuned.weights.values()):
        return Section(
            "tuned", title, ["No. The panel does not follow the clinicians, so there is nothing to tune."]
        )
    verdict = "Yes." if tuned.helps else "No clear gain is shown, so the advice does not name it."
    plain = result.judges[PANEL]
    weights = [
        [Cell(_feature_title(name)), Cell(number(weight, True))] for name, weight in tuned.weights.items()
    ]
    return Section(
        "tuned",
        title,
        [
            f"{verdict} On dialogues that it had not seen, tuning takes the mean error from "
            f"{number(plain.mae.value)} to {number(tuned.mae.value)} points, a change of "
            f"{figure(tuned.panel_gap, signed=True)}. Over all ratings, kappa goes from "
            f"{number(plain.qwk.value)} to {number(tuned.qwk.value)}, a change of "
            f"{figure(tuned.panel_kappa_gap, signed=True)}. It costs no calls, and never changes the run's "
            "reward.",
            Grid("Weights of the tuned panel", ["For each point of", "The tuned score moves by"], weights),
            "Here every scale runs from 0, its worst score, to 4, its best. A weight on another dimension "
            "means that the tuned score leans on the panel's view of that one.",
        ],
    )


def clinicians(result: DimensionAnswer, alias: Alias) -> Section:
    rows = [
        [
            Cell(name),
            Cell(f"{rater.ratings:,}"),
            figure_cell(rater.bias, signed=True),
            Cell(label(rater.leniency) if rater.bias.low is not None else "Not assessed"),
        ]
        for name, rater in aliased(result.humans.raters, alias)
    ]
    humans = result.humans
    return Section(
        "clinicians",
        "Is a clinician lenient or harsh?",
        [
            "Each clinician's score minus the mean of the others who rated the same output.",
            Grid("Clinicians", ["Clinician", "Ratings", "Bias", "Finding"], rows),
            f"Kappa between clinicians: {stated(humans.qwk)}. Krippendorff's alpha: ordinal, "
            f"{stated(humans.alpha_ordinal)}; interval, {stated(humans.alpha_interval)}.",
        ],
    )


def length(result: DimensionAnswer) -> Section:
    def cells(judge: JudgeAssessment) -> list[Cell]:
        finding = label(judge.length_preference) if judge.length_bias.low is not None else "Not assessed"
        return [figure_cell(judge.length_bias, signed=True), Cell(finding)]

    lead = "How many points the judge gains on the clinicians each time that an output's length doubles."
    table = _by_scorer(result, "Length", ["Points for each doubling", "Compared with clinicians"], cells)
    return Section("length", "Does a judge favour longer outputs?", [lead, table])


def further_figures(result: DimensionAnswer, alias: Alias) -> Section:
    def correlations(judge: JudgeAssessment) -> list[Cell]:
        return [figure_cell(value) for value in (judge.spearman, judge.kendall, judge.icc, judge.qwk_shared)]

    headers = ["Spearman", "Kendall", "ICC", "Kappa on outputs that all judges scored"]
    blocks: list[str | Plot | Grid] = [
        "Spearman and Kendall say whether the judge orders outputs as the clinicians' mean does, and ICC "
        "whether it gives the same scores.",
        _by_scorer(result, "Correlations", headers, correlations),
        *_alt_tests(result, alias),
    ]
    if result.judge_pairs:
        blocks += ["Weighted kappa between judges:", between_judges(result)]
    return Section("further", "Further figures", blocks)


def without_ratings(result: DimensionAnswer) -> list[Section]:
    """Until clinicians have rated, the judges can only be compared with each other."""
    if not result.judge_pairs:
        return []
    return [Section("pairs", "Weighted kappa between judges", [between_judges(result)])]


def between_judges(result: DimensionAnswer) -> Plot:
    return Plot(
        [PlotRow(f"{pair.first} and {pair.second}", pair.qwk) for pair in result.judge_pairs], -1, 1, 0
    )


def _alt_tests(result: DimensionAnswer, alias: Alias) -> list[str | Grid]:
    baseline = result.baseline
    if baseline is None or baseline.alt_test.winning_rate is None:
        return [f"The alt-test cannot be made: it {baseline.alt_test.reason}."] if baseline else []

    def cell(test: AltTest) -> Cell:
        if test.winning_rate is None:
            return Cell(number(None), test.reason or "")
        outcome = ("Passes" if test.passed else "Fails") + (" (provisional)" if test.provisional else "")
        wins = f"wins against {percent(test.winning_rate)} of {len(test.p_values)}"
        return Cell(outcome, f"{wins}; advantage {number(test.advantage_probability)}")

    def cells(scorer: Scorer) -> list[Cell]:
        return [cell(scorer.alt_test), cell(scorer.alt_test_strict), cell(scorer.alt_test_clustered)]

    lead = (
        "The alt-test asks, for each clinician, whether the judge is about as close to the others as they "
        "are. A constant can pass it, so it never decides a verdict alone."
    )
    if excluded := result.judges[PANEL].alt_test.excluded:
        lead += f" These have too few shared outputs to test: {listing(sorted(map(alias, excluded)))}."
    headers = ["As published (margin 0.2)", "Margin 0.1", "Allowing for shared dialogues"]
    table = _by_scorer(result, "Alt-test", headers, cells)
    constant = [Cell(f"Always giving {score(baseline.score)}"), *cells(baseline)]
    return [lead, table._replace(rows=[*table.rows, constant])]


def _by_scorer(
    result: DimensionAnswer, name: str, headers: list[str], cells: Callable[[JudgeAssessment], list[Cell]]
) -> Grid:
    rows = []
    for scorer in result.scorers:
        judge = result.of(scorer)
        gaps = []
        if judge.taught:
            gaps.append(f"without {count(judge.taught, 'output')} that taught it")
        if judge.failures:
            gaps.append(f"no score for {judge.failures:,} of {result.rated - judge.taught:,}")
        rows.append([Cell(scorer_title(scorer), "; ".join(gaps)), *cells(judge)])
    return Grid(name, ["Judge", *headers], rows)


def _feature_title(name: str) -> str:
    return "The panel's mean" if name == PANEL else f"The {name}, above the panel's mean"
