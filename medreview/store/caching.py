"""Keeping the results of the queries that every save, or every refresh of a page, would otherwise repeat."""

import threading
from collections.abc import Callable, Hashable, Sequence
from functools import lru_cache, wraps
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar

from medreview.records import Record
from medreview.store.database import Database

P = ParamSpec("P")
T = TypeVar("T")
K = TypeVar("K", bound=Hashable)
Query = Callable[Concatenate[Database, P], T]


def kept_until_changed(*kinds: type[Record], most: int = 128) -> Callable[[Query[P, T]], Query[P, T]]:
    """Name every kind of record that the query reads. Its callers share the result, and must not alter it.

    Until a write returns, other threads may get the result from before it. So a cache that is keyed by
    content must be filled from that content, not from a kept query.
    """

    def decorate(query: Query[P, T]) -> Query[P, T]:
        @lru_cache(maxsize=most)
        def run(_version: int, db: Database, *args: Any, **kwargs: Any) -> T:
            return query(db, *args, **kwargs)

        @wraps(query)
        def kept(db: Database, /, *args: Any, **kwargs: Any) -> T:
            return run(db.version_of(*kinds), db, *args, **kwargs)

        return kept

    return decorate


class Recent(Generic[K, T]):
    """As `lru_cache`, for values that are cheaper to make several at a time."""

    def __init__(self, make: Callable[[list[K]], list[T]], most: int) -> None:
        self._make, self._most = make, most
        self._kept: dict[K, T] = {}
        self._lock = threading.Lock()

    def of(self, keys: Sequence[K]) -> list[T]:
        with self._lock:
            values = {key: self._kept[key] for key in keys if key in self._kept}
        if missing := list(dict.fromkeys(key for key in keys if key not in values)):
            values.update(zip(missing, self._make(missing), strict=True))
        with self._lock:
            others = [(key, value) for key, value in self._kept.items() if key not in values]
            self._kept = dict([*others, *values.items()][-self._most :])
        return [values[key] for key in keys]
