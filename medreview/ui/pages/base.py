"""What all forms share.

A form is built once, empty, when the app starts. Each time a browser loads its page, `heading` and `fill`
supply the data, and only then is the form shown. So nothing is left over from an earlier visit.

A handler takes a `Submission` and returns updates by component. It is bound with `FormPage.on`, which checks
the caller's role, and turns a `MedreviewError` into a note that leaves every field as it was.
"""

import logging
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import filterfalse
from typing import Any, ClassVar
from uuid import uuid4

import gradio as gr
from gradio.blocks import Block, BlockContext
from gradio.layouts import Form

from medreview.api.access import Caller, require_role
from medreview.errors import MedreviewError, log_safely, plain_errors
from medreview.ui.look import FORM_SCRIPT, NOTICE_SCRIPT
from medreview.ui.views.base import Query, refusal_note, render, render_header

log = logging.getLogger(__name__)

# By component: its new value, or a `gr.update`.
Updates = dict[Any, Any]

_FRAME: dict[str, Any] = {
    "html_template": '<div class="mr">${value}</div>',
    "value": "",
    "apply_default_css": False,
    "elem_classes": "frame",
}
# Of the events that come together, only the last goes on. When one reply fills several fields, Gradio would
# send a request for each, with the form half filled, and show whichever answer came last.
_SETTLE = """() => new Promise((goOn) => {
  const timers = (window.formTimers ??= {}), name = "%s";
  clearTimeout(timers[name]);
  timers[name] = setTimeout(goOn);
})"""
# Tells `notice.js` that a note answers a button. The id makes the same words, said again, a new note.
_ANSWER_MARK = '<span hidden data-answer="{}"></span>'


@dataclass(frozen=True)
class Submission:
    """Who sent an event, the query in their page's address, and what the form's fields held."""

    caller: Caller
    query: Query
    values: Mapping[Any, Any]

    def __getitem__(self, field: Any) -> Any:
        return self.values[field]

    def text(self, field: Any) -> str:
        return str(self.values[field] or "").strip()

    def names(self, field: gr.Dropdown) -> list[str]:
        chosen = self.values[field] or []
        return [chosen] if isinstance(chosen, str) else list(chosen)

    def number(self, field: gr.Textbox) -> Any:
        """None if the box is empty, and an int if the number is whole."""
        if not (text := self.text(field).strip("$% ")):
            return None
        try:
            number = float(text)
        except ValueError:
            number = math.nan
        if not math.isfinite(number):
            raise MedreviewError(f"“{field.label}” must be a number, or be left empty.")
        return int(number) if number.is_integer() else number


Handler = Callable[[Submission], Updates]


def html() -> gr.HTML:
    """A place for the escaped markup of our templates."""
    return gr.HTML(apply_default_css=False, js_on_load=NOTICE_SCRIPT, elem_classes="mr")


def note(text: str, kind: str = "") -> str:
    return render("note", text=text, kind=kind)


def redirect(address: str) -> str:
    """A note whose link the browser follows at once."""
    return render("redirect", address=address)


def choose(label: str, value: Any = None, **options: Any) -> gr.Dropdown:
    """A list whose choices come with the page's data. The operation that takes its value checks it."""
    return gr.Dropdown([], value=value, label=label, allow_custom_value=True, interactive=True, **options)


def event_options(outputs: Sequence[Any]) -> dict[str, Any]:
    """Skip Gradio's slower queue, unless a `gr.State` changes: only a queued event announces that."""
    changes_state = any(isinstance(output, gr.State) for output in outputs)
    return {
        "outputs": outputs,
        "queue": changes_state,
        "concurrency_limit": None,
        "api_visibility": "private",
    }


def admin_of(request: gr.Request) -> Caller:
    """The caller is read from the request's cookie, never from anything that a page puts in an event."""
    caller: Caller = request.state.caller
    require_role(caller, "admin")
    return caller


