"""The launch form."""

from typing import Any

import gradio as gr

from medreview.api import providers, results, runs, tasks
from medreview.api.access import Caller
from medreview.errors import MedreviewError
from medreview.jobs.plan import Launch
from medreview.tasks.base import SAMPLE, TaskChoice
from medreview.tasks.catalogue import SHIPPED, built_in
from medreview.ui.pages.base import FormPage, Submission, Updates, choose, html, note, redirect
from medreview.ui.pages.models import ModelPicker, price_box
from medreview.ui.pages.options import OptionControls
from medreview.ui.views.base import Query, render, url

_FIRST_TASK = "med_dialog"
# Each task has a baseline that suits it, so that the form is always ready to launch with no key.
_BASELINE_WRITERS = {"med_dialog": "baseline:sample", "med_halt": "baseline:always-no"}
_BASELINE_FOR_ANY_TASK = "baseline:extract"
_BASELINE_JUDGES = ["baseline:source-overlap", "baseline:reference-overlap"]
_OWN_DATA = "own"
_UPLOAD = "upload"


class LaunchForm(FormPage):
    page = "launch"
    title = "Launch a run"

    def lay_out(self) -> None:
        with gr.Row():
            with gr.Column(scale=3, min_width=420):
                self._lay_out_items()
                self.models = ModelPicker("writers", "judges")
                self.writers, self.judges = self.models.lists["writers"], self.models.lists["judges"]
                with gr.Accordion("More settings", open=False):
                    self._lay_out_settings()
            with gr.Column(scale=2, min_width=340, elem_classes="beside"):
                self.summary = html()
                self.notice = html()
                self.button = gr.Button("Launch", variant="primary")
                self.prompt = html()
        self.named = {
            "count": self.count,
            "models": self.writers,
            "judges": self.judges,
            "name": self.name,
            "seed": self.seed,
            "rollouts": self.rollouts,
            "concurrency": self.concurrency,
            "max_cost": self.max_cost,
        }
        for options in self.options.values():
            self.named |= options.controls

    def _lay_out_items(self) -> None:
        with gr.Row():
            self.task = choose("Task", scale=3, min_width=260)
            self.count = gr.Number(30, label="Items (−1 for all)", min_width=140)
        self.tasks_link = html()
        self.task_notice = html()
        with gr.Row():
            upload = ("Upload a file", _UPLOAD)
            sources = [("Bundled sample", SAMPLE), ("Download", _OWN_DATA), upload]
            self.source = gr.Radio(sources, value=SAMPLE, label="Data", scale=3)
            # A second control, since Gradio fails on a value that is sent while its choices change.
            own_sources = [("The task's own", _OWN_DATA), upload]
            self.own_source = gr.Radio(own_sources, value=_OWN_DATA, label="Data", scale=3, visible=False)
            self.split = choose("Split", "", visible=False, min_width=140)
        self.upload = gr.File(label="CSV, TSV, xlsx, JSON, JSONL or Parquet", visible=False, height=160)
        self.options = {name: OptionControls(task) for name, task in built_in().items()}

    def _lay_out_settings(self) -> None:
        self.name = gr.Textbox(label="Name of the run")
        self.system = gr.Textbox(label="System prompt", lines=2, placeholder="The task's own")
        self.think = gr.Checkbox(label="Ask the model to think first")
        with gr.Row():
            labels = {"max_tokens": "Token limit", "temperature": "Temperature", "top_p": "Top p"}
            self.sampling = {
                name: gr.Textbox(label=label, placeholder="The provider's", min_width=120)
                for name, label in labels.items()
            }
        with gr.Row():
            self.seed = gr.Number(1618, label="Seed", min_width=120)
            self.rollouts = gr.Number(1, label="Outputs an item", min_width=120)
            self.concurrency = gr.Textbox(
                label="Calls at once", placeholder="32; 2 for Ollama", min_width=120
            )
        self.prices = price_box()
        self.max_cost = gr.Textbox(label="Spending cap for each run, in dollars", placeholder="None")

    def heading(self, caller: Caller, query: Query) -> str:
        lead = "A model answers each item, and judges score what it wrote."
        if not results.all_runs(caller) and "task" not in query:
            lead += " As it stands, this form runs the bundled sample, with no key and no network."
        return render("heading", title=self.title, lead=lead)

    def fill(self, caller: Caller, query: Query) -> Updates:
        titles = {name: task.title for name, task in built_in().items()} | SHIPPED
        titles |= {task.name: f"{task.name} (your own)" for task in tasks.saved_tasks(caller)}
        updates = self.models.fill(caller)
        updates[self.tasks_link] = render("launch_tasks")
        task = query.get("task", _FIRST_TASK)
        if task not in titles:
            updates[self.task_notice] = note(f"There is no task {task}. Choose another.", "warn")
            task = _FIRST_TASK
        base = _base_of(caller, task)
        updates[self.task] = gr.update(choices=[(title, name) for name, title in titles.items()], value=task)
        for field, names in self._baselines(base).items():
            updates[field] |= {"value": names}
        return updates | self._arrangement(base, SAMPLE if base else _OWN_DATA, split="")

    def connect(self) -> None:
        self.models.connect(self)
        sources = [self.source, self.own_source]
        arranged = [*sources, self.upload, self.split, *(options.root for options in self.options.values())]
        self.on([self.task.change], self.change_task, [*arranged, self.writers, self.judges])
        self.on([self.task.input], lambda form: {}, notice=self.task_notice)  # A choice clears its note.
        self.on([source.change for source in sources], self.change_source, arranged)

        watched: list[Any] = [self.task, *sources, self.split, self.upload, self.system, self.think]
        watched += [*self.named.values(), *self.sampling.values(), self.prices, self.models.connection.notice]
        self.on([self.filled], self.preview, [self.summary, self.prompt])
        self.on([field.change for field in watched], self.preview, [self.summary, self.prompt])
        self.on([self.button.click], self.launch)

    def change_task(self, form: Submission) -> Updates:
        base = _base_of(form.caller, form.text(self.task))
        updates = self._arrangement(base, self._source(form, base), split="")
        # Baselines follow the task only while they stand in for a real choice.
        baselines, writers = self._baselines(base), form.names(self.writers)
        if len(writers) == 1 and writers[0].startswith("baseline:"):
            updates[self.writers] = baselines[self.writers]
            if set(form.names(self.judges)) <= set(_BASELINE_JUDGES):
                updates[self.judges] = baselines[self.judges]
        return updates

    def change_source(self, form: Submission) -> Updates:
        base = _base_of(form.caller, form.text(self.task))
        return self._arrangement(base, self._source(form, base), form.text(self.split))

    def preview(self, form: Submission) -> Updates:
        def describe() -> Updates:
            preview = runs.preview(form.caller, self._request(form))
            offline = providers.offline(form.caller)
            return {
                self.summary: render(
                    "launch_preview", preview=preview, baselines=offline.writers | offline.judges
                ),
                self.prompt: render("launch_prompt", messages=preview.prompt),
            }

        return {self.prompt: ""} | self.answer(describe, self.summary, "warn")

    def launch(self, form: Submission) -> Updates:
        started = runs.launch(form.caller, self._request(form))
        return {self.notice: redirect(url("run", id=started[0]) if len(started) == 1 else url("runs"))}

    def _baselines(self, base: str | None) -> dict[gr.Dropdown, list[str]]:
        has_answer_key = base is not None and built_in()[base].grade is not None
        return {
            self.writers: [_BASELINE_WRITERS.get(base or "", _BASELINE_FOR_ANY_TASK)],
            self.judges: [] if has_answer_key else _BASELINE_JUDGES,
        }

    def _arrangement(self, base: str | None, source: str, split: str) -> Updates:
        """Show the controls that this task and source have, and hide the rest."""
        splits = built_in()[base].splits if base else ()
        return {
            self.source: gr.update(visible=base is not None),
            self.own_source: gr.update(visible=base is None),
            self.upload: gr.update(visible=source == _UPLOAD),
            self.split: gr.update(
                choices=[("The default", ""), *((name, name) for name in splits)],
                value=split,
                visible=bool(splits) and source != SAMPLE,
            ),
            **{options.root: gr.update(visible=name == base) for name, options in self.options.items()},
        }

    def _source(self, form: Submission, base: str | None) -> str:
        return form.text(self.source if base else self.own_source)

    def _request(self, form: Submission) -> Launch:
        chosen = self.models.chosen(form, self.prices)
        if not chosen["writers"]:
            raise MedreviewError("Choose a model.")
        sampling = self._sampling(form)
        return Launch(
            task=self._task_choice(form),
            models=[writer.but(sampling=sampling) for writer in chosen["writers"]],
            judges=chosen["judges"],
            name=form.text(self.name),
            rollouts=form[self.rollouts],
            concurrency=form.number(self.concurrency),
            max_cost=form.number(self.max_cost),
        )

    def _task_choice(self, form: Submission) -> TaskChoice:
        base = _base_of(form.caller, form.text(self.task))
        source = self._source(form, base)
        if source == _UPLOAD and not form[self.upload]:
            raise MedreviewError("Upload the file that holds the items.")
        split = form.text(self.split) if base and source != SAMPLE else ""
        return TaskChoice(
            name=form.text(self.task),
            data={SAMPLE: SAMPLE, _UPLOAD: form[self.upload], _OWN_DATA: None}[source],
            split=split or None,
            count=form[self.count],
            seed=form[self.seed],
            system_prompt=form[self.system] or None,
            use_think=form[self.think],
            options=self.options[base].read(form) if base else {},
        )

    def _sampling(self, form: Submission) -> dict[str, float]:
        sampling = {name: form.number(field) for name, field in self.sampling.items() if form.text(field)}
        limit = sampling.get("max_tokens", 1)
        if not isinstance(limit, int) or limit < 1:
            raise MedreviewError("“Token limit” must be a whole number, 1 or more.")
        if sampling.get("temperature", 0) < 0:
            raise MedreviewError("“Temperature” must be at least 0.")
        if not 0 <= sampling.get("top_p", 1) <= 1:
            raise MedreviewError("“Top p” must be between 0 and 1.")
        return sampling


def _base_of(caller: Caller, task: str) -> str | None:
    """The built-in task that supplies this task's items. None if it has data of its own."""
    if task in built_in():
        return task
    return next((saved.base for saved in tasks.saved_tasks(caller) if saved.name == task), None)
