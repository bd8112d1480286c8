"""Making a judge, beside what it will be sent.

The page's address says what the form begins from. `?from=NAME@V` edits that judge into its next version, and
`?copy=NAME@V` copies it under a new name. Both keep what the form has no field for: the examples, the
dialogues that taught it, and its key's variable.
"""

import json
from typing import Any

import gradio as gr

from medreview.api import judge_preview, judges, providers, results
from medreview.api.access import Caller
from medreview.api.judge_preview import ChosenOutput
from medreview.api.judges import JudgeVersion
from medreview.errors import MedreviewError
from medreview.judging.judge_files import JUDGE_SAMPLING
from medreview.judging.prompt import DEFAULT_PROMPT, STARTING_PROMPTS
from medreview.records import JudgeFile
from medreview.text import count
from medreview.ui.look import UNSAVED_SCRIPT
from medreview.ui.pages.base import FormPage, Submission, Updates, choose, html, note, redirect
from medreview.ui.pages.models import ModelPicker
from medreview.ui.views.base import Query, for_browser, render, url
from medreview.ui.views.output import judgment_view

_SAMPLE = "(sample)"
# Stands in for the name and the model until they are given. What a judge is sent depends on neither.
_UNNAMED = "unnamed"
_BLANK = JudgeFile(name=_UNNAMED, model=_UNNAMED, prompt=DEFAULT_PROMPT, sampling=JUDGE_SAMPLING)


class JudgeForm(FormPage):
    page = "edit-judge"
    title = "Make a judge"
    heading_script = UNSAVED_SCRIPT

    def lay_out(self) -> None:
        with gr.Row():
            with gr.Column(min_width=340):
                self._lay_out_recipe()
                self.notice = html()
                self.save_button = gr.Button("Save the judge", variant="primary")
            with gr.Column(min_width=340):
                with gr.Row():
                    self.run = choose("See it on an output of", _SAMPLE, scale=3, min_width=220)
                    self.number = gr.Number(1, label="Output", min_width=90)
                self.sent = html()
                self.try_button = gr.Button("Try it on this output")
                self.tried = html()
        self.named = {
            "name": self.name,
            "model": self.model,
            "prompt": self.prompt,
            "guidelines": self.guidelines,
            "number": self.number,
        }

    def _lay_out_recipe(self) -> None:
        self.name = gr.Textbox(label="Name of the judge", placeholder="strict")
        self.models = ModelPicker("judge_model", is_complete_name=self._is_complete_name)
        self.model = self.models.lists["judge_model"]
        self.start = gr.Radio(
            list(STARTING_PROMPTS),
            label="Start from",
            info="“Facts first” lists the source's facts before it scores. Only your ratings can show which "
            "is better.",
        )
        self.prompt = gr.Textbox(
            label="Prompt",
            lines=6,
            placeholder="The standard prompt",
            info="{rubric} and {material} are filled in. The format of the reply is added after it.",
        )
        self.prompt_notice = html()
        self.guidelines = gr.Textbox(
            label="Guidelines",
            lines=3,
            placeholder="A missing allergy is a serious omission.",
            info="Optional. One a line. They follow the rubric.",
        )
        self.keep_examples = gr.Checkbox(True, label="Keep its examples", visible=False)
        with gr.Accordion("Sampling and address", open=False) as self.more:
            self.sampling = gr.Textbox(
                label="Sampling",
                lines=2,
                info="One a line, such as max_tokens = 2000. The temperature is 0 unless you set it.",
            )
            self.address = gr.Textbox(
                label="Address of the model",
                placeholder="The provider's",
                info="Only for a model at none of the providers. It is saved and exported with the judge.",
            )

    def heading(self, caller: Caller, query: Query) -> str:
        origin = _origin(caller, query)
        if origin is None:
            return render("heading", title=self.title, lead="A model, a prompt and your guidelines.")
        key = origin.saved.key
        if _is_edit(query):
            return render(
                "heading", title=f"Edit {key}", lead=f"Saving adds a version. {key} stays as it is."
            )
        return render("heading", title=f"Copy {key}", lead="The copy is a new judge, with a name of its own.")

    def fill(self, caller: Caller, query: Query) -> Updates:
        origin = _origin(caller, query)
        start = origin.file if origin else _BLANK
        runs = [(run.title, run.id) for run in results.all_runs(caller) if run.has_ended]
        titles = {prompt: title for title, prompt in STARTING_PROMPTS.items()}
        updates: Updates = self.models.fill(caller) | {
            self.start: titles.get(start.prompt or DEFAULT_PROMPT),
            self.prompt: start.prompt or DEFAULT_PROMPT,
            self.guidelines: "\n".join(start.guidelines),
            self.sampling: _write_sampling(start.sampling),
            self.address: start.base_url or "",
            self.more: gr.update(open=bool(start.base_url)),
            self.keep_examples: gr.update(
                visible=bool(start.examples),
                label=f"Keep its {count(len(start.examples), 'example')}, which may hold patients' text",
            ),
            self.run: gr.update(
                choices=[*runs, ("The bundled sample", _SAMPLE)], value=runs[0][1] if runs else _SAMPLE
            ),
        }
        if origin:
            name = start.name if _is_edit(query) else f"{start.name} copy"
            updates[self.name] = gr.update(value=name, interactive=not _is_edit(query))
            updates[self.model] |= {"value": start.model}
            if provider := _provider_of(caller, start.model):
                updates[self.models.provider] |= {"value": provider}
        return updates

    def connect(self) -> None:
        self.models.connect(self)
        self.on([self.start.input], self.start_from, [self.start, self.prompt], notice=self.prompt_notice)
        watched: list[Any] = [self.model, self.prompt, self.guidelines, self.keep_examples, self.sampling]
        watched += [self.address, self.run, self.number, self.models.connection.notice]
        self.on([self.filled], self.preview, [self.sent])
        self.on([field.change for field in watched], self.preview, [self.sent])
        self.on([self.try_button.click], self.try_once, notice=self.tried)
        self.on([self.save_button.click], self.save)

    def start_from(self, form: Submission) -> Updates:
        if form.text(self.prompt) not in ("", *STARTING_PROMPTS.values()):
            kept = "Your own prompt was kept. To start again, clear it first."
            return {self.start: None, self.prompt_notice: note(kept, "warn")}
        return {self.prompt: STARTING_PROMPTS.get(form[self.start], DEFAULT_PROMPT)}

    def preview(self, form: Submission) -> Updates:
        def describe() -> Updates:
            described, chosen = self._described(form, _UNNAMED), self._chosen(form)
            messages = judge_preview.messages(form.caller, described, chosen)
            hosts, warnings = None, []
            if form.text(self.model):
                try:
                    warnings = judges.vet(form.caller, described).remarks
                    hosts = judge_preview.hosts(form.caller, described, chosen)
                except MedreviewError as error:
                    warnings.append(for_browser(error))
            shown = render("judge_preview", messages=messages, hosts=hosts, warnings=warnings, run=chosen.run)
            return {self.sent: shown}

        return self.answer(describe, self.sent, "warn")

    def try_once(self, form: Submission) -> Updates:
        self._require_model(form)
        described, chosen = self._described(form, _UNNAMED), self._chosen(form)
        tried = judge_preview.try_once(form.caller, described, chosen)
        shown = judgment_view(
            f"{described.model} on output {chosen.number:,}", tried.judgment, tried.dimensions
        )
        return {self.tried: render("judge_tried", text=tried.text, judgment=shown)}

    def save(self, form: Submission) -> Updates:
        origin, is_edit = _origin(form.caller, form.query), _is_edit(form.query)
        name = origin.saved.name if origin and is_edit else form.text(self.name)
        if not name:
            raise MedreviewError("Give the judge a name.")
        self._require_model(form)
        made_from = origin.saved.key if origin else None
        saved = judges.save(form.caller, self._described(form, name), made_from, is_new_name=not is_edit)
        if not saved.is_new and not saved.remarks:
            raise MedreviewError(f"{saved.judge.key} is just like this already. Change something first.")
        return {self.notice: redirect(url("judge", id=saved.judge.key))}

    def _require_model(self, form: Submission) -> None:
        if not form.text(self.model):
            raise MedreviewError("Choose a model.")

    def _is_complete_name(self, form: Submission, model: str) -> bool:
        """A model at an address of its own needs no provider, and an edit must not move one to another."""
        origin = _origin(form.caller, form.query)
        return bool(form.text(self.address)) or (origin is not None and model == origin.file.model)

    def _chosen(self, form: Submission) -> ChosenOutput:
        run = form.text(self.run)
        return ChosenOutput(run=None if run in ("", _SAMPLE) else run, number=form[self.number])

    def _described(self, form: Submission, name: str) -> JudgeFile:
        origin = _origin(form.caller, form.query)
        start = origin.file if origin else _BLANK
        (model,) = self.models.picked(form, "judge_model") or [_UNNAMED]
        address, prompt = form.text(self.address), form.text(self.prompt)
        if address and (model, address) != (start.model, start.base_url):
            _refuse_a_provider(form.caller, model)
        sampling = _read_sampling(form.text(self.sampling))
        # The defaults are left out, since a baseline refuses a prompt or sampling that it would not use.
        return JudgeFile(
            name=name,
            model=model,
            base_url=address or None,
            api_key_var=start.api_key_var,
            prompt=None if prompt in ("", DEFAULT_PROMPT) else prompt,
            guidelines=list(filter(str.strip, form.text(self.guidelines).splitlines())),
            sampling={} if sampling == JUDGE_SAMPLING else sampling,
            taught_by=start.taught_by,
            examples=start.examples if form[self.keep_examples] else [],
        )


