"""The schema, as an ordered list of steps. A released step is never edited: add another.

Tables have primary keys only, since DuckDB cannot alter a table that has a foreign key or an index.
"""

from collections.abc import Callable

from duckdb import DuckDBPyConnection

from medreview.store.migrations import first, second_audits, second_history, second_people, second_runs


def _first(cursor: DuckDBPyConnection) -> None:
    cursor.execute(first.SQL)


def _second(cursor: DuckDBPyConnection) -> None:
    second_runs.migrate(cursor)
    cursor.execute(second_audits.SQL)
    cursor.execute(second_people.SQL)
    second_history.migrate(cursor)


# A file's schema version is the number of steps that it has had.
STEPS: list[Callable[[DuckDBPyConnection], None]] = [_first, _second]
