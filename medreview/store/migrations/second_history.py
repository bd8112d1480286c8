"""Schema 2, as it concerns which writes a file holds, and which runs have been deleted from it."""

from duckdb import DuckDBPyConnection

from medreview.store.history import FIRST_RELEASE, History

SQL = """
ALTER TABLE meta ADD COLUMN inherited TEXT DEFAULT '{}';
ALTER TABLE meta ADD COLUMN writer TEXT DEFAULT '';
ALTER TABLE meta ADD COLUMN own_writes BIGINT DEFAULT 0;
CREATE TABLE deletions (run TEXT PRIMARY KEY);
"""


def migrate(cursor: DuckDBPyConnection) -> None:
    ((sequence,),) = cursor.execute("SELECT sequence FROM meta").fetchall()
    cursor.execute(SQL)
    cursor.execute("UPDATE meta SET inherited = ?", [History.of(FIRST_RELEASE, 1, sequence).as_text()])