def _is_edit(query: Query) -> bool:
    return bool(query.get("from"))


def _origin(caller: Caller, query: Query) -> JudgeVersion | None:
    reference = query.get("from") or query.get("copy")
    return judges.version(caller, reference) if reference else None


def _provider_of(caller: Caller, model: str) -> str | None:
    prefix = model.partition(":")[0]
    return prefix if prefix in [known.name for known in providers.all_providers(caller)] else None


def _refuse_a_provider(caller: Caller, model: str) -> None:
    """Azure is the exception, since its models are named with both."""
    if _provider_of(caller, model) not in (None, "azure"):
        raise MedreviewError(
            f"{model} names a provider, and there is an address too. Clear the address, or name the model "
            f"as that host knows it, such as {model.partition(':')[2]}."
        )


def _write_sampling(sampling: dict[str, Any]) -> str:
    return "\n".join(f"{name} = {json.dumps(value, ensure_ascii=False)}" for name, value in sampling.items())


def _read_sampling(text: str) -> dict[str, Any]:
    """A value is JSON or, failing that, a word."""
    sampling: dict[str, Any] = {}
    for line in filter(str.strip, text.splitlines()):
        name, _, written = (part.strip() for part in line.partition("="))
        if not name or not written:
            raise MedreviewError("Write each line of “Sampling” like this: max_tokens = 2000")
        if name in sampling:
            raise MedreviewError(f"“Sampling” has two lines for {name}. Remove one.")
        try:
            sampling[name] = json.loads(written)
        except ValueError as error:
            if not written[0].isalpha():
                raise MedreviewError(
                    f"The value of {name} in “Sampling” cannot be read. Write a number like 0.5 or 2000."
                ) from error
            sampling[name] = written
    return sampling
