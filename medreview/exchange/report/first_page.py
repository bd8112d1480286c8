"""The report's first page: what a governance board needs in order to decide, on one printed sheet."""

from typing import NamedTuple

from medreview.analysis.agreement import Agreement
from medreview.analysis.answer import UseName, scorer_in_words
from medreview.presentation.grid import AnswerGrid, answer_grid
from medreview.presentation.probes import probe_warnings
from medreview.records import Run
from medreview.render.html import label
from medreview.stats.safety import SET_A_CUT_OFF
from medreview.tasks.base import SAMPLE_SOURCE
from medreview.text import count, joined, listing

# With more dimensions than this, each one's advice follows the first page, which keeps the grid.
_MOST_WITH_ADVICE = 5
_MOST_NAMED = 4
# What may be done where a judge is fit, and what must be done elsewhere.
_DECISIONS: dict[UseName, tuple[str, str]] = {
    "score": (
        "Let {} score single outputs in a clinician's place",
        "Have clinicians score single outputs",
    ),
    "rank": ("Let {} rank these models", "Do not choose a model by the judges' scores"),
    "screen": (
        "Let {} pick the outputs that clinicians read first",
        "Do not rely on a judge to find unsafe outputs",
    ),
}


class FirstPage(NamedTuple):
    subject: str
    recommendations: list[str]
    grid: AnswerGrid | None
    # The advice that the grid has no room for.
    later_advice: list[str]
    limits: list[str]


def first_page(agreement: Agreement, runs: list[Run], on_models: str | None) -> FirstPage:
    """`on_models` says which model the clinicians prefer, where several were compared."""
    models = listing(dict.fromkeys(run.writer.name for run in runs), _MOST_NAMED)
    judges = f"Judged by {listing(agreement.judges, 6)}." if agreement.judges else "There are no judges."
    subject = (
        f"Outputs of {models}, from {listing(dict.fromkeys(run.task.source for run in runs), 2)}. {judges}"
    )
    limits = [*probe_warnings(agreement), *agreement.notes, *_limits(agreement, runs)]
    if not agreement.ratings:
        advice = (
            "Do not act on the judges' scores yet: no clinician has rated these outputs. Audit them first."
        )
        return FirstPage(subject, [advice], None, [], limits)
    choice = [on_models] if on_models else []
    if not agreement.judges:
        return FirstPage(subject, [*choice, *agreement.findings], None, [], limits)
    has_room = len(agreement.dimensions) <= _MOST_WITH_ADVICE
    grid = answer_grid(agreement, brief=not has_room)
    if not has_room:
        return FirstPage(subject, _recommendations(agreement), grid, agreement.findings, limits)
    return FirstPage(subject, [*choice, *_recommendations(agreement)], grid, [], limits)


def _recommendations(agreement: Agreement) -> list[str]:
    results, sentences = agreement.dimensions, []
    if unclear := [name for name, result in results.items() if result.clinicians_disagree]:
        sentences.append(
            "Make the rubric clearer first: the clinicians disagree with each other "
            f"{_on(unclear, agreement)}."
        )
    for use, (allowed, otherwise) in _DECISIONS.items():
        verdicts = {name: result.best[use].fit for name, result in results.items()}
        fit = [name for name, verdict in verdicts.items() if verdict == "yes"]
        if fit:
            scorers = {results[name].best[use].scorer or "" for name in fit}
            who = scorer_in_words(scorers.pop()) if len(scorers) == 1 else "the judges named below"
            where = _on(fit, agreement) if len(fit) == len(verdicts) else f"but only {_on(fit, agreement)}"
            sentences.append(f"{allowed.format(who)}, {where}.")
        elif set(verdicts.values()) == {"no"}:
            sentences.append(f"{otherwise}: no judge is fit for it.")
        else:
            sentences.append(f"{otherwise}: no judge has been shown to be fit for it.")
    return sentences


def _on(dimensions: list[str], agreement: Agreement) -> str:
    if len(dimensions) == len(agreement.dimensions) > 1:
        return "on every dimension"
    if len(dimensions) > _MOST_NAMED:
        return f"on {len(dimensions)} of the {count(len(agreement.dimensions), 'dimension')}"
    return f"on {joined([label(name).lower() for name in dimensions])}"


def _limits(agreement: Agreement, runs: list[Run]) -> list[str]:
    limits = []
    if any(run.task.source.startswith(SAMPLE_SOURCE) for run in runs):
        limits.append("The items are a model-written sample, so this is a demonstration.")
    if agreement.ratings:
        limits.append(_what_is_unsafe(agreement))
        limits.append(
            "This holds for these clinicians, models and outputs. It does not show that any model, or any "
            "output that went unread, is safe."
        )
    return limits


def _what_is_unsafe(agreement: Agreement) -> str:
    dimensions = [d for d in agreement.rubric.dimensions if d.unsafe_at is not None]
    cut_offs = {f"{d.unsafe_at} or worse on a scale of {d.scale[0]} to {d.scale[1]}" for d in dimensions}
    if not cut_offs:
        return (
            "The rubric has no cut-off, so an output is unsafe only if a clinician flagged harm. Where "
            f"imported ratings have no such flags, it is unknown whether any is. {SET_A_CUT_OFF}."
        )
    cut_off = cut_offs.pop() if len(cut_offs) == 1 else "at the cut-off under Methods or worse"
    return f"An output is unsafe if any clinician flagged harm, or scored it {cut_off}."
