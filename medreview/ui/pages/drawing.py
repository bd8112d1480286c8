"""Parts of a form that are drawn anew whenever a state changes."""

import json
from collections.abc import Callable, Sequence
from typing import Any

import gradio as gr
from gradio.renderable import Renderable

from medreview.errors import MedreviewError
from medreview.ui.pages.base import FormPage, Handler, Submission, Updates

_PACK = "(...values) => JSON.stringify(Object.fromEntries(%s.map((key, i) => [key, values[i] ?? null])))"


class Drawing(Renderable):
    """A `gr.render` that follows `state`, and draws on the server's event loop instead of in a thread.

    Gradio ends a drawing with a pass over the page's dict of components, to which the page's other events add
    on that loop. In a thread, the pass can fail with "dictionary changed size during iteration".
    Everyone waits while `draw` runs, so it must not read the database or the network.
    """

    def __init__(self, state: gr.State, draw: Callable[..., None]) -> None:
        super().__init__(
            draw,
            inputs=[state],
            triggers=[(state, "change")],
            concurrency_limit=None,
            concurrency_id=None,
            trigger_mode="always_last",
            queue=False,
            show_progress="hidden",
        )

    async def apply(self, *args: Any, **kwargs: Any) -> None:
        """Gradio runs a coroutine on its loop, and a plain function in a thread."""
        Renderable.apply(self, *args, **kwargs)


class DrawnButtons:
    """Binds the buttons that read a drawing's `fields`, each of which has a key.

    A click that is sent while the next drawing is on its way reaches the next drawing's handler. Gradio hands
    out values by position, so one row would get another's. So the browser first packs them, by key, into one
    hidden field, and a click that has other keys than its handler is refused.
    """

    def __init__(self, page: FormPage, state: gr.State, fields: Sequence[Any]) -> None:
        self._page, self._state = page, state
        self._fields = {field.key: field for field in fields}
        self._packed = gr.Textbox(visible=False, key="packed")

    def bind(self, button: gr.Button, handler: Handler, **options: Any) -> None:
        def unpack(form: Submission) -> Updates:
            typed = json.loads(form[self._packed])
            if typed.keys() != self._fields.keys():
                raise MedreviewError(
                    "The form was still being redrawn, so your last press did nothing. "
                    "Check the form, and press again if you need to."
                )
            values = {self._fields[key]: value for key, value in typed.items()}
            return handler(Submission(form.caller, form.query, {**form.values, **values}))

        packing = button.click(
            None,
            list(self._fields.values()),
            self._packed,
            js=_PACK % json.dumps(list(self._fields)),
            key=f"Pack for {button.value}",
            api_visibility="private",
        )
        reads = [self._state, self._packed]
        self._page.on(
            [packing.then], unpack, also_reads=reads, key=str(button.value), follows_button=True, **options
        )
