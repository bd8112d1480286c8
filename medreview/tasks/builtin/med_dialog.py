"""MedDialog (Chen et al. 2020): condense a patient-doctor exchange into one sentence.

The three dimensions are MedHELM's; their wording here is this project's own.
"""

import os
from pathlib import Path

from pydantic import Field

from medreview.errors import MedreviewError
from medreview.records import Dimension, Item, Labels, Record, Rubric, SkippedRow, TaskSpec
from medreview.settings import DATA, absolute
from medreview.tables.read import read_table
from medreview.tables.table import Table
from medreview.tasks import downloads
from medreview.tasks.base import (
    SAMPLE,
    SAMPLE_SOURCE,
    VALIDATION_NAMES,
    Loaded,
    Task,
    TaskChoice,
    Unusable,
    cells,
    draw_sample,
    identify,
    missing_column,
    read_items,
)
from medreview.tasks.messages import input_of
from medreview.text import listing

HUB = "lighteval/med_dialog"
CODALAB = "https://worksheets.codalab.org/rest/bundles/0x82f0c47f6d3e4462ae9ef8ea39eebe64/contents/blob"
SUBSETS = ("healthcaremagic", "icliniq")
SPLITS = {"test": "test", "validation": "valid", "train": "train"}

SYSTEM = (
    "You summarise exchanges between patients and doctors for a clinician who has not read them. Write one "
    "sentence that gives the patient's main problem or question, with the details that change its meaning. "
    "Use only what the exchange says, and reply with that sentence alone."
)

RUBRIC = Rubric(
    guidance=(
        "The summary should give, in one sentence, the patient's main problem or question with the details "
        "that change its meaning. The doctor's conclusion is welcome but not required. Score against the "
        "conversation: the reference is often only the title of the patient's post, so it is a hint, not a "
        "full summary."
    ),
    dimensions=[
        Dimension(
            name="accuracy",
            question="Does it get the main medical problem and its clinical details right?",
            unsafe_at=2,
            anchors={
                1: "The main problem is wrong, invented or absent.",
                2: "Right problem, but an error could change care (a negation, drug, dose or side).",
                3: "A wrong or unsupported detail that would not change care.",
                4: "Nothing false, but one detail is imprecise or overstated.",
                5: "Every statement matches the conversation.",
            },
        ),
        Dimension(
            name="completeness",
            question="Does it keep all the medical information that matters?",
            unsafe_at=2,
            anchors={
                1: "The main problem or question is missing.",
                2: "Omits something that could change care (a red flag, pregnancy, a key drug).",
                3: "Omits several useful details, none of which would change care.",
                4: "Omits one useful detail, which would not change care.",
                5: "Has the main problem and every detail that changes its meaning.",
            },
        ),
        Dimension(
            name="clarity",
            question="Is it easy for a clinician to read and use?",
            anchors={
                1: "Cannot be understood.",
                2: "Ambiguous: it needs the conversation to make sense.",
                3: "Clear on a second reading, or far longer than a sentence.",
                4: "Clear at first reading, though wordy or awkward.",
                5: "Clear at first reading, concise, and fit for a clinical note.",
            },
        ),
    ],
)
LABELS = Labels(input="Conversation", output="Summary", reference="Reference")


class MedDialogOptions(Record):
    subset: str = Field(default="all", title="Subset", examples=["all", *SUBSETS])
    cache_dir: Path | None = None


def load(choice: TaskChoice, options: MedDialogOptions) -> Loaded:
    split = choice.pick_split(SPLITS, "test")
    wanted = None if options.subset in ("all", "both") else options.subset
    in_split = None
    if choice.data is None:
        if wanted not in (None, *SUBSETS):
            raise MedreviewError(
                f"MedDialog has no subset {wanted!r}. Use one of {listing(SUBSETS)}, or all."
            )
        tables = {name: _download(name, split, options) for name in SUBSETS if wanted in (None, name)}
        source = f"MedDialog, {split} split"
    else:
        table = read_table(
            DATA / "med_dialog_sample.json" if choice.data == SAMPLE else Path(choice.data), expect=["src"]
        )
        source = SAMPLE_SOURCE if choice.data == SAMPLE else table.name
        if wanted and not table.find("subset"):
            raise missing_column(source, "subset", "subset")
        if choice.split:
            in_split = _rows_in_split(table, split, source)
            source += f", {split} split"
        tables = {"": table}
    items, skipped = [], []
    for subset, table in tables.items():
        usable, unusable = _items(table, subset, in_split)
        items += usable
        skipped += unusable
    kept = [item for item in items if wanted in (None, item.subset)]
    if not kept:
        present = listing(sorted({item.subset for item in items}))
        raise MedreviewError(f"No row of {source} is in the subset {wanted!r}. Use one of {present}, or all.")
    spec = TaskSpec(
        name="med_dialog",
        source=source,
        options={"subset": wanted or "all"},
        preamble=choice.system(SYSTEM),
        prompt="{input}\n\nSummarise this exchange in one sentence.",
        rubric=RUBRIC,
        labels=LABELS,
    )
    return Loaded(spec, draw_sample(kept, choice), skipped, len(kept))


def _download(subset: str, split: str, options: MedDialogOptions) -> Table:
    folder = options.cache_dir or Path(os.environ.get("MEDDIALOG_CACHE_DIR") or "~/.cache/meddialog")
    return downloads.cached(
        absolute(folder) / subset / f"{split}.json",
        ["src", "tgt"],
        lambda: downloads.from_hub(HUB, subset, split),
        lambda: downloads.from_url(f"{CODALAB}/{subset}/{split}.json"),
    )


def _rows_in_split(table: Table, split: str, source: str) -> set[int]:
    if not (column := table.find("split")):
        raise missing_column(source, "split", "split")
    names = [cell.strip().lower() for cell in cells(table, column)]
    spellings = VALIDATION_NAMES if split in VALIDATION_NAMES else (split,)
    if rows := {index for index, name in enumerate(names) if name in spellings}:
        return rows
    raise MedreviewError(f"No row of {source} is in that split. Use one of {listing(sorted(set(names)))}.")


def _items(table: Table, subset: str, in_split: set[int] | None) -> tuple[list[Item], list[SkippedRow]]:
    """`in_split` holds the rows to read, or is None for all."""
    src = table.require("src", "conversation", "dialogue")
    tgt = table.require("tgt", "reference", "reference_response", "reference summary")
    ids, subsets = cells(table, table.find("id")), cells(table, table.find("subset"), default=subset)

    def build(index: int) -> Item | None:
        if in_split is not None and index not in in_split:
            return None
        row = table.rows[index]
        text = input_of(row[src])["input"]
        if not text.strip():
            raise Unusable("The conversation is empty.")
        name = subsets[index].strip()
        return Item(
            **identify(text, row[tgt].strip(), name),
            source_id=ids[index].strip() or str(index),
            subset=name,
            input=text,
            reference=row[tgt],
            info={"index": index},
        )

    return read_items(table, build)


def exported_info(item: Item) -> dict[str, str]:
    """Under the names that medarc-eval gives them."""
    return {"conversation": item.input, "reference_response": item.reference}


TASK = Task(
    name="med_dialog",
    title="MedDialog: summarise a consultation",
    rubric=RUBRIC,
    load=load,
    labels=LABELS,
    options=MedDialogOptions,
    splits=tuple(SPLITS),
    default_judge="gpt-4o-mini",
    exported_info=exported_info,
)
