"""Setting up an audit."""

import gradio as gr

from medreview.api import audits, results
from medreview.api.access import Caller
from medreview.audits.design import Setup
from medreview.errors import MedreviewError
from medreview.ui.pages.base import FormPage, Submission, Updates, choose, html, note, redirect
from medreview.ui.views.base import Query, render, url

_FIRST_STEP = "Choose the runs and the raters, and a size will be proposed."


class AuditForm(FormPage):
    page = "new-audit"
    title = "Set up an audit"

    def lay_out(self) -> None:
        with gr.Row():
            with gr.Column(scale=3, min_width=420):
                self.runs = choose("Runs", multiselect=True, info="One or more that share a rubric.")
                self.raters = choose("Raters", multiselect=True, info="Pick, or type a name and press Enter.")
                with gr.Row():
                    self.minutes = gr.Number(60, label="Minutes that each has", min_width=200)
                    goals = [("Check the judges", "judges"), ("Choose between models", "models")]
                    self.goal = gr.Radio(goals, value="judges", label="Goal", scale=3, min_width=240)
                with gr.Accordion("Change the proposal, and more", open=False):
                    self._lay_out_details()
            with gr.Column(scale=2, min_width=340, elem_classes="beside"):
                self.notice = html()
                self.button = gr.Button("Start the audit", variant="primary")
        self.named = {
            "runs": self.runs,
            "raters": self.raters,
            "minutes": self.minutes,
            "size": self.size,
            "name": self.name,
            "instructions": self.instructions,
        }

    def _lay_out_details(self) -> None:
        with gr.Row():
            self.size = gr.Textbox(label="Size", placeholder="As proposed", min_width=100)
            self.overlap = gr.Textbox(label="Per cent rated again", placeholder="As proposed", min_width=170)
            self.overlap_raters = gr.Radio([2, 3], value=2, label="Raters for those", min_width=170)
        self.name = gr.Textbox(label="Name", info="Raters see it, so leave the models out.")
        self.instructions = gr.Textbox(label="Instructions for raters", lines=3)
        self.show_reference = gr.Checkbox(True, label="Show the reference, as the judges saw it")
        self.show_judges = gr.Checkbox(
            False, label="Show the judges after each save", info="This anchors later ratings."
        )

    def heading(self, caller: Caller, query: Query) -> str:
        if not results.all_runs(caller):
            purpose = "An audit has clinicians rate the outputs of a run."
            return render("nothing_yet", title=self.title, purpose=purpose)
        lead = "Clinicians rate a random sample, blind to the models and the judges."
        return render("heading", title=self.title, lead=lead)

    def fill(self, caller: Caller, query: Query) -> Updates:
        runs = results.all_runs(caller)
        if not runs:
            return {self.body: gr.update(visible=False)}
        chosen = query["runs"].split(",") if query.get("runs") else [runs[0].id]
        return {
            self.runs: gr.update(choices=[(f"{run.title} ({run.id})", run.id) for run in runs], value=chosen),
            self.raters: gr.update(choices=audits.possible_raters(caller)),
            self.goal: "models" if len(chosen) > 1 else "judges",
            self.notice: note(_FIRST_STEP),
        }

    def connect(self) -> None:
        watched = (
            self.runs,
            self.raters,
            self.minutes,
            self.goal,
            self.size,
            self.overlap,
            self.overlap_raters,
        )
        self.on([field.change for field in watched], self.propose)
        self.on([self.button.click], self.create)

    def propose(self, form: Submission) -> Updates:
        if not form[self.runs] or not form[self.raters]:
            return {self.notice: note(_FIRST_STEP)}
        setup = self._setup(form)
        proposal = audits.propose(form.caller, setup)
        return {self.notice: render("audit_proposal", proposal=proposal, setup=setup)}

    def create(self, form: Submission) -> Updates:
        if not form[self.runs] or not form[self.raters]:
            raise MedreviewError("Choose at least one run and one rater.")
        audit = audits.create(form.caller, self._setup(form))
        return {self.notice: redirect(url("audit", id=audit))}

    def _setup(self, form: Submission) -> Setup:
        percent = form.number(self.overlap)
        if percent is not None and not 0 <= percent <= 100:
            raise MedreviewError(f"“{self.overlap.label}” must be between 0 and 100.")
        return Setup(
            runs=form.names(self.runs),
            raters=form.names(self.raters),
            minutes=form[self.minutes],
            goal=form[self.goal],
            size=form.number(self.size),
            overlap=None if percent is None else percent / 100,
            overlap_raters=form[self.overlap_raters],
            name=form.text(self.name),
            instructions=form.text(self.instructions),
            show_reference=form[self.show_reference],
            show_judges=form[self.show_judges],
        )
