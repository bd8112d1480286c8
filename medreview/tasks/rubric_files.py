"""A rubric as TOML: the `guidance` and `dimensions` of a task file, alone or within one."""

from pathlib import Path

import tomlkit

from medreview.errors import plain_errors
from medreview.records import Rubric
from medreview.tables.toml_files import read_toml
from medreview.tasks import catalogue, own


def read_rubric(path: Path) -> Rubric:
    fields = read_toml(path)
    if "name" in fields:
        return catalogue.judging_defined(own.define(fields, path.name)).rubric
    with plain_errors(f"{path.name} needs mending"):
        return Rubric.model_validate(fields)


def as_toml(rubric: Rubric) -> str:
    """Blank fields are written too, as a form to fill in."""
    dimensions = tomlkit.aot()
    for dimension in rubric.dimensions:
        table = tomlkit.table()
        table.update(name=dimension.name, question=dimension.question, scale=list(dimension.scale))
        table.update(continuous=dimension.continuous, higher_is_better=dimension.higher_is_better)
        if dimension.unsafe_at is None:
            table.add(tomlkit.comment(f"unsafe_at = {dimension.worst}"))
        else:
            table["unsafe_at"] = dimension.unsafe_at
        if dimension.anchors:
            table["anchors"] = {str(point): text for point, text in sorted(dimension.anchors.items())}
        else:
            table.add(tomlkit.comment(f'anchors = {{ {dimension.worst} = "What this point means" }}'))
        dimensions.append(table)
    return tomlkit.dumps({"guidance": rubric.guidance, "dimensions": dimensions})
