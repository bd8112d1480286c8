"""Judges and their judgments."""

import hashlib
import json
from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import Field

from medreview.records.base import Name, Record, now
from medreview.records.models import ModelSpec
from medreview.records.outputs import OutputStatus
from medreview.records.rubrics import Rubric

# The name under which the mean of a run's panel is reported. No judge may take it.
PANEL = "panel"
# The name under which the tuned panel is shown beside the judges.
TUNED = "tuned panel"
MOST_EXAMPLES = 4
# "outdated" is a judgment of a text that has since been read again, and changed.
JudgmentStatus = Literal[OutputStatus, "partial", "unreadable", "outdated"]


class JudgeExample(Record):
    """A scored output that a judge is shown before the one that it scores."""

    input: str
    output: str
    scores: dict[str, float]


class Recipe(Record):
    """All that decides how a judge scores. Its model's address and key are no part of it."""

    # As the user names it, such as "openai:gpt-5-mini".
    model: str
    # Empty for a baseline, which needs none, and for imported scores, whose recipe nobody knows.
    prompt: str = ""
    guidelines: list[str] = []
    examples: list[JudgeExample] = []
    sampling: dict[str, Any] = {}

    def as_judge(self) -> "Judge":
        # Stored judgments refer to this hash, so it must never change. Reading whole numbers as floats makes
        # a temperature of 0 and of 0.0 the same recipe.
        content = json.loads(self.model_dump_json(exclude_defaults=True), parse_int=float)
        digest = hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
        return Judge(id=f"j{digest[:16]}", **dict(self))


class Judge(Recipe):
    """A recipe under the hash of its content. It is stored once, however many runs it scores."""

    id: str


class JudgeFile(Record):
    """A judge as a person writes it, in a file or on the form. It never holds a key."""

    name: Name
    model: Name
    base_url: str | None = None
    api_key_var: str | None = Field(default=None, max_length=200)
    # Without the closing that every judge prompt gets. None is the default prompt.
    prompt: str | None = Field(default=None, max_length=50_000)
    guidelines: list[Annotated[str, Field(max_length=2000)]] = Field(default=[], max_length=100)
    sampling: dict[str, Any] = {}
    # The dialogues that taught it, as in a `Lesson`.
    taught_by: list[str] = []
    examples: list[JudgeExample] = Field(default=[], max_length=MOST_EXAMPLES)


class SavedJudge(Record):
    """One version of a judge that a team keeps. A version never changes: an edit makes the next."""

    name: str
    version: int
    # The id of its recipe.
    judge: str
    created: datetime = Field(default_factory=now)
    # Where its model is, if not at the provider that its name gives, and the variable that holds the key.
    base_url: str | None = None
    api_key_var: str | None = None
    # How it came to be, such as "Edited from strict@1".
    origin: str = ""
    # The id of the recipe that it was made from.
    parent: str | None = None

    @property
    def key(self) -> str:
        """What runs and commands call it."""
        return f"{self.name}@{self.version}"


class Lesson(Record):
    """A dialogue helped to make a judge, and so never counts for it."""

    judge: str
    # `text.text_digest` of the dialogue's text. Unlike a file's own ids, that is the same in every run.
    dialogue: str


class RunJudge(Record):
    """A judge's place in one run."""

    run: str
    id: str
    position: int
    # What the run's pages and exports call it.
    name: str
    # The run's reward rests on the judges that are on its panel. The others only stand beside it.
    on_panel: bool = True
    # How this run reaches the judge's model.
    spec: ModelSpec
    # What it scored under, if the run's rubric has been reworded since. See `jobs/rewording.py`.
    earlier_rubric: Rubric | None = None

    @property
    def can_be_called(self) -> bool:
        return not self.is_imported and self.earlier_rubric is None

    @property
    def is_imported(self) -> bool:
        return self.spec.kind == "imported"

    def is_same_as(self, other: "RunJudge") -> bool:
        """Imported scores have only a name to go by. Any other judges must have one recipe too."""
        return self.name == other.name and (self.id == other.id or self.is_imported or other.is_imported)


class Judgment(Record):
    # Empty for a judgment of a copy, as the copy's own is.
    run: str
    output: str
    # The judge's id.
    judge: str
    status: JudgmentStatus = "ok"
    scores: dict[str, float] = {}
    explanations: dict[str, str] = {}
    raw: str | None = None
    thinking: str = ""
    # The unreadable reply that led to a second ask.
    first_raw: str | None = None
    error: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    finish: str | None = None
    cost: float | None = None
