"""Tasks and their items."""

from typing import Any

from pydantic import ConfigDict, Field

from medreview.records.base import Record
from medreview.records.models import Message
from medreview.records.rubrics import Rubric


class Labels(Record):
    """What a task calls its three texts."""

    input: str = "Input"
    output: str = "Output"
    reference: str = "Reference"


class TaskSpec(Record):
    """The version of a task that a run used."""

    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    name: str
    # What gives each output a `reward` mark: a built-in task, or "imported". With None, the judges do.
    grader: str | None = None
    source: str = ""
    options: dict[str, Any] = {}
    # The messages that precede each item's own prompt.
    preamble: list[Message] = []
    prompt: str = ""
    # The prompt that a judge gets when it is named by its model alone.
    judge_prompt: str = ""
    rubric: Rubric
    labels: Labels = Labels()
    # The reference is an answer key: judges never see it, and clinicians only after rating.
    # It is stored and exported as "keyed".
    has_answer_key: bool = Field(default=False, validation_alias="keyed", serialization_alias="keyed")
    # The items are a published benchmark's or the bundled sample, and not a user's own.
    is_public: bool = False

    @property
    def variant(self) -> str:
        """Which of a task's tests this is, such as "reasoning_fct, with controls"; "" if it has only one."""
        test = str(self.options.get("question_type") or "")
        return f"{test}, with controls" if test and self.options.get("controls") else test

    @property
    def title(self) -> str:
        return f"{self.name} ({self.variant})" if self.variant else self.name


class SkippedRow(Record):
    row: str
    reason: str


class Item(Record):
    run: str = ""
    position: int = 0
    # The same in every run that holds this item.
    key: str
    # Shared by items with the same text, which statistics treat as one dialogue.
    dialogue: str
    source_id: str = ""
    subset: str = ""
    input: str = ""
    reference: str = ""
    # None where the prompt is the task's template around `input`.
    prompt: list[Message] | None = None
    info: dict[str, Any] = {}
    # The turns of an item that is a conversation. `input` holds them all as text.
    messages: list[Message] = []


class SavedTask(Record):
    """A task made in the browser, with its own copy of an uploaded table."""

    name: str
    definition: dict[str, Any]
    rows: list[dict[str, str]] | None = None
