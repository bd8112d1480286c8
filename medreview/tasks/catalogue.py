"""Finding a task by its name, and loading it."""

import importlib
import pkgutil
from functools import cache
from pathlib import Path

from medreview.errors import MedreviewError, plain_errors
from medreview.judging.prompt import DEFAULT_PROMPT, full_template
from medreview.records import Item, Labels, Output, Rubric, RunRow, SavedTask, TaskSpec
from medreview.settings import DATA
from medreview.store import task_queries
from medreview.store.database import Database
from medreview.tables.table import Table
from medreview.tasks import builtin, own
from medreview.tasks.base import SAMPLE, SAMPLE_SOURCE, Loaded, Task, TaskChoice
from medreview.text import listing

# The titles of the task files that come with the app, in `data/`. The data of each is a bundled sample.
# A saved task of the same name wins, since a team may have saved it before the app had that file.
SHIPPED = {"clinical_note": "Clinical note: write up a visit"}


@cache
def built_in() -> dict[str, Task]:
    modules = (
        importlib.import_module(f"{builtin.__name__}.{m.name}")
        for m in pkgutil.iter_modules(builtin.__path__)
    )
    return {module.TASK.name: module.TASK for module in modules}


def path_options() -> set[str]:
    """The options of built-in tasks that name a file or a folder."""
    fields = (pair for task in built_in().values() for pair in task.options.model_fields.items())
    return {name for name, field in fields if field.annotation == Path | None}


def is_task_file(name: str) -> bool:
    return name.lower().endswith(".toml")


def load(db: Database, choice: TaskChoice) -> Loaded:
    definition, copy = _find(db, choice.name)
    if choice.name in SHIPPED and choice.data in (None, SAMPLE) and not db.count(SavedTask, name=choice.name):
        loaded = load_defined(definition, choice.but(data=None))
        return loaded._replace(spec=loaded.spec.but(source=SAMPLE_SOURCE, is_public=True))
    return load_defined(definition, choice, copy)


def shipped(name: str) -> own.Definition:
    return own.read_definition(DATA / f"{name}.toml")


def _find(db: Database, name: str) -> tuple[own.Definition, Table | None]:
    """The task's definition and, for a saved task, the copy that it keeps of its data."""
    if name in built_in():
        return own.Definition(name=name, base=name), None
    if is_task_file(name):
        return own.read_definition(Path(name)), None
    if saved := db.get(SavedTask, name=name):
        return own.define(saved.definition), own.copy_in(saved)
    if name in SHIPPED:
        return shipped(name), None
    names = listing([*built_in(), *SHIPPED, *task_queries.saved_task_definitions(db)])
    raise MedreviewError(f"There is no task {name!r}. Use one of {names}, or a task file ending in .toml.")


def _built_in(name: str) -> Task:
    if name not in built_in():
        raise MedreviewError(
            f"There is no built-in task {name!r} to take as a base. Use one of {listing(built_in())}."
        )
    return built_in()[name]


def load_defined(definition: own.Definition, choice: TaskChoice, table: Table | None = None) -> Loaded:
    """`table` is the task's own data, where that is already at hand."""
    judge_prompt = full_template(definition.judge_prompt or DEFAULT_PROMPT)
    if choice.system_prompt is None:
        choice = choice.but(system_prompt=definition.system_prompt)
    if definition.name in built_in() and definition.base != definition.name:
        raise MedreviewError(f"{definition.name} is a built-in task. Give yours another name.")
    if definition.base:
        loaded = _load_built_in(definition.base, choice.but(default_split=definition.split))
    elif choice.options:
        raise MedreviewError(f"{definition.name} takes no option {listing(choice.options)}. Leave it out.")
    else:
        loaded = own.load(definition, choice, table)
    spec = loaded.spec.but(
        name=definition.name,
        rubric=definition.rubric(loaded.spec.rubric),
        judge_prompt=judge_prompt,
        is_public=bool(definition.base) and choice.data in (None, SAMPLE),
    )
    return loaded._replace(spec=spec)


def _load_built_in(name: str, choice: TaskChoice) -> Loaded:
    task = _built_in(name)
    if unknown := [option for option in choice.options if option not in task.options.model_fields]:
        known = listing(task.options.model_fields) or "none"
        raise MedreviewError(f"{name} takes no option {listing(unknown)}. Its options: {known}.")
    with plain_errors():
        options = task.options.model_validate(choice.options)
    return task.load(choice, options)


def grader_of(task: TaskSpec) -> Task | None:
    return built_in().get(task.grader) if task.grader else None


def base_of(task: TaskSpec) -> Task | None:
    """The built-in task that says how this one's items are shown and exported, if any.

    A saved task or an import has a name of its own, and may have no grader. What it keeps of its base is the
    labels, so the base is known by what it calls its input.
    """
    if task.labels.input == Labels().input:
        return grader_of(task)
    alike = [base for base in built_in().values() if base.labels.input == task.labels.input]
    for base in alike:
        if base.name in (task.grader, task.name):
            return base
    return alike[0] if alike else None


def graded(task: TaskSpec, item: Item, output: Output) -> Output:
    """`output` with the task's own marks. A reply with no answer is wrong; a failed call gets no marks."""
    grader = grader_of(task)
    if grader is None or grader.grade is None:
        return output
    if output.status == "failed":
        return output.but(grade={}, answer=None)
    marks, answer = grader.grade(item, output.text if output.status == "ok" else "")
    return output.but(grade=marks, answer=answer)


def judging_of(db: Database, name: str) -> TaskSpec:
    """A task's rubric, judge prompt and labels without its data, for outputs that were made elsewhere.

    `name` may be a run's id too, so that a rubric which was completed once need not be typed again.
    """
    if run := db.get(RunRow, id=name):
        lent = run.task.model_dump(include={"name", "rubric", "labels", "has_answer_key"})
        return TaskSpec(**lent, judge_prompt=run.task.judge_prompt or full_template())
    return judging_defined(_find(db, name)[0])


def judging_defined(definition: own.Definition) -> TaskSpec:
    base = _built_in(definition.base) if definition.base else None
    return TaskSpec(
        name=definition.name,
        judge_prompt=full_template(definition.judge_prompt or DEFAULT_PROMPT),
        rubric=definition.rubric(base.rubric if base else Rubric(dimensions=[])),
        labels=base.labels if base else definition.labels or Labels(),
        has_answer_key=bool(base and base.grade),
    )
