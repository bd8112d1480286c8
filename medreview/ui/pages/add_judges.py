"""Adding judges to a finished run, and to others with its rubric."""

from functools import reduce

import gradio as gr

from medreview.api import results, runs
from medreview.api.access import Caller
from medreview.errors import MedreviewError
from medreview.jobs.forecast import Forecast
from medreview.models.providers import ModelChoice
from medreview.ui.pages.base import FormPage, Submission, Updates, choose, html, note, redirect
from medreview.ui.pages.models import ModelPicker, price_box, read_cap
from medreview.ui.views.base import Query, for_browser, render, url


class AddJudgesForm(FormPage):
    page = "add-judges"
    title = "Add judges"

    def lay_out(self) -> None:
        self.models = ModelPicker("judges", offers_panel=False)
        self.others = choose(
            "Other runs to score",
            [],
            multiselect=True,
            info="Optional. Models are compared by the judges that they share.",
            visible=False,
        )
        with gr.Accordion("Prices and the spending cap", open=False) as self.costs:
            self.prices = price_box()
            self.max_cost = gr.Textbox(
                label="Spending cap for each run, in dollars",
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
        run = runs.settings(caller, query["id"])
        others = [
            (f"{other.title} ({other.id})", other.id)
            for other in results.all_runs(caller)
            if other.id != run.id and other.has_ended and other.task.rubric.asks_the_same_as(run.task.rubric)
        ]
        updates[self.others] = gr.update(choices=others, visible=bool(others))
        if cap := run.job and run.job.max_cost:
            updates |= {self.costs: gr.update(open=True), self.max_cost: f"{cap:.12g}"}
        return updates

    def connect(self) -> None:
        self.models.connect(self)
        watched = (self.models.lists["judges"], self.others, self.max_cost, self.models.connection.notice)
        self.on([*(field.change for field in watched), self.prices.blur], self.preview)
        self.on([self.button.click], self.add)

    def preview(self, form: Submission) -> Updates:
        read_cap(form, self.max_cost)
        if not (judges := self._judges(form)):
            return {}
        return {self.notice: note(" ".join(self._forecast(form, judges).sentences))}

    def add(self, form: Submission) -> Updates:
        run, cap = form.query.get("id", ""), read_cap(form, self.max_cost)
        judges, others = self._judges(form), form.names(self.others)
        if judges and others:
            self._forecast(form, judges)  # Most refusals then come before any run has started.
        # To the operation, 0 lifts the cap and None keeps it. Only the cap that the form showed is lifted.
        runs.add_judges(form.caller, run, judges, cap or 0)
        left_out = []
        for other in others:
            try:
                runs.add_judges(form.caller, other, judges, cap)
            except MedreviewError as error:
                left_out.append(f"{_title(form, other)}: {for_browser(error)}")
        if left_out:
            raise MedreviewError(
                f"The judges have begun, except on these runs. Open each to add them. {' '.join(left_out)}"
            )
        return {self.notice: redirect(url("runs") if others else url("run", id=run))}

    def _forecast(self, form: Submission, judges: list[ModelChoice]) -> Forecast:
        forecasts = [runs.preview_judges(form.caller, form.query.get("id", ""), judges)]
        for other in form.names(self.others):
            try:
                forecasts.append(runs.preview_judges(form.caller, other, judges))
            except MedreviewError as error:
                raise MedreviewError(f"{_title(form, other)}: {for_browser(error)}") from error
        return reduce(Forecast.plus, forecasts)

    def _judges(self, form: Submission) -> list[ModelChoice]:
        return self.models.chosen(form, self.prices)["judges"]


def _title(form: Submission, run: str) -> str:
    return runs.settings(form.caller, run).title
