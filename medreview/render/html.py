"""Templates. Every value is escaped, so users' and models' text stays text."""

from collections.abc import Sequence
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from medreview.records import PANEL, SkippedRow
from medreview.render import charts, documents, words
from medreview.text import count, listing

TEMPLATES = Path(__file__).parent / "templates"
STYLE = Path(__file__).parent / "figures.css"

_MOST_SKIPPED_ROWS = 2000


def label(name: str) -> str:
    """A dimension's name as a heading."""
    return name[:1].upper() + name[1:].replace("_", " ")


def judge_name(name: str) -> str:
    return "Panel (the judges' mean)" if name == PANEL else name


def skipped_lines(rows: Sequence[SkippedRow]) -> list[str]:
    lines = [f"{row.row}: {row.reason}" for row in rows[:_MOST_SKIPPED_ROWS]]
    if len(rows) > len(lines):
        lines.append(f"and {len(rows) - len(lines):,} more")
    return lines


def environment(*folders: Path) -> Environment:
    templates = Environment(
        loader=FileSystemLoader([*folders, TEMPLATES]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    numbers = (words.number, words.score, words.percent, words.estimate, words.interval, words.stated)
    others = (words.duration, words.dollars, label, judge_name, listing, skipped_lines)
    templates.filters |= {function.__name__: function for function in (*numbers, *others)}
    templates.filters |= {"marked": documents.marked, "by_speaker": documents.by_speaker}
    templates.filters |= {"counted": count, "thousands": "{:,}".format}
    templates.globals |= {"Plot": charts.Plot, "PlotRow": charts.PlotRow, "heat_rows": charts.heat_rows}
    return templates
