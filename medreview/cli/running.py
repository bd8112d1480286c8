"""`run`, `resume`, `judge` and `panel`."""

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from medreview.cli.improving import follow_job_to_the_end
from medreview.cli.options import (
    AsJson,
    JudgeHeaders,
    JudgeKeys,
    JudgeModels,
    Judges,
    JudgeSampling,
    JudgeUrls,
    NewMaxCost,
    Prices,
    Run,
    RunMaxCost,
    TeacherHeaders,
    TeacherKey,
    Texts,
    Verbose,
    http_headers,
    json_object,
    judges_named,
    priced,
)

if TYPE_CHECKING:
    from medreview.jobs.plan import Preview

Headers = Annotated[
    Texts, Option("--header", metavar="'NAME: VALUE'", help="An HTTP header for the model. Never stored.")
]


def run(
    task: Annotated[
        str, typer.Argument(help="med_dialog, med_halt, clinical_note, a saved task or a task file.")
    ],
    model: Annotated[
        list[str], Option("-m", "--model", help="A name, or provider:name. Repeat it for a run of each.")
    ],
    api_base_url: Annotated[
        Texts, Option("-b", "--api-base-url", help="The address: one for all models, or one for each.")
    ] = None,
    api_key_var: Annotated[
        Texts, Option("-k", "--api-key-var", help="The variable that holds the key: one, or one for each.")
    ] = None,
    header: Headers = None,
    num_examples: Annotated[int, Option("-n", "--num-examples", help="How many items; -1 for all.")] = 5,
    seed: Annotated[int, Option(help="Fixes which items are drawn.")] = 1618,
    rollouts: Annotated[
        int, Option("-r", "--rollouts-per-example", min=1, max=100, help="Outputs an item.")
    ] = 1,
    concurrency: Annotated[
        int | None,
        Option("-c", "--max-concurrent", min=1, max=1000, help="For each model: 32, or 2 for Ollama."),
    ] = None,
    max_tokens: Annotated[int | None, Option("-t", "--max-tokens", min=1)] = None,
    temperature: Annotated[float | None, Option("-T", "--temperature", min=0, max=100)] = None,
    top_p: Annotated[float | None, Option(min=0, max=1)] = None,
    top_k: Annotated[int | None, Option(min=-1)] = None,
    sampling_args: Annotated[str | None, Option(metavar="JSON", help="More fields for the request.")] = None,
    sampling_arg: Annotated[Texts, Option(metavar="NAME=VALUE", help="One such field.")] = None,
    _save: Annotated[bool, Option("-s", "--save-results", help="Results are always saved.")] = False,
    split: Annotated[str | None, Option(help="By default test (med_dialog) or val (med_halt).")] = None,
    system_prompt: Annotated[str | None, Option(help="In place of the task's own.")] = None,
    use_think: Annotated[bool | None, Option(help="Ask the model to think in <think> tags first.")] = None,
    data: Annotated[str | None, Option(metavar="PATH", help="A local file, or `sample`.")] = None,
    judge: Judges = None,
    judge_model: JudgeModels = None,
    judge_base_url: JudgeUrls = None,
    judge_api_key: JudgeKeys = None,
    judge_header: JudgeHeaders = None,
    judge_sampling_args: JudgeSampling = None,
    subset: Annotated[str | None, Option(help="med_dialog: healthcaremagic or icliniq.")] = None,
    cache_dir: Annotated[
        str | None, Option(metavar="PATH", help="med_dialog: where downloads are kept.")
    ] = None,
    question_type: Annotated[str | None, Option(help="med_halt: reasoning_fct, _nota or _fake.")] = None,
    num_few_shot: Annotated[int | None, Option(help="med_halt: 0 to 6; by default 2.")] = None,
    shuffle_answers: Annotated[bool | None, Option(help="med_halt: off by default.")] = None,
    shuffle_seed: Annotated[str | None, Option(help="med_halt: a number, or none; by default 1618.")] = None,
    answer_format: Annotated[str | None, Option(help="med_halt: xml or boxed.")] = None,
    controls: Annotated[bool | None, Option(help="med_halt: make half of the items controls.")] = None,
    control_data: Annotated[
        str | None, Option(metavar="PATH", help="med_halt: an FCT file for controls.")
    ] = None,
    subject: Annotated[Texts, Option(help="med_halt: only this subject. Repeat it for more.")] = None,
    option: Annotated[Texts, Option(metavar="NAME=VALUE", help="Any option of the task.")] = None,
    env_args: Annotated[
        str | None, Option(metavar="JSON", help="The task's options and judges, as medarc-eval takes them.")
    ] = None,
    env_arg: Annotated[Texts, Option(metavar="NAME=VALUE", help="One of those.")] = None,
    name: Annotated[str, Option(help="A name for the run.", show_default=False)] = "",
    price: Prices = None,
    max_cost: RunMaxCost = None,
    deadline: Annotated[
        float, Option("--deadline", "--timeout", help="Seconds for one call, with its retries.")
    ] = 600,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Show the prompt, calls and hosts; spend nothing.")
    ] = False,
    verbose: Verbose = False,
    as_json: AsJson = False,
) -> None:
    """Run a model on a task, and have judges score its outputs."""
    from medreview.api import runs
    from medreview.cli.display import waiting
    from medreview.cli.following import follow_runs_to_the_end
    from medreview.cli.overrides import environment_arguments, sampling_arguments
    from medreview.client.scripting import pair_judges, share_judges_keys, spread, task_choice
    from medreview.client.sessions import connect
    from medreview.jobs.plan import Launch
    from medreview.models.providers import ModelChoice

    task_flags = {
        "split": split,
        "system_prompt": system_prompt,
        "use_think": use_think,
        "judge_model": judge_model,
        "judge_base_url": judge_base_url,
        "judge_api_key": judge_api_key,
        "subset": subset,
        "cache_dir": cache_dir,
        "question_type": question_type,
        "num_few_shot": num_few_shot,
        "shuffle_answers": shuffle_answers,
        "shuffle_seed": shuffle_seed and shuffle_seed.lower(),
        "answer_format": answer_format,
        "controls": controls,
        "control_data": control_data,
        "subjects": subject,
    }
    given = environment_arguments(task_flags, option, env_args, env_arg)
    choice = task_choice(
        task,
        data,
        given.model_extra or {},
        count=num_examples,
        seed=seed,
        split=given.split,
        system_prompt=given.system_prompt,
        use_think=given.use_think,
    )
    sampling_flags = {"max_tokens": max_tokens, "temperature": temperature, "top_p": top_p, "top_k": top_k}
    sampling = sampling_arguments(sampling_flags, sampling_args, sampling_arg)
    headers = http_headers(header, "--header")
    urls = spread(api_base_url or [], "URL", model, "model")
    key_vars = spread(api_key_var or [], "key variable", model, "model")
    writers = [
        ModelChoice(name=writer, base_url=url, key_var=key_var, sampling=sampling, headers=headers)
        for writer, url, key_var in zip(model, urls, key_vars, strict=True)
    ]
    judges = pair_judges(
        given.judge_model,
        given.judge_base_url,
        given.judge_api_key,
        json_object(judge_sampling_args, "--judge-sampling-args"),
        choice,
        http_headers(judge_header, "--judge-header"),
        judge or [],
    )
    models = priced(price, *writers, *judges)
    writers, judges = models[: len(writers)], models[len(writers) :]
    limits = {"rollouts": rollouts, "concurrency": concurrency, "deadline": deadline, "max_cost": max_cost}
    request = Launch.model_validate(
        {"task": choice, "models": writers, "judges": judges or None, "name": name, **limits}
    )
    with connect(key_vars) as session:
        share_judges_keys(session, judges)
        if dry_run:
            _show_preview(session.interruptible(runs.preview, request), as_json)
            return
        with waiting("Loading the data and trying each model"):
            run_ids = session.interruptible(runs.launch, request)
        follow_runs_to_the_end(session, run_ids, as_json, verbose)


