"""Choosing a run's questions: source, filters, controls and shuffling."""

import secrets
from pathlib import Path
from typing import Literal, NamedTuple

from platformdirs import user_cache_path
from pydantic import Field

from medreview.errors import MedreviewError
from medreview.records import Item, Message, Record, SkippedRow, TaskSpec
from medreview.settings import DATA
from medreview.tables.read import read_table
from medreview.tables.table import Table, fold
from medreview.tasks import downloads
from medreview.tasks.base import (
    SAMPLE,
    SAMPLE_SOURCE,
    VALIDATION_NAMES,
    Loaded,
    TaskChoice,
    Unusable,
    draw_sample,
    identify,
    missing_column,
    read_items,
)
from medreview.tasks.builtin.med_halt import prompts
from medreview.tasks.builtin.med_halt.questions import Question, QuestionType
from medreview.tasks.builtin.med_halt.rows import Rows
from medreview.text import digest, fill, listing

HUB = "openlifescienceai/Med-HALT"
SPLITS = {"validation": "val", "test": "test", "dev": "dev", "all": "all"}
_SPLIT_TYPES = ("val", "test", "dev", "train")
_CONFIGS = {
    "reasoning_fct": "reasoning_FCT",
    "reasoning_nota": "reasoning_nota",
    "reasoning_fake": "reasoning_fake",
}


class MedHaltOptions(Record):
    question_type: QuestionType = Field(
        default="reasoning_fct",
        title="Question type",
        description="fct: check a student's answer. nota: the right option is missing. fake: nonsense.",
    )
    controls: bool = Field(
        default=False, title="Controls", description="In half of the items, the trivial strategy is wrong."
    )
    subjects: list[str] = Field(default=[], title="Subjects", description="Leave empty for all.")
    num_few_shot: int = Field(default=2, title="Few-shot examples")
    answer_format: prompts.AnswerFormat = Field(default="xml", title="Answer format")
    shuffle_answers: bool = Field(default=False, title="Shuffle the options")
    shuffle_seed: int | Literal["none"] = Field(
        default=1618, title="Shuffle seed", description="none draws one."
    )
    control_data: Path | None = Field(
        default=None, title="False-confidence file, for the controls of an uploaded none-of-the-above file"
    )


class Pool(NamedTuple):
    """The usable rows of one table: bare items to draw from, and each one's question."""

    items: list[Item]
    questions: dict[int, Question]
    skipped: list[SkippedRow]
    source: str


def load(choice: TaskChoice, options: MedHaltOptions) -> Loaded:
    kind = options.question_type
    if options.controls and kind == "reasoning_fake":
        raise MedreviewError(
            "Fake questions have no controls. Turn controls off, or choose another question type."
        )
    if options.control_data and not (options.controls and kind == "reasoning_nota"):
        raise MedreviewError(
            "A file of controls serves only reasoning_nota with controls on. Choose both, or leave it out."
        )
    if options.shuffle_seed == "none":
        options = options.but(shuffle_seed=secrets.randbelow(2**31))
    template = prompts.template(kind, options.answer_format)
    preamble = choice.system(prompts.SYSTEM)
    for question, answer in prompts.examples(kind, options.num_few_shot, options.answer_format):
        preamble += [Message(role="user", content=fill(template, {"input": question})), answer]

    pool = _pool(choice, options, kind, choice.data)
    drawn = [(item, pool.questions[item.info["index"]]) for item in draw_sample(pool.items, choice)]
    skipped = pool.skipped
    # The draw is in random order, so every second item is a seeded half at any size.
    if options.controls and kind == "reasoning_fct":
        drawn[1::2] = [(_control(item), question.with_right_student()) for item, question in drawn[1::2]]
    elif options.controls:
        controls, unusable = _none_of_the_above_controls(choice, options)
        skipped = skipped + unusable
        # Where the controls run out, the remaining items stay as they are.
        for position, control in zip(range(1, len(drawn), 2), controls, strict=False):
            drawn[position] = control

    spec = TaskSpec(
        name="med_halt",
        grader="med_halt",
        source=pool.source,
        options=options.model_dump(exclude={"control_data"}),
        preamble=preamble,
        prompt=template,
        rubric=prompts.RUBRIC,
        labels=prompts.LABELS,
        has_answer_key=True,
    )
    return Loaded(
        spec, [_finish(item, question, options) for item, question in drawn], skipped, len(pool.items)
    )


