"""How `try`, `improve` and `probe` print their results."""

from medreview.analysis.probes import ProbeResult
from medreview.analysis.trial import TrialResult
from medreview.api.trials import ImprovementState
from medreview.cli.display import print_grid, print_json, say_wrapped, warn
from medreview.client.improving import improved
from medreview.presentation import probes, trial
from medreview.presentation.sections import Grid
from medreview.stats.thresholds import TESTS_BEFORE_WARNING


def print_trial(result: TrialResult, as_json: bool) -> None:
    if as_json:
        print_json(result)
        return
    for finding in trial.trial_findings(result):
        say_wrapped(finding)
    for section in trial.trial_sections(result):
        say_wrapped(f"\n{section.title}")
        for block in section.blocks:
            if isinstance(block, Grid):
                print_grid(block)
    say_wrapped(trial.trial_basis(result))
    say_wrapped(
        f"To have one score the rest and join the panel: medreview judge {result.runs[0]} --judge NAME"
    )


def print_improvement(state: ImprovementState, as_json: bool) -> None:
    attempt, outcome = state.improvement, improved(state)
    assert attempt.test is not None
    if as_json:
        print_json(outcome)
        if outcome.tests >= TESTS_BEFORE_WARNING:
            warn(state.books)
        return
    say_wrapped(trial.held_out_finding(attempt, attempt.test))
    print_grid(trial.held_out_grid(attempt.test))
    say_wrapped(trial.HOW_IT_IS_TESTED)
    for note in outcome.notes:
        say_wrapped(note)
    if attempt.teacher:
        say_wrapped(
            f"\nSaved as {outcome.judge}, which is what the name {attempt.name} now means. Its guidelines:"
        )
        for guideline in outcome.guidelines:
            say_wrapped(f"- {guideline}")


def print_probe(result: ProbeResult | None, as_json: bool) -> None:
    assert result is not None
    if as_json:
        print_json(result)
        return
    for name, probe in result.judges.items():
        say_wrapped(probes.finding(name, probe))
    for grid in probes.grids(result):
        for part in grid.in_parts(3):
            print_grid(part)
    say_wrapped(probes.basis(result))
    say_wrapped("The edits, with each judge's reasons, are under “Probe the judges” on the run's page.")