def resume(
    run: Annotated[
        str, typer.Argument(metavar="RUN", help="A run's id or name, or the id of a job beside it.")
    ],
    api_key_var: Annotated[
        str | None, Option("-k", "--api-key-var", help="The variable with the model's key.")
    ] = None,
    header: Headers = None,
    judge_api_key: JudgeKeys = None,
    judge_header: JudgeHeaders = None,
    unanswered: Annotated[
        bool, Option("--unanswered", help="Also ask the model again where it was empty, cut off or refused.")
    ] = False,
    teacher_api_key: TeacherKey = None,
    teacher_header: TeacherHeaders = None,
    max_cost: NewMaxCost = None,
    system_prompt: Annotated[str | None, Option(hidden=True)] = None,
    verbose: Verbose = False,
    as_json: AsJson = False,
) -> None:
    """Make the calls of a run that are missing or failed, and ask judges again where they gave no score."""
    from medreview.api import runs, trials
    from medreview.api.trials import Keys
    from medreview.cli.following import follow_runs_to_the_end
    from medreview.client.scripting import share_judges_keys
    from medreview.client.sessions import connect
    from medreview.errors import MedreviewError

    if system_prompt is not None:
        raise MedreviewError("A run keeps the prompt that it began with. To change it, launch a new run.")
    key = os.environ.get(api_key_var or "", "").strip()
    if api_key_var and not key:
        raise MedreviewError(
            "The variable that -k names is not set. Give the name of the one that holds the key."
        )
    with connect() as session:
        job = session(trials.to_resume, run, unanswered)
        if job:
            of_the_model = {"-k": api_key_var, "--header": header, "--unanswered": unanswered}
            _warn_of_unused(of_the_model, "the run's model is not called")
        if not (job and job.improvement):
            of_the_teacher = {"--teacher-api-key": teacher_api_key, "--teacher-header": teacher_header}
            _warn_of_unused(of_the_teacher, "no teacher is called")
        if job:
            share_judges_keys(session)
            keys = Keys(
                judges=judge_api_key or [],
                judge_headers=http_headers(judge_header, "--judge-header"),
                teacher=teacher_api_key,
                teacher_headers=http_headers(teacher_header, "--teacher-header"),
            )
            session.interruptible(trials.go_on, job.id, keys, max_cost)
            follow_job_to_the_end(session, job, keys, as_json, verbose)
            return
        stored = session(runs.settings, run)
        session.share([stored.writer.key_var, *(judge.spec.key_var for judge in stored.judges)])
        session.interruptible(
            runs.resume,
            stored.id,
            key or None,
            judge_api_key,
            max_cost,
            headers=http_headers(header, "--header"),
            judge_headers=http_headers(judge_header, "--judge-header"),
            unanswered=unanswered,
        )
        follow_runs_to_the_end(session, [stored.id], as_json, verbose)


