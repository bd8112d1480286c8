"""The agreement figures of a run or an audit, a row a figure."""

from collections.abc import Callable, Iterator
from typing import Any

from medreview.analysis.agreement import Agreement
from medreview.records import TUNED, Figure, Record
from medreview.stats.assessment import JudgeAssessment
from medreview.stats.uses import Use
from medreview.tables.write import Shape
from medreview.text import aliased

COLUMNS: dict[str, Shape] = {
    "dimension": str,
    "kind": str,
    "name": str,
    "figure": str,
    "value": float,
    "low": float,
    "high": float,
    "n": int,
    "reason": str,
    "verdict": str,
    "notes": str,
}


def figures(agreement: Agreement, alias: Callable[[str], str]) -> Iterator[dict[str, Any]]:
    for dimension, assessment in agreement.dimensions.items():
        whole = {name: value for name, value in assessment if isinstance(value, Figure)}
        parts: list[tuple[str, str, Record | dict[str, Figure] | None]] = [
            ("run", agreement.scope, whole),
            ("clinicians", "all", assessment.humans),
            ("baseline", "commonest score", assessment.baseline),
            *(("judge", name, judge) for name, judge in assessment.judges.items()),
            ("tuned", TUNED, assessment.tuned),
            *(("clinician", name, rater) for name, rater in aliased(assessment.humans.raters, alias)),
            *(("judge pair", f"{pair.first} and {pair.second}", pair) for pair in assessment.judge_pairs),
        ]
        for kind, name, part in parts:
            verdict = part.verdict.label if isinstance(part, JudgeAssessment) else None
            about = {
                "dimension": dimension,
                "kind": kind,
                "name": name,
                "verdict": verdict,
                "notes": " ".join(agreement.notes),
            }
            for figure, cells in _flatten(dict(part or {})):
                yield about | {"figure": figure} | cells


def _flatten(fields: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, dict[str, Any]]]:
    for name, value in fields.items():
        if isinstance(value, Figure):
            yield prefix + name, value.model_dump()
        elif isinstance(value, Record) and name != "verdict":
            if isinstance(value, Use):
                yield prefix + name, {"verdict": value.fit, "reason": value.reason}
            yield from _flatten(dict(value), f"{prefix}{name}.")
        elif isinstance(value, int | float):
            yield prefix + name, {"value": float(value)}
