"""The list of saved tasks, and the task editor.

The page's address says what the editor begins from, so nothing within the page ever refills it. `?from=NAME`
is the example, a built-in task to copy or a saved task to edit. `?copy=NAME` is a saved task to copy.
"""

from functools import partial
from typing import Any

import gradio as gr

from medreview.api import tasks
from medreview.api.access import Caller
from medreview.api.tasks import EXAMPLE, TaskDraft
from medreview.errors import MedreviewError
from medreview.records.rubrics import MOST_DIMENSIONS
from medreview.tasks.catalogue import SHIPPED, built_in, is_task_file
from medreview.tasks.downloads import is_hub_id
from medreview.tasks.own import Definition
from medreview.text import listing
from medreview.ui.look import TASKS_SCRIPT
from medreview.ui.pages.base import (
    FormPage,
    Submission,
    Updates,
    admin_of,
    choose,
    event_options,
    html,
    note,
    redirect,
)
from medreview.ui.pages.dimension import DimensionControls, DimensionRow
from medreview.ui.pages.drawing import Drawing, DrawnButtons
from medreview.ui.views.base import Query, render, url


class TaskForm(FormPage):
    page = "tasks"
    title = "Tasks"
    heading_script = TASKS_SCRIPT

    def __init__(self, blocks: gr.Blocks) -> None:
        self.rows = gr.State([])
        super().__init__(blocks, states=[self.rows])

    def lay_out(self) -> None:
        self.name = gr.Textbox(label="Name of the task")
        with gr.Column() as self.own_data:
            self._lay_out_data()
        self.guidance = gr.Textbox(label="Guidance for judges and clinicians", lines=2)
        Drawing(self.rows, self._render_dimensions)
        self.rows_notice = html()
        self.add_button = gr.Button("Add a dimension")
        with gr.Accordion("System prompt and judge prompt", open=False):
            self.system = gr.Textbox(
                label="System prompt for the model", lines=2, placeholder="The task's own, or none"
            )
            self.judge_prompt = gr.Textbox(
                label="Judge prompt",
                lines=6,
                info="{rubric} and {material} are filled in. The format of the reply is added after it.",
            )
        self.notice = html()
        with gr.Row():
            self.preview_button = gr.Button("Preview")
            self.save_button = gr.Button("Save, and go to Launch", variant="primary")
        self.named = {"name": self.name}

    def _lay_out_data(self) -> None:
        self.upload = gr.File(label="Your table: CSV, TSV, xlsx, JSON, JSONL or Parquet", height=160)
        with gr.Accordion("Or a Hugging Face dataset", open=False) as self.hub, gr.Row():
            self.dataset = gr.Textbox(label="Dataset", placeholder="owner/name")
            self.config = gr.Textbox(label="Configuration", placeholder="The default")
            self.split = gr.Textbox(label="Split", placeholder="The only one, or test")
        self.columns = html()
        self.prompt = gr.Textbox(
            label="Prompt", lines=4, info="Put a column's name in braces where its text goes."
        )
        with gr.Row():
            self.reference = choose("Column with the reference (optional)")
            self.subset = choose("Column with the subset (optional)")

    def _render_dimensions(self, rows: list[DimensionRow], request: gr.Request) -> None:
        """Gradio lets only handlers that are bound in here read these controls."""
        admin_of(request)
        dimensions = [DimensionControls(number, row) for number, row in enumerate(rows, start=1)]
        fields = [field for controls in dimensions for field in controls.fields.values()]
        bind = DrawnButtons(self, self.rows, fields).bind
        bind_to_rows = partial(bind, changes=[self.rows], notice=self.rows_notice)

        for controls in dimensions:
            bind_to_rows(controls.remove, partial(self.remove_dimension, dimensions, controls.key))
        # A second click on the last row's button may come when that row has gone, and must find a handler.
        bind_to_rows(gr.Button(f"Remove dimension {len(rows) + 1}", visible=False), lambda _: {})
        bind_to_rows(self.add_button, partial(self.add_dimension, dimensions))
        bind(self.preview_button, partial(self.preview, dimensions))
        bind(self.save_button, partial(self.save, dimensions))

    def heading(self, caller: Caller, query: Query, message: str = "") -> str:
        saved, origin = tasks.saved_tasks(caller), _origin(query)
        if origin == EXAMPLE.name:
            editing = "A new task, from the example"
        elif origin in built_in() or is_task_file(origin) or "copy" in query:
            editing = f"A new task, from {origin}"
        else:
            editing = f"Edit {origin}"
        starts = {EXAMPLE.name: "The example"} | {name: f"A copy of {name}" for name in built_in()}
        starts |= {f"{name}.toml": f"A copy of {name}" for name in SHIPPED}
        return render("tasks", saved=saved, editing=editing, starts=starts, message=message)

    def fill(self, caller: Caller, query: Query) -> Updates:
        task = _starting_point(caller, query)
        on_hub = bool(task.data and is_hub_id(task.data))
        texts = {
            self.name: f"{task.name} (copy)" if "copy" in query else task.name,
            self.prompt: task.prompt,
            self.guidance: task.guidance,
            self.system: task.system_prompt,
            self.judge_prompt: task.judge_prompt,
            self.dataset: task.data if on_hub else "",
            self.config: task.config,
            self.split: task.split,
            self.reference: task.reference,
            self.subset: task.subset,
        }
        return {
            **{field: text or "" for field, text in texts.items()},
            self.own_data: gr.update(visible=not task.base),
            self.hub: gr.update(open=on_hub),
            self.rows: [DimensionRow.of(dimension) for dimension in task.dimensions] or [DimensionRow()],
        }

    def connect(self) -> None:
        columns = [self.reference, self.subset]
        new_data = [self.dataset.blur, self.config.blur, self.split.blur]
        self.on([self.filled], self.read_columns, columns, notice=self.columns)
        self.on(new_data, self.read_columns, columns, notice=self.columns)
        self.on([self.upload.change], self.read_upload, columns, notice=self.columns)
        self.top.click(self.delete, show_progress="hidden", **event_options([self.top, self.notice]))

    def delete(self, event: gr.EventData, request: gr.Request) -> Updates:
        def remove() -> Updates:
            caller, query = admin_of(request), dict(request.query_params)
            tasks.remove(caller, event.task)
            if event.task == _origin(query):
                return {self.notice: redirect(url("tasks"))}
            message = f"Deleted {event.task}. Its runs keep their own copies."
            return {self.top: self.heading(caller, query, message)}

        return self.answer(remove, self.notice)

    def read_upload(self, form: Submission) -> Updates:
        """A file that lacked the task's columns has cleared them. They come back with one that has them."""
        task = _starting_point(form.caller, form.query)
        wanted = {
            self.reference: form[self.reference] or task.reference,
            self.subset: form[self.subset] or task.subset,
        }
        return self.read_columns(Submission(form.caller, form.query, {**form.values, **wanted}))

    def read_columns(self, form: Submission) -> Updates:
        if _starting_point(form.caller, form.query).base:
            return {}
        columns = tasks.columns(form.caller, self._draft(form, self._hub_fields(form)))
        text = f"Its columns: {listing((f'{{{column}}}' for column in columns), 60)}"
        if not form[self.upload] and not form.text(self.dataset):
            text = f"Until you give your own, this task keeps its data. {text}"
        updates: Updates = {self.columns: note(text)}
        choices = [("None", ""), *((column, column) for column in columns)]
        for field in (self.reference, self.subset):
            updates[field] = gr.update(choices=choices, value=form[field] if form[field] in columns else "")
        return updates

    def add_dimension(self, dimensions: list[DimensionControls], form: Submission) -> Updates:
        rows = self._rows_as_typed(form, dimensions)
        if len(rows) >= MOST_DIMENSIONS:
            raise MedreviewError(f"A rubric has at most {MOST_DIMENSIONS} dimensions.")
        return {self.rows: [*rows, DimensionRow()]}

    def remove_dimension(self, dimensions: list[DimensionControls], key: str, form: Submission) -> Updates:
        rows = [row for row in self._rows_as_typed(form, dimensions) if row.key != key]
        if not rows:
            raise MedreviewError("A rubric needs a dimension. Add another before you remove this one.")
        return {self.rows: rows}

    def preview(self, dimensions: list[DimensionControls], form: Submission) -> Updates:
        preview = tasks.preview(form.caller, self._draft(form, self._task_fields(form, dimensions)))
        return {self.notice: render("task_preview", preview=preview)}

    def save(self, dimensions: list[DimensionControls], form: Submission) -> Updates:
        name = tasks.save(form.caller, self._draft(form, self._task_fields(form, dimensions)))
        return {self.notice: redirect(url("launch", task=name))}

    def _rows_as_typed(self, form: Submission, dimensions: list[DimensionControls]) -> list[DimensionRow]:
        """Rendering again resets every control to its row, so the rows must first take up what was typed."""
        typed = {controls.key: controls.as_typed(form) for controls in dimensions}
        return [typed.get(row.key, row) for row in form[self.rows]]

    def _draft(self, form: Submission, fields: dict[str, Any]) -> TaskDraft:
        return TaskDraft(
            fields=fields,
            upload=form[self.upload],
            began_from=_origin(form.query),
            is_copy="copy" in form.query,
        )

    def _task_fields(self, form: Submission, dimensions: list[DimensionControls]) -> dict[str, Any]:
        fields = {
            "name": form.text(self.name),
            "guidance": form[self.guidance] or "",
            "system_prompt": form[self.system] or None,
            "judge_prompt": form[self.judge_prompt] or None,
            "dimensions": [controls.read(form) for controls in dimensions],
        }
        start = _starting_point(form.caller, form.query)
        if start.base:
            return fields | {"base": start.base, "split": start.split}
        return {
            **fields,
            **self._hub_fields(form),
            "prompt": form[self.prompt] or "",
            "reference": form[self.reference] or None,
            "subset": form[self.subset] or None,
            "labels": start.labels and start.labels.model_dump(),
        }

    def _hub_fields(self, form: Submission) -> dict[str, str]:
        boxes = {"data": self.dataset, "config": self.config, "split": self.split}
        fields = {name: form.text(box) for name, box in boxes.items() if form.text(box)}
        if fields and form[self.upload]:
            raise MedreviewError("The task has both an uploaded table and a Hugging Face dataset. Clear one.")
        if fields and "data" not in fields:
            raise MedreviewError("“Configuration” and “Split” belong to a dataset. Name it, or clear them.")
        return fields


def _origin(query: Query) -> str:
    return query.get("copy") or query.get("from") or EXAMPLE.name


def _starting_point(caller: Caller, query: Query) -> Definition:
    task = tasks.starting_points(caller).get(_origin(query))
    if task is None:
        raise MedreviewError(
            f"There is no task {_origin(query)}. Open Tasks from the Launch page to see the others."
        )
    return task
