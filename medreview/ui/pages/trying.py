"""The two forms that put judges to work on rated outputs: trying some, and improving one."""

from typing import ClassVar

import gradio as gr

from medreview.api import judges, trials
from medreview.api.access import Caller
from medreview.errors import MedreviewError
from medreview.jobs.attempt import ImproveRequest
from medreview.jobs.forecast import Forecast
from medreview.models.providers import ModelChoice
from medreview.records import MOST_EXAMPLES
from medreview.ui.pages.base import FormPage, Submission, Updates, choose, html, note, redirect
from medreview.ui.pages.models import ModelPicker, price_box, read_cap
from medreview.ui.views.base import Query, render, url


class RatedScopeForm(FormPage):
    """For the run or audit in the address's `id`. Without one, it asks for one."""

    lead: ClassVar[str]
    # Shown until there is a forecast.
    what_to_choose: ClassVar[str]
    models: ModelPicker

    def lay_out_ending(self, button: str) -> None:
        with gr.Accordion("Prices and the spending cap", open=False):
            self.prices = price_box()
            self.max_cost = gr.Textbox(label="Spending cap for this job, in dollars", placeholder="None")
        self.notice = html()
        self.button = gr.Button(button, variant="primary")
        self.named = {"name": self.models.lists["judges"], "max_cost": self.max_cost}

    def heading(self, caller: Caller, query: Query) -> str:
        scopes = trials.rated_scopes(caller)
        if not scopes:
            raise MedreviewError(
                "This needs clinicians' ratings, and there are none yet. Open a run and press “Rate blind "
                "first”, or import ratings."
            )
        others = {url(self.page, **{**query, "id": scope}): title for scope, title in scopes.items()}
        title = trials.title_of(caller, query["id"]) if query.get("id") else ""
        return render("rated_scope", title=self.title, lead=self.lead, scope=title, others=others)

    def fill(self, caller: Caller, query: Query) -> Updates:
        if not query.get("id"):
            return {self.body: gr.update(visible=False)}
        return self.models.fill(caller, picked=[query["judge"]] if query.get("judge") else [])

    def connect_preview(self, *fields: gr.Radio | gr.Dropdown) -> None:
        self.models.connect(self)
        changes = [field.change for field in (*self.models.lists.values(), *fields)]
        changes += [self.prices.blur, self.max_cost.change, self.models.connection.notice.change]
        self.on(changes, self.preview)

    def preview(self, form: Submission) -> Updates:
        read_cap(form, self.max_cost)
        if forecast := self.forecast(form):
            return {self.notice: render("forecast", forecast=forecast)}
        return {self.notice: note(self.what_to_choose)}

    def forecast(self, form: Submission) -> Forecast | None:
        """None until enough has been chosen."""
        raise NotImplementedError


class TryForm(RatedScopeForm):
    page = "try-judges"
    title = "Try judges"
    lead = (
        "They score only the outputs that clinicians have rated. The panel and the reward stay as they are."
    )
    what_to_choose = "Choose judges, to see the calls and the cost."

    def lay_out(self) -> None:
        self.models = ModelPicker(
            "judges", offers_panel=False, wording={"judges": ("Judges", "Saved judges, or plain models.")}
        )
        self.lay_out_ending("Try them")

    def connect(self) -> None:
        self.connect_preview()
        self.on([self.button.click], self.start)

    def forecast(self, form: Submission) -> Forecast | None:
        chosen = self.models.chosen(form, self.prices)["judges"]
        return trials.preview(form.caller, form.query.get("id", ""), chosen) if chosen else None

    def start(self, form: Submission) -> Updates:
        chosen = self.models.chosen(form, self.prices)["judges"]
        job = trials.start(form.caller, form.query.get("id", ""), chosen, read_cap(form, self.max_cost))
        return {self.notice: redirect(url("trial", id=job.scope))}


class ImproveForm(RatedScopeForm):
    page = "improve"
    title = "Improve a judge"
    lead = (
        "A teacher reads where the judge differs from clinicians on half of the rated dialogues, and writes "
        "guidelines. You edit them. The new version is then tested on the other half."
    )
    what_to_choose = "Choose a teacher and the judge to improve, to see the calls and the cost."

    def lay_out(self) -> None:
        wording = ("Judge to improve", "A saved judge, one of the run's, or a plain model.")
        self.models = ModelPicker("judges", "teacher", wording={"judges": wording})
        self.examples = gr.Radio(
            list(range(MOST_EXAMPLES + 1)),
            value=0,
            label="Rated examples to show the judge",
            info="Examples put patients' text into the judge, into its calls, and into its file.",
        )
        with gr.Accordion("Or test a version that you edited by hand", open=False) as self.by_hand:
            self.candidate = choose(
                "Edited version", info="It takes the teacher's place, and gets the same test."
            )
        self.lay_out_ending("Start")

    def fill(self, caller: Caller, query: Query) -> Updates:
        choices = [("None", ""), *((saved.key, saved.key) for saved in judges.all_saved(caller))]
        candidate = query.get("candidate", "")
        return super().fill(caller, query) | {
            self.candidate: gr.update(choices=choices, value=candidate),
            self.by_hand: gr.update(open=bool(candidate)),
        }

    def connect(self) -> None:
        self.connect_preview(self.examples, self.candidate)
        self.on([self.button.click], self.start)

    def forecast(self, form: Submission) -> Forecast | None:
        chosen = self.models.chosen(form, self.prices)
        if not chosen["judges"] or not (chosen["teacher"] or form.text(self.candidate)):
            return None
        return trials.preview_improving(form.caller, self._request(form))

    def start(self, form: Submission) -> Updates:
        job = trials.improve(form.caller, self._request(form))
        return {self.notice: redirect(url("improvement", id=job.improvement))}

    def _request(self, form: Submission) -> ImproveRequest:
        chosen, candidate = self.models.chosen(form, self.prices), form.text(self.candidate)
        if len(chosen["judges"]) != 1:
            raise MedreviewError("Choose one judge to improve.")
        if chosen["teacher"] and candidate:
            raise MedreviewError(
                "An edited version needs no teacher. Empty “Teacher”, or set “Edited version” to None."
            )
        if not chosen["teacher"] and not candidate:
            raise MedreviewError("Choose a teacher, to write the guidelines.")
        return ImproveRequest(
            scope=form.query.get("id", ""),
            judge=chosen["judges"][0],
            teacher=next(iter(chosen["teacher"]), None),
            candidate=ModelChoice(name=candidate, look_first="saved judges") if candidate else None,
            examples=form[self.examples],
            max_cost=read_cap(form, self.max_cost),
        )
