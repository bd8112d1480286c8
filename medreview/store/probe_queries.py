"""Reading a run's probe."""

from medreview.store.database import Database
from medreview.store.output_queries import ITEM_OF_OUTPUT

_COPY_WITH_ITEM = f"{ITEM_OF_OUTPUT} JOIN probe_copies c ON c.parent = o.id"


def dialogues_of_parents(db: Database, run_id: str, judge_ids: list[str]) -> dict[str, str]:
    """For each output of which any of these judges has been sent a copy, its dialogue."""
    sql = f"""SELECT DISTINCT o.id, i.dialogue FROM {_COPY_WITH_ITEM} JOIN judgments j ON j.output = c.id
              WHERE c.run = ? AND list_contains(?, j.judge) ORDER BY 1"""
    return dict(db.rows(sql, run_id, judge_ids))


def scores_by(db: Database, run_id: str, judge_id: str) -> dict[str, dict[str, float]]:
    """For each copy that this judge has been sent. A call that failed has no scores."""
    sql = """SELECT c.id, scores FROM judgments JOIN probe_copies c ON c.id = output
             WHERE c.run = ? AND judge = ?"""
    return dict(db.rows(sql, run_id, judge_id))


def copies_with_input(db: Database, run_id: str, text: str) -> list[str]:
    sql = f"SELECT c.id FROM {_COPY_WITH_ITEM} WHERE c.run = ? AND i.input = ?"
    return [copy for (copy,) in db.rows(sql, run_id, text)]


def complete_outputs(db: Database, run_id: str) -> list[tuple[str, str, str, int]]:
    """Each one's id, and what tells it apart in any run: its item's key, its model and its rollout."""
    sql = f"""SELECT o.id, i.key, o.model, o.rollout FROM {ITEM_OF_OUTPUT}
              WHERE o.run = ? AND o.status = 'ok' AND o.text != ''"""
    return db.rows(sql, run_id)
