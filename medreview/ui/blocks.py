"""The Gradio app: a main page that shows the views, and a page for each form."""

import gradio as gr

from medreview.ui.look import SHELL_SCRIPT
from medreview.ui.pages.add_judges import AddJudgesForm
from medreview.ui.pages.audit import AuditForm
from medreview.ui.pages.base import FormPage
from medreview.ui.pages.import_judge import ImportJudgeForm
from medreview.ui.pages.importing import ImportForm
from medreview.ui.pages.judge import JudgeForm
from medreview.ui.pages.launch import LaunchForm
from medreview.ui.pages.restore import RestoreForm
from medreview.ui.pages.task import TaskForm
from medreview.ui.pages.trying import ImproveForm, TryForm
from medreview.ui.views.base import render

FORMS: tuple[type[FormPage], ...] = (
    LaunchForm,
    AddJudgesForm,
    TryForm,
    ImproveForm,
    AuditForm,
    TaskForm,
    ImportForm,
    RestoreForm,
    JudgeForm,
    ImportJudgeForm,
)
_HOUR = 3600


def build() -> gr.Blocks:
    """Put no data in a component here. It is built once, and every visitor gets these first values."""
    blocks = gr.Blocks(
        title="medreview", analytics_enabled=False, fill_width=True, delete_cache=(_HOUR, 24 * _HOUR)
    )
    blocks.space_id = None  # Else the page fetches the Hub's header and its fonts.
    with blocks:
        gr.HTML(
            html_template=render("shell"), js_on_load=SHELL_SCRIPT, apply_default_css=False, elem_id="shell"
        )
    for form in FORMS:
        with blocks.route(form.title, form.page, show_in_navbar=False):
            form(blocks)
    return blocks
