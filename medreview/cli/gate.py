"""`gate`."""

from math import isfinite, nan
from typing import Annotated

import typer

from medreview.cli.options import AsJson, Run, SameIds, Texts, pairs


def gate(
    run: Run,
    minimums: Annotated[
        Texts,
        typer.Option(
            "--min",
            metavar="DIMENSION=VALUE",
            help="A bar for a dimension, or for reward. Where lower is better, the most allowed. Repeat it.",
        ),
    ] = None,
    against: Annotated[
        str | None, typer.Option(metavar="RUN", help="A run whose reward it must not fall behind.")
    ] = None,
    margin: Annotated[
        float | None, typer.Option(metavar="X", help="How far behind it may be, in reward. The default is 0.")
    ] = None,
    model: Annotated[
        str | None, typer.Option(metavar="NAME", help="Of an import's models, this one.")
    ] = None,
    against_model: Annotated[
        str | None, typer.Option(metavar="NAME", help="The same, for the run of --against.")
    ] = None,
    same_ids: SameIds = False,
    as_json: AsJson = False,
) -> None:
    """Exit with 0 if a run is shown to clear every bar, and with 1 if not."""
    from medreview.analysis.gate import GateRequest
    from medreview.api import findings
    from medreview.cli.display import print_json, say
    from medreview.client.sessions import connect

    request = GateRequest(
        run=run,
        minimums={name: _bar(name, text) for name, text in pairs(minimums, "--min").items()},
        against=against,
        margin=margin,
        model=model,
        against_model=against_model,
        same_ids=same_ids,
    )
    with connect() as session:
        result = session.interruptible(findings.gate, request)
    if as_json:
        print_json(result)
    else:
        say(f"{result.name} {'passes' if result.passed else 'does not pass'} the gate.")
        for check in result.checks:
            say(f"{'pass' if check.passed else 'FAIL'}  {check.sentence}")
        for note in result.notes:
            say(note)
    if not result.passed:
        raise typer.Exit(1)


def _bar(name: str, text: str) -> float:
    try:
        bar = float(text)
    except ValueError:
        bar = nan
    if not isfinite(bar):
        raise typer.BadParameter(f"the bar for {name} must be a number, such as 3.5.", param_hint="--min")
    return bar
