"""What the reporting guideline TRIPOD-LLM asks of such a study, as far as the app knows it.

The numbers are those of the guideline's checklist (Gallifant and others, Nature Medicine 31, 60-69, 2025).
"""

from collections import Counter
from statistics import median
from typing import NamedTuple

from medreview.analysis.agreement import Agreement
from medreview.analysis.evidence import Evidence
from medreview.analysis.summary import Summary, Usage
from medreview.presentation.sections import Cell, Grid
from medreview.records import Audit, Run
from medreview.render.html import label
from medreview.render.words import dollars, duration, figure, number, percent
from medreview.text import count, listing

_GOALS = {"judges": "checking the judges", "models": "choosing between models"}


class Topic(NamedTuple):
    title: str
    items: str
    known: str
    # What only the study's people can say.
    to_add: str


def flow(agreement: Agreement, evidence: Evidence, summaries: list[Summary]) -> Grid:
    """From the rows of the data to the outputs behind the figures."""
    statuses = sum((Counter(summary.statuses) for summary in summaries), Counter[str]())
    raters_of = Counter(rating.output for rating in evidence.ratings)
    steps = [
        ("Rows of the data that could not be used", sum(summary.skipped_rows for summary in summaries)),
        ("Items run or imported, over all runs", sum(run.items for run in evidence.runs)),
        ("Outputs", statuses.total()),
        *(
            (f"Left out: {label(status).lower()}", calls)
            for status, calls in statuses.items()
            if status != "ok"
        ),
        ("Complete outputs that this report is about", len(evidence.ids)),
        ("Outputs with a reward", sum(summary.scored for summary in summaries)),
        ("Outputs rated by a clinician", agreement.rated),
        ("Outputs rated by two or more", sum(raters > 1 for raters in raters_of.values())),
        ("Outputs in the random sample", agreement.sample),
        ("Ratings from the hunt for errors, left out", agreement.hunted),
    ]
    rows = [[Cell(step), Cell("not known" if size is None else f"{size:,}")] for step, size in steps]
    return Grid("The flow of items", ["Step", "Count"], rows)


def compute(usage: list[Usage]) -> Grid | None:
    """None where no model was called from here."""
    rows = [
        [
            Cell(use.spec.name, use.role),
            *(Cell(f"{amount:,}") for amount in (use.calls, use.input_tokens, use.output_tokens)),
            Cell("not known" if use.cost is None else dollars(use.cost)),
        ]
        for use in usage
        if use.spec.kind in ("endpoint", "local")
    ]
    return Grid("Compute", ["Model", "Calls", "Tokens in", "Tokens out", "Cost"], rows) if rows else None


def topics(agreement: Agreement, evidence: Evidence, audits: list[Audit]) -> list[Topic]:
    runs = evidence.runs
    is_called = any(_is_called(run) for run in runs)
    return [
        Topic(
            "Context and intended use",
            "3, 4, 19",
            "",
            "The care setting, the users, and how people will oversee the model.",
        ),
        Topic(
            "Data",
            "5",
            f"The items are from {listing(dict.fromkeys(run.task.source for run in runs))}.",
            "Why this source; its dates, language and population; and how it was prepared or de-identified.",
        ),
        Topic(
            "Models",
            "6, 7c",
            "Their names, settings and dates of use are under Methods."
            if is_called
            else "They were run elsewhere.",
            "Each model's exact version and last date of training"
            + ("." if is_called else ", its settings and its dates of use."),
        ),
        Topic(
            "Prompts",
            "9",
            "They are given in full under Methods." if is_called else "",
            "How the prompts were designed and chosen, and on which data.",
        ),
        Topic(
            "Raters",
            "7d, 8",
            _raters(agreement, evidence),
            "Any training for the task, and their profession, specialty and experience where Methods lacks "
            "them.",
        ),
        Topic(
            "Size of the sample",
            "16d",
            _sample_size(agreement, audits),
            "Whether it was fixed before any result was seen.",
        ),
        Topic(
            "Flow of items",
            "5e, 16a",
            "It is in the table below.",
            "Any selection made before the data reached medreview.",
        ),
        Topic(
            "Compute",
            "12",
            "Calls, tokens and cost are in the table below." if is_called else "",
            "The hardware and the time, for any model that you ran yourselves.",
        ),
        Topic(
            "Ethics and open science",
            "13 to 15",
            "",
            "Approval and consent, funding, conflicts of interest, the protocol and its registration, "
            "access to the data and code, and any involvement of patients.",
        ),
    ]


def _is_called(run: Run) -> bool:
    return any(spec.kind != "imported" for spec in (run.writer, *(judge.spec for judge in run.judges)))


def _raters(agreement: Agreement, evidence: Evidence) -> str:
    if not agreement.ratings:
        return "Nobody has rated yet."
    each = Counter(rating.rater for rating in evidence.ratings).values()
    amount = (
        count(max(each), "output") if min(each) == max(each) else f"{min(each):,} to {max(each):,} outputs"
    )
    sentences = [
        f"{count(len(each), 'rater')} rated {amount}{' each' if len(each) > 1 else ''}, by the rubric under "
        "Methods."
    ]
    if times := [rating.seconds for rating in evidence.ratings if rating.seconds is not None]:
        sentences.append(f"A rating took a median of {duration(median(times))}.")
    kappas = {name: result.humans.qwk for name, result in agreement.dimensions.items()}
    if known := [
        f"{label(name).lower()} {figure(kappa)}" for name, kappa in kappas.items() if kappa.value is not None
    ]:
        sentences.append(f"Weighted kappa between them: {'; '.join(known)}.")
    else:
        sentences.append("Their agreement with each other could not be measured.")
    return " ".join(sentences)


def _sample_size(agreement: Agreement, audits: list[Audit]) -> str:
    sentences = [
        f"The lead set an audit for {_GOALS[audit.goal]} at "
        f"{count(audit.size, 'output' if len(audit.runs) == 1 else 'dialogue')}, with further raters on "
        f"{percent(audit.overlap)} of them."
        for audit in audits
    ]
    if not sentences:
        return (
            "The ratings were made elsewhere, so the reason for their number is not known."
            if agreement.ratings
            else ""
        )
    sentences.append(
        "medreview proposes a size from the raters' time, and warns of each result that it is too small for."
    )
    estimates = [result.estimate for result in agreement.dimensions.values()]
    if half_widths := [(e.high - e.low) / 2 for e in estimates if e.low is not None and e.high is not None]:
        sentences.append(
            f"The ratings so far fix each dimension's mean to within ±{number(max(half_widths))} points."
        )
    return " ".join(sentences)
