"""The geometry of the charts. templates/charts.html draws what is worked out here."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import ceil
from typing import ClassVar, NamedTuple

from medreview.records import Dimension, Figure

_TALLEST_BAR = 105  # Pixels.
# A longer scale shows only the points that anyone used.
_LONGEST_FULL_SCALE = 11
# The opacity of a heat map's cell that counts one rating among many, and of its fullest cell.
_PALEST, _DEEPEST = 0.1, 0.52
# A diagram's margins and labels, in its own units.
_LEFT, _BOTTOM, _EDGE, _LABEL_HEIGHT, _LABEL_OFFSET = 48, 40, 14, 14, 44
_LONGEST_LABEL = 26


class PlotRow(NamedTuple):
    name: str
    figure: Figure
    # It is there only to measure the other rows against, and is drawn in grey.
    is_reference: bool = False


@dataclass(frozen=True)
class Plot:
    """Dots with their intervals, on one axis from `low` to `high`."""

    rows: Sequence[PlotRow]
    low: float
    high: float
    # Where a dashed line crosses every row.
    rule: float | None = None

    @property
    def ticks(self) -> list[float]:
        """A plot without a dot has none."""
        if all(row.figure.value is None for row in self.rows):
            return []
        return _ticks(self.low, self.high)

    def place(self, value: float) -> str:
        """How far along the axis a value lies, as a CSS percentage."""
        share = (value - self.low) / (self.high - self.low)
        return f"{min(max(share, 0), 1):.2%}"


class Point(NamedTuple):
    x: float
    y: float
    # Written beside the point, if there is one.
    label: str
    # Its values in words, for a pointer and a screen reader.
    about: str
    stands_out: bool = False


class Label(NamedTuple):
    """A point's name, with a line up or down to the point."""

    x: float
    y: float
    point_y: float
    anchor: str
    text: str


@dataclass(frozen=True)
class Diagram:
    """Points, and perhaps a line, on two axes from `low` to `high`.

    A dashed diagonal marks where they are equal.
    """

    WIDTH: ClassVar[int] = 400
    HEIGHT: ClassVar[int] = 290

    x_title: str
    y_title: str
    low: float
    high: float
    points: Sequence[Point]
    line: Sequence[tuple[float, float]] = ()

    @property
    def ticks(self) -> list[float]:
        return _ticks(self.low, self.high)

    @property
    def description(self) -> str:
        return f"{self.y_title} against {self.x_title}. {'; '.join(point.about for point in self.points)}."

    @property
    def labels(self) -> list[Label]:
        """Each stands off its point, towards the middle, and moves down if another is in its way."""
        placed: list[Label] = []
        for point in sorted((point for point in self.points if point.label), key=lambda point: -point.y):
            x, y = self.x(point.x), self.y(point.y)
            text_y = y + _LABEL_OFFSET if y < self.HEIGHT / 2 else y - _LABEL_OFFSET
            while any(abs(text_y - other.y) < _LABEL_HEIGHT for other in placed):
                text_y += _LABEL_HEIGHT
            text = (
                point.label if len(point.label) <= _LONGEST_LABEL else f"{point.label[: _LONGEST_LABEL - 1]}…"
            )
            placed.append(Label(x, text_y, y, "end" if x > self.WIDTH * 0.55 else "start", text))
        return placed

    def x(self, value: float) -> float:
        return round(_LEFT + self._share(value) * (self.WIDTH - _LEFT - _EDGE), 1)

    def y(self, value: float) -> float:
        return round(self.HEIGHT - _BOTTOM - self._share(value) * (self.HEIGHT - _BOTTOM - _EDGE), 1)

    def _share(self, value: float) -> float:
        return (value - self.low) / (self.high - self.low)


def _ticks(low: float, high: float) -> list[float]:
    """Evenly spaced, and on round numbers where the axis allows."""
    span = high - low
    if span <= 2:
        steps = round(span / 0.5)
    elif span <= 6:
        steps = round(span)
    else:
        steps = 5 if span % 5 == 0 else 2
    return [low + span * step / steps for step in range(steps + 1)]


class Bar(NamedTuple):
    outputs: int
    pixels: int


def bars(counts: Sequence[int]) -> list[Bar]:
    most = max([*counts, 1])
    return [Bar(outputs, ceil(outputs / most * _TALLEST_BAR)) for outputs in counts]


class HeatCell(NamedTuple):
    judge_score: float
    ratings: int
    opacity: float
    agrees: bool
    is_chosen: bool
    # Of the outputs behind the cell, where there are any to open.
    address: str | None


class HeatRow(NamedTuple):
    clinician_score: float
    cells: list[HeatCell]


def heat_rows(
    counts: Sequence[Sequence[int]],
    dimension: Dimension,
    link: Callable[..., str] | None = None,
    chosen: str | None = None,
) -> list[HeatRow]:
    """`counts` has a row for each clinician's score, and a column for each judge's.

    A cell is named by its two scores, such as "2-4". `link` gives the address for such a name.
    """
    points = dimension.points
    most = max(1, *map(max, counts))
    shown = [
        index
        for index in range(len(points))
        if len(points) <= _LONGEST_FULL_SCALE or any(counts[index]) or any(row[index] for row in counts)
    ]

    def cell(row: int, column: int) -> HeatCell:
        ratings, name = counts[row][column], f"{points[row]}-{points[column]}"
        return HeatCell(
            judge_score=points[column],
            ratings=ratings,
            opacity=round(_PALEST + (_DEEPEST - _PALEST) * ratings / most, 2) if ratings else 0,
            agrees=row == column,
            is_chosen=name == chosen,
            address=link(cell=name, which="cell") if link and ratings else None,
        )

    return [HeatRow(points[row], [cell(row, column) for column in shown]) for row in shown]
