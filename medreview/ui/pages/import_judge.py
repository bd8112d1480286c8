"""Importing a judge file."""

from pathlib import Path

import gradio as gr

from medreview.api import judges
from medreview.api.access import Caller
from medreview.errors import MedreviewError
from medreview.judging.judge_files import read_judge_file
from medreview.records import JudgeFile
from medreview.ui.pages.base import FormPage, Submission, Updates, html
from medreview.ui.views.base import Query, render


class ImportJudgeForm(FormPage):
    page = "import-judge"
    title = "Import a judge"

    def lay_out(self) -> None:
        self.upload = gr.File(label="A judge file (TOML)", height=160)
        self.notice = html()
        self.button = gr.Button("Import the judge", variant="primary")

    def heading(self, caller: Caller, query: Query) -> str:
        lead = "Choose a file that “Export” made on a judge's page, or one that you wrote."
        return render("heading", title=self.title, lead=lead)

    def connect(self) -> None:
        self.on([self.upload.upload, self.upload.clear], self.preview)
        self.on([self.button.click], self.save, [self.upload])

    def preview(self, form: Submission) -> Updates:
        if not form[self.upload]:
            return {}
        described = self._read(form)
        saved = judges.save(form.caller, described, dry_run=True)
        return {self.notice: render("judge_import", saved=saved, file=described, is_done=False)}

    def save(self, form: Submission) -> Updates:
        if not form[self.upload]:
            raise MedreviewError("Upload the judge file first.")
        described = self._read(form)
        saved = judges.save(form.caller, described)
        done = render("judge_import", saved=saved, file=described, is_done=True)
        return {self.notice: done, self.upload: None}

    def _read(self, form: Submission) -> JudgeFile:
        form.caller.check_path(form[self.upload])
        return read_judge_file(Path(form[self.upload]))
