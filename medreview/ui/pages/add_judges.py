"""Adding judges to a finished run."""

import gradio as gr

from medreview.api import runs
from medreview.api.access import Caller
from medreview.errors import MedreviewError
from medreview.models.providers import ModelChoice
from medreview.ui.pages.base import FormPage, Submission, Updates, html, note, redirect
from medreview.ui.pages.models import ModelPicker, price_box
from medreview.ui.views.base import Query, render, url


class AddJudgesForm(FormPage):
    page = "add-judges"
    title = "Add judges"

    def lay_out(self) -> None:
        self.models = ModelPicker("judges", offers_panel=False)
        with gr.Accordion("Prices and the spending cap", open=False) as self.costs:
            self.prices = price_box()
            self.max_cost = gr.Textbox(
                label="Spending cap for the run, in dollars",
                placeholder="None",
                info="It includes what the run has spent. Clear it to go without a cap.",
            )
        self.notice = html()
        self.button = gr.Button("Add the judges", variant="primary")
        self.named = {"name": self.models.lists["judges"], "max_cost": self.max_cost}

    def heading(self, caller: Caller, query: Query) -> str:
        run = runs.settings(caller, query.get("id", ""))
        lead = f"They score the stored outputs of {run.title}. Nothing is generated again."
        return render("heading", title=self.title, lead=lead)

    def fill(self, caller: Caller, query: Query) -> Updates:
        updates = self.models.fill(caller, picked=[query["judge"]] if query.get("judge") else [])
        job = runs.settings(caller, query["id"]).job
        if cap := job and job.max_cost:
            updates |= {self.costs: gr.update(open=True), self.max_cost: f"{cap:.12g}"}
        return updates

    def connect(self) -> None:
        self.models.connect(self)
        self.on([self.models.lists["judges"].change, self.models.connection.notice.change], self.preview)
        self.on([self.button.click], self.add)

    def preview(self, form: Submission) -> Updates:
        if not (judges := self._judges(form)):
            return {}
        forecast = runs.preview_judges(form.caller, form.query.get("id", ""), judges)
        return {self.notice: note(" ".join(forecast.sentences))}

    def add(self, form: Submission) -> Updates:
        run, cap = form.query.get("id", ""), form.number(self.max_cost)
        if cap is not None and cap <= 0:
            raise MedreviewError(
                f"“{self.max_cost.label}” must be more than 0. Clear it to go without a cap."
            )
        # To the operation, 0 lifts the cap and None keeps it.
        runs.add_judges(form.caller, run, self._judges(form), cap or 0)
        return {self.notice: redirect(url("run", id=run))}

    def _judges(self, form: Submission) -> list[ModelChoice]:
        return self.models.chosen(form, self.prices)["judges"]
