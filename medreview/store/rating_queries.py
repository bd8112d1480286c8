"""Reading ratings."""

from collections import defaultdict
from typing import Literal

from medreview.records import Rating
from medreview.store.caching import kept_until_changed
from medreview.store.database import Database
from medreview.store.output_queries import ITEM_OF_OUTPUT

# `medreview.audits.counting` says what each means.
RatingRole = Literal["harm_flag", "skip", "superseded", "set_apart", "counted", "displaced"]


def by_role(db: Database, scopes: list[str]) -> defaultdict[RatingRole, list[Rating]]:
    """The ratings that some runs, or an audit, draw on. `scopes` has their ids."""
    sql = """SELECT role, to_json(r) FROM rating_roles JOIN ratings r ON r.id = rating
             WHERE list_contains(?, scope) ORDER BY r.output, r.rater"""
    ratings: defaultdict[RatingRole, list[Rating]] = defaultdict(list)
    for role, text in db.rows(sql, scopes):
        ratings[role].append(Rating.model_validate_json(text))
    return ratings


def roles_of(db: Database, scope: str, rater: str) -> dict[str, RatingRole]:
    """By output, the role of this rater's effective rating."""
    sql = """SELECT r.output, role FROM rating_roles JOIN ratings r ON r.id = rating
             WHERE scope = ? AND r.rater = ? AND role IN ('counted', 'set_apart', 'displaced')"""
    return dict(db.rows(sql, scope, rater))


@kept_until_changed(Rating)
def audits_with_marks(db: Database) -> set[str]:
    sql = "SELECT DISTINCT audit FROM ratings WHERE audit IS NOT NULL AND json_array_length(marks) > 0"
    return {audit for (audit,) in db.rows(sql)}


def rater_names(db: Database) -> list[str]:
    sql = "SELECT rater FROM ratings UNION SELECT unnest(raters) FROM audits ORDER BY 1"
    return [name for (name,) in db.rows(sql)]


def history(db: Database, audit_id: str, rater: str, *, skips: bool = True) -> list[int]:
    """The positions of an audit's outputs that a rater has been to, in the order of their visits."""
    sql = """SELECT s.position FROM ratings r JOIN sample_entries s USING (output)
             WHERE s.audit = ? AND r.rater = ? AND (? OR r.skip_reason IS NULL)
             GROUP BY s.position ORDER BY min(r.created), s.position"""
    return [position for (position,) in db.rows(sql, audit_id, rater, skips)]


def rated_outputs(db: Database, run_ids: list[str], or_skipped_by: str | None = None) -> set[str]:
    sql = "SELECT output FROM ratings WHERE list_contains(?, run) AND (skip_reason IS NULL OR rater = ?)"
    return {output for (output,) in db.rows(sql, run_ids, or_skipped_by)}


def seen_by_raters(db: Database, run_id: str) -> set[str]:
    """The outputs of a run that someone has rated, has marked before a skip, or has a draft for."""
    sql = """SELECT output FROM ratings
             WHERE run = $1 AND (skip_reason IS NULL OR json_array_length(marks) > 0)
             UNION SELECT output FROM adjudications WHERE run = $1
             UNION SELECT s.output FROM drafts d JOIN sample_entries s USING (audit, position)
                   WHERE s.run = $1"""
    return {output for (output,) in db.rows(sql, run_id)}


def disputed_items(db: Database, run_id: str) -> list[int]:
    """Items whose reference or key a clinician's latest word calls wrong, in any run of the audit."""
    sql = f"""
        WITH disputed AS (
            SELECT output FROM ratings
            WHERE run = $1 OR audit IN (SELECT id FROM audits WHERE list_contains(runs, $1))
            GROUP BY output, rater HAVING arg_max(disputed, revision))
        SELECT position FROM items
        WHERE run = $1 AND key IN (SELECT i.key FROM {ITEM_OF_OUTPUT} WHERE o.id IN (FROM disputed))
        ORDER BY position"""
    return [item for (item,) in db.rows(sql, run_id)]


def rated_counts(db: Database) -> dict[str, int]:
    """For each run, how many ratings it has, revisions and skips aside."""
    return dict(
        db.rows(
            "SELECT run, count(DISTINCT (output, rater)) FROM ratings WHERE skip_reason IS NULL GROUP BY run"
        )
    )
