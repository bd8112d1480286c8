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
    # The view weighs every rating that there is, so first see whether these scopes can have any.
    any_rated = """SELECT 1 FROM ratings WHERE list_contains($1, run)
                   UNION ALL SELECT 1 FROM audits WHERE list_contains($1, id) LIMIT 1"""
    if not db.rows(any_rated, scopes):
        return ratings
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


def disputed_items(db: Database, run_ids: list[str]) -> defaultdict[str, list[int]]:
    """By run, items whose reference or key a clinician's latest word calls wrong, in any run of the audit."""
    items: defaultdict[str, list[int]] = defaultdict(list)
    # Disputes are rare, and this is far cheaper than the search.
    if not db.rows("SELECT 1 FROM ratings WHERE disputed LIMIT 1"):
        return items
    sql = f"""
        WITH doubted AS (FROM ratings WHERE output IN (SELECT output FROM ratings WHERE disputed)),
        heard AS (
            SELECT run AS for_run, output, rater, disputed, revision FROM doubted
            UNION SELECT unnest(a.runs), output, rater, disputed, revision
                  FROM doubted JOIN audits a ON a.id = audit),
        disputes AS (
            SELECT for_run, output FROM heard WHERE list_contains(?, for_run)
            GROUP BY for_run, output, rater HAVING arg_max(disputed, revision))
        SELECT DISTINCT same.run, same.position
        FROM {ITEM_OF_OUTPUT} JOIN disputes d ON d.output = o.id
        JOIN items same ON same.run = d.for_run AND same.key = i.key ORDER BY same.position"""
    for run_id, item in db.rows(sql, run_ids):
        items[run_id].append(item)
    return items


def rated_counts(db: Database) -> dict[str, int]:
    """For each run, how many ratings it has, revisions and skips aside."""
    return dict(
        db.rows(
            "SELECT run, count(DISTINCT (output, rater)) FROM ratings WHERE skip_reason IS NULL GROUP BY run"
        )
    )


def possibly_contested(db: Database, gaps: dict[str, float]) -> list[tuple[str, Rating]]:
    """Pairs of an audit's id and a rating, in the order of outputs and revisions.

    They are everyone's ratings of each output that was visited in the audit, and that has a harm flag or, on
    one dimension, two scores as far apart as the audit's gap.
    """
    sql = """
        WITH visited AS (
            SELECT DISTINCT audit, output, gap
            FROM ratings JOIN (SELECT unnest(?::TEXT[]) AS audit, unnest(?::DOUBLE[]) AS gap) USING (audit)),
        widths AS (
            SELECT output, max(score) - min(score) AS width
            FROM (SELECT output, unnest(map_keys(scores)) AS dimension, unnest(map_values(scores)) AS score
                  FROM ratings SEMI JOIN visited USING (output))
            GROUP BY output, dimension),
        suspects AS (
            SELECT audit, output FROM visited JOIN widths USING (output) WHERE width >= gap
            UNION SELECT v.audit, output FROM visited v JOIN ratings USING (output) WHERE harm)
        SELECT s.audit, to_json(r) FROM suspects s JOIN ratings r ON r.output = s.output
        ORDER BY r.output, r.revision"""
    rows = db.rows(sql, list(gaps), list(gaps.values()))
    return [(audit_id, Rating.model_validate_json(text)) for audit_id, text in rows]
