"""Starting DuckDB takes longer than most tests do, so one test's engine is kept for the next.

Each test still has a real file of its own, which the app attaches as it always does. The tests of storing and
hosting are about opening and closing, so they start a new engine each time.

A kept engine keeps its settings, its folder for spilling to disk, and any other database that was attached.
So a test that changes or needs one of those belongs in tests/store.
"""

import duckdb

_connect, _idle = duckdb.connect, []


def connect(*path, **options):
    """In place of `duckdb.connect`. The app gives no path, and a test that looks into a file does."""
    if path:
        return _connect(*path, **options)
    return Borrowed(_idle.pop() if _idle else _connect(**options))


class Borrowed:
    """A connection whose closing lets go of the file, and leaves the engine running."""

    def __init__(self, engine):
        self._engine, self._connection = engine, engine.cursor()

    def __getattr__(self, name):
        return getattr(self._connection, name)

    def close(self):
        self._connection.close()
        if engine := self._engine:
            self._engine = None
            engine.execute("ATTACH IF NOT EXISTS ':memory:' AS memory; USE memory")
            engine.execute("DETACH DATABASE IF EXISTS live; PRAGMA enable_checkpoint_on_shutdown")
            _idle.append(engine)
