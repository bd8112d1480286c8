"""The geometry of the charts. templates/charts.html draws what is worked out here."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product
from math import ceil, copysign, dist
from typing import ClassVar, NamedTuple

from medreview.records import Dimension, Figure

_TALLEST_BAR = 105  # Pixels.
# A longer scale shows only the points that anyone used.
_LONGEST_FULL_SCALE = 11
# The opacity of a heat map's cell that counts one rating among many, and of its fullest cell.
_PALEST, _DEEPEST = 0.1, 0.52
# A diagram's margins and labels, in its own units.
_LEFT, _BOTTOM, _EDGE, _LABEL_HEIGHT, _LETTER_WIDTH, _POINT_RADIUS = 48, 40, 14, 16, 8, 7
# How far from its point a label may stand, across and up or down.
_LABEL_STEPS = (0, 14, -14, 30, -30, 46, -46, 62, -62, 78, -78)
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
    # The figures are shares, and are written as percentages.
    in_percent: bool = False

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


class Box(NamedTuple):
    """A rectangle of a diagram, by its middle."""

    x: float
    y: float
    width: float
    height: float

    def overlaps(self, other: "Box") -> bool:
        return (
            abs(self.x - other.x) < (self.width + other.width) / 2
            and abs(self.y - other.y) < (self.height + other.height) / 2
        )


class Label(NamedTuple):
    """A point's name, with a line to the point."""

    text: str
    box: Box
    point: tuple[float, float]

    @property
    def line_end(self) -> tuple[float, float]:
        """The place on the box that is nearest to the point."""
        (x, y), box = self.point, self.box
        return (
            round(min(max(x, box.x - box.width / 2), box.x + box.width / 2), 1),
            round(min(max(y, box.y - box.height / 2), box.y + box.height / 2), 1),
        )

    def clashes(self, others: Sequence[Box]) -> float:
        """How many of these it covers. A line that crosses one counts for less."""
        (x, y), (end_x, end_y) = self.point, self.line_end
        line = [Box(x + (end_x - x) * step / 8, y + (end_y - y) * step / 8, 0, 0) for step in range(1, 9)]
        covered = sum(self.box.overlaps(other) for other in others)
        start = Box(x, y, 0, 0)
        crossed = sum(any(map(other.overlaps, line)) for other in others if not other.overlaps(start))
        return covered + crossed / 4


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
        """Each takes the nearest place that is clear of the points and the other labels."""
        taken = [Box(self.x(p.x), self.y(p.y), 2 * _POINT_RADIUS, 2 * _POINT_RADIUS) for p in self.points]
        labels = []
        for point in self.points:
            if point.label:
                label = min(self._places_for(point), key=lambda place: place.clashes(taken))
                labels.append(label)
                taken.append(label.box)
        return labels

    def _places_for(self, point: Point) -> list[Label]:
        """Around the point and within the axes, the nearest first."""
        text = point.label if len(point.label) <= _LONGEST_LABEL else f"{point.label[: _LONGEST_LABEL - 1]}…"
        x, y, width = self.x(point.x), self.y(point.y), len(text) * _LETTER_WIDTH
        places = []
        for across, down in product(_LABEL_STEPS, repeat=2):
            middle = x + across + (copysign(width / 2, across) if across else 0)
            middle = min(max(middle, _LEFT + width / 2), self.WIDTH - width / 2)
            if _LABEL_HEIGHT / 2 <= y + down <= self.HEIGHT - _BOTTOM - _LABEL_HEIGHT / 2:
                places.append(
                    Label(text, Box(round(middle, 1), round(y + down, 1), width, _LABEL_HEIGHT), (x, y))
                )
        return sorted(places, key=lambda place: dist(place.point, place.line_end))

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
