"""Turning changes into SQL, on the one connection that writes.

DuckDB takes several times as long to plan the insertion of a few rows as to carry it out, and every rater's
save waits while it does. So the connection is kept, and plans the insertion into each table only once.
"""

import json
from collections import defaultdict
from datetime import datetime
from typing import Any

from medreview.store.changes import Change
from medreview.store.files import Connection, literal
from medreview.text import digest

Row = dict[str, Any]

_COLUMNS = """SELECT table_name, column_name, data_type FROM duckdb_columns()
              WHERE database_name = current_database() AND NOT internal ORDER BY column_index"""


class ChangeWriter:
    """For one thread at a time, and one schema."""

    def __init__(self, cursor: Connection) -> None:
        self.cursor = cursor
        self._prepared: set[str] = set()
        self._types: dict[str, dict[str, str]] = {}
        for table, column, kind in cursor.execute(_COLUMNS).fetchall():
            self._types.setdefault(table, {})[column] = kind

    def apply(self, change: Change) -> None:
        if change.action == "delete":
            condition, parameters = condition_for(change.where)
            self.cursor.execute(f"DELETE FROM {change.table} WHERE {condition}", parameters)
        elif change.action == "update":
            self._update(change)
        else:
            self._insert(change)

    def replay(self, change: Change) -> None:
        """Apply a change that was made to another copy of the database, which may differ from this one."""
        if change.action == "insert" and change.table == "ratings":
            change = change._replace(json=json.dumps(self._among_revisions(json.loads(change.json))))
        self.apply(change._replace(action="put") if change.action == "insert" else change)

    def _among_revisions(self, incoming: list[Row]) -> list[Row]:
        """Two apps may each have stored a rater's next revision. Keep both, numbered by their times."""
        sql = """SELECT to_json(r) FROM ratings r SEMI JOIN
                 (SELECT output, rater FROM ratings WHERE id IN (SELECT unnest(?))) USING (output, rater)"""
        found = self.cursor.execute(sql, [[row["id"] for row in incoming]]).fetchall()
        stored = defaultdict[tuple[str, str], list[Row]](list)
        for row in (json.loads(text) for (text,) in found):
            stored[row["output"], row["rater"]].append(row)
        rows: dict[str, Row] = {}
        for row in incoming:
            revisions = stored[row["output"], row["rater"]]
            if _content(row) in map(_content, revisions):
                continue
            moved = [row]
            if any(other["revision"] == row["revision"] for other in revisions):
                moved += [other for other in revisions if other["revision"] >= row["revision"]]
            numbers = sorted({other["revision"] for other in moved})
            for number, other in zip([*numbers, numbers[-1] + 1], sorted(moved, key=_time), strict=False):
                if number != other["revision"]:
                    other.update(revision=number, id=digest(row["output"], row["rater"], number))
            revisions.append(row)
            rows |= {other["id"]: other for other in moved}
        return list(rows.values())

    def _update(self, change: Change) -> None:
        condition, parameters = condition_for(change.where)
        assignments = ", ".join(f'"{column}" = new."{column}"' for column in json.loads(change.json))
        source = f"(SELECT from_json(?, {literal(json.dumps(self._types[change.table]))}) AS new)"
        sql = f"UPDATE {change.table} SET {assignments} FROM {source} WHERE {condition}"
        self.cursor.execute(sql, [change.json, *parameters])

    def _insert(self, change: Change) -> None:
        name = f"{change.action}_{change.table}"
        if name not in self._prepared:
            verb = "INSERT" if change.action == "insert" else "INSERT OR REPLACE"
            # State the parameter's type, or DuckDB plans the statement again at each use.
            rows = f"from_json($1::VARCHAR, {literal(json.dumps([self._types[change.table]]))})"
            sql = f"{verb} INTO {change.table} SELECT unnest(new) FROM (SELECT unnest({rows}) AS new)"
            self.cursor.execute(f"PREPARE {name} AS {sql}")
            self._prepared.add(name)
        # EXECUTE takes no bound parameter. A variable does, which keeps people's text out of the SQL.
        self.cursor.execute("SET VARIABLE new_rows = ?", [change.json])
        self.cursor.execute(f"EXECUTE {name}(getvariable('new_rows'))")


def _content(rating: Row) -> tuple[object, ...]:
    return _time(rating), rating["scores"], rating["comment"], rating["harm"]


def _time(rating: Row) -> datetime:
    return datetime.fromisoformat(rating["created"])


def condition_for(where: dict[str, Any]) -> tuple[str, list[Any]]:
    clauses, parameters = ["true"], list[Any]()
    for column, value in where.items():
        if isinstance(value, range):
            clauses.append(f'"{column}" >= ? AND "{column}" < ?')
            parameters += [value.start, value.stop]
        elif isinstance(value, list) and len(value) != 1:
            clauses.append(f'"{column}" IN (SELECT unnest(?))')
            parameters.append(value)
        else:
            clauses.append(f'"{column}" = ?')
            parameters.append(value[0] if isinstance(value, list) else value)
    return " AND ".join(clauses), parameters
