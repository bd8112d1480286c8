"""Saved judges: making, reading, exporting and removing them, and trying one on a single output."""

from medreview.analysis.evidence import find_scope
from medreview.api.access import Caller, operation
from medreview.audits.blinding import note_seen
from medreview.errors import MedreviewError
from medreview.jobs import control
from medreview.jobs.choosing import from_file
from medreview.jobs.plan import hosts_of
from medreview.judging import library
from medreview.judging.judge_files import recipe_of
from medreview.judging.library import Edit
from medreview.judging.prompt import JudgePrompt
from medreview.models.providers import ModelChoice
from medreview.records import Judge, JudgeFile, Judgment, Message, Record, RunJudge, SavedJudge
from medreview.store import output_queries, run_queries


class Saved(Record):
    judge: SavedJudge
    # False where the latest version had this recipe already.
    is_new: bool
    remarks: list[str] = []


class JudgeVersion(Record):
    saved: SavedJudge
    file: JudgeFile
    # From the recipe that it was made from. None where there is none, or it has been removed.
    edits: list[Edit] | None


@operation("admin")
def all_saved(caller: Caller) -> list[SavedJudge]:
    """By name, and the latest version first."""
    return library.all_saved(caller.db)


@operation("admin")
def of_scope(caller: Caller, scope: str) -> list[RunJudge]:
    """The judges of a run, or of an audit's runs, that can be called again. An imported one cannot."""
    _, runs = find_scope(caller.db, scope)
    return [judge for run in runs for judge in run.judges if not judge.is_imported]


@operation("admin")
def version(caller: Caller, reference: str) -> JudgeVersion:
    """`reference` is "strict" for the latest version, or "strict@2"."""
    saved = library.get(caller.db, reference)
    parent = caller.db.get(Judge, id=saved.parent or "")
    edits = library.edits(parent, library.recipe_by_id(caller.db, saved.judge)) if parent else None
    return JudgeVersion(saved=saved, file=library.as_file(caller.db, saved), edits=edits)


@operation("admin")
def save(caller: Caller, described: JudgeFile, made_from: str | None = None) -> Saved:
    """Add a version under the file's name. `made_from` is the saved judge that it is an edit or a copy of."""
    described, remarks = _as_allowed(caller, described)
    with caller.db.lock:
        parent = library.get(caller.db, made_from) if made_from else None
        origin = f"Made from {parent.key}" if parent else ""
        saving = library.saving(caller.db, described, origin, parent.judge if parent else None)
        caller.db.write(saving.changes)
    return Saved(judge=saving.saved, is_new=saving.is_new, remarks=remarks)


@operation("admin")
def remove(caller: Caller, reference: str) -> list[SavedJudge]:
    """A name alone removes all of its versions. Runs keep their judgments."""
    return library.remove(caller.db, reference)


@operation("admin")
def key_variables(caller: Caller) -> list[str]:
    """Those that saved judges and runs' judges take their keys from, for a command to pass on."""
    named = {saved.api_key_var for saved in library.all_saved(caller.db)}
    named |= {judge.spec.key_var for judge in caller.db.find(RunJudge)}
    return sorted(filter(None, named))


@operation("admin")
def messages(caller: Caller, described: JudgeFile, output: str) -> list[Message]:
    """Exactly what this judge would be sent for an output. A baseline is sent nothing."""
    case, recipe = output_queries.get_case(caller.db, output), recipe_of(described)
    task = run_queries.get_run(caller.db, case.output.run).task
    return JudgePrompt(task, recipe).messages(case.item, case.output.text) if recipe.prompt else []


@operation("admin")
def hosts(caller: Caller, described: JudgeFile, output: str) -> list[str]:
    """Where `try_once` would send the text."""
    described, _ = _as_allowed(caller, described)
    run = run_queries.get_run(caller.db, output_queries.get_case(caller.db, output).output.run)
    model = from_file(caller.registry, ModelChoice(name=described.name), described, described.name).model
    return list(hosts_of([model], run.task))


@operation("admin")
def try_once(caller: Caller, described: JudgeFile, output: str) -> Judgment:
    """One call, of which nothing is stored. The caller is no longer blind to the output."""
    described, _ = _as_allowed(caller, described)
    case = output_queries.get_case(caller.db, output)
    if case.output.status != "ok" or not case.output.text:
        raise MedreviewError("That output has no complete text to judge. Choose another.")
    task = run_queries.get_run(caller.db, case.output.run).task
    model = from_file(caller.registry, ModelChoice(name=described.name), described, described.name).model
    judgment = control.judge_once(caller.workspace.engine, task, model, recipe_of(described), case)
    note_seen(caller.db, caller.viewer, [output])
    return judgment


def _as_allowed(caller: Caller, described: JudgeFile) -> tuple[JudgeFile, list[str]]:
    """A browser may keep a variable with the address that a command gave it, and can name no other."""
    if caller.is_local:
        return described, []
    saved = [library.as_file(caller.db, judge) for judge in library.all_saved(caller.db)]
    if all(known.model != described.model for known in saved):
        caller.check_models([ModelChoice(name=described.model)])
    if not described.api_key_var or _route(described) in map(_route, saved):
        return described, []
    remark = (
        f"The variable {described.api_key_var} was left out, since the server's variables cannot be named "
        "from the browser. Enter the key under “Connect a provider”, or add the file with: medreview "
        "judges add"
    )
    return described.but(api_key_var=None), [remark]


def _route(described: JudgeFile) -> tuple[str | None, str]:
    """A variable, and where its key goes: to the address or, without one, where the model's name leads."""
    return described.api_key_var, described.base_url or described.model
