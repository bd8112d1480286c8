"""A table of outputs that were made elsewhere, to be judged and rated here."""

from collections import defaultdict

from medreview.errors import MedreviewError
from medreview.exchange.imports.imported_run import ImportedRun, new_run
from medreview.exchange.imports.request import ImportRequest
from medreview.models.replies import read_reply
from medreview.priority import giving_way
from medreview.records import Item, Output, Run, TaskSpec, output_id
from medreview.tables.table import Table
from medreview.tasks.base import distinct_keys, identify
from medreview.tasks.messages import input_of
from medreview.text import listing

OUTPUT_ROLES = ("item_id", "input", "output", "reference", "group", "subset", "model")
_MOST_MODELS = 50

# A row's index in the table, and its cells by role.
_OutputRow = tuple[int, dict[str, str]]


def read_outputs(
    table: Table, roles: dict[str, str], request: ImportRequest, task: TaskSpec
) -> list[ImportedRun]:
    """A run for each model."""
    if "input" not in roles:
        raise MedreviewError(
            f"Say which column of {table.name} is the input (--column input=NAME). "
            f"Its columns are: {listing(table.columns)}."
        )
    by_model = defaultdict[str, list[_OutputRow]](list)
    for index, row in giving_way(enumerate(table.rows)):
        cells = {role: row[roles[role]] if role in roles else "" for role in OUTPUT_ROLES}
        if not cells["input"].strip():
            raise MedreviewError(
                f"{table.where(index, roles['input'])} is empty. Fill it in, or delete the row."
            )
        by_model[request.model or cells["model"].strip()].append((index, cells))
    if len(by_model) > _MOST_MODELS:
        raise MedreviewError(
            f"The column {roles['model']} names over {_MOST_MODELS} models. Is it the right column?"
        )
    return [_imported_run(new_run(request, task, model, len(rows)), rows) for model, rows in by_model.items()]


def _imported_run(run: Run, rows: list[_OutputRow]) -> ImportedRun:
    items, outputs = [], []
    for position, (index, cells) in giving_way(enumerate(rows)):
        subset = cells["subset"].strip()
        given = input_of(cells["input"])
        names = identify(given["input"], cells["reference"].strip(), subset)
        items.append(
            Item(
                run=run.id,
                position=position,
                key=names["key"],
                dialogue=cells["group"].strip() or names["dialogue"],
                source_id=cells["item_id"].strip() or str(index),
                subset=subset,
                **given,
                reference=cells["reference"],
                prompt=[],
                info={"index": index},
            )
        )
        reply = read_reply(cells["output"])._asdict()
        outputs.append(
            Output(
                id=output_id(run.id, position, 0), run=run.id, item=position, model=run.writer.name, **reply
            )
        )
    return ImportedRun(run, distinct_keys(items), outputs)