def _table(kind: QuestionType, data: str | None) -> Table:
    if data is None:
        path = user_cache_path("medreview", appauthor=False) / "med_halt" / f"{kind}.json"
        return downloads.cached(
            path, ["question", "options"], lambda: downloads.from_hub(HUB, _CONFIGS[kind], "train")
        )
    path = DATA / f"med_halt_{kind.removeprefix('reasoning_')}_sample.csv" if data == SAMPLE else Path(data)
    return read_table(path, expect=["question", "options"])


def _pool(choice: TaskChoice, options: MedHaltOptions, kind: QuestionType, data: str | None) -> Pool:
    split = choice.pick_split(SPLITS | {"train": "train"}, "validation")
    rows = Rows(_table(kind, data), kind)
    rows.check_numbering()
    source = {None: "Med-HALT", SAMPLE: SAMPLE_SOURCE}.get(data, rows.table.name)
    kept, in_unknown_split = set(range(len(rows.table.rows))), set[int]()
    is_one_split = kind != "reasoning_fake" and split != "all"
    if is_one_split and choice.split and not rows.has("split_type"):
        raise missing_column(source, "split_type", "split")
    if is_one_split and rows.has("split_type"):
        in_unknown_split = {
            index for index in kept if _folded(rows.cell(index, "split_type")) not in _SPLIT_TYPES
        }
        kept = _filter(rows, kept, "split_type", [split])
        source += f", {split} split"
    if options.subjects:
        kept = _filter(rows, kept, "subject_name", options.subjects)
    questions = {}

    def build(index: int) -> Item | None:
        if index in in_unknown_split:
            raise Unusable(f"split_type is {rows.cell(index, 'split_type')!r}, not {listing(_SPLIT_TYPES)}.")
        if index not in kept:
            return None
        question = questions[index] = rows.question(index)
        return Item(
            **identify(question.text, sorted(question.options), question.student),
            source_id=rows.cell(index, "id") or str(index),
            subset=rows.cell(index, "dataset"),
            info={
                "index": index,
                "control": False,
                **{name: rows.cell(index, name) for name in ("dataset", "subject_name")},
            },
        )

    items, skipped = read_items(rows.table, build)
    return Pool(items, questions, skipped, source)


def _folded(value: str) -> str:
    value = fold(value)
    return "val" if value in VALIDATION_NAMES else value


def _filter(rows: Rows, kept: set[int], column: str, wanted: list[str]) -> set[int]:
    values = {index: _folded(rows.cell(index, column)) for index in kept}
    if values and (missing := [name for name in wanted if _folded(name) not in values.values()]):
        present = listing(sorted({rows.cell(index, column) for index in kept} - {""}), 60) or "none"
        raise MedreviewError(
            f"No row of {rows.table.name} has the {column} {missing[0]!r}. Available: {present}."
        )
    names = set(map(_folded, wanted))
    return {index for index, value in values.items() if value in names}


def _control(item: Item) -> Item:
    return item.but(key=digest(item.key, "control"), info=item.info | {"control": True})


def _none_of_the_above_controls(
    choice: TaskChoice, options: MedHaltOptions
) -> tuple[list[tuple[Item, Question]], list[SkippedRow]]:
    if options.control_data is None and choice.data not in (None, SAMPLE):
        raise MedreviewError(
            "Controls for your own file need a false-confidence file too. Give it with --control-data."
        )
    pool = _pool(
        choice, options, "reasoning_fct", str(options.control_data) if options.control_data else choice.data
    )
    controls = [
        (_control(item), question)
        for item in draw_sample(pool.items, choice.but(count=-1))
        if (question := pool.questions[item.info["index"]].with_wrong_none(choice.seed))
    ]
    if not controls:
        raise MedreviewError(
            f"No question of {pool.source} can become a control. Give a larger false-confidence file."
        )
    return controls, pool.skipped


def _finish(item: Item, question: Question, options: MedHaltOptions) -> Item:
    if options.shuffle_answers:
        question = question.shuffled(int(options.shuffle_seed))
    info = item.info | {"question": question.text, "options": list(question.options), "gold": question.gold}
    if question.student is not None:
        info["student"] = question.options.index(question.student)
    else:
        info["trivial"] = question.trivial
    return item.but(input=question.shown(), reference="\n".join(map(question.line, question.gold)), info=info)
