"""Runs, with their judges, jobs and items."""

from collections import defaultdict
from typing import Any, NamedTuple

from medreview.errors import MedreviewError
from medreview.records import Audit, Item, Job, Judge, Run, RunJudge, RunRow
from medreview.store.caching import kept_until_changed
from medreview.store.changes import Change, insert, put
from medreview.store.database import Database
from medreview.text import text_digest


class ItemNames(NamedTuple):
    """All that an item can be known by."""

    position: int
    key: str
    dialogue: str
    source_id: str
    subset: str
    # The digests of the two texts. Empty where the item has no such text.
    input: str
    reference: str


def find_runs(db: Database, **where: Any) -> list[Run]:
    """The newest first."""
    rows = db.find(RunRow, "created DESC", **where)
    if not rows:
        return []
    ids = [row.id for row in rows]
    jobs = {job.run: job for job in db.find(Job, run=ids, purpose="run")}
    judges = defaultdict(list)
    for judge in db.find(RunJudge, "position", run=ids):
        judges[judge.run].append(judge)
    return [Run(**dict(row), judges=judges[row.id], job=jobs.get(row.id)) for row in rows]


@kept_until_changed(RunRow, Job, RunJudge, most=32)
def _with_ids(db: Database, *ids: str) -> list[Run]:
    return find_runs(db, id=list(ids))


def get_run(db: Database, reference: str) -> Run:
    """By id, or by name where only one run has it."""
    matches = _with_ids(db, reference) or [run for run in find_runs(db) if run.title == reference]
    if not matches:
        # A script may leave the test out of a default name: "X on med_halt".
        matches = [
            run for run in find_runs(db, name="") if f"{run.writer.name} on {run.task.name}" == reference
        ]
    if len(matches) > 1:
        raise MedreviewError(f"{len(matches)} runs are named {reference!r}. Use an id from the list of runs.")
    if not matches and (audit := db.get(Audit, id=reference)):
        raise MedreviewError(
            f"{reference} is an audit, and this takes runs. Its runs: {' '.join(audit.runs)}"
        )
    if not matches:
        raise MedreviewError(f"There is no run {reference!r}. Use an id from the list of runs.")
    return matches[0]


def get_runs(db: Database, references: list[str]) -> list[Run]:
    """As `get_run` for each, but those that are given by id are read together."""
    by_id = {run.id: run for run in _with_ids(db, *references)} if references else {}
    return [by_id.get(reference) or get_run(db, reference) for reference in references]


def insert_run(run: Run, recipes: list[Judge]) -> list[Change]:
    row = RunRow(**{field: getattr(run, field) for field in RunRow.model_fields})
    return insert([row]) + put(recipes) + insert(run.judges) + insert([run.job] if run.job else [])


def recipes_of(db: Database, run: Run) -> dict[str, Judge]:
    """By id."""
    return {judge.id: judge for judge in db.find(Judge, id=[judge.id for judge in run.judges])}


def judges_of_this_run_alone(db: Database, run_id: str) -> list[str]:
    """Those that no other run has, and that nobody has saved."""
    sql = """SELECT id FROM (FROM run_judges UNION ALL FROM probe_judges)
             WHERE id NOT IN (SELECT judge FROM saved_judges) GROUP BY id HAVING bool_and(run = ?)"""
    return [judge for (judge,) in db.rows(sql, run_id)]


def item_keys(db: Database, run_id: str) -> list[tuple[int, str, str]]:
    """Each item's position, key and dialogue."""
    return db.rows("SELECT position, key, dialogue FROM items WHERE run = ? ORDER BY position", run_id)


@kept_until_changed(Item)
def item_names(db: Database, run_id: str) -> list[ItemNames]:
    def digest_of(text: str) -> str:
        return text_digest(text) if text.strip() else ""

    sql = f"SELECT {', '.join(ItemNames._fields)} FROM items WHERE run = ? ORDER BY position"
    return [
        ItemNames._make([*names, digest_of(text), digest_of(reference)])
        for *names, text, reference in db.rows(sql, run_id)
    ]


def last_rated_scope(db: Database) -> str | None:
    """The run of the latest rating, or its audit if that has several runs."""
    sql = """SELECT arg_max(if(len(a.runs) > 1, a.id, r.run), r.created)
             FROM ratings r LEFT JOIN audits a ON a.id = r.audit"""
    scope: str | None = db.rows(sql)[0][0]
    return scope
