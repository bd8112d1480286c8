"""A team's own task: a table, a prompt and a rubric, or a built-in task with some of those changed."""

from pathlib import Path
from typing import Any, Self

from pydantic import model_validator

from medreview.errors import MedreviewError, plain_errors
from medreview.records import Dimension, Item, Labels, Name, Record, Rubric, SavedTask, TaskSpec
from medreview.settings import absolute
from medreview.tables.read import read_table
from medreview.tables.table import Table
from medreview.tables.toml_files import read_toml
from medreview.tasks import downloads
from medreview.tasks.base import (
    SAMPLE,
    Loaded,
    TaskChoice,
    Unusable,
    cells,
    draw_sample,
    identify,
    read_items,
)
from medreview.tasks.messages import input_of, to_answer
from medreview.text import fill, listing, placeholders

_FILE_ENDINGS = (".csv", ".tsv", ".xlsx", ".json", ".jsonl", ".parquet", ".txt")


class Definition(Record):
    """The content of a task file."""

    name: Name
    # A built-in task that supplies the items, the prompt and the grading.
    base: str | None = None
    data: str | None = None
    config: str | None = None
    split: str | None = None
    prompt: str = ""
    system_prompt: str | None = None
    reference: str | None = None
    subset: str | None = None
    labels: Labels | None = None
    guidance: str | None = None
    judge_prompt: str | None = None
    dimensions: list[Dimension] = []

    @model_validator(mode="after")
    def _check_parts(self) -> Self:
        if self.base and (self.prompt or self.reference or self.subset or self.data or self.config):
            raise ValueError(
                "a task with a base takes its data and prompt from it; change system_prompt instead"
            )
        if self.base and self.labels:
            raise ValueError("a task with a base takes its labels from it; leave them out")
        if not self.base and not self.dimensions:
            raise ValueError("a task needs at least one dimension")
        if not self.base and not placeholders(self.prompt):
            raise ValueError("the prompt must name a column in braces, such as {note}")
        self.rubric(Rubric(dimensions=[]))
        return self

    def rubric(self, base: Rubric) -> Rubric:
        guidance = base.guidance if self.guidance is None else self.guidance
        return Rubric(guidance=guidance, dimensions=self.dimensions or base.dimensions)


def define(fields: dict[str, Any], name: str = "The task") -> Definition:
    with plain_errors(f"{name} needs mending"):
        return Definition.model_validate(fields)


def read_definition(path: Path) -> Definition:
    definition = define(read_toml(path), path.name)
    data = definition.data
    if data and (data.lower().endswith(_FILE_ENDINGS) or (path.parent / data).exists()):
        return definition.but(
            data=str(absolute(data if data.startswith("~") else path.parent / data).resolve())
        )
    return definition


def copy_in(saved: SavedTask) -> Table | None:
    """The copy that a task keeps of its upload. Its name warns that rows are not numbered as in the file."""
    return Table.of(f"{saved.definition['data']} (saved copy)", saved.rows) if saved.rows else None


def load(definition: Definition, choice: TaskChoice, saved_copy: Table | None) -> Loaded:
    table = _table(definition, choice, saved_copy)
    columns = _prompt_columns(definition.prompt, table)
    reference = definition.reference and table.require(definition.reference)
    if reference in columns.values():
        raise MedreviewError(
            f"The prompt holds the reference, {{{reference}}}, and so gives it away. Take it out."
        )
    references, ids = cells(table, reference), cells(table, table.find("id", "encounter_id"))
    subsets = cells(table, definition.subset and table.require(definition.subset))
    # A list of messages is sent as messages only where the prompt adds no words of its own.
    is_whole_prompt = fill(definition.prompt, dict.fromkeys(columns, "{}")).strip() == "{}"

    def build(index: int) -> Item:
        given = {column: table.rows[index][column] for column in columns.values()}
        messages = to_answer(*given.values()) if is_whole_prompt else []
        row = {column: input_of(cell)["input"] for column, cell in given.items()}
        filled = fill(definition.prompt, {name: row[column] for name, column in columns.items()})
        # From the data alone, so that runs with two wordings of the prompt can be compared.
        text = "\n".join(row[column] for column in sorted(set(columns.values())))
        if not text.strip():
            raise Unusable(f"It has nothing in {listing(columns)}.")
        return Item(
            **identify(text, references[index].strip()),
            source_id=ids[index].strip() or str(index),
            subset=subsets[index].strip(),
            input=text if messages else filled,
            messages=messages,
            reference=references[index],
            info={"index": index},
        )

    items, skipped = read_items(table, build)
    spec = TaskSpec(
        name=definition.name,
        source=table.name,
        options={"template": definition.prompt},
        preamble=choice.system(),
        prompt="{input}",
        labels=definition.labels or Labels(),
        rubric=definition.rubric(Rubric(dimensions=[])),
    )
    return Loaded(spec, draw_sample(items, choice), skipped, len(items))


def _table(definition: Definition, choice: TaskChoice, saved_copy: Table | None) -> Table:
    """The run's own file if it names one; else the task's saved copy, its file or its Hub dataset."""
    data = choice.data or definition.data
    if choice.data == SAMPLE:
        raise MedreviewError(f"{definition.name} has no bundled sample. Use its own data, or give a file.")
    if not data:
        raise MedreviewError(f"{definition.name} names no data. Give a file or a Hugging Face dataset id.")
    if not (choice.data or saved_copy or Path(data).is_absolute()):
        return downloads.from_hub(data, definition.config, choice.split or definition.split)
    if choice.split:
        raise MedreviewError(
            f"The data of {definition.name} is one table, with no splits. Leave the split out."
        )
    if saved_copy and not choice.data:
        return saved_copy
    return read_table(Path(data), expect=placeholders(definition.prompt))


def _prompt_columns(prompt: str, table: Table) -> dict[str, str]:
    columns = {}
    for name in placeholders(prompt):
        if (column := table.find(name)) is None:
            available = listing(f"{{{column}}}" for column in table.columns)
            raise MedreviewError(
                f"The prompt has {{{name}}}, but {table.name} has no such column. Available: {available}. "
                "For braces that are only text, double them."
            )
        columns[name] = column
    return columns
