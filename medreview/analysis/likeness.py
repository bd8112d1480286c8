"""How two runs differ other than in their model. What an import does not know is no difference."""

from medreview.analysis.evidence import shared_judges
from medreview.records import Rubric, Run
from medreview.text import count


def unlike(first: Run, second: Run) -> list[str]:
    shared = shared_judges([first, second], panel_only=True)
    differs = {
        "judges": not len(shared) == len(first.panel) == len(second.panel),
        "source of the reward": (first.task.grader is None) != (second.task.grader is None),
        "rubric": _rubrics_differ(first, second),
    }
    if _knows_prompt(first) and _knows_prompt(second):
        differs["prompt"] = _prompt(first) != _prompt(second)
    if _knows_settings(first) and _knows_settings(second):
        differs["task settings"] = _settings(first) != _settings(second)
    return [facet for facet, is_different in differs.items() if is_different]


def is_prompt_unknown(first: Run, second: Run) -> bool:
    return not (_knows_prompt(first) and _knows_prompt(second))


def namesakes(first: Run, second: Run) -> list[str]:
    """Names that both panels have, for judges whose recipes differ."""
    shared = shared_judges([first, second], panel_only=True)
    in_second = {judge.name for judge in second.panel}
    return [judge.name for judge in first.panel if judge.name in in_second and judge.name not in shared]


def pairing_cautions(paired_by_id: int, unpaired_ids: int, other_references: int) -> list[str]:
    """Each is a number of items, as in a `Pairing`."""
    cautions = []
    if unpaired_ids:
        cautions.append(
            f"Not paired: {count(unpaired_ids, 'item')} with an id that both runs have, but no input to show "
            "that it is the same item. Unrelated files are often numbered alike. If the ids do mean the "
            "same, tick “The same id means the same item” on the Compare page, or add --same-ids "
            "(same_ids=True in Python)."
        )
    if paired_by_id:
        cautions.append(
            f"Paired by id alone, as asked: {count(paired_by_id, 'item')}. No input confirms the pairs."
        )
    if other_references:
        cautions.append(
            f"On {count(other_references, 'shared item')} the references differ, or only one run has one. "
            "Whoever scored against a reference may have scored differently for that."
        )
    return cautions


def _is_imported(run: Run) -> bool:
    return run.writer.kind == "imported"


def _knows_prompt(run: Run) -> bool:
    """An import may have its task's template, but nothing shows that the model was given that."""
    return not _is_imported(run)


def _prompt(run: Run) -> object:
    return run.task.preamble, run.task.prompt, run.task.options.get("template")


def _knows_settings(run: Run) -> bool:
    return not _is_imported(run) or bool(run.task.options)


def _settings(run: Run) -> object:
    return {name: value for name, value in run.task.options.items() if name != "template"}


def _rubrics_differ(first: Run, second: Run) -> bool:
    if _knows_wording(first) and _knows_wording(second):
        return not first.task.rubric.asks_the_same_as(second.task.rubric)
    return _scales(first.task.rubric) != _scales(second.task.rubric)


def _knows_wording(run: Run) -> bool:
    return not _is_imported(run) or any(dimension.question for dimension in run.task.rubric.dimensions)


def _scales(rubric: Rubric) -> object:
    return {key: (dimension.scale, dimension.higher_is_better) for key, dimension in rubric.by_key.items()}
