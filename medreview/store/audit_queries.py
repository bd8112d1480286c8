"""Reading audits and their samples, through the views of `migrations/second_audits.py`."""

from collections import defaultdict
from typing import Literal, NamedTuple

from medreview.errors import MedreviewError
from medreview.records import Audit, Job, Output, Rating, RunRow, SampleEntry, TaskSpec, Unblinding
from medreview.store.caching import kept_until_changed
from medreview.store.database import Database
from medreview.store.output_queries import ITEM_OF_OUTPUT

# `medreview.audits.counting` says what each means.
EntryState = Literal["rated", "unratable", "skipped_by_all", "passed_over", "waiting", "put_off"]
_ENTRIES_A_READ = 64
# What the states of entries and the roles of ratings are worked out from, besides unblindings.
STATE_KINDS = (Audit, SampleEntry, Rating, Output, Job, RunRow)


class EntryStatus(NamedTuple):
    """An entry that is to be rated, and what the audit's team has done there."""

    position: int
    unit: int
    output: str
    dialogue: str
    # An output's own; "pending" while its run is yet to write it, and "unwritten" if the run ended first.
    status: str
    target_raters: int
    minimum_raters: int
    raters: int
    blind_raters: int
    skipped_by: list[str]
    state: EntryState
    # The random sample has come this far.
    reached: bool


@kept_until_changed(Audit)
def find_audit(db: Database, audit_id: str) -> Audit | None:
    return db.get(Audit, id=audit_id)


def find_entry(db: Database, audit_id: str, position: int) -> SampleEntry | None:
    """Its neighbours are read with it, since raters go through the order together."""
    return _entries_from(db, audit_id, position - position % _ENTRIES_A_READ).get(position)


@kept_until_changed(SampleEntry)
def _entries_from(db: Database, audit_id: str, start: int) -> dict[int, SampleEntry]:
    entries = db.find(SampleEntry, audit=audit_id, position=range(start, start + _ENTRIES_A_READ))
    return {entry.position: entry for entry in entries}


def get_audit(db: Database, audit_id: str) -> Audit:
    if audit := find_audit(db, audit_id):
        return audit
    raise MedreviewError(
        f"There is no audit {audit_id!r}; it may have been deleted. Choose one from the list."
    )


def team(db: Database, audit: Audit) -> list[str]:
    """Whose ratings are an audit's: its named raters or else, imports aside, all who have rated its runs."""
    if audit.raters:
        return audit.raters
    return [name for (name,) in db.rows("SELECT rater FROM audit_raters WHERE audit = ?", audit.id)]


def entry_statuses(db: Database, audit_id: str) -> list[EntryStatus]:
    """The part of an audit's order that is to be rated."""
    return entry_statuses_of(db, [audit_id])[audit_id]


def entry_statuses_of(db: Database, audit_ids: list[str]) -> defaultdict[str, list[EntryStatus]]:
    """By audit. The view costs nearly as much for one audit as for many."""
    sql = f"""SELECT audit, {", ".join(EntryStatus._fields)} FROM entry_states
              WHERE list_contains(?, audit) ORDER BY position"""
    entries = defaultdict(list)
    for row in db.rows(sql, audit_ids):
        entries[row[0]].append(EntryStatus._make(row[1:]))
    return entries


@kept_until_changed(*STATE_KINDS, Unblinding, most=1)
def put_off_count(db: Database) -> int:
    """An unblinding can change a figure only by adding to these entries, which only a closed audit has."""
    if not db.count(Audit, closed=True):
        return 0
    return int(db.rows("SELECT count(*) FROM entry_states WHERE state = 'put_off'")[0][0])


def task_of(db: Database, audit: Audit) -> TaskSpec:
    """The first run's serves for all, so that no difference in wording tells the runs apart."""
    return task_of_run(db, audit.runs[0])


@kept_until_changed(RunRow)
def task_of_run(db: Database, run_id: str) -> TaskSpec:
    rows = db.rows("SELECT task FROM runs WHERE id = ?", run_id)
    if not rows:
        raise MedreviewError("A run of this audit has been deleted. Reload the page.")
    return TaskSpec.model_validate_json(rows[0][0])


def order_of(db: Database, audit_id: str) -> dict[str, int]:
    """Each output's position in an audit's whole order."""
    return dict(db.rows("SELECT output, position FROM sample_entries WHERE audit = ?", audit_id))


