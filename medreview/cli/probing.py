"""`probe`."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from medreview.cli.improving import follow_job_to_the_end, show_forecast
from medreview.cli.options import (
    AsJson,
    DryRun,
    JobMaxCost,
    JudgeHeaders,
    JudgeKeys,
    JudgeModels,
    Judges,
    JudgeSampling,
    JudgeUrls,
    Prices,
    Run,
    Texts,
    Verbose,
    http_headers,
    judges_named,
)

if TYPE_CHECKING:
    from medreview import records
    from medreview.models.providers import ModelChoice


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
    max_cost: JobMaxCost = None,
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
        if judge or judge_model:
            judges = judges_named(
                judge, judge_model, judge_base_url, judge_api_key, judge_header, judge_sampling_args, price
            )
        else:
            stored = session(runs.settings, run)
            judges = _panel_of(
                stored, judge_base_url, judge_api_key, judge_header, judge_sampling_args, price
            )
        share_judges_keys(session, judges)
        show_forecast(session.interruptible(probes.preview, run, judges, outputs), dry_run, as_json)
        with waiting("Trying each judge"):
            job = session.interruptible(probes.start, run, judges, outputs, max_cost)
        follow_job_to_the_end(session, job, Keys(), as_json, verbose)


def _panel_of(
    run: "records.Run", urls: Texts, keys: Texts, headers: Texts, sampling: str | None, prices: Texts
) -> "list[ModelChoice]":
    """The judges that are probed when none is named, with what the flags give them."""
    from medreview.jobs.keys import check_one_address, share_out
    from medreview.jobs.probing import default_judges

    specs = [judge.spec for judge in default_judges(run)]
    if urls:
        check_one_address(specs, "Name those that --judge-base-url is for, with --judge.")
    choices = judges_named([spec.name for spec in specs], None, urls, None, None, sampling, prices)
    moved = [
        spec.but(base_url=choice.base_url, key_typed=False, header_names=[]) if choice.base_url else spec
        for spec, choice in zip(specs, choices, strict=True)
    ]
    secrets = share_out(moved, keys or [], http_headers(headers, "--judge-header"))
    return [
        choice.but(look_first="run's judges", key=given.key, headers=given.headers)
        for choice, given in zip(choices, secrets, strict=True)
    ]
