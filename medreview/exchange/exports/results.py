"""A run's results, a row an output, in medarc-eval's shape. Its judges are the panel."""

import json
from collections.abc import Iterable, Iterator
from tempfile import TemporaryFile
from typing import Any

from pydantic_core import to_json

from medreview.analysis.outputs import rewards_of
from medreview.analysis.tuned_scores import TunedScores
from medreview.exchange.imports.saved_runs import OWN
from medreview.priority import giving_way
from medreview.records import Item, Judgment, Run
from medreview.scoring.matrix import matrix_of
from medreview.store import lesson_queries, output_queries
from medreview.store.database import Database
from medreview.store.output_queries import Case
from medreview.tables.write import Shape
from medreview.tasks.base import prompt_for
from medreview.tasks.catalogue import base_of

_MESSAGES: Shape = [{"role": str, "content": str}]
_EARLY_BYTES = 8_000_000  # Of compact JSON, which stays below 10 MB once it is spaced.


def results(db: Database, run: Run, tuned: TunedScores) -> tuple[dict[str, Shape], Iterator[dict[str, Any]]]:
    marks = list(matrix_of(db, run).marks)
    scores: Shape = {d.name: {"score": float, "explanation": str} for d in run.task.rubric.dimensions}
    judge: Shape = {
        "model": str,
        "status": str,
        "raw": str,
        "error": str,
        "score": float,
        "scores": scores,
        "taught": bool,
    }
    (first,) = db.find(Item, run=run.id, position=0)
    info = {name: _shape(value) for name, value in _info(run, first).items()}
    if run.judges:
        info["judge_feedback"] = [{"score": float, "judges": [judge]}]
    columns: dict[str, Shape] = {
        "example_id": int,
        "item_id": str,
        "task": str,
        "model": str,
        "prompt": _MESSAGES,
        "completion": _MESSAGES,
        "question": str,
        "answer": str,
        "reward": float,
        "status": str,
        "error": str,
        "thinking": str,
        "metrics": dict.fromkeys(["reward", *marks], float),
        "info": info,
        OWN: {"key": str, "dialogue": str, "answer": str, "task": str},
    }
    if tuned:
        columns["tuned"] = dict.fromkeys(tuned, float)
    # Only the first row has the wording of the rubric. On every row it would double the file.
    wording: Any = {"guidance": True, "dimensions": {"__all__": {"question", "anchors"}}}
    whole = run.task.model_dump_json(exclude={"preamble", "prompt"})
    brief = run.task.model_dump_json(
        exclude={"preamble": True, "prompt": True, "judge_prompt": True, "rubric": wording}
    )

    taught = {judge.name: lesson_queries.dialogues_that_taught(db, judge.id, run.id) for judge in run.panel}

    def rows() -> Iterator[dict[str, Any]]:
        for at, case in enumerate(output_queries.cases(db, run)):
            row = _row(run, case, marks, brief if at else whole, taught)
            if tuned:
                row["tuned"] = {name: by_output.get(case.output.id) for name, by_output in tuned.items()}
            yield row

    return columns, rows()


def types_first(rows: Iterable[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """The rows in their order, except that a late row comes first if it is the first to fill some field.

    `datasets` takes a JSONL file's types from its first 10 MB, and fails on a field that is only null there.
    """
    filled = set[str]()
    with TemporaryFile() as rest:
        for row in giving_way(rows):
            new = set(_filled_fields(row)) - filled
            filled |= new
            if new and rest.tell() > _EARLY_BYTES:
                yield row
            else:
                rest.write(to_json(row) + b"\n")
        rest.seek(0)
        yield from map(json.loads, rest)


def _filled_fields(value: Any, path: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _filled_fields(inner, f"{path}.{name}")
    elif isinstance(value, list):
        for inner in value:
            yield from _filled_fields(inner, path)
    elif value is not None:
        yield path


def _shape(value: Any) -> Shape:
    if isinstance(value, dict):
        return {name: _shape(inner) for name, inner in value.items()}
    return [_shape(next(iter(value), ""))] if isinstance(value, list) else type(value)


def _info(run: Run, item: Item) -> dict[str, Any]:
    info = {"id": item.source_id, "subset": item.subset, "index": item.position} | item.info
    if base := base_of(run.task):
        info |= base.exported_info(item)
    return info


def _row(run: Run, case: Case, marks: list[str], task: str, taught: dict[str, set[str]]) -> dict[str, Any]:
    """`taught` has the dialogues that taught each judge, by its name."""
    item, output, _ = case
    reward, by_judge = rewards_of(run, case)
    info = _info(run, item)
    if run.panel:
        given = case.in_order(run)
        valid = [score for score in by_judge.values() if score is not None]
        judges = [
            _judge(run, name, given.get(name), score) | {"taught": item.dialogue in taught[name]}
            for name, score in by_judge.items()
        ]
        info["judge_feedback"] = [{"score": sum(valid) / len(valid) if valid else None, "judges": judges}]
    return {
        "example_id": item.position,
        "item_id": output.id,
        "task": run.task.name,
        "model": output.model,
        "prompt": [message.model_dump() for message in prompt_for(run.task, item)],
        "completion": [{"role": "assistant", "content": output.text}],
        "question": item.input,
        "answer": item.reference,
        "reward": reward,
        "status": output.status,
        "error": output.error or "",
        "thinking": output.thinking,
        "metrics": {"reward": reward} | {name: output.grade.get(name) for name in marks},
        "info": info,
        OWN: {"key": item.key, "dialogue": item.dialogue, "answer": output.answer or "", "task": task},
    }


def _judge(run: Run, name: str, judgment: Judgment | None, score: float | None) -> dict[str, Any]:
    scores, reasons = (judgment.scores, judgment.explanations) if judgment else ({}, {})
    return {
        "model": name,
        **{field: getattr(judgment, field, None) for field in ("status", "raw", "error")},
        "score": score,
        "scores": {
            d.name: {"score": scores.get(d.name), "explanation": reasons.get(d.name)}
            for d in run.task.rubric.dimensions
        },
    }
