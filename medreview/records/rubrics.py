"""What judges and clinicians are both asked."""

from collections.abc import Mapping
from typing import Self, TypeVar

from pydantic import Field, field_validator, model_validator

from medreview.errors import MedreviewError
from medreview.records.base import Name, Record

MOST_DIMENSIONS = 30

T = TypeVar("T")


def dimension_key(name: str) -> str:
    """Names that differ only in case, spacing or punctuation are of one dimension."""
    return "".join(filter(str.isalnum, name.casefold()))


def _plain(number: float) -> float:
    """2, and not 2.0, wherever it is written."""
    return int(number) if number == int(number) else number


class Dimension(Record):
    name: Name
    question: str = ""
    scale: tuple[int, int] = (1, 5)
    anchors: dict[int, str] = {}
    unsafe_at: int | float | None = None
    higher_is_better: bool = True
    # Any number on the scale is a score, as for a rate. It is written out only where true, since an import's
    # fingerprint is made from the rubric as release 0.1.0 wrote it.
    continuous: bool = Field(default=False, exclude_if=lambda continuous: not continuous)

    @field_validator("unsafe_at")
    @classmethod
    def _keep_whole(cls, score: float | None) -> float | None:
        return None if score is None else _plain(score)

    @model_validator(mode="after")
    def _check_scale(self) -> Self:
        low, high = self.scale
        if not 0 <= low < high <= 100:
            raise ValueError(f"the scale of {self.name} must rise, within 0 to 100, such as [1, 5]")
        for point in (*self.anchors, self.unsafe_at):
            if point is not None and not self.allows(point):
                remedy = "; for fractions, make it continuous" if low < point < high else ""
                raise ValueError(f"{point} is not on the scale of {self.name}, {low} to {high}{remedy}")
        return self

    def allows(self, score: float) -> bool:
        return self.scale[0] <= score <= self.scale[1] and (self.continuous or score == int(score))

    def refuse_best_as_unsafe(self, other_remedy: str) -> None:
        if self.unsafe_at in self.scale and self.unsafe_at != self.worst:
            raise MedreviewError(
                f"{self.unsafe_at} is the best score of {self.name}, so every output would be unsafe. "
                f"Give another unsafe score, or {other_remedy}."
            )

    @property
    def step(self) -> float:
        """From one of `points` to the next."""
        if not self.continuous or self.span > 10:
            return 1
        return 0.1 if self.span <= 2 else 0.5

    @property
    def points(self) -> list[float]:
        """What a clinician chooses from. A continuous scale has scores between these too."""
        steps = range(round(self.span / self.step) + 1)
        return [_plain(round(self.scale[0] + number * self.step, 1)) for number in steps]

    @property
    def is_yes_or_no(self) -> bool:
        return self.scale == (0, 1) and not self.continuous

    @property
    def scale_in_words(self) -> str:
        unsafe = "" if self.unsafe_at is None else f", {self.unsafe_at} or worse is unsafe"
        better = "higher" if self.higher_is_better else "lower"
        continuous = ", continuous" if self.continuous else ""
        return f"{self.scale[0]} to {self.scale[1]}{continuous}, {better} is better{unsafe}"

    @property
    def span(self) -> int:
        return self.scale[1] - self.scale[0]

    @property
    def worst(self) -> int:
        return self.scale[0 if self.higher_is_better else 1]


class Rubric(Record):
    """What judges and clinicians are both asked."""

    guidance: str = ""
    dimensions: list[Dimension] = Field(max_length=MOST_DIMENSIONS)

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        names = {dimension_key(dimension.name) for dimension in self.dimensions}
        if len(names) < len(self.dimensions):
            raise ValueError("two dimensions have the same name; rename one")
        return self

    @property
    def unasked(self) -> list[str]:
        """The dimensions of which nothing says what is to be scored."""
        return [
            d.name for d in self.dimensions if not (self.guidance.strip() or d.question.strip() or d.anchors)
        ]

    @property
    def by_key(self) -> dict[str, Dimension]:
        return {dimension_key(dimension.name): dimension for dimension in self.dimensions}

    def asks_the_same_as(self, other: "Rubric") -> bool:
        """The spelling of the dimensions' names makes no difference, and nor does their order."""

        def asked(rubric: Rubric) -> object:
            return rubric.guidance, {key: d.model_dump(exclude={"name"}) for key, d in rubric.by_key.items()}

        return asked(self) == asked(other)

    def respelled(self, by_name: Mapping[str, T]) -> dict[str, T]:
        """Scores or reasons from another run, under this rubric's spelling of their dimensions."""
        if by_name.keys() <= {dimension.name for dimension in self.dimensions}:
            return dict(by_name)
        names = {key: dimension.name for key, dimension in self.by_key.items()}
        return {names.get(dimension_key(name), name): value for name, value in by_name.items()}
