"""A write, as plain data, so that it can be applied, journalled and replayed by the same code."""

from collections.abc import Sequence
from functools import cache
from typing import Any, Literal, NamedTuple

from pydantic import TypeAdapter

from medreview import records
from medreview.records import Record

TABLES: dict[type[Record], str] = {
    records.RunRow: "runs",
    records.Deletion: "deletions",
    records.Judge: "judges",
    records.RunJudge: "run_judges",
    records.SavedJudge: "saved_judges",
    records.Lesson: "lessons",
    records.DialogueSide: "dialogue_sides",
    records.Improvement: "improvements",
    records.ProbeCopy: "probe_copies",
    records.ProbeJudge: "probe_judges",
    records.Job: "jobs",
    records.Item: "items",
    records.Output: "outputs",
    records.Judgment: "judgments",
    records.Audit: "audits",
    records.SampleEntry: "sample_entries",
    records.Rating: "ratings",
    records.Draft: "drafts",
    records.Unblinding: "unblindings",
    records.Adjudication: "adjudications",
    records.Account: "accounts",
    records.SignOut: "sign_outs",
    records.Invitation: "invitations",
    records.Background: "backgrounds",
    records.Provider: "providers",
    records.SavedTask: "saved_tasks",
}
_ROWS_A_STATEMENT = 2000  # Bounds the memory that DuckDB takes to parse the JSON.


class Change(NamedTuple):
    action: Literal["insert", "put", "update", "delete"]
    table: str
    json: str = ""
    where: dict[str, Any] = {}


@cache
def _serialiser(kind: type[Record]) -> TypeAdapter[Any]:
    return TypeAdapter(list[kind])  # type: ignore[valid-type]


def insert(rows: Sequence[Record]) -> list[Change]:
    """Add rows of one kind. A row that is already there fails the whole write."""
    chunks = (list(rows[at : at + _ROWS_A_STATEMENT]) for at in range(0, len(rows), _ROWS_A_STATEMENT))
    return [
        Change("insert", TABLES[type(chunk[0])], _serialiser(type(chunk[0])).dump_json(chunk).decode())
        for chunk in chunks
    ]


def put(rows: Sequence[Record]) -> list[Change]:
    """Add rows of one kind, replacing any with the same key."""
    return [change._replace(action="put") for change in insert(rows)]


def update(kind: type[Record], where: dict[str, Any], **values: Any) -> list[Change]:
    return [
        Change(
            "update", TABLES[kind], kind.model_construct(**values).model_dump_json(include=set(values)), where
        )
    ]


def delete(kind: type[Record], **where: Any) -> list[Change]:
    return [Change("delete", TABLES[kind], where=where)]
