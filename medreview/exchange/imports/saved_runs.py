"""Finding the results in a saved run's folder or zip, and what its metadata says about them."""

import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from medreview.errors import MedreviewError
from medreview.tables.documents import parse_json, parse_json_lines, read_bytes, read_zip
from medreview.tables.table import Table, fold
from medreview.tasks.catalogue import built_in

RESULTS, METADATA = "results.jsonl", "metadata.json"
# The column by which our own export of results is known.
OWN = "medreview"

_DEEPEST_FOLDER = 5
_SECRET_NAME = re.compile(r"(key|secret|password|authorization|(api|hf|auth|access)_?token)s?$", re.I)
_SHORTEST_SECRET = 8


class SavedRun(NamedTuple):
    """A table with the little that is taken from its metadata, which may hold keys in clear text."""

    table: Table
    task: str = ""
    model: str = ""
    judge: str = ""
    # Never stored, but a provider's error in the results may quote one. The longest first.
    secrets: tuple[str, ...] = ()

    def without_secrets(self, text: str) -> str:
        for secret in self.secrets:
            text = text.replace(secret, "[key]")
        return text

    def blank_secrets(self) -> None:
        if not self.secrets:
            return
        for row in self.table.rows:
            row.update({column: self.without_secrets(cell) for column, cell in row.items()})


def is_results(table: Table) -> bool:
    if not table.rows or not {"prompt", "completion"} <= set(table.columns):
        return False
    return table.rows[0]["prompt"].lstrip().startswith("[") or "reward" in table.columns


def saved_runs(path: Path) -> list[SavedRun]:
    """Each results.jsonl in a folder or a zip."""
    if path.is_dir():
        saved = [
            file for depth in range(_DEEPEST_FOLDER) for file in sorted(path.glob("*/" * depth + RESULTS))
        ]
        runs = [with_metadata(_table(read_bytes(file)), file) for file in saved]
    else:
        files = {
            PurePosixPath(name): content for name, content in read_zip(path, (RESULTS, METADATA)).items()
        }
        found_in_zip = [name for name in files if name.name == RESULTS]
        runs = [_saved(_table(files[name]), files.get(name.with_name(METADATA))) for name in found_in_zip]
    if not runs:
        raise MedreviewError(
            f"{path.name} holds no {RESULTS}. Choose the folder of a saved run, or a table. "
            "The traces.jsonl that newer versions of verifiers save cannot be read."
        )
    return runs


def with_metadata(table: Table, path: Path) -> SavedRun:
    """The results that were read from `path`, with the metadata beside them."""
    beside = path.with_name(METADATA)
    return _saved(table, read_bytes(beside) if OWN not in table.columns and beside.is_file() else None)


def _table(content: bytes) -> Table:
    table = Table.of(RESULTS, parse_json_lines(content, RESULTS))
    if not is_results(table):
        raise MedreviewError(
            f"{RESULTS} has no rows with a prompt and a completion. Choose a saved run's results."
        )
    return table


def _saved(table: Table, content: bytes | None) -> SavedRun:
    metadata = parse_json(content, METADATA) if content else None
    if not isinstance(metadata, dict):
        return SavedRun(table)
    arguments = metadata.get("env_args")
    judge = arguments.get("judge_model") if isinstance(arguments, dict) else None
    return SavedRun(
        table,
        task=_task_name(str(metadata.get("env_id") or metadata.get("env") or "")),
        model=str(metadata.get("model") or ""),
        judge=judge if isinstance(judge, str) else "",
        secrets=tuple(sorted(_secrets(metadata), key=len, reverse=True)),
    )


def _task_name(environment: str) -> str:
    """A built-in task is known under any owner and version, as in `medarc/med-dialog@0.1.0`."""
    plain = fold(environment.rpartition("/")[2].partition("@")[0])
    return next((name for name in built_in() if fold(name) == plain), environment.replace("-", "_"))


def _secrets(value: Any, is_secret: bool = False) -> Iterator[str]:
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _secrets(inner, is_secret or bool(_SECRET_NAME.search(name)))
    elif isinstance(value, list):
        for inner in value:
            yield from _secrets(inner, is_secret)
    elif is_secret and isinstance(value, str) and len(value) >= _SHORTEST_SECRET:
        yield value.removeprefix("Bearer ")
