"""Saying why a run scored little, and what to do about it."""

from typing import NamedTuple

from medreview.records import Run
from medreview.store.score_queries import Tally

# Shares of a run's outputs. With fewer scored than the first, the run has failed, whatever its reward. With
# more than the second lost to one cause, that cause comes with its remedy.
LEAST_SCORED = 1 / 3
NOTABLE = 0.1


class Trouble(NamedTuple):
    """A way in which a call can end other than well."""

    what: str
    of_the_model: str
    of_a_judge: str


_RETRY = "Resume the run to try them again."
_ANOTHER_JUDGE = "Resume the run to ask again, or add another judge."
TROUBLES = {
    "truncated": Trouble(
        "hit the token limit or were cut off",
        "Launch again with a higher token limit.",
        "Add a judge with a higher token limit, or resume the run to ask again.",
    ),
    "empty": Trouble(
        "were empty", "If the provider was at fault, retry the unanswered outputs.", _ANOTHER_JUDGE
    ),
    "reasoning_only": Trouble(
        "had the answer only in their reasoning", "Check the server's reasoning parser.", _ANOTHER_JUDGE
    ),
    "refused": Trouble(
        "were refused",
        "If a content filter did this, ask the provider to relax it for medical text.",
        "Ask the provider to relax its content filter for medical text, or add another judge.",
    ),
    "failed": Trouble("failed at the provider", _RETRY, _RETRY),
    "unreadable": Trouble("could not be read", "", _ANOTHER_JUDGE),
    "partial": Trouble("lacked a valid score for some dimension", "", _ANOTHER_JUDGE),
    "outdated": Trouble("are about an earlier reading of the output", "", "Resume the run to judge anew."),
}


def troubles(run: Run, tallies: list[Tally], *, quote_errors: bool = True) -> list[str]:
    """A sentence for each way in which calls went wrong, the model's first."""
    tallies = _behind_the_reward(run, tallies)
    unwell = sorted((tally for tally in tallies if tally.status != "ok"), key=lambda t: t.judge is not None)
    return [_sentence(run, tally, tallies, quote_errors) for tally in unwell]


def failure_of(run: Run, tallies: list[Tally], scored: int) -> str | None:
    """Why a run that has made all its calls must not be called a success, if so."""
    tallies = _behind_the_reward(run, tallies)
    outputs = _calls(tallies, None)
    answered = sum(tally.calls for tally in tallies if tally.judge is None and tally.status == "ok")
    for tally in tallies:
        if (
            tally.status == "failed"
            and tally.calls == _calls(tallies, tally.judge)
            and _is_called(run, tally)
        ):
            who = f"judge {tally.judge}" if tally.judge else f"model {run.writer.name}"
            return f"Every call to the {who} failed ({tally.error}). Resume to try again."
    if not answered:
        lead = "The model gave no answer to any item."
    elif answered < LEAST_SCORED * outputs:
        lead = f"The model answered only {answered:,} of {outputs:,} times."
    elif run.panel and scored < LEAST_SCORED * outputs:
        lead = f"Only {scored:,} of {outputs:,} outputs are scored." if scored else "No output is scored."
    else:
        return None
    unwell = [tally for tally in tallies if tally.status != "ok"]
    if not unwell:
        return lead
    return f"{lead} {_sentence(run, max(unwell, key=lambda tally: tally.calls), tallies, quote_errors=True)}"


def _sentence(run: Run, tally: Tally, tallies: list[Tally], quote_errors: bool) -> str:
    """A provider's error may quote a dialogue, so what is to be published does not `quote_errors`."""
    trouble, total = TROUBLES[tally.status], _calls(tallies, tally.judge)
    whose = "outputs" if tally.judge is None else f"replies of {tally.judge}"
    example = f" ({tally.error})" if tally.status == "failed" and quote_errors and tally.error else ""
    sentence = f"{tally.calls:,} of {total:,} {whose} {trouble.what}{example}."
    # What was imported cannot be asked again, so no remedy applies.
    if quote_errors and tally.calls > NOTABLE * total and _is_called(run, tally):
        return f"{sentence} {trouble.of_the_model if tally.judge is None else trouble.of_a_judge}"
    return sentence


def _behind_the_reward(run: Run, tallies: list[Tally]) -> list[Tally]:
    panel = [judge.name for judge in run.panel]
    return [tally for tally in tallies if tally.judge is None or tally.judge in panel]


def _calls(tallies: list[Tally], judge: str | None) -> int:
    return sum(tally.calls for tally in tallies if tally.judge == judge)


def _is_called(run: Run, tally: Tally) -> bool:
    spec = next((judge.spec for judge in run.judges if judge.name == tally.judge), run.writer)
    return spec.kind != "imported"
