"""The import form, with its column picker.

Everything below the upload describes its files. It appears with them, filled with a guess, and starts afresh
for the next. A file that is added to others keeps their settings, but the columns are guessed again, since
it may fill one that they left empty.
"""

import re
from pathlib import Path
from typing import Any

import gradio as gr

from medreview.api import files, results, tasks
from medreview.api.access import Caller
from medreview.errors import MedreviewError
from medreview.exchange.imports.preview import ImportPreview
from medreview.exchange.imports.request import ImportRequest
from medreview.tasks.catalogue import SHIPPED, built_in
from medreview.ui.pages.base import FormPage, Submission, Updates, choose, html, redirect
from medreview.ui.views.base import Query, render, url, without_flags

# The label of each role that a column can have, in the rows of the picker.
_ROLE_ROWS = [
    {"item_id": "Id of the output", "rater": "Rater", "harm": "Flag for harm", "comment": "Comment"},
    {"input": "Input", "output": "Output", "reference": "Reference", "model": "Model"},
    {
        "dimension": "Dimension (a row a score)",
        "score": "Score (a row a score)",
        "kind": "Human or judge",
        "group": "Id of the dialogue",
        "subset": "Subset",
    },
]


class ImportForm(FormPage):
    page = "import"
    title = "Import"

    def lay_out(self) -> None:
        self.upload = gr.File(
            label="CSV, TSV, xlsx, JSON, JSONL, Parquet, or a zip of a saved run; or several of one shape",
            file_count="multiple",
            height=160,
        )
        self.first_look = html()
        # Not folded away: outputs that get the wrong rubric must be imported again, and a workbook may
        # be refused until its sheet is named.
        with gr.Row(visible=False) as self.basics:
            self.task = choose("Rubric", "", info="Judges and clinicians score on it.", scale=2)
            self.sheet = gr.Textbox(
                "", label="Sheet or list", info="Where a file has several.", placeholder="Found by itself"
            )
        with gr.Accordion("What each column is", visible=False) as self.picker:
            self._lay_out_picker()
        with gr.Accordion("Tidy the table", open=False, visible=False) as self.tidying:
            self._lay_out_tidying()
        with gr.Accordion("More settings", open=False, visible=False) as self.settings:
            self._lay_out_settings()
        self.notice = html()
        self.button = gr.Button("Import", variant="primary", interactive=False)
        self.named = {
            "name": self.name,
            "model": self.model,
            "scale": self.scale,
            "unsafe_at": self.unsafe_at,
            "header_rows": self.header_rows,
            "--scale": self.scale,
            "--kind": self.kind,
            "--map": self.maps,
            "--only": self.only,
            "--task": self.task,
            "--alike": self.alike,
            "--keep-last": self.keep_last,
            "--outputs-only": self.outputs_only,
        }

    def _lay_out_picker(self) -> None:
        with gr.Row():
            self.clinician_scores = choose(
                "Columns with clinicians' scores",
                multiselect=True,
                info="For a table with a column a dimension. To rename one, type COLUMN=DIMENSION.",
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
        self.into = choose("Add the scores to", "")
        self.random = gr.Checkbox(
            label="The rated outputs were drawn at random", info="Only then is the whole run estimated."
        )

    def _lay_out_tidying(self) -> None:
        with gr.Row():
            self.maps = gr.Textbox(
                label="Values to replace",
                lines=3,
                placeholder="accuracy:Very good=5\n*:-99=",
                info="A line each, as COLUMN:FROM=TO. A * is every score column, and no TO means missing.",
            )
            self.only = gr.Textbox(
                label="Rows to keep", lines=3, placeholder="Finished=1", info="A line each, as COLUMN=VALUE."
            )
        with gr.Row():
            self.alike = gr.Radio(
                [("The same", "same"), ("Different", "apart")],
                label="Names that differ only in case or spacing",
            )
            self.header_rows = gr.Textbox(label="Rows of the header", placeholder="Found by itself")
            self.keep_last = gr.Checkbox(label="Of two scores by one rater, the last counts")
            self.outputs_only = gr.Checkbox(label="Leave the scores out")

    def _lay_out_settings(self) -> None:
        with gr.Row():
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
        columns = list(self._blank_columns())
        blank = list(self._blank_settings())
        self.on(
            [self.upload.change],
            self.begin_file,
            [self.basics, self.picker, self.tidying, self.settings, self.button, *columns, *blank],
            notice=self.first_look,
        )
        self.on([self.sheet.change], self.read_columns, [self.picker, *columns], notice=self.first_look)
        watched: list[Any] = [self.first_look, *columns, *blank]
        self.on([field.change for field in watched], self.preview, [self.tidying])
        self.on([self.button.click], self.store)

    def begin_file(self, form: Submission) -> Updates:
        """A file by itself forgets all that was said of the last one, even if it cannot be read."""
        uploads = form[self.upload] or []
        blank = self._blank_settings() if len(uploads) < 2 else {}
        updates = {
            **blank,
            **self._blank_columns(),
            # It waits for the new file's columns, or a quick click would import it by the last one's.
            self.button: gr.update(interactive=bool(uploads)),
            self.basics: gr.update(visible=bool(uploads)),
            self.picker: gr.update(visible=False),
            self.tidying: gr.update(visible=bool(uploads), open=False),
            self.settings: gr.update(visible=bool(uploads)),
        }
        afresh = Submission(form.caller, form.query, {**form.values, **blank})
        return updates | self.answer(lambda: self.read_columns(afresh), self.first_look)

    def read_columns(self, form: Submission) -> Updates:
        if not form[self.upload]:
            return {}
        file = files.first_look(form.caller, self._files(form))
        updates: Updates = {
            self.first_look: render("import_first_look", first_look=file),
            self.picker: gr.update(visible=True, open=not (file.is_results or file.shapes_differ)),
        }
        updates[self.clinician_scores] = gr.update(choices=file.offered, value=file.clinician_scores)
        updates[self.judge_scores] = gr.update(choices=file.offered, value=file.judge_scores)
        choices = [("None", ""), *((column, column) for column in file.offered)]
        for role, field in self.roles.items():
            updates[field] = gr.update(choices=choices, value=file.roles.get(role, ""))
        return updates

    def preview(self, form: Submission) -> Updates:
        def describe() -> Updates:
            preview = ImportPreview.of(files.import_file(form.caller, self._request(form), dry_run=True))
            notices = [without_flags(notice, self.labels) for notice in preview.notices]
            return {self.notice: render("import_preview", preview=preview, notices=notices)}

        if not form[self.upload]:
            return {}
        updates = self.answer(describe, self.notice, "warn")
        # A remedy must be in sight.
        remedies = (self.maps, self.only, self.alike, self.keep_last, self.outputs_only)
        if any(f"“{field.label}”" in updates[self.notice] for field in remedies):
            updates[self.tidying] = gr.update(open=True)
        return updates

    def store(self, form: Submission) -> Updates:
        first, *others = files.import_file(form.caller, self._request(form))
        if others:
            return {self.notice: redirect(url("runs"))}
        return {self.notice: redirect(url("agreement" if first.ratings else "run", id=first.run))}

    def _blank_columns(self) -> Updates:
        return {self.clinician_scores: [], self.judge_scores: [], **dict.fromkeys(self.roles.values(), "")}

    def _blank_settings(self) -> Updates:
        texts = (self.into, self.task, self.scale, self.unsafe_at, self.name, self.model, self.sheet)
        return {
            **dict.fromkeys((*texts, self.maps, self.only, self.header_rows), ""),
            **dict.fromkeys((self.random, self.lower_is_better, self.keep_last, self.outputs_only), False),
            **dict.fromkeys((self.kind, self.alike)),
        }

    def _files(self, form: Submission, **settings: Any) -> ImportRequest:
        if not form[self.upload]:
            raise MedreviewError("Upload a file first.")
        first, *others = map(Path, form[self.upload])
        sheet = form.text(self.sheet) or None
        return ImportRequest(path=first, more_paths=others, is_upload=True, sheet=sheet, **settings)

    def _request(self, form: Submission) -> ImportRequest:
        roles = {role: form[field] or "" for role, field in self.roles.items()}
        return self._files(
            form,
            into=form.text(self.into) or None,
            random_sample=form[self.random],
            name=form.text(self.name),
            model=form.text(self.model) or None,
            task=form.text(self.task) or None,
            scale=_read_scale(form.text(self.scale)),
            unsafe_at=form.number(self.unsafe_at),
            lower_is_better=form[self.lower_is_better],
            kind=form[self.kind],
            columns=roles if any(roles.values()) else {},
            maps=_lines(form.text(self.maps)),
            only=_lines(form.text(self.only)),
            alike=form[self.alike],
            header_rows=form.number(self.header_rows),
            keep_last=form[self.keep_last],
            outputs_only=form[self.outputs_only],
            clinician_scores=[] if form[self.outputs_only] else form.names(self.clinician_scores),
            judge_scores=[] if form[self.outputs_only] else form.names(self.judge_scores),
        )


def _lines(text: str) -> list[str]:
    return [line.strip() for line in text.splitlines() if line.strip()]


def _read_scale(text: str) -> tuple[int, int] | None:
    if not text:
        return None
    if not (ends := re.fullmatch(r"(\d+)\s*(?:-|–|to)\s*(\d+)", text)):
        raise MedreviewError("Write “Scale” as its two ends, such as 0-10.")
    return int(ends[1]), int(ends[2])
