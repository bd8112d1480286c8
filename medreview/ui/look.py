"""The theme, styles and scripts of the page. Nothing in them comes from another host."""

from pathlib import Path
from typing import Any

import gradio as gr

from medreview.render.html import STYLE as FIGURES

_STATIC = Path(__file__).parent / "static"


def _read(*paths: str | Path) -> str:
    return "\n".join((_STATIC / path).read_text("utf-8") for path in paths)


STYLE = _read(FIGURES, "app.css", "rating.css")
SHELL_SCRIPT = _read(
    "theme.js",
    "warnings.js",
    "shell.js",
    "unsent.js",
    "texts.js",
    "similar.js",
    "panes.js",
    "marks.js",
    "rating.js",
)
FORM_SCRIPT = _read("theme.js", "warnings.js", "form.js")
NOTICE_SCRIPT = _read("notice.js")
TASKS_SCRIPT = _read("tasks.js", "unsaved.js")
UNSAVED_SCRIPT = _read("unsaved.js")

# Gradio's variables, each set to one of ours, which has a light and a dark value.
_COLOURS = {
    "paper": "body_background_fill",
    "card": "background_fill_primary block_background_fill input_background_fill checkbox_background_color",
    "wash": "background_fill_secondary button_secondary_background_fill_hover",
    "ink": "body_text_color block_title_text_color block_label_text_color button_secondary_text_color",
    "soft": "body_text_color_subdued block_info_text_color input_placeholder_color checkbox_border_color",
    "line": "border_color_primary block_border_color input_border_color button_secondary_border_color",
    "accent": "button_primary_background_fill button_primary_background_fill_hover "
    "button_primary_border_color input_border_color_focus checkbox_border_color_selected "
    "checkbox_border_color_focus",
    "on-accent": "button_primary_text_color button_primary_text_color_hover",
}


def theme() -> gr.themes.Base:
    values: dict[str, Any] = {
        name + mode: f"var(--{ours})"
        for ours, names in _COLOURS.items()
        for name in names.split()
        for mode in ("", "_dark")
    }
    base = gr.themes.Base(
        primary_hue="teal",
        neutral_hue="slate",
        font=["Inter", "system-ui", "sans-serif"],
        font_mono=["monospace"],
    )
    return base.set(
        **values,
        input_border_width="1px",
        block_title_text_weight="600",
        block_radius="10px",
        button_large_text_size="15px",
    )