def _warn_of_unused(flags: Mapping[str, object], reason: str) -> None:
    from medreview.cli.display import warn

    for flag, value in flags.items():
        if value:
            warn(f"{flag} has no effect here, since {reason}. Leave it out.")


def judge(
    run: Run,
    judge: Judges = None,
    judge_model: JudgeModels = None,
    judge_base_url: JudgeUrls = None,
    judge_api_key: JudgeKeys = None,
    judge_header: JudgeHeaders = None,
    judge_sampling_args: JudgeSampling = None,
    price: Prices = None,
    max_cost: NewMaxCost = None,
    verbose: Verbose = False,
    as_json: AsJson = False,
) -> None:
    """Add judges to a finished run's panel. Nothing is generated."""
    from medreview.api import runs
    from medreview.cli.display import waiting
    from medreview.cli.following import follow_runs_to_the_end
    from medreview.client.scripting import share_judges_keys
    from medreview.client.sessions import connect

    judges = judges_named(
        judge, judge_model, judge_base_url, judge_api_key, judge_header, judge_sampling_args, price
    )
    with connect() as session:
        run_id = session(runs.settings, run).id
        share_judges_keys(session, judges)
        with waiting("Trying each judge"):
            session.interruptible(runs.add_judges, run_id, judges, max_cost)
        follow_runs_to_the_end(session, [run_id], as_json, verbose)


def panel(
    run: Run,
    names: Annotated[list[str], typer.Argument(metavar="NAME...", help="Judges that have scored the run.")],
    as_json: AsJson = False,
) -> None:
    """Choose the judges that a run's reward rests on. The others keep their judgments."""
    from medreview.api import results, runs
    from medreview.cli.display import print_json, print_summary
    from medreview.client.sessions import connect

    with connect() as session:
        (summary,) = session(results.summaries, [session(runs.set_panel, run, names)])
    if as_json:
        print_json(summary)
    else:
        print_summary(summary)


def _show_preview(preview: "Preview", as_json: bool) -> None:
    from medreview.cli.display import print_json, say
    from medreview.text import listing

    if as_json:
        print_json(preview)
        return
    for message in preview.prompt:
        say(f"[{message.role}]\n{message.content}\n")
    say(
        f"{preview.items:,} of {preview.available:,} items from {preview.source}; "
        f"{len(preview.skipped):,} rows skipped.\n"
        f"Calls: {preview.writer_calls:,} to write, {preview.judge_calls:,} to judge, "
        f"{preview.checks} to test connections.\n"
        f"Text goes to: {listing(preview.hosts) or 'no host'}."
    )
