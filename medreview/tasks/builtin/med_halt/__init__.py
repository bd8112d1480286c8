"""Med-HALT's reasoning tests (Pal, Umapathi and Sankarasubbu 2023)."""

from medreview.tasks.base import Task
from medreview.tasks.builtin.med_halt.display import multiple_choice
from medreview.tasks.builtin.med_halt.grading import caution, figures, grade, titles
from medreview.tasks.builtin.med_halt.loading import SPLITS, MedHaltOptions, load
from medreview.tasks.builtin.med_halt.prompts import LABELS, RUBRIC

TASK = Task(
    name="med_halt",
    title="Med-HALT: resist wrong and nonsense answers",
    rubric=RUBRIC,
    load=load,
    labels=LABELS,
    options=MedHaltOptions,
    grade=grade,
    splits=tuple(SPLITS),
    marks=titles,
    figures=figures,
    caution=caution,
    breakdowns={"dataset": "Source exam", "subject_name": "Subject"},
    headline="accuracy",
    axis=(-0.5, 1),  # The pointwise score can fall to -0.25.
    reference_marks=("trivial_score",),
    multiple_choice=multiple_choice,
)
