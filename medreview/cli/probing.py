"""`probe`."""

from typing import Annotated

from typer import BadParameter, Option

from medreview.cli.improving import Cap, DryRun, announce, see_through
from medreview.cli.options import (
    AsJson,
    JudgeHeaders,
    JudgeKeys,
    JudgeModels,
    Judges,
    JudgeSampling,
    JudgeUrls,
    Prices,
    Run,
    Verbose,
    judges_named,
)


def probe(
    run: Run,
    judge: Judges = None,
    outputs: Annotated[
        int, Option("-n", "--num-outputs", min=1, max=1000, help="How many outputs to copy.")
    ] = 40,
    judge_model: JudgeModels = None,
    judge_base_url: JudgeUrls = None,
    judge_api_key: JudgeKeys = None,
    judge_header: JudgeHeaders = None,
    judge_sampling_args: JudgeSampling = None,
    price: Prices = None,
    max_cost: Cap = None,
    dry_run: DryRun = False,
    verbose: Verbose = False,
    as_json: AsJson = False,
) -> None:
    """Plant errors in copies of a run's outputs, and see which its judges notice. No clinician is needed."""
    from medreview.api import probes, runs
    from medreview.api.trials import Keys
    from medreview.cli.display import waiting
    from medreview.client.scripting import share_judges_keys
    from medreview.client.sessions import connect

    with connect() as session:
        is_panel = not judge and not judge_model
        if is_panel:
            panel = [member for member in session(runs.settings, run).panel if not member.is_imported]
            judge, addresses = [member.name for member in panel], {member.spec.base_url for member in panel}
            if len(addresses) > 1 and (judge_api_key or judge_header or judge_base_url):
                raise BadParameter(
                    "the panel's judges are at several addresses, so name those that this is for.",
                    param_hint="--judge",
                )
        judges = judges_named(
            judge, judge_model, judge_base_url, judge_api_key, judge_header, judge_sampling_args, price
        )
        judges = [choice.but(is_of_run=is_panel) for choice in judges]
        share_judges_keys(session, judges)
        announce(session.interruptible(probes.preview, run, judges, outputs), dry_run, as_json)
        with waiting("Trying each judge"):
            job = session.interruptible(probes.start, run, judges, outputs, max_cost)
        see_through(session, job, Keys(), as_json, verbose)
