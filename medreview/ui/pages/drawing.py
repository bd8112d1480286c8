"""Parts of a form that are drawn anew whenever a state changes."""

from collections.abc import Callable
from typing import Any

import gradio as gr
from gradio.renderable import Renderable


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
