"""The folded sections of a run's page: what its models used, and what they were asked."""

from dataclasses import dataclass

from medreview.analysis.summary import Detail, Usage
from medreview.records import Message, Rubric, Run
from medreview.text import count, joined, listing


@dataclass(frozen=True)
class UsageRow:
    usage: Usage
    where: str
    sampling: str
    remarks: list[str]


@dataclass(frozen=True)
class EarlierWording:
    judges: str
    rubric: Rubric


@dataclass(frozen=True)
class RunSettings:
    models: list[UsageRow]
    was_adjusted: bool
    sample: str
    prompt: list[Message]
    rubric_lacks: str
    earlier_wordings: list[EarlierWording]


def run_settings(detail: Detail) -> RunSettings:
    return RunSettings(
        models=[_usage_row(usage) for usage in detail.usage],
        was_adjusted=any(usage.adjustments for usage in detail.usage),
        sample=_sample(detail.settings),
        prompt=_prompt(detail.settings),
        rubric_lacks=_rubric_lacks(detail.settings),
        earlier_wordings=_earlier_wordings(detail.settings),
    )


def _rubric_lacks(run: Run) -> str:
    rubric = run.task.rubric
    if run.writer.kind != "imported" or not rubric.unasked:
        return ""
    lacks = f"The rubric has no question for {listing(rubric.unasked)}, so no judge can be called."
    if all(dimension.unsafe_at is None for dimension in rubric.dimensions):
        lacks += " Nor does it say which scores are unsafe."
    return lacks


def _earlier_wordings(run: Run) -> list[EarlierWording]:
    rubrics = {
        repr(judge.earlier_rubric): judge.earlier_rubric for judge in run.judges if judge.earlier_rubric
    }
    return [
        EarlierWording(joined([judge.name for judge in run.judges if judge.earlier_rubric == rubric]), rubric)
        for rubric in rubrics.values()
    ]


def _usage_row(usage: Usage) -> UsageRow:
    spec, remarks = usage.spec, list(usage.adjustments)
    if spec.deny_data_collection:
        remarks.append("Only providers that do not collect the text.")
    sampling = {} if spec.kind == "baseline" else spec.sampling
    return UsageRow(
        usage=usage,
        where=f"{usage.role}, {spec.base_url or spec.kind}",
        sampling=", ".join(f"{name} {value}" for name, value in sampling.items()) or "Default",
        remarks=remarks,
    )


def _sample(run: Run) -> str:
    facts = [f"Seed {run.seed}", f"{count(run.items, 'item')}, {count(run.rollouts, 'output')} each"]
    facts += [
        f"{name} {value}" for name, value in run.task.options.items() if name != "template" and value != []
    ]
    return "; ".join(facts) + "."


def _prompt(run: Run) -> list[Message]:
    """A task of the user's own keeps the template that they wrote among its options."""
    if not run.task.prompt:
        return run.task.preamble
    template = run.task.options.get("template", run.task.prompt)
    return [*run.task.preamble, Message(role="user", content=template)]
