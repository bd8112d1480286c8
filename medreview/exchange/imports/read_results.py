"""Results with a row an output: as medarc-eval and verifiers save them, and as we export them."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pydantic import ValidationError

from medreview.errors import MedreviewError, explain
from medreview.exchange.imports.imported_run import ImportedRun, new_run, task_with, writer_name
from medreview.exchange.imports.request import ImportRequest
from medreview.exchange.imports.saved_runs import OWN, Saved
from medreview.judging.judge import to_judgment
from medreview.models.base import Reply
from medreview.models.replies import read_reply
from medreview.records import PANEL, TUNED, Item, Judgment, Message, Output, TaskSpec, output_id
from medreview.tables.table import Table
from medreview.tasks.base import cells, distinct_keys, identify
from medreview.tasks.catalogue import built_in

Row = dict[str, Any]

_LONGEST_ERROR = 600
# The keys of `info` that an export adds to the item's own.
_ADDED_INFO = ("id", "subset", "conversation", "reference_response", "judge_feedback")


def read_results(saved: Saved, request: ImportRequest, chosen: TaskSpec | None) -> ImportedRun:
    order = _order(saved.table)
    with _reading(saved, order[0]) as first:
        task = _own_task(first, chosen) if OWN in first else _task(first, saved.task, chosen)
        imported = ImportedRun(new_run(request, task, saved.model or first.get("model"), 0))
    items: dict[object, Item] = {}
    rollouts: Counter[int] = Counter()
    for index in order:
        with _reading(saved, index) as row:
            item = _item(row, imported.run.id, len(items))
            item = items.setdefault((row.get("example_id") or row.get("id") or index, item.key), item)
            rollout = rollouts[item.position]
            rollouts[item.position] += 1
            output = Output(
                id=output_id(item.run, item.position, rollout),
                run=item.run,
                item=item.position,
                rollout=rollout,
                model=row["model"] if OWN in row and not request.model else imported.run.writer.name,
                **(_own_reply if OWN in row else _reply)(row, task),
            )
            imported.outputs.append(output)
            if OWN in row:
                imported.judgments += _own_judgments(imported, row, output)
            elif output.status == "ok" and not task.grader:
                imported.judgments += _judgments(imported, row, item, output, saved.judge)
    imported.items = distinct_keys(items.values())
    if len(models := {output.model for output in imported.outputs}) > 1:
        imported.run = imported.run.but(writer=imported.run.writer.but(name=writer_name(models)))
    imported.run = imported.run.but(items=len(items), rollouts=max(rollouts.values()))
    return imported


def _order(table: Table) -> list[int]:
    """Our own export may put some rows first. Within an item, its ids rise with the rollout."""
    if OWN not in table.columns:
        return list(range(len(table.rows)))
    items, ids = (cells(table, table.find(name)) for name in ("example_id", "item_id"))
    # Putting the shorter first sorts whole numbers by their value.
    return sorted(range(len(ids)), key=lambda row: (len(items[row]), items[row], len(ids[row]), ids[row]))


@contextmanager
def _reading(saved: Saved, index: int) -> Iterator[Row]:
    """A row with its nested values parsed and its keys blanked. Whatever goes wrong with it names it."""
    table = saved.table
    try:
        row: Row = {}
        for name, cell in table.rows[index].items():
            text = saved.without_secrets(cell)
            nested = name in ("info", "metrics", OWN) and text.startswith("{")
            listed = name in ("prompt", "completion") and re.match(r"\[\s*[{\]]", text)
            row[name] = json.loads(text) if nested or listed else text
        reward = table.number(index, "reward") if "reward" in row else None
        yield row | {"info": row.get("info") or {}, "reward": reward}
    except ValidationError as error:
        raise MedreviewError(
            f"{table.where(index)} is not a result ({explain(error)}) Export the run again."
        ) from error
    except (ValueError, TypeError, LookupError, AttributeError) as error:
        raise MedreviewError(
            f"{table.where(index)} does not have the shape of a result. Export the run again."
        ) from error


def _task(first: Row, name: str, chosen: TaskSpec | None) -> TaskSpec:
    if name == "med_dialog" or (not name and "conversation" in first["info"]):
        return chosen or task_with("med_dialog", built_in()["med_dialog"].rubric.dimensions)
    # We did not prompt it, so its own grade stands. Its explanations can still be judged and rated.
    judging = chosen or task_with("med_halt", built_in()["med_halt"].rubric.dimensions)
    return judging.but(name=name or "imported", grader="imported")


def _own_task(first: Row, chosen: TaskSpec | None) -> TaskSpec:
    exported = TaskSpec.model_validate_json(first[OWN]["task"])
    judging = chosen or task_with(
        exported.name, exported.rubric.dimensions, exported if exported.judge_prompt else None
    )
    ours, theirs = ({d.name: d.scale for d in task.rubric.dimensions} for task in (exported, judging))
    if ours != theirs and _verdicts(first):
        raise MedreviewError(
            f"These results were judged on another rubric than that of {judging.name}. Leave the task out."
        )
    return exported.but(rubric=judging.rubric, judge_prompt=judging.judge_prompt)


def _turns(value: Any, role: str) -> list[Row]:
    """Messages, each with its content as one text or None."""
    turns: list[Row] = [{"role": role, "content": value}] if isinstance(value, str) else value
    return [
        turn | {"content": "".join(part.get("text", "") for part in turn["content"])}
        if isinstance(turn.get("content"), list)
        else {"content": None} | turn
        for turn in turns
    ]


def _last_turn(row: Row) -> Row:
    turns = reversed(_turns(row["completion"], "assistant"))
    return next((turn for turn in turns if turn["role"] == "assistant"), {"content": None})


def _item(row: Row, run_id: str, position: int) -> Item:
    info, subset = row["info"], str(row["info"].get("subset") or "")
    prompt = [
        Message(role=turn["role"], content=turn["content"] or "") for turn in _turns(row["prompt"], "user")
    ]
    if OWN in row:
        text, reference = row["question"], row["answer"]
        names = {name: row[OWN][name] for name in ("key", "dialogue")}
        kept = {name: value for name, value in info.items() if name not in _ADDED_INFO and value is not None}
    else:
        asked = next((message.content for message in reversed(prompt) if message.role == "user"), "")
        text = info.get("conversation") or row.get("question") or asked
        reference = info.get("reference_response") or row.get("answer", "")
        names = identify(text, reference.strip(), subset)
        kept = {"index": info["index"]} if isinstance(info.get("index"), int) else {}
    source_ids = (info.get("id"), row.get("example_id"), row.get("id"), position)
    return Item(
        **names,
        run=run_id,
        position=position,
        source_id=next(str(given) for given in source_ids if given not in (None, "")),
        subset=subset,
        input=text,
        reference=reference,
        prompt=prompt,
        info=kept,
    )


def _reply(row: Row, task: TaskSpec) -> Row:
    last = _last_turn(row)
    if row.get("error") and not last["content"]:
        return Reply("failed", error=row["error"][:_LONGEST_ERROR])._asdict()
    finish = "length" if row.get("is_truncated") == "true" else "stop"
    marks = ["source_reward", "reward"] if task.grader else ["source_reward"]
    grade = {} if row["reward"] is None else dict.fromkeys(marks, row["reward"])
    return read_reply(last["content"], last.get("reasoning_content") or "", finish)._asdict() | {
        "grade": grade
    }


def _own_reply(row: Row, task: TaskSpec) -> Row:
    grade = {name: mark for name, mark in row["metrics"].items() if mark is not None}
    if not task.grader:  # The reward is then derived from the judges, and must follow any that are added.
        grade.pop("reward", None)
    return {
        "status": row["status"],
        "text": _last_turn(row)["content"] or "",
        "thinking": row["thinking"],
        "error": row["error"] or None,
        "grade": grade,
        "answer": row[OWN]["answer"] or None,
    }


def _verdicts(row: Row) -> list[Row]:
    """Each judge's entry. The older form has one judge, and no name for it."""
    rounds = row["info"].get("judge_feedback") or [{"judges": []}]
    # Rollouts that shared one `info` carry each other's feedback too. The reward tells which is whose.
    feedback = next(
        (attempt for attempt in reversed(rounds) if attempt.get("score") == row["reward"]), rounds[-1]
    )
    return list(feedback["judges"]) if "judges" in feedback else [{"raw": feedback.get("raw_judge")}]


