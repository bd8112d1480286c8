"""What the shell and the Python functions share: choosing a task and judges, and following a run."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from medreview import interrupts
from medreview.analysis.summary import Summary
from medreview.api import results, runs
from medreview.api.judges import key_variables
from medreview.client.sessions import AppHasGone, Session
from medreview.errors import MedreviewError
from medreview.jobs.progress import Progress
from medreview.judging.judge_files import is_judge_file, read_judge_file
from medreview.models.providers import ModelChoice, NameSource
from medreview.settings import absolute
from medreview.tasks.base import SAMPLE, TaskChoice
from medreview.tasks.catalogue import built_in, is_task_file, path_options
from medreview.text import count


def spread(values: Sequence[str], what: str, names: Sequence[str], role: str) -> list[str | None]:
    """A value for each name. They pair by position, and a single one serves all."""
    if not values:
        return [None for _ in names]
    if not names or len(values) not in (1, len(names)):
        raise MedreviewError(
            f"There {'is' if len(names) == 1 else 'are'} {count(len(names), role)} but "
            f"{count(len(values), what)}. Give one for all {role}s, or one for each."
        )
    if len(values) == 1:
        return [values[0] or None for _ in names]
    return [value or None for value in values]


def refuse_bare_text(*lists: object) -> None:
    if any(isinstance(value, str | os.PathLike) for value in lists):
        raise MedreviewError(
            'Judges, their addresses and their keys are lists, such as judges=["gpt-4o-mini"].'
        )


def pair_judges(
    models: Sequence[str],
    urls: Sequence[str],
    keys: Sequence[str],
    sampling: Mapping[str, Any],
    task: TaskChoice | None = None,
    headers: Mapping[str, str] = {},
    judges: Sequence[str] = (),
) -> list[ModelChoice]:
    """`models` are named as after --judge-model, and `judges` as after --judge.

    Addresses and keys pair with the models by position, and the sampling fields and headers go to all of
    them. With no model, those settings are for the judges.
    """
    # Settings with no name are for the task's default judge. A user's own data goes to it only at an
    # address that they gave.
    if not models and not judges and task and task.name in built_in():
        is_public = task.data in (None, SAMPLE)
        if urls or (is_public and (keys or sampling or headers)):
            models = list(filter(None, [built_in()[task.name].default_judge]))
    choices = [judge_choice(name, look_first="models") for name in models]
    choices += [judge_choice(name, look_first="saved judges") for name in judges]
    names = models or judges
    addresses = spread(urls, "judge URL", names, "judge")
    secrets = spread(keys, "judge key", names, "judge")
    if not names and (sampling or headers):
        raise MedreviewError("There are settings for judges, but no judge. Name one with --judge-model.")
    for at, (url, key) in enumerate(zip(addresses, secrets, strict=True)):
        choices[at] = choices[at].but(base_url=url, key=key, sampling=dict(sampling), headers=dict(headers))
    return choices


def judge_choice(name: str, *, look_first: NameSource) -> ModelChoice:
    """A file is read here, since the app that carries out the command may work in another folder."""
    if is_judge_file(name):
        described = read_judge_file(absolute(name))
        return ModelChoice(name=described.name, file=described)
    return ModelChoice(name=name, look_first=look_first)


def share_judges_keys(session: Session, choices: Sequence[ModelChoice] = ()) -> None:
    """Let the app read the variables that these judges, and any that it has stored, take their keys from."""
    of_files = [choice.file.api_key_var for choice in choices if choice.file]
    session.share([*of_files, *session(key_variables)])


def follow(
    session: Session, run_ids: list[str], show: Callable[[dict[str, Progress]], None] = lambda _: None
) -> list[Summary]:
    """Wait for runs to end, showing those that have not. An interrupt stops all, and their work is kept."""
    active = run_ids
    try:
        while active:
            if interrupts.requested():
                for run in active:
                    session(runs.stop, run)
            states = {run: session(runs.progress, run, 0.25 / len(active)) for run in active}
            under_way = {run: progress for run, progress in states.items() if progress}
            show(under_way)
            active = list(under_way)
        return session(results.summaries, run_ids)
    except AppHasGone as error:
        # The same command again would begin another run, and pay for every call twice.
        commands = " and ".join(f"`medreview resume {run}`" for run in active or run_ids)
        raise MedreviewError(
            f"The app that was making the calls has gone. What it stored is kept. Go on with {commands}."
        ) from error


def task_choice(
    name: str, data: str | None = None, options: Mapping[str, Any] = {}, **fields: Any
) -> TaskChoice:
    """With its paths resolved here, since the app that carries it out may work in another folder."""
    options = {key: value for key, value in options.items() if value is not None}
    if name == "med_dialog" and os.environ.get("MEDDIALOG_CACHE_DIR"):
        options.setdefault("cache_dir", os.environ["MEDDIALOG_CACHE_DIR"])
    return TaskChoice(
        name=str(absolute(name)) if is_task_file(name) else name,
        data=data if data in (None, SAMPLE) else str(absolute(data)),
        options=options | {key: str(absolute(str(options[key]))) for key in path_options() & options.keys()},
        **fields,
    )
