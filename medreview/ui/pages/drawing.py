"""Parts of a form that are drawn anew whenever a state changes."""

from collections.abc import Callable
from typing import Any

import gradio as gr
from gradio.renderable import Renderable


class Drawing(Renderable):
    """As `gr.render`, but it draws on the server's event loop, not in a thread.

    Drawing goes through the page's components, and the page's other events add to those on that loop.
    In a thread, it would fail whenever the two met, and the part would stay empty.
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
        Renderable.apply(self, *args, **kwargs)