def _judgments(
    imported: ImportedRun, row: Row, item: Item, output: Output, unnamed: str
) -> Iterator[Judgment]:
    """The stored scores count an unreadable reply as 0, so the raw replies are read again."""
    names = Counter([PANEL, TUNED])
    for entry in _verdicts(row):
        name = str(entry.get("model") or unnamed or "judge")
        names[name] += 1
        raw = None if entry.get("raw") == "None" else entry.get("raw")
        failed = not raw and entry.get("error")
        reply = Reply("failed", error=str(entry["error"])[:_LONGEST_ERROR]) if failed else read_reply(raw)
        judge = imported.judge_id(name if names[name] == 1 else f"{name} ({names[name]})")
        yield to_judgment(reply, judge, imported.run.task.rubric, item, output)


def _own_judgments(imported: ImportedRun, row: Row, output: Output) -> Iterator[Judgment]:
    scales = {dimension.name: dimension.scale for dimension in imported.run.task.rubric.dimensions}
    for entry in _verdicts(row):
        judge = imported.judge_id(entry["model"])
        if entry.get("taught"):
            imported.taught.add((judge, output.id))
        if not entry["status"]:
            continue  # This judge was never asked.
        given = entry["scores"].items()
        scores = {name: cell["score"] for name, cell in given if cell["score"] is not None}
        if not all(scales[name][0] <= score <= scales[name][1] for name, score in scores.items()):
            raise ValueError("a score is off its scale")
        yield Judgment(
            run=output.run,
            output=output.id,
            judge=judge,
            status=entry["status"],
            scores=scores,
            explanations={name: cell["explanation"] for name, cell in given if cell["explanation"]},
            raw=entry["raw"] or None,
            error=entry["error"] or None,
        )
