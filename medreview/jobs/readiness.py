"""Whether there is anything to ask a judge about an imported run."""

from medreview.errors import IncompleteRubric, MedreviewError
from medreview.records import Run
from medreview.store import output_queries
from medreview.store.database import Database
from medreview.text import listing


def refuse_unless_judgeable(db: Database, run: Run) -> None:
    """Refuse an import that lacks its texts or its rubric's questions.

    A judge would answer all the same, so its calls would be paid for and its scores mean nothing.
    """
    if run.writer.kind != "imported":
        return
    of_input, of_output = output_queries.typical_length(db, [run.id])
    if missing := [role for role, length in (("input", of_input), ("output", of_output)) if not length]:
        flags = " ".join(f"--column {role}=NAME" for role in missing)
        raise MedreviewError(
            f"{run.title} has no {' or '.join(missing)} text, so there is nothing to judge. Import the file "
            f"again, and say where the texts are ({flags}). Then fill in its rubric on the run's page."
        )
    if unasked := run.task.rubric.unasked:
        raise IncompleteRubric(
            f"The rubric of {run.title} has no question for {listing(unasked)}, so a judge would not know "
            "what to score.",
            run.id,
        )
