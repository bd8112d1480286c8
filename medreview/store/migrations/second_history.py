"""Schema 2, as it concerns which writes a file holds, and which runs have been deleted from it."""

from duckdb import DuckDBPyConnection

from medreview.records import now
from medreview.store.history import History

SQL = """
ALTER TABLE meta ADD COLUMN inherited TEXT DEFAULT '{}';
ALTER TABLE meta ADD COLUMN writer TEXT DEFAULT '';
ALTER TABLE meta ADD COLUMN own_writes BIGINT DEFAULT 0;
CREATE TABLE deletions (run TEXT PRIMARY KEY);
"""


def migrate(cursor: DuckDBPyConnection) -> None:
    ((version, sequence),) = cursor.execute("SELECT version, sequence FROM meta").fetchall()
    cursor.execute(SQL)
    if version:
        cursor.execute("UPDATE meta SET inherited = ?", [History.of_first_release(sequence, now()).as_text()])