class FormPage:
    # The page's address, which `views.base.FORM_PAGES` must list too.
    page: ClassVar[str]
    title: ClassVar[str]
    # For a heading that has buttons.
    heading_script: ClassVar[str | None] = None

    # `lay_out` puts this beside the form's button. Refusals appear in it.
    notice: gr.HTML

    def __init__(self, blocks: gr.Blocks, states: Sequence[gr.State] = ()) -> None:
        """Make any `states` beforehand, not in `lay_out`.

        Within the hidden form, a state fires `change` twice when the page loads. A `Drawing` that follows
        it would draw again, and undo what has been typed since the first time.
        """
        # The component that gives each field of a record, or each flag, for a refusal to name.
        self.named: dict[str, Any] = {}
        self.header = gr.HTML(**_FRAME, js_on_load=FORM_SCRIPT, page_title=self.title)
        self.top = gr.HTML(**_FRAME, js_on_load=self.heading_script, elem_id="form-heading")
        with gr.Column(visible=False, elem_classes="page-form") as self.body:
            self.lay_out()
        components = _within(self.body)
        self._fields = {c for c in components if isinstance(c, gr.components.FormComponent | gr.File)}
        outputs = [self.header, self.top, self.body, *states, *filterfalse(_only_arranges, components)]
        # The event that follows the filling, for handlers that need the form's values or are slow.
        self.filled = blocks.load(self._load, show_progress="hidden", **event_options(outputs)).then
        self.connect()

    def lay_out(self) -> None:
        """Make the components, `notice` among them."""
        raise NotImplementedError

    def heading(self, caller: Caller, query: Query) -> str:
        """The markup above the form."""
        raise NotImplementedError

    def fill(self, caller: Caller, query: Query) -> Updates:
        """The choices and values with which the form opens."""
        return {}

    def connect(self) -> None:
        """Bind the handlers, with `on`."""
        raise NotImplementedError

    def on(
        self,
        events: Sequence[Any],
        handler: Handler,
        changes: Sequence[Any] = (),
        *,
        notice: gr.HTML | None = None,
        also_reads: Sequence[Any] = (),
        key: str | None = None,
        follows_button: bool = False,
    ) -> None:
        """Run `handler` on these events. It `changes` only these components, and `notice`.

        It can read every field that `lay_out` made, and those in `also_reads`. Within a `Drawing`, use
        `DrawnButtons`, which gives it a `key` and says that it `follows_button`.
        What a button's handler gives `notice` must be markup, not a `gr.update`.
        """
        notice = notice or self.notice
        is_button = follows_button or isinstance(getattr(events[0], "__self__", None), gr.Button)

        def respond(values: dict[Any, Any], request: gr.Request) -> Updates:
            def handle() -> Updates:
                submission = Submission(admin_of(request), dict(request.query_params), values)
                return {notice: ""} | handler(submission)

            updates = self.answer(handle, notice)
            if is_button:
                updates[notice] = _ANSWER_MARK.format(uuid4()) + updates[notice]
            return updates

        # A button ignores clicks while it is at work. For anything else, the last change counts.
        options = event_options([notice, *changes]) | {
            "fn": respond,
            "key": key,
            "inputs": self._fields | set(also_reads),
            "trigger_mode": "once" if is_button else "always_last",
            "show_progress": "minimal" if is_button else "hidden",
            "show_progress_on": notice,
        }
        if len(events) == 1:
            events[0](**options)  # `gr.on` does not take `filled`.
        else:
            settled = gr.on(events, None, js=_SETTLE % uuid4(), api_visibility="private")
            settled.then(**options)

    def answer(self, work: Callable[[], Updates], notice: gr.HTML, kind: str = "bad") -> Updates:
        """The updates that `work` returns or, if it fails, only a note that says why."""
        try:
            with plain_errors():
                return work()
        except MedreviewError as error:
            return {notice: refusal_note(error, kind, self.labels)}
        except Exception as error:
            return {notice: note(log_safely(log, error), "bad")}

    @property
    def labels(self) -> dict[str, str]:
        return {name: str(component.label) for name, component in self.named.items()}

    def _load(self, request: gr.Request) -> Updates:
        query = dict(request.query_params)

        def open_form() -> Updates:
            caller = admin_of(request)
            shown = {self.top: self.heading(caller, query), self.body: gr.update(visible=True)}
            return shown | self.fill(caller, query)

        header = render_header(request.state.caller, self.page)
        return {self.header: header} | self.answer(open_form, self.top)


def _only_arranges(block: Block) -> bool:
    """`fill` cannot change a row that starts visible, nor the frame that Gradio puts around fields.

    Once a container has been an event's output, the browser copies all that it holds at every later event.
    """
    return isinstance(block, gr.Row | Form) and bool(block.visible)


def _within(block: Block) -> list[Any]:
    children = block.children if isinstance(block, BlockContext) else []
    return [inner for child in children for inner in (child, *_within(child))]
