"""Saved judges: making, reading, exporting and removing them."""

from medreview.analysis.evidence import find_scope
from medreview.analysis.past_tests import PastTest, past_tests
from medreview.analysis.probes import ProbeResult, results_of_judge
from medreview.analysis.track_record import TrackRecord, track_record
from medreview.api.access import Caller, operation
from medreview.audits.blinding import note_examples_seen
from medreview.errors import MedreviewError
from medreview.judging import library
from medreview.judging.judge_files import recipe_of
from medreview.judging.library import Edit
from medreview.models.providers import ModelChoice
from medreview.presentation.track_record import in_a_few_words
from medreview.records import Judge, JudgeExample, JudgeFile, ProbeJudge, Record, RunJudge, SavedJudge
from medreview.store.database import Database
from medreview.text import count


class SaveOutcome(Record):
    judge: SavedJudge
    # False where the latest version had this recipe already.
    is_new: bool
    remarks: list[str] = []


class SavedEvidence(Record):
    summary: str
    track_record: TrackRecord
    tests: list[PastTest]
    probes: list[ProbeResult]


class ListedJudge(Record):
    key: str
    name: str
    version: int
    model: str
    evidence: SavedEvidence


class Vetted(Record):
    """A judge as this caller may use it, and what had to be left out."""

    file: JudgeFile
    remarks: list[str] = []


class JudgeVersion(Record):
    saved: SavedJudge
    file: JudgeFile
    # From the recipe that it was made from. None where there is none, or it has been removed.
    edits: list[Edit] | None
    # The saved judge that has that recipe, if any.
    parent: SavedJudge | None
    tests: list[PastTest]


@operation("admin")
def all_saved(caller: Caller) -> list[SavedJudge]:
    """By name, and the latest version first."""
    return library.all_saved(caller.db)


@operation("admin")
def listed(caller: Caller, latest_only: bool = False) -> list[ListedJudge]:
    """As `all_saved`, with each one's model and evidence."""
    every = library.all_saved(caller.db)
    latest = {saved.name: saved for saved in reversed(every)}
    return [
        ListedJudge(
            key=saved.key,
            name=saved.name,
            version=saved.version,
            model=library.recipe_by_id(caller.db, saved.judge).model,
            evidence=_evidence(caller.db, saved.judge),
        )
        for saved in every
        if saved == latest[saved.name] or not latest_only
    ]


@operation("admin")
def of_scope(caller: Caller, scope: str) -> list[RunJudge]:
    """The judges of a run, or of an audit's runs, that can be called again. An imported one cannot."""
    _, runs = find_scope(caller.db, scope)
    return [judge for run in runs for judge in run.judges if judge.can_be_called]


@operation("admin")
def version(caller: Caller, reference: str) -> JudgeVersion:
    """`reference` is "strict" for the latest version, or "strict@2"."""
    saved = library.get(caller.db, reference)
    parent = caller.db.get(Judge, id=saved.parent or "")
    edits = library.edits(parent, library.recipe_by_id(caller.db, saved.judge)) if parent else None
    described = library.as_file(caller.db, saved)
    return JudgeVersion(
        saved=saved,
        file=described,
        edits=edits,
        parent=library.parent_of(caller.db, saved),
        tests=past_tests(caller.db, saved.judge),
    )


@operation("admin")
def examples(caller: Caller, reference: str) -> list[JudgeExample]:
    """For showing. The caller is no longer blind to the outputs that they came from."""
    shown = library.as_file(caller.db, library.get(caller.db, reference)).examples
    note_examples_seen(caller.db, caller.identity, shown)
    return shown


@operation("admin")
def save(
    caller: Caller,
    described: JudgeFile,
    made_from: str | None = None,
    is_new_name: bool = False,
    dry_run: bool = False,
) -> SaveOutcome:
    """Add a version under the file's name. `made_from` is the saved judge that it is an edit or a copy of.

    With `is_new_name`, a name that is taken is refused. With `dry_run`, nothing is stored.
    """
    vetted = vet(caller, described)
    with caller.db.lock:
        latest = library.find(caller.db, described.name)
        if latest and is_new_name:
            raise MedreviewError(
                f"There is a judge {latest.name} already. Choose another name, or open {latest.key} and "
                "edit it into a new version."
            )
        parent = library.get(caller.db, made_from) if made_from else None
        origin = f"Made from {parent.key}" if parent else ""
        saving = library.saving(caller.db, vetted.file, origin, parent.judge if parent else None)
        if not dry_run:
            caller.db.write(saving.changes)
    remarks = list(vetted.remarks)
    if latest and not saving.is_new and saving.saved != latest:
        remarks.append(
            f"How {latest.key} is reached changes, from {_reach(latest)} to {_reach(saving.saved)}."
        )
    return SaveOutcome(judge=saving.saved, is_new=saving.is_new, remarks=remarks)


@operation("admin")
def remove(caller: Caller, reference: str) -> list[SavedJudge]:
    """A name alone removes all of its versions. Runs keep their judgments."""
    return library.remove(caller.db, reference)


@operation("admin")
def key_variables(caller: Caller) -> list[str]:
    """Those that saved judges and runs' judges take their keys from, for a command to pass on."""
    named = {saved.api_key_var for saved in library.all_saved(caller.db)}
    named |= {judge.spec.key_var for kind in (RunJudge, ProbeJudge) for judge in caller.db.find(kind)}
    return sorted(filter(None, named))


@operation("admin")
def vet(caller: Caller, described: JudgeFile) -> Vetted:
    """A browser may keep a variable with the address that a command gave it, and can name no other."""
    recipe_of(described)  # Refuses a key in place of its variable's name, which the remark would repeat.
    if caller.is_local:
        return Vetted(file=described)
    saved = [library.as_file(caller.db, judge) for judge in library.all_saved(caller.db)]
    if all(known.model != described.model for known in saved):
        caller.check_models([ModelChoice(name=described.model)])
    if not described.api_key_var or _route(described) in map(_route, saved):
        return Vetted(file=described)
    remark = (
        f"The variable {described.api_key_var} is left out, since only the shell may say where a key of the "
        "server goes. Enter the key under “Connect a provider”, or add the judge's file with: medreview "
        "judges add"
    )
    return Vetted(file=described.but(api_key_var=None), remarks=[remark])


def _evidence(db: Database, judge_id: str) -> SavedEvidence:
    record, tests, probes = (
        track_record(db, judge_id),
        past_tests(db, judge_id),
        results_of_judge(db, judge_id),
    )
    summary = in_a_few_words(record, tests)
    if probes:
        rated = summary if record.showings or tests else "None from clinicians yet."
        summary = f"{rated} Probed on {count(len(probes), 'run')}."
    return SavedEvidence(summary=summary, track_record=record, tests=tests, probes=probes)


def _reach(saved: SavedJudge) -> str:
    address = saved.base_url or "its provider's address"
    return f"{address} with the key in {saved.api_key_var}" if saved.api_key_var else address


def _route(described: JudgeFile) -> tuple[str | None, str]:
    """A variable, and where its key goes: to the address or, without one, where the model's name leads."""
    return described.api_key_var, described.base_url or described.model
