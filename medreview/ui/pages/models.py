"""Choosing models.

There is a list for each role, such as the judges. The lists offer the models of one provider at a time, and
keep what was picked from another, since every name carries its provider, as in `openai:gpt-4o-mini`.

The list of judges begins with the saved judges, and then those of the run or audit in the page's `id`. These
names belong to no provider, so they get no prefix.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Literal

import gradio as gr

from medreview.api import judges, providers
from medreview.api.access import Caller
from medreview.api.providers import ProviderState
from medreview.errors import MedreviewError
from medreview.models.providers import RESERVED, ModelChoice, read_price
from medreview.records import Price, RunJudge
from medreview.ui.pages.base import FormPage, Submission, Updates, choose, html, note
from medreview.ui.pages.connection import ConnectionPanel
from medreview.ui.views.base import Query, for_browser

ModelRole = Literal["writers", "judges", "judge_model", "teacher"]

_BASELINES = "baseline"
_LOCAL = "local"
_SAVED_JUDGE = re.compile(r"[^:/@]+@[1-9]\d{0,3}")
_LISTS = {
    "writers": ("Models", "Each gets its own run on the same items."),
    "teacher": ("Teacher", "A strong model, to write the guidelines."),
    "judges": ("Judges", "Each scores every output on its own."),
    "judge_model": ("Model", "The model that scores."),
}
# These lists hold one name.
_SINGLE: tuple[ModelRole, ...] = ("judge_model", "teacher")
# Picking the first real model drops the baselines, which only stood in and would dilute its panel.
# This runs in the browser, since a reply from the server could undo a second pick that was made meanwhile.
_DROP_STAND_INS = """names => {
  const real = names.filter((name) => !name.startsWith("baseline:"));
  const isFirst = names.length > 1 && real.length === 1 && real[0] === names.at(-1);
  return [isFirst ? real : { __type__: "update" }]; // Any list would fire this event again.
}"""


def price_box() -> gr.Textbox:
    return gr.Textbox(
        label="Prices",
        lines=2,
        placeholder="openai:gpt-4o-mini = 0.15/0.60",
        info="A line a model: dollars for a million tokens in and out. OpenRouter's are known.",
    )


def read_cap(form: Submission, box: gr.Textbox) -> float | None:
    """A form's preview reads it too, so that a bad cap is refused as it is typed."""
    cap: float | None = form.number(box)
    if cap is not None and cap <= 0:
        raise MedreviewError(f"“{box.label}” must be more than 0. Clear it to go without a cap.")
    return cap


