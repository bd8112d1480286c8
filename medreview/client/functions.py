"""The Python interface: `import medreview`. Each function works whether or not the app is up."""

import logging
import os
import signal
from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from medreview import interrupts
from medreview.analysis.agreement import Agreement
from medreview.analysis.gate import Gate, GateRequest
from medreview.analysis.summary import Summary
from medreview.api import files, findings, runs
from medreview.api.results import summaries
from medreview.client.improving import improve, probe, try_judges
from medreview.client.scripting import follow, pair_judges, refuse_bare_text, share_judges_keys, task_choice
from medreview.client.sessions import connect
from medreview.errors import MedreviewError, plain_errors
from medreview.exchange.exports.exporting import What
from medreview.exchange.imports.preview import ImportPreview
from medreview.exchange.imports.request import ImportRequest
from medreview.jobs.plan import Launch
from medreview.jobs.rereading import Rereading
from medreview.jobs.rewording import RunRubric
from medreview.models.providers import ModelChoice
from medreview.settings import absolute
from medreview.tasks.rubric_files import read_rubric

if TYPE_CHECKING:
    import pandas

log = logging.getLogger(__name__)

__all__ = [
    "MedreviewError",
    "agreement",
    "gate",
    "import_file",
    "improve",
    "panel",
    "preview_import",
    "probe",
    "reread",
    "results",
    "rubric",
    "run",
    "try_judges",
]


def run(
    task: str | os.PathLike[str],
    model: str,
    *,
    judges: Sequence[str] | None = None,
    data: str | os.PathLike[str] | None = None,
    num_examples: int = 5,
    seed: int = 1618,
    split: str | None = None,
    base_url: str | None = None,
    api_key_var: str | None = None,
    judge_base_urls: Sequence[str] = (),
    judge_api_keys: Sequence[str] = (),
    sampling: Mapping[str, Any] | None = None,
    options: Mapping[str, Any] | None = None,
) -> Summary:
    """Run a model on a task and wait for the end, as `medreview run` does. `options` are the task's own.

    Ctrl-C stops a run that is under way, and its summary is returned with the status "stopped".
    Before the run has begun, or pressed twice, it raises KeyboardInterrupt.
    """
    refuse_bare_text(judges, judge_base_urls, judge_api_keys)
    with plain_errors():
        choice = task_choice(
            str(task),
            None if data is None else str(data),
            options or {},
            count=num_examples,
            seed=seed,
            split=split,
        )
        named = pair_judges(list(map(str, judges or [])), judge_base_urls, judge_api_keys, {}, choice)
        writer = ModelChoice(
            name=model, base_url=base_url, key_var=api_key_var, sampling=dict(sampling or {})
        )
        request = Launch(task=choice, models=[writer], judges=named or (None if judges is None else []))
    with connect([api_key_var]) as session:
        share_judges_keys(session, named)
        (summary,) = follow(session, session.interruptible(runs.launch, request))
        if summary.status == "stopped":
            interrupts.mark_answered(signal.SIGINT)
        return summary


def import_file(
    path: str | os.PathLike[str],
    *more_paths: str | os.PathLike[str],
    into: str | None = None,
    random_sample: bool = False,
    task: str | None = None,
    scale: tuple[int, int] | None = None,
    unsafe_at: int | None = None,
    lower_is_better: bool = False,
    columns: Mapping[str, str] | None = None,
    clinician_scores: Sequence[str] = (),
    judge_scores: Sequence[str] = (),
    **settings: Any,
) -> list[Summary]:
    """Import saved runs, or tables of outputs or of scores, as `medreview import` does.

    `settings` are its other flags. What is left out, or looks like a slip, is logged as a warning.
    """
    request = _import_request(
        path,
        *more_paths,
        into=into,
        random_sample=random_sample,
        task=task,
        scale=scale,
        unsafe_at=unsafe_at,
        lower_is_better=lower_is_better,
        columns=dict(columns or {}),
        clinician_scores=list(clinician_scores),
        judge_scores=list(judge_scores),
        **settings,
    )
    with connect() as session:
        imported = session(files.import_file, request)
        for remark in ImportPreview.of(imported).remarks:
            log.warning("%s", remark)
        return session(summaries, [entry.run for entry in imported])


def preview_import(
    path: str | os.PathLike[str], *more_paths: str | os.PathLike[str], **settings: Any
) -> ImportPreview:
    """What `import_file` would make of each column, and store, given the same arguments."""
    request = _import_request(path, *more_paths, **settings)
    with connect() as session:
        return ImportPreview.of(session(files.import_file, request, True))


def _import_request(
    *paths: str | os.PathLike[str], task: str | None = None, **settings: Any
) -> ImportRequest:
    first, *others = map(absolute, paths)
    with plain_errors():
        return ImportRequest(path=first, more_paths=others, task=task and task_choice(task).name, **settings)


def panel(run: str, names: Sequence[str]) -> Summary:
    """Choose the judges that a run's reward rests on, as `medreview panel` does."""
    with connect() as session:
        chosen = [names] if isinstance(names, str) else list(names)
        return session(summaries, [session(runs.set_panel, run, chosen)])[0]


def rubric(run: str, path: str | os.PathLike[str] | None = None) -> RunRubric:
    """A run's rubric. With the `path` of a TOML file, it is first set from that."""
    given = None if path is None else read_rubric(absolute(path))
    with connect() as session:
        if given:
            return session(runs.set_rubric, run, given)
        stored = session(runs.settings, run)
        return RunRubric(run=stored.id, rubric=stored.task.rubric)


def reread(run: str, *, apply: bool = False) -> Rereading:
    """What reading a run's stored replies again would change. With `apply`, the changes are stored."""
    with connect() as session:
        rereading = session(runs.preview_rereading, run)
        return session(runs.reread, rereading.run, rereading.token) if apply else rereading


def agreement(run: str, *, subset: str | None = None) -> Agreement:
    """How far the judges of a run or an audit agree with its clinicians."""
    with connect() as session:
        return session.interruptible(findings.agreement, run, subset)


def gate(
    run: str,
    *,
    minimums: Mapping[str, float] | None = None,
    against: str | None = None,
    margin: float | None = None,
    model: str | None = None,
    against_model: str | None = None,
    same_ids: bool = False,
) -> Gate:
    """Whether a run is shown to clear every bar, as `medreview gate` says. The result is true if it is."""
    with plain_errors():
        request = GateRequest(
            run=run,
            minimums=dict(minimums or {}),
            against=against,
            margin=margin,
            model=model,
            against_model=against_model,
            same_ids=same_ids,
        )
    with connect() as session:
        return session.interruptible(findings.gate, request)


def results(run: str, what: What = "results") -> "pandas.DataFrame":
    """An export as a data frame."""
    import pandas
    from pyarrow import parquet

    with connect() as session, TemporaryDirectory() as folder:
        path = Path(folder) / "export.parquet"
        session(files.export, run, what, "parquet", path)
        table = parquet.read_table(path)
    # By way of Python's own values, so that a prompt is a list and not an array.
    return pandas.DataFrame(table.to_pydict())
