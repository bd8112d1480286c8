"""The import form, with its column picker.

Everything below the upload describes one file. It appears with the file, and starts afresh for the next.
"""

import re
from pathlib import Path
from typing import Any

import gradio as gr

from medreview.api import files, results, tasks
from medreview.api.access import Caller
from medreview.errors import MedreviewError
from medreview.exchange.imports.request import ImportRequest
from medreview.tasks.catalogue import SHIPPED, built_in
from medreview.ui.pages.base import FormPage, Submission, Updates, choose, html, note, redirect
from medreview.ui.views.base import Query, render, url

# The label of each role that a column can have, in the rows of the picker.
_ROLE_ROWS = [
    {"item_id": "Id of the output", "rater": "Rater", "group": "Id of the dialogue", "model": "Model"},
    {"input": "Input", "output": "Output", "reference": "Reference", "comment": "Comment"},
    {
        "dimension": "Dimension (a row a score)",
        "score": "Score (a row a score)",
        "kind": "Human or judge",
        "subset": "Subset",
    },
]


class ImportForm(FormPage):
    page = "import"
    title = "Import"

    def lay_out(self) -> None:
        self.upload = gr.File(
            label="CSV, TSV, xlsx, JSON, JSONL, Parquet, or a zip of a saved run", height=160
        )
        self.glance = html()
        with gr.Column(visible=False) as self.picker:
            self._lay_out_picker()
        with gr.Accordion("More settings", open=False, visible=False) as self.settings:
            self._lay_out_settings()
        self.notice = html()
        self.button = gr.Button("Import", variant="primary")
        self.named = {
            "name": self.name,
            "model": self.model,
            "scale": self.scale,
            "unsafe_at": self.unsafe_at,
        }

    def _lay_out_picker(self) -> None:
        with gr.Row():
            self.clinician_scores = choose(
                "Columns with clinicians' scores",
                multiselect=True,
                info="For a table with a column a dimension.",
            )
            self.judge_scores = choose(
                "Columns with judges' scores",
                min_width=260,
                multiselect=True,
                info="Named after their dimension, such as llm_accuracy; or type COLUMN=JUDGE:DIMENSION.",
            )
        self.roles: dict[str, gr.Dropdown] = {}
        for row in _ROLE_ROWS:
            with gr.Row():
                self.roles |= {role: choose(label, min_width=150) for role, label in row.items()}
        with gr.Row():
            self.into = choose("Add the scores to", "", min_width=260)
            self.random = gr.Checkbox(
                label="The rated outputs were drawn at random", info="Only then is the whole run estimated."
            )

    def _lay_out_settings(self) -> None:
        with gr.Row():
            self.task = choose("Rubric", "", info="Judges added later use it too.")
            self.scale = gr.Textbox(label="Scale", placeholder="1-5", info="Where the rubric is the file's.")
            self.unsafe_at = gr.Textbox(
                label="Unsafe at", placeholder="Never", info="This score, or a worse one, is unsafe."
            )
            self.lower_is_better = gr.Checkbox(label="A lower score is better")
        with gr.Row():
            self.kind = gr.Radio(
                [("Clinicians", "human"), ("Judges", "judge")],
                label="Who scored",
                info="Where no column says.",
            )
            self.name = gr.Textbox(label="Name of the run")
            self.model = gr.Textbox(label="Model that wrote the outputs")
            self.sheet = gr.Textbox(label="Sheet of a workbook", placeholder="Its name, then Enter")

    def heading(self, caller: Caller, query: Query) -> str:
        lead = "Bring a medarc-eval run, a table of outputs to judge here, or clinicians' and judges' scores"
        lead += ", as a new run or into one of yours." if results.all_runs(caller) else "."
        return render("heading", title=self.title, lead=lead)

    def fill(self, caller: Caller, query: Query) -> Updates:
        runs = [(f"{run.title} ({run.id})", run.id) for run in results.all_runs(caller)]
        names = [*built_in(), *SHIPPED, *(task.name for task in tasks.saved_tasks(caller))]
        rubrics = [(name, name) for name in dict.fromkeys(names)]
        rubrics += [(f"That of {title}", run) for title, run in runs]
        return {
            self.into: gr.update(choices=[("A new run", ""), *runs], value=""),
            self.task: gr.update(
                choices=[("The file's dimensions, or else med_dialog", ""), *rubrics], value=""
            ),
        }

    def connect(self) -> None:
        columns = [self.clinician_scores, self.judge_scores, *self.roles.values()]
        blank = list(self._blank_settings())
        self.on(
            [self.upload.change],
            self.begin_file,
            [self.picker, self.settings, *columns, *blank],
            notice=self.glance,
        )
        self.on([self.sheet.submit], self.read_columns, [self.picker, *columns], notice=self.glance)
        rubric = [self.task, self.scale, self.unsafe_at, self.lower_is_better]
        watched: list[Any] = [self.glance, *columns, self.into, *rubric, self.kind, self.model]
        self.on([field.change for field in watched], self.preview)
        self.on([self.button.click], self.store)

    def begin_file(self, form: Submission) -> Updates:
        """Forget all that was said of the last file, even if the new one cannot be read."""
        blank = self._blank_settings()
        updates = blank | {
            self.picker: gr.update(visible=False),
            self.settings: gr.update(visible=bool(form[self.upload])),
        }
        afresh = Submission(form.caller, form.query, {**form.values, **blank})
        return updates | self.answer(lambda: self.read_columns(afresh), self.glance)

    def read_columns(self, form: Submission) -> Updates:
        if not form[self.upload]:
            return {}
        request = ImportRequest(path=Path(form[self.upload]), sheet=form.text(self.sheet) or None)
        glance = files.glance(form.caller, request)
        choices = [("None", ""), *((column, column) for column in glance.columns)]
        updates: Updates = {
            self.glance: render("import_glance", glance=glance),
            self.picker: gr.update(visible=not glance.is_results),
        }
        for field in (self.clinician_scores, self.judge_scores):
            updates[field] = gr.update(choices=glance.columns, value=[])
        for role, field in self.roles.items():
            updates[field] = gr.update(choices=choices, value=glance.roles.get(role, ""))
        return updates

    def preview(self, form: Submission) -> Updates:
        def describe() -> Updates:
            imports = files.import_file(form.caller, self._request(form), dry_run=True)
            return {self.notice: "".join(note(f"Ready to import. {run.sentence}") for run in imports)}

        return self.answer(describe, self.notice, "warn") if form[self.upload] else {}

    def store(self, form: Submission) -> Updates:
        first, *others = files.import_file(form.caller, self._request(form))
        if others:
            return {self.notice: redirect(url("runs"))}
        return {self.notice: redirect(url("agreement" if first.ratings else "run", id=first.run))}

    def _blank_settings(self) -> Updates:
        texts = (self.into, self.task, self.scale, self.unsafe_at, self.name, self.model, self.sheet)
        return {**dict.fromkeys(texts, ""), self.random: False, self.lower_is_better: False, self.kind: None}

    def _request(self, form: Submission) -> ImportRequest:
        if not form[self.upload]:
            raise MedreviewError("Upload a file first.")
        return ImportRequest(
            path=Path(form[self.upload]),
            sheet=form.text(self.sheet) or None,
            into=form.text(self.into) or None,
            random_sample=form[self.random],
            name=form.text(self.name),
            model=form.text(self.model) or None,
            task=form.text(self.task) or None,
            scale=_read_scale(form.text(self.scale)),
            unsafe_at=form.number(self.unsafe_at),
            lower_is_better=form[self.lower_is_better],
            kind=form[self.kind],
            columns={role: form[field] or "" for role, field in self.roles.items()},
            clinician_scores=form.names(self.clinician_scores),
            judge_scores=form.names(self.judge_scores),
        )


def _read_scale(text: str) -> tuple[int, int] | None:
    if not text:
        return None
    if not (ends := re.fullmatch(r"(\d+)\s*(?:-|–|to)\s*(\d+)", text)):
        raise MedreviewError("Write “Scale” as its two ends, such as 0-10.")
    return int(ends[1]), int(ends[2])