class ModelPicker:
    def __init__(
        self,
        *roles: ModelRole,
        offers_panel: bool = True,
        wording: Mapping[str, tuple[str, str]] = {},
        is_complete_name: Callable[[Submission, str], bool] = lambda form, name: False,
    ) -> None:
        """Without `offers_panel`, a run's judges are offered only if they are off its panel.

        `is_complete_name` picks out any other names that are to get no provider's prefix. `wording` gives
        a role's list another label and purpose.
        """
        self.offers_panel, self.is_complete_name = offers_panel, is_complete_name
        mixing = "" if set(roles) <= set(_SINGLE) else " Models of several providers can be mixed."
        self.provider = choose("Provider", info=f"Whose models are offered.{mixing}")
        self.lists: dict[ModelRole, gr.Dropdown] = {}
        for role in roles:
            label, purpose = wording.get(role, _LISTS[role])
            info = f"{purpose} Pick one, or type its name and press Enter."
            holds_many = role not in _SINGLE
            self.lists[role] = choose(label, [] if holds_many else None, multiselect=holds_many, info=info)
        self.notice = html()
        self.connection = ConnectionPanel()

    def fill(self, caller: Caller, picked: Sequence[str] = ()) -> Updates:
        """`picked` are the judges to begin with."""
        first = next(filter(_is_set_up, providers.all_providers(caller)), None)
        updates = (
            self._list_providers(caller, first.name if first else _BASELINES)
            | self._offer(caller, {}, [])
            | self.connection.list_services(caller)
        )
        if picked:
            updates[self.lists["judges"]] |= {"value": list(picked)}
        return updates

    def connect(self, page: FormPage) -> None:
        lists, panel = list(self.lists.values()), self.connection
        for names in lists:
            if names.multiselect:
                names.change(None, names, names, js=_DROP_STAND_INS, api_visibility="private")
        page.on([names.change for names in lists], self.spell_out, lists, notice=self.notice)
        page.on([page.filled], self.list_models, lists, notice=self.notice)
        page.on([self.provider.input], self.list_models, lists, notice=self.notice)
        address = [panel.address_row, panel.name, panel.address]
        page.on([panel.service.change], panel.show_address, address, notice=panel.notice)
        connected = [*lists, self.provider, self.notice, panel.service, panel.key, panel.header]
        page.on([panel.button.click], self.connect_provider, connected, notice=panel.notice)

    def list_models(self, form: Submission) -> Updates:
        provider = form.text(self.provider) or _BASELINES
        try:
            names, advice = _models_of(form.caller, provider)
        except MedreviewError as error:
            warning = f"The models of {provider} cannot be listed, but can be typed. {for_browser(error)}"
            return self._offer(form.caller, form.query, []) | {self.notice: note(warning, "warn")}
        return self._offer(form.caller, form.query, names) | {self.notice: note(advice) if advice else ""}

    def spell_out(self, form: Submission) -> Updates:
        """Show a typed name with its provider, so that choosing another provider does not move it."""
        updates: Updates = {self.notice: gr.skip()}
        for role, field in self.lists.items():
            if (full_names := self.picked(form, role)) != form.names(field):
                updates[field] = full_names if field.multiselect else full_names[0]
        return updates

    def connect_provider(self, form: Submission) -> Updates:
        caller, panel = form.caller, self.connection
        provider = panel.save(form)
        address = next(known.base_url for known in providers.all_providers(caller) if known.name == provider)
        updates = self._list_providers(caller, provider) | panel.list_services(caller) | {self.notice: ""}
        try:
            names, advice = _models_of(caller, provider)
        except MedreviewError as error:
            # The key stays in its box. It is remembered for one address, so a corrected one needs it again.
            warning = (
                f"The models at {address} cannot be listed. {for_browser(error)} "
                "Correct what you entered and connect again, or type a model's name in a list."
            )
            return updates | self._offer(caller, form.query, []) | {panel.notice: note(warning, "warn")}
        done = f"Connected. {advice or f'The lists offer the models at {address}.'}"
        emptied = {panel.key: "", panel.header: ""}
        return updates | self._offer(caller, form.query, names) | emptied | {panel.notice: note(done)}

    def chosen(self, form: Submission, price_lines: gr.Textbox) -> dict[ModelRole, list[ModelChoice]]:
        prices = self._prices(form, price_lines)
        names = {role: self.picked(form, role) for role in self.lists}
        for priced in prices:
            if not any(priced in picked for picked in names.values()):
                raise MedreviewError(
                    f"“Prices” has a line for {priced}, which is not chosen. Mend or remove it."
                )
        judge_names = {role: _judge_names(form, names[role]) if role == "judges" else [] for role in names}
        return {
            role: [
                ModelChoice(
                    name=name,
                    price=prices.get(name),
                    look_first="run's judges" if name in judge_names[role] else "models",
                )
                for name in picked
            ]
            for role, picked in names.items()
        }

    def _prices(self, form: Submission, price_lines: gr.Textbox) -> dict[str, Price]:
        prices = {}
        for line in filter(str.strip, form.text(price_lines).splitlines()):
            name, _, price = line.rpartition("=")
            if not name.strip():
                raise MedreviewError(f"Write each line of “Prices” like this: {price_lines.placeholder}")
            (full_name,) = self._full_names(form, [name.strip()], _judge_names(form, [name.strip()]))
            prices[full_name] = read_price(price)
        return prices

    def picked(self, form: Submission, role: ModelRole) -> list[str]:
        """The names in one list, each in full."""
        names = form.names(self.lists[role])
        return self._full_names(form, names, _judge_names(form, names) if role == "judges" else [])

    def _full_names(self, form: Submission, names: list[str], judge_names: list[str]) -> list[str]:
        """A bare name belongs to the chosen provider. Left bare, it would send the text to OpenAI."""
        provider = form.text(self.provider) or _BASELINES
        if provider == _BASELINES:
            return names
        prefixes = {*RESERVED, *(known.name for known in providers.all_providers(form.caller))}
        full_names = []
        for name in names:
            if name in judge_names or name.partition(":")[0] in prefixes or self.is_complete_name(form, name):
                full_names.append(name)
            elif provider == "openai":
                full_names.append(f"openai:{name.removeprefix('openai/')}")
            else:
                full_names.append(f"{provider}:{name}")
        return full_names

    def _list_providers(self, caller: Caller, chosen: str) -> Updates:
        choices = [("Baselines (no key, no network)", _BASELINES)]
        for provider in providers.all_providers(caller):
            lacks_key = provider.needs_key and not provider.has_key
            choices.append(
                (f"{provider.label} (needs a key)" if lacks_key else provider.label, provider.name)
            )
        choices.append(("Local model, in this process", _LOCAL))
        return {self.provider: gr.update(choices=choices, value=chosen)}

    def _offer(self, caller: Caller, query: Query, names: list[str]) -> Updates:
        """Make these names, and the baselines, the choices of every list."""
        offline = providers.offline(caller)
        saved = [judge.key for judge in judges.all_saved(caller)]
        present = [j.name for j in _judges_of_page(caller, query) if self.offers_panel or not j.on_panel]
        choices = {
            "writers": [*names, *offline.writers],
            "judge_model": [*names, *offline.judges],
            "judges": list(dict.fromkeys([*saved, *present, *names, *offline.judges])),
        }
        return {field: gr.update(choices=choices.get(role, names)) for role, field in self.lists.items()}


def _judges_of_page(caller: Caller, query: Query) -> list[RunJudge]:
    return judges.of_scope(caller, query["id"]) if query.get("id") else []


def _judge_names(form: Submission, names: list[str]) -> list[str]:
    """Those that name a judge and not a model. A saved judge that has been removed is still no model."""
    present = [judge.name for judge in _judges_of_page(form.caller, form.query)]
    return [name for name in names if name in present or _SAVED_JUDGE.fullmatch(name)]


def _models_of(caller: Caller, provider: str) -> tuple[list[str], str]:
    """The provider's models, and advice for one that has no list to pick from."""
    if provider == _BASELINES:
        if any(map(_is_set_up, providers.all_providers(caller))):
            return [], ""
        return [], "No key is set, so baselines stand in. For real models, open “Connect a provider” below."
    if provider == _LOCAL:
        how_to_name = "Type a Hub id in a list, such as HuggingFaceTB/SmolLM2-135M-Instruct, and press Enter."
        return [], providers.offline(caller).how_to_get_local_models or how_to_name
    names = providers.models(caller, provider)
    if provider == "azure":
        return names, "Azure does not list deployments. Type one's name in a list, and press Enter."
    return names, ""


def _is_set_up(provider: ProviderState) -> bool:
    return provider.has_key or not provider.built_in
