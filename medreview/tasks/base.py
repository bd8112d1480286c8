"""The contract of a task."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from pydantic import Field, field_validator

from medreview.errors import MedreviewError
from medreview.records import Figure, Item, Labels, Message, Record, Rubric, SkippedRow, TaskSpec
from medreview.stats.arrays import FloatArray, IntArray
from medreview.tables.table import Table
from medreview.text import digest, draw, fill, listing, text_digest

SAMPLE = "sample"
SAMPLE_SOURCE = "the bundled, model-written sample"
# Data sets and users spell this split in each of these ways.
VALIDATION_NAMES = ("val", "valid", "validation")
_THINK = "Think first, between <think> and </think>. Give your reply after that."


class TaskChoice(Record):
    """A task as a user asks for it."""

    name: str
    # None for the task's own source, "sample" for its bundled set, or the path of a file.
    data: str | None = None
    split: str | None = None
    # A task file's split. Unlike `split`, it is not refused for other data that has none.
    default_split: str | None = None
    count: int = 5
    seed: int = Field(default=1618, ge=-(2**63), lt=2**63)
    system_prompt: str | None = None
    use_think: bool = False
    options: dict[str, Any] = {}

    @field_validator("count")
    @classmethod
    def _check_count(cls, count: int) -> int:
        if count < 1 and count != -1:
            raise ValueError("the number of items must be 1 or more, or -1 for all")
        return count

    def pick_split(self, names: Mapping[str, str], default: str) -> str:
        """The split that was asked for, by the task's own name for it."""
        given = self.split or self.default_split or default
        asked = given.strip().lower()
        asked = "validation" if asked in VALIDATION_NAMES else asked
        if asked not in names:
            raise MedreviewError(f"{self.name} has no split {given!r}. Use one of {listing(names)}.")
        return names[asked]

    def system(self, default: str = "") -> list[Message]:
        parts = [
            default if self.system_prompt is None else self.system_prompt,
            _THINK if self.use_think else "",
        ]
        text = "\n\n".join(filter(None, parts))
        return [Message(role="system", content=text)] if text else []


class Loaded(NamedTuple):
    spec: TaskSpec
    items: list[Item]
    skipped: list[SkippedRow]
    available: int


class Grade(NamedTuple):
    """A task's own marks for an output, `reward` among them, and the answer that it read."""

    marks: dict[str, float]
    answer: str | None = None


class AnswerOption(NamedTuple):
    letter: str
    text: str
    is_right: bool
    remark: str = ""


class MultipleChoice(NamedTuple):
    """An item as a page shows it, where the model chooses among options."""

    question: str
    options: list[AnswerOption]
    remark: str = ""


class NoOptions(Record):
    pass


@dataclass(frozen=True)
class Task:
    name: str
    title: str
    rubric: Rubric
    load: Callable[[TaskChoice, Any], Loaded]
    labels: Labels = field(default_factory=Labels)
    # Each field is a control of the launch form, and `--option NAME=VALUE` in the shell.
    options: type[Record] = NoOptions
    # Given the text of a complete reply, or "" for an empty or cut-off one.
    grade: Callable[[Item, str], Grade] | None = None
    splits: tuple[str, ...] = ()
    default_judge: str | None = None
    # Titles of the marks, and of the keys of `Item.info` by which results are broken down.
    marks: Callable[[TaskSpec], Mapping[str, str]] = lambda _: {}
    breakdowns: Mapping[str, str] = field(default_factory=dict)
    # Each mark's mean is reported anyway. From the marks and the dialogues, this gives further figures.
    figures: Callable[[TaskSpec, Mapping[str, FloatArray], IntArray], dict[str, Figure]] = lambda *_: {}
    # What a reader must know before trusting a run's score.
    caution: Callable[[TaskSpec], str | None] = lambda _: None
    # The mark that is the reward under a more telling name. A run's page leads with it.
    headline: str = "reward"
    # The axis that the marks are drawn on, and the marks that are there only to measure the others against.
    axis: tuple[float, float] = (0, 1)
    reference_marks: tuple[str, ...] = ()
    # An item as a question with options. With None, a page shows its input and its reference as text.
    multiple_choice: Callable[[Item], MultipleChoice | None] = lambda _: None
    # What the export of results adds to an item's `info`.
    exported_info: Callable[[Item], dict[str, str]] = lambda _: {}


class Unusable(Exception):
    """Raised for a row that cannot become an item, with the reason."""


def read_items(table: Table, build: Callable[[int], Item | None]) -> tuple[list[Item], list[SkippedRow]]:
    """An item for each row index. `build` returns None for a row that a filter leaves out."""
    items, skipped = [], []
    for index in range(len(table.rows)):
        try:
            item = build(index)
        except Unusable as reason:
            skipped.append(SkippedRow(row=table.where(index), reason=str(reason)))
            continue
        if item is not None:
            items.append(item)
    if not items:
        why = f"The first ({skipped[0].row}): {skipped[0].reason}" if skipped else f"{table.name} is empty."
        raise MedreviewError(f"No row can be used. {why} Mend the data.")
    return distinct_keys(items), skipped


def missing_column(source: str, column: str, choice: str) -> MedreviewError:
    """The refusal of a choice, such as a subset, that the data has no column for."""
    return MedreviewError(
        f"There is no column {column} in {source}, so no {choice} can be chosen. "
        f"Leave the {choice} at its default, or use data with that column."
    )


def cells(table: Table, column: str | None, default: str = "") -> list[str]:
    """The cells of a column that the table need not have."""
    return [row[column] if column else default for row in table.rows]


def distinct_keys(items: Iterable[Item]) -> list[Item]:
    """A repeated row stays an item of its own, in the same dialogue."""
    copies: Counter[str] = Counter()
    numbered = []
    for item in items:
        copies[item.key] += 1
        numbered.append(item if copies[item.key] == 1 else item.but(key=digest(item.key, copies[item.key])))
    return numbered


def identify(text: str, *rest: object) -> dict[str, Any]:
    """An item's key and dialogue, from its content, so that they match between runs and files."""
    dialogue = text_digest(text)
    return {"key": digest(dialogue, *rest), "dialogue": dialogue}


def draw_sample(items: Iterable[Item], choice: TaskChoice) -> list[Item]:
    """A seeded random draw. A smaller one is the start of a larger one."""
    ordered = sorted(items, key=lambda item: draw("sample", choice.seed, item.key))
    return ordered if choice.count == -1 else ordered[: choice.count]


def prompt_for(task: TaskSpec, item: Item) -> list[Message]:
    if item.prompt is not None:
        return item.prompt
    if item.messages:
        first, *rest = item.messages
        if first.role == "system":  # Many models take only one system message.
            content = "\n\n".join(message.content for message in [*task.preamble, first])
            return [first.but(content=content), *rest]
        return [*task.preamble, *item.messages]
    return [*task.preamble, Message(role="user", content=fill(task.prompt, {"input": item.input}))]