def dialogues_of(db: Database, audit_id: str) -> dict[str, str]:
    """Each output's dialogue, under a name that holds in all of an audit's runs."""
    return dict(db.rows("SELECT output, dialogue FROM sample_entries WHERE audit = ?", audit_id))


def output_statuses(db: Database, run_ids: list[str]) -> dict[str, str]:
    return dict(db.rows("SELECT id, status FROM outputs WHERE list_contains(?, run)", run_ids))


def unit_count(db: Database, audit_id: str) -> int:
    return int(db.rows("SELECT count(DISTINCT unit) FROM sample_entries WHERE audit = ?", audit_id)[0][0])


@kept_until_changed(Audit, RunRow, SampleEntry, Unblinding)
def unblinded_positions(db: Database, audit_id: str, identities: tuple[str, ...]) -> frozenset[int]:
    """The entries of an audit to which someone who has gone by these names is not blind."""
    sql = "SELECT position FROM unblinded_entries WHERE audit = ? AND list_contains(?, seen_by)"
    return frozenset(position for (position,) in db.rows(sql, audit_id, list(identities)))


def new_unblindings(db: Database, identity: str, output_ids: list[str]) -> list[Unblinding]:
    """What is not on record yet, if this person is shown these outputs."""
    sql = f"""SELECT o.run, o.id, i.dialogue FROM {ITEM_OF_OUTPUT}
              WHERE list_contains(?, o.id)
                AND o.id NOT IN (SELECT output FROM unblindings WHERE seen_by = ?)"""
    return [
        Unblinding(run=run, output=output, dialogue=dialogue, seen_by=identity)
        for run, output, dialogue in db.rows(sql, output_ids, identity)
    ]


def unfinished_dialogues(db: Database, audit_id: str, rater: str, among: list[str]) -> set[str]:
    """Those of some dialogues that have an output which this rater has yet to visit, or which is pending."""
    sql = """SELECT dialogue FROM entries_to_rate
             WHERE audit = ? AND list_contains(?::TEXT[], dialogue)
               AND (status = 'pending'
                    OR (status = 'ok' AND output NOT IN (SELECT output FROM ratings WHERE rater = ?)))"""
    return {dialogue for (dialogue,) in db.rows(sql, audit_id, among, rater)}


class RatingTotals(NamedTuple):
    """Over the entries that can be rated, or that a run is yet to write."""

    done: int = 0
    wanted: int = 0
    # Of those lacking, the ones that nobody with a share can give, having rated or skipped the output.
    out_of_reach: int = 0


def rating_totals(db: Database, audit_ids: list[str]) -> defaultdict[str, RatingTotals]:
    sql = """
        WITH teams AS (
            SELECT id AS audit, len(raters) > 0 AS is_named,
                   list_distinct([name FOR name IN raters IF NOT list_contains(excused, name)]) AS with_share
            FROM audits WHERE list_contains(?, id)),
        visitors AS (SELECT output, list(DISTINCT rater) AS names FROM ratings GROUP BY output),
        entries AS (
            SELECT audit, raters, minimum_raters, is_named,
                   len(with_share) - len(list_intersect(with_share, coalesce(names, []))) AS able
            FROM entry_states JOIN teams USING (audit) LEFT JOIN visitors USING (output)
            WHERE status IN ('ok', 'pending'))
        SELECT audit, sum(least(raters, minimum_raters)), sum(minimum_raters),
               sum(if(is_named, greatest(0, minimum_raters - raters - able), 0))
        FROM entries GROUP BY audit"""
    totals = {audit_id: RatingTotals(*sums) for audit_id, *sums in db.rows(sql, audit_ids)}
    return defaultdict(RatingTotals, totals)


def open_to_blind_rating(db: Database, audit_ids: list[str], rater: str) -> defaultdict[str, set[str]]:
    """By audit, the outputs that lack a blind rating which this person could still give."""
    outputs: defaultdict[str, set[str]] = defaultdict(set)
    sql = """SELECT audit, output FROM entry_states
             ANTI JOIN (FROM unblinded_entries WHERE seen_by = $2) USING (audit, position)
             WHERE list_contains($1, audit) AND status = 'ok' AND blind_raters < target_raters
               AND output NOT IN (SELECT output FROM ratings WHERE rater = $2)"""
    for audit_id, output in db.rows(sql, audit_ids, rater) if audit_ids else ():
        outputs[audit_id].add(output)
    return outputs
