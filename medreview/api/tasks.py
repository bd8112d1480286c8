"""The tasks on offer, and those that a team makes in the browser."""

from pathlib import Path
from typing import Any

from medreview.api.access import Caller, operation
from medreview.errors import MedreviewError
from medreview.judging.prompt import DEFAULT_PROMPT, JudgePrompt
from medreview.records import Message, Record, SavedTask, SkippedRow
from medreview.settings import DATA
from medreview.store import task_queries
from medreview.store.changes import delete, put
from medreview.tables.read import read_table
from medreview.tables.table import Table
from medreview.tasks import catalogue, downloads, own
from medreview.tasks.base import SAMPLE, Loaded, TaskChoice, prompt_for
from medreview.tasks.own import Definition

EXAMPLE = DATA / "discharge_summary.toml"


class TaskDraft(Record):
    """The form of the task editor. Its data is an upload, a Hub dataset, or what it began from."""

    fields: dict[str, Any]
    upload: Path | None = None
    began_from: str | None = None
    # Saving replaces the saved task that the draft began from, under whatever name, unless this is set.
    is_copy: bool = False


class TaskPreview(Record):
    items: int
    skipped: list[SkippedRow]
    prompt: list[Message]
    judge_prompt: str


@operation("admin")
def saved_tasks(caller: Caller) -> list[Definition]:
    return [own.define(fields) for fields in task_queries.saved_task_definitions(caller.db).values()]


@operation("admin")
def starting_points(caller: Caller) -> dict[str, Definition]:
    """What the editor can begin from: the example, a copy of each task that ships, and saved tasks."""
    example = own.read_definition(EXAMPLE)
    points = {EXAMPLE.name: example.but(data=Path(example.data or "").name)}
    for name in catalogue.SHIPPED:
        shipped = catalogue.shipped(name)
        points[f"{name}.toml"] = shipped.but(name=f"my_{name}", data=Path(shipped.data or "").name)
    for name, task in catalogue.built_in().items():
        points[name] = Definition(
            name=f"my_{name}", base=name, guidance=task.rubric.guidance, dimensions=task.rubric.dimensions
        )
    points |= {definition.name: definition for definition in saved_tasks(caller)}
    return {
        name: point.but(judge_prompt=point.judge_prompt or DEFAULT_PROMPT) for name, point in points.items()
    }


@operation("admin")
def columns(caller: Caller, draft: TaskDraft) -> list[str]:
    return _table(caller, draft)[0].columns


@operation("admin")
def preview(caller: Caller, draft: TaskDraft) -> TaskPreview:
    spec, items, skipped, available = _load(caller, draft)[1]
    judged = JudgePrompt(spec).messages(items[0], "(the model's output)")[0].content
    return TaskPreview(
        items=available, skipped=skipped, prompt=prompt_for(spec, items[0]), judge_prompt=judged
    )


@operation("admin")
def save(caller: Caller, draft: TaskDraft) -> str:
    task = _load(caller, draft)[0]
    if task.name in catalogue.built_in() or catalogue.is_task_file(task.name):
        raise MedreviewError(f"{task.name} is the name of a built-in task or of a file. Give yours another.")
    replaced = None if draft.is_copy else draft.began_from
    with caller.db.lock:
        if task.name != replaced and caller.db.count(SavedTask, name=task.name):
            raise MedreviewError(f"A task named {task.name} exists. Choose another name, or edit that task.")
        if replaced and replaced != task.name:
            caller.db.write(delete(SavedTask, name=replaced), put([task]))
        else:
            caller.db.write(put([task]))
    return task.name


@operation("admin")
def remove(caller: Caller, name: str) -> None:
    """Its runs keep their own copies."""
    caller.db.write(delete(SavedTask, name=name))


def _table(caller: Caller, draft: TaskDraft) -> tuple[Table, bool]:
    """The draft's data, and whether a saved task must keep a copy of it."""
    data = draft.fields.get("data")
    if draft.upload:
        caller.check_path(draft.upload)
        return read_table(draft.upload), True
    origin = starting_points(caller).get(draft.began_from or "")
    if origin and data in (None, "", origin.data):
        if catalogue.is_task_file(draft.began_from or ""):
            return read_table(DATA / str(origin.data)), True
        saved = caller.db.get(SavedTask, name=draft.began_from)
        if saved and saved.rows:
            return Table.of(str(origin.data), saved.rows), True
    if not data:
        raise MedreviewError("The task has no data yet. Upload a table, or name a Hugging Face dataset.")
    return downloads.from_hub(data, draft.fields.get("config"), draft.fields.get("split")), False


def _load(caller: Caller, draft: TaskDraft) -> tuple[SavedTask, Loaded]:
    definition, rows = own.define(draft.fields), None
    choice = TaskChoice(name=definition.name, count=1)
    if definition.base:
        # The bundled sample shows the prompts without a download, but lacks the splits.
        loaded = catalogue.load_defined(definition.but(split=None), choice.but(data=SAMPLE))
    else:
        table, copied = _table(caller, draft)
        if copied:
            definition, rows = definition.but(data=table.name, config=None, split=None), table.rows
        loaded = catalogue.load_defined(definition, choice, table)
    return SavedTask(name=definition.name, definition=definition.model_dump(mode="json"), rows=rows), loaded
