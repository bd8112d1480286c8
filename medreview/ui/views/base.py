"""The contract of a page: a view that shows it, and actions that its buttons post to."""

import re
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlencode

from starlette.datastructures import QueryParams

from medreview.api import rating
from medreview.api.access import Caller
from medreview.errors import IncompleteRubric, InvalidFields, MedreviewError
from medreview.records import Record, Role
from medreview.render.html import environment, label

Query = Mapping[str, str]
Fields = Mapping[str, Any]

# These are Gradio pages, in `ui/pages/`. Every other page is a view.
FORM_PAGES = (
    "launch",
    "add-judges",
    "try-judges",
    "improve",
    "new-audit",
    "tasks",
    "import",
    "restore",
    "edit-judge",
    "import-judge",
)

# Each is in the order of the work, and its first page is that role's home.
_MENUS: dict[Role, tuple[str, ...]] = {
    "admin": ("launch", "import", "runs", "audits", "review", "agreement", "judges", "compare", "settings"),
    "reviewer": ("review",),
    "viewer": ("agreement", "compare"),
}
# Where an entry is not named after its page. Buttons and docs say "rate", so the menu does too.
_MENU_TITLES = {"review": "Rate"}
# The entry of the menu that is marked while a page without one is open.
_MENU_ENTRY = {
    "tasks": "launch",
    "run": "runs",
    "add-judges": "runs",
    "probe": "runs",
    "rubric": "runs",
    "try-judges": "judges",
    "trial": "judges",
    "improve": "judges",
    "improvement": "judges",
    "my-ratings": "review",
    "audit": "audits",
    "new-audit": "audits",
    "adjudicate": "audits",
    "judge": "judges",
    "edit-judge": "judges",
    "import-judge": "judges",
    "side-by-side": "compare",
    "restore": "settings",
}


class ViewReply(Record):
    """What the browser is to do: show `html`, `go` elsewhere, or else load the view again."""

    html: str | None = None
    title: str = ""
    go: str | None = None
    message: str | None = None
    # The name under which this browser rates from now on, where there is no sign-in.
    name: str | None = None
    # By the name of its field, why a value of the query was not used. The view is shown without that value.
    refusals: dict[str, str] = {}


View = Callable[[Caller, Query], ViewReply]
Action = Callable[[Caller, Fields], ViewReply]
F = TypeVar("F", bound=Callable[..., ViewReply])
Text = TypeVar("Text", bound=str)

VIEWS: dict[str, View] = {}
ACTIONS: dict[str, Action] = {}


def view(name: str) -> Callable[[F], F]:
    def register(function: F) -> F:
        VIEWS[name] = function
        return function

    return register


def action(function: F) -> F:
    ACTIONS[function.__name__] = function
    return function


def url(page: str, **query: object) -> str:
    """The address of a view or a form. It is relative, so that it holds under a proxy's sub-path.

    Gradio gives every page the app's root as its `<base>`, so `?page=runs` leads there from a form too.
    """
    given = {name: value for name, value in query.items() if value not in (None, "")}
    if page not in FORM_PAGES:
        return "?" + urlencode({"page": page} | given, doseq=True)
    return f"{page}?{urlencode(given, doseq=True)}" if given else page


_templates = environment(Path(__file__).parents[1] / "templates")
_templates.globals["url"] = url


def compile_shared_templates() -> None:
    """Otherwise whoever opens the first view waits for them."""
    for name in ("parts", "charts", "findings", "comparison_parts"):
        _templates.get_template(f"{name}.html")


def render(template: str, **context: Any) -> str:
    return _templates.get_template(f"{template}.html").render(context)


def show(template: str, title: str = "", **context: Any) -> ViewReply:
    return ViewReply(html=render(template, title=title, **context), title=title)


def joined(query: QueryParams) -> dict[str, str]:
    """A name that an address repeats, as ticked boxes do, gets its values with commas between."""
    return {name: ",".join(query.getlist(name)) for name in query}


def home_page(caller: Caller) -> str:
    return _MENUS[caller.role or "reviewer"][0]


def render_header(caller: Caller, page: str) -> str:
    """The menu and the warnings, which are the same above views and forms."""
    return render(
        "header",
        menu={name: _MENU_TITLES.get(name, label(name)) for name in _MENUS[caller.role or "reviewer"]},
        current=_MENU_ENTRY.get(page, page),
        person=caller,
        **_warnings(caller),
    )


def render_warnings(caller: Caller) -> str:
    """That part of the header, which an open page keeps up to date."""
    return render("warnings", **_warnings(caller))


def _warnings(caller: Caller) -> dict[str, Any]:
    return {"warnings": rating.warnings(caller), "can_save": caller.workspace.status == "ok"}


def for_browser(error: MedreviewError, labels: Mapping[str, str] | None = None) -> str:
    """`labels` has the label of the field for each name of a record, and for each flag."""
    message = error.in_words(labels or {}) if isinstance(error, InvalidFields) else str(error)
    return without_flags(message, labels or {})


def without_flags(message: str, labels: Mapping[str, str]) -> str:
    """A message names flags for the shell. A page names its field instead, or else nothing."""

    def field_for(flag: re.Match[str]) -> str:
        return f" (see “{labels[flag['name']]}”)" if flag["name"] in labels else ""

    return re.sub(r" \((?P<name>--[a-z-]+)([^()]|\([^()]*\))*\)| with --[a-z-]+", field_for, message)


def refusal_note(error: MedreviewError, kind: str, labels: Mapping[str, str] | None = None) -> str:
    """The markup of a refusal, with a link where another page has the remedy."""
    if isinstance(error, IncompleteRubric):
        return render("note", text=error.cause, kind=kind, rubric_of=error.run)
    return render("note", text=for_browser(error, labels), kind=kind)


class Choices:
    """Reads a view's query, and notes a refusal for each value that cannot be used."""

    def __init__(self, query: Query) -> None:
        self.query = query
        self.refusals: dict[str, str] = {}

    def among(self, field: str, offered: Collection[Text], noun: str) -> Text | None:
        """The field's value, if it is one of those offered."""
        asked = self.query.get(field)
        for value in offered:
            if value == asked:
                return value
        if asked:
            self.refusals[field] = f"There is no {noun} “{asked}” here. Choose one of those on this page."
        return None


def whole_number(text: object, default: int = 1) -> int:
    return int(str(text)) if re.fullmatch(r"\d{1,9}", str(text)) else default


def optional_number(text: object, what: str) -> float | None:
    if text in (None, ""):
        return None
    if not re.fullmatch(r"\d*\.?\d+(e-\d+)?", str(text).strip()):
        raise MedreviewError(f"{what} must be a number, such as 0.5.")
    return float(str(text))
