"""One self-contained HTML file: a first page to act on, then the evidence, the methods and an appendix."""

from collections.abc import Callable
from dataclasses import dataclass, field

from medreview.analysis.agreement import Agreement, agreement
from medreview.analysis.comparison import comparison
from medreview.analysis.entrants import entrants_of
from medreview.analysis.evidence import evidence_of
from medreview.analysis.examples import Example, Pick, examples
from medreview.analysis.leaderboard import best_first
from medreview.analysis.summary import Summary, metric_titles, summarise, usage_of
from medreview.exchange.exports.exporting import aliases
from medreview.exchange.report import appendix, methods
from medreview.exchange.report.first_page import first_page
from medreview.presentation import details, probes
from medreview.presentation.comparison import cards, clinicians_choice
from medreview.presentation.leaderboard import board
from medreview.presentation.pictures import Picture, pictures
from medreview.presentation.sections import Cell, Grid, Section, figure_cell, scorer_title
from medreview.records import Dimension, Figure, Run, now
from medreview.render.html import STYLE, environment, label
from medreview.settings import VERSION
from medreview.store import output_queries, score_queries
from medreview.store.database import Database

_templates = environment()


@dataclass
class Chapter:
    """The evidence on one dimension."""

    dimension: Dimension
    # The one that the pictures and the examples are about.
    scorer: str | None = None
    pictures: list[Picture] = field(default_factory=list)
    sections: list[Section] = field(default_factory=list)
    # These open on a screen, and are left out of print.
    folded: list[Section] = field(default_factory=list)
    # Each with its input.
    examples: list[tuple[Example, str]] = field(default_factory=list)


def render_report(db: Database, scope: str, *, texts: bool, names: bool, guidelines: bool = True) -> str:
    (audit, evidence), assessed = evidence_of(db, scope), agreement(db, scope)
    runs, alias = evidence.runs, aliases(db, assessed.runs, not names)
    summaries = [summarise(db, run, quote_errors=False) for run in runs]
    audits = methods.audits_behind(db, audit, assessed)
    usage = [use for run in runs for use in usage_of(run, score_queries.tallies(db, run.id))]
    chapters = [_chapter(db, assessed, dimension, alias, texts) for dimension in assessed.rubric.dimensions]
    ranked = best_first(db, runs)
    compared = (
        comparison(db, sorted(runs, key=lambda run: ranked.index(run.id)))
        if len(entrants_of(db, runs)) > 1
        else None
    )
    context = {
        "title": assessed.title,
        "first": first_page(assessed, runs, clinicians_choice(compared) if compared else None),
        "scores": _scores(runs, summaries),
        "cautions": [
            f"{s.name}: {text}" if len(runs) > 1 else text for s in summaries for text in s.cautions
        ],
        "board": board(compared.leaderboard) if compared else None,
        "comparisons": cards(compared) if compared else [],
        "chapters": [chapter for chapter in chapters if chapter.sections],
        "probes": [probes.section(result) for result in assessed.probes],
        "alias": alias,
        "methods": methods.paragraphs(db, audits, evidence, assessed),
        "rubric": assessed.rubric,
        "prompts": methods.prompts(db, runs, guidelines=guidelines),
        "topics": appendix.topics(assessed, evidence, audits),
        "flow": appendix.flow(assessed, evidence, summaries),
        "compute": appendix.compute(usage),
    }
    template = _templates.get_template("report.html")
    return template.render(context, style=STYLE.read_text("utf-8"), version=VERSION, today=now())


def _scores(runs: list[Run], summaries: list[Summary]) -> Grid:
    def row(title: str, figures: list[Figure | None]) -> list[Cell]:
        return [Cell(title), *(figure_cell(figure or Figure()) for figure in figures)]

    rows = [[Cell("Outputs scored"), *(Cell(f"{s.scored:,} of {s.planned:,}") for s in summaries)]]
    for name, title in metric_titles(runs[0]).items():
        if any(name in summary.metrics for summary in summaries):
            rows.append(row(title, [summary.metrics.get(name) for summary in summaries]))
    if any(run.panel for run in runs):
        for name in summaries[0].dimensions:
            rows.append(row(label(name), [summary.dimensions.get(name) for summary in summaries]))
    return Grid("Runs", ["Figure", *(summary.name for summary in summaries)], rows)


def _chapter(
    db: Database, assessed: Agreement, dimension: Dimension, alias: Callable[[str], str], texts: bool
) -> Chapter:
    result, chapter = assessed.dimensions[dimension.name], Chapter(dimension)
    if not result.ratings:
        chapter.sections = details.without_ratings(result)
        return chapter
    chapter.sections = [details.whole_run(result, dimension)]
    chapter.folded = [details.clinicians(result, alias)]
    if (scorer := result.main_scorer) is None:
        return chapter
    chapter.scorer, chapter.pictures = scorer_title(scorer), pictures(assessed, dimension, scorer)
    chapter.folded += [
        details.every_judge(result),
        details.unsafe_outputs(result, dimension, link=None),
        details.tuned_panel(result),
        details.agreement_figures(result, dimension),
        details.length(result),
        details.further_figures(result, alias),
    ]
    if texts:
        worst = examples(db, assessed.scope, None, Pick(dimension=dimension.name, judge=scorer)).shown
        chapter.examples = [
            (example, output_queries.get_case(db, example.output).item.input) for example in worst
        ]
    return chapter
