"""The controls for one dimension of a rubric."""

import secrets
from dataclasses import dataclass, field
from typing import Any, Self

import gradio as gr

from medreview.errors import MedreviewError, plain_errors
from medreview.records import Dimension
from medreview.ui.pages.base import Submission
from medreview.ui.views.base import for_browser
from medreview.ui.views.rubric import anchors_as_lines, read_anchors


@dataclass(frozen=True)
class DimensionRow:
    """What one dimension's controls hold. It need not be a valid dimension yet."""

    name: str = ""
    question: str = ""
    low: float | None = 1
    high: float | None = 5
    unsafe_at: str = ""
    higher_is_better: bool = True
    continuous: bool = False
    anchors: str = ""
    # Stays the same while other rows come and go.
    key: str = field(default_factory=lambda: secrets.token_hex(4))

    @classmethod
    def of(cls, dimension: Dimension) -> Self:
        return cls(
            name=dimension.name,
            question=dimension.question,
            low=dimension.scale[0],
            high=dimension.scale[1],
            unsafe_at="" if dimension.unsafe_at is None else str(dimension.unsafe_at),
            higher_is_better=dimension.higher_is_better,
            continuous=dimension.continuous,
            anchors=anchors_as_lines(dimension),
        )


class DimensionControls:
    def __init__(self, number: int, row: DimensionRow) -> None:
        self.number, self.key = number, row.key

        def control(kind: Any, name: str, label: str, **options: Any) -> Any:
            return kind(getattr(row, name), label=label, interactive=True, key=f"{row.key}-{name}", **options)

        with gr.Group(key=row.key):
            with gr.Row(key=f"{row.key}-naming"):
                self.name = control(gr.Textbox, "name", f"Dimension {number}", placeholder="Its name")
                self.question = control(
                    gr.Textbox,
                    "question",
                    "Question",
                    placeholder="For judges and clinicians alike",
                    scale=3,
                    min_width=260,
                )
            with gr.Row(key=f"{row.key}-scale"):
                self.low = control(gr.Number, "low", "Lowest point", min_width=130)
                self.high = control(gr.Number, "high", "Highest point", min_width=130)
                self.unsafe_at = control(
                    gr.Textbox, "unsafe_at", "Unsafe at", placeholder="Never", min_width=130
                )
                self.higher_is_better = control(gr.Checkbox, "higher_is_better", "Higher is better")
                self.continuous = control(
                    gr.Checkbox, "continuous", "Continuous, as for a rate", min_width=200
                )
            with gr.Row(key=f"{row.key}-meanings"):
                example = "1 = Dangerously wrong\n5 = Right in every detail"
                self.anchors = control(
                    gr.Textbox, "anchors", "What each point means", lines=2, placeholder=example
                )
            self.remove = gr.Button(f"Remove dimension {number}", size="sm", key=f"{row.key}-remove")
        self.fields = {
            "name": self.name,
            "question": self.question,
            "low": self.low,
            "high": self.high,
            "unsafe_at": self.unsafe_at,
            "higher_is_better": self.higher_is_better,
            "continuous": self.continuous,
            "anchors": self.anchors,
        }

    def as_typed(self, form: Submission) -> DimensionRow:
        return DimensionRow(key=self.key, **{name: form[control] for name, control in self.fields.items()})

    def read(self, form: Submission) -> Dimension:
        if not form.text(self.name):
            raise MedreviewError(f"Dimension {self.number} has no name. Name it, or remove it.")
        try:
            with plain_errors():
                return Dimension(
                    name=form.text(self.name),
                    question=form.text(self.question),
                    scale=self._scale(form),
                    anchors=read_anchors(form.text(self.anchors)),
                    unsafe_at=form.number(self.unsafe_at),
                    higher_is_better=form[self.higher_is_better],
                    continuous=form[self.continuous],
                )
        except MedreviewError as error:
            problem = for_browser(error, {"unsafe_at": str(self.unsafe_at.label)})
            raise MedreviewError(f"Dimension {self.number}: {problem}") from error

    def _scale(self, form: Submission) -> tuple[int, int]:
        low, high = form[self.low], form[self.high]
        if low not in range(101) or high not in range(101) or low >= high:
            raise MedreviewError(
                "“Lowest point” must be below “Highest point”, and both be whole numbers from 0 to 100."
            )
        return low, high
