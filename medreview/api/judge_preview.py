"""What a judge would be sent for one output, and how it scores that. The judge need not be saved."""

from medreview.api.access import Caller, operation
from medreview.api.judges import vet
from medreview.audits.blinding import note_examples_seen, note_seen
from medreview.errors import MedreviewError
from medreview.jobs import control
from medreview.jobs.choosing import from_file
from medreview.jobs.plan import hosts_of
from medreview.jobs.readiness import refuse_unless_judgeable
from medreview.judging.judge_files import recipe_of
from medreview.judging.prompt import JudgePrompt
from medreview.models.baselines import sample_summary
from medreview.models.providers import ModelChoice, ModelWithKey
from medreview.records import JudgeFile, Judgment, Message, Output, Record, TaskSpec
from medreview.store import output_queries, run_queries
from medreview.store.database import Database
from medreview.store.output_queries import Case
from medreview.tasks import catalogue
from medreview.tasks.base import SAMPLE, TaskChoice


class ChosenOutput(Record):
    # None is MedDialog's bundled sample, with its stored summaries.
    run: str | None = None
    # In the run's order, from 1.
    number: int = 1


class SingleTry(Record):
    # The output that was judged, and its rubric's dimensions in order.
    text: str
    dimensions: list[str]
    judgment: Judgment


@operation("admin")
def messages(caller: Caller, described: JudgeFile, chosen: ChosenOutput) -> list[Message]:
    """Exactly what this judge would be sent. A baseline is sent nothing."""
    recipe = recipe_of(described)
    task, case = _find(caller.db, chosen)
    note_examples_seen(caller.db, caller.identity, recipe.examples)
    return JudgePrompt(task, recipe).messages(case.item, case.output.text) if recipe.prompt else []


@operation("admin")
def hosts(caller: Caller, described: JudgeFile, chosen: ChosenOutput) -> list[str]:
    """Where `try_once` would send the text."""
    task, _ = _find(caller.db, chosen)
    return list(hosts_of([_model_of(caller, described)], task))


@operation("admin")
def try_once(caller: Caller, described: JudgeFile, chosen: ChosenOutput) -> SingleTry:
    """One judgment, of which nothing is stored. The caller is no longer blind to the output."""
    recipe = recipe_of(described)
    task, case = _find(caller.db, chosen)
    if chosen.run:
        refuse_unless_judgeable(caller.db, run_queries.get_run(caller.db, chosen.run))
    judgment = control.judge_once(caller.workspace.engine, task, _model_of(caller, described), recipe, case)
    if chosen.run:
        note_seen(caller.db, caller.identity, [case.output.id])
    dimensions = [dimension.name for dimension in task.rubric.dimensions]
    return SingleTry(text=case.output.text, dimensions=dimensions, judgment=judgment)


def _model_of(caller: Caller, described: JudgeFile) -> ModelWithKey:
    allowed = vet(caller, described).file
    return from_file(caller.registry, ModelChoice(name=allowed.name), allowed, allowed.name).model


def _find(db: Database, chosen: ChosenOutput) -> tuple[TaskSpec, Case]:
    if chosen.run is None:
        sample = catalogue.load(db, TaskChoice(name="med_dialog", data=SAMPLE, count=-1))
        _check_number(chosen.number, len(sample.items))
        item = sample.items[chosen.number - 1]
        return sample.spec, Case(item, Output(id="", run="", item=0, text=sample_summary(item)), [])
    run = run_queries.get_run(db, chosen.run)
    _check_number(chosen.number, db.count(Output, run=run.id))
    case = output_queries.get_case(db, output_queries.id_at(db, run.id, chosen.number - 1))
    if case.output.status != "ok" or not case.output.text:
        raise MedreviewError(f"Output {chosen.number:,} has no complete text to judge. Choose another.")
    return run.task, case


def _check_number(number: int, outputs: int) -> None:
    if not outputs:
        raise MedreviewError("That run has no output yet. Choose another.")
    if not 1 <= number <= outputs:
        raise MedreviewError(f"There is no output {number:,}. Choose one from 1 to {outputs:,}.")
