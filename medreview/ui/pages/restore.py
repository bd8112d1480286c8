"""Restoring a backup."""

from pathlib import Path

import gradio as gr

from medreview.api import admin
from medreview.api.access import Caller
from medreview.errors import MedreviewError
from medreview.ui.pages.base import FormPage, Submission, Updates, html, note
from medreview.ui.views.base import Query, render


class RestoreForm(FormPage):
    page = "restore"
    title = "Restore a backup"

    def lay_out(self) -> None:
        self.upload = gr.File(label="A backup made by medreview", height=160)
        self.sure = gr.Checkbox(label="Replace every run, rating and account by those of the backup")
        self.notice = html()
        self.button = gr.Button("Restore", variant="primary")

    def heading(self, caller: Caller, query: Query) -> str:
        return render("heading", title=self.title, lead="A copy of what it replaces is kept on the server.")

    def connect(self) -> None:
        self.on([self.button.click], self.restore, [self.upload, self.sure])
        self.on([self.upload.upload], lambda _: {})  # A new file clears the last one's note.
        # The tick confirms one file.
        self.on([self.upload.clear], lambda _: {self.sure: False}, [self.sure])

    def restore(self, form: Submission) -> Updates:
        if not form[self.upload]:
            raise MedreviewError("Upload the backup first.")
        if not form[self.sure]:
            raise MedreviewError("Tick the box to confirm.")
        replaced = admin.restore(form.caller, Path(form[self.upload]))
        done = note(f"Restored. What it replaced is kept beside the database, as backups/{replaced.name}.")
        return {self.notice: done, self.upload: None, self.sure: False}
