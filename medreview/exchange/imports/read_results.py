"""Results with a row an output: as medarc-eval and verifiers save them, and as we export them."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pydantic import ValidationError

from medreview.errors import MedreviewError, explain
from medreview.exchange.imports import saved_judges
from medreview.exchange.imports.imported_run import ImportedRun, new_run, task_with, writer_name
from medreview.exchange.imports.request import ImportRequest
from medreview.exchange.imports.saved_judges import Row
from medreview.exchange.imports.saved_runs import OWN, SavedRun
from medreview.models.base import Reply
from medreview.models.replies import read_reply
from medreview.priority import giving_way
from medreview.records import Item, Judgment, Message, Output, TaskSpec, output_id
from medreview.render import conversations
from medreview.tables.table import Table, fold
from medreview.tasks.base import cells, distinct_keys, identify
from medreview.tasks.catalogue import built_in
from medreview.tasks.messages import has_other_parts, read_messages
from medreview.text import count, listing

# The keys of `info` that an export adds to the item's own.
_ADDED_INFO = ("id", "subset", "conversation", "reference_response", "judge_feedback")
_INSTRUCTING = ("system", "developer")


def read_results(saved: SavedRun, request: ImportRequest, chosen: TaskSpec | None) -> ImportedRun:
    order = _order(saved.table)
    rows = []
    for index in giving_way(order):
        with _reading(saved, index):
            rows.append(_parsed(saved, index))
            saved_judges.entries(rows[-1])  # A row whose `info` is no object is refused here, by its number.
    first = rows[0]
    with _reading(saved, order[0]):
        if OWN in first:
            task, is_judged = _own_task(first, chosen), True
        else:
            task, is_judged = _task(rows, saved.task, chosen)
        imported = ImportedRun(new_run(request, task, saved.model or first.get("model"), 0))
    items: dict[object, Item] = {}
    rollouts: Counter[int] = Counter()
    for index, row in giving_way(zip(order, rows, strict=True)):
        with _reading(saved, index):
            item = _item(row, saved.task, imported.run.id, len(items))
            item = items.setdefault((row.get("example_id") or row.get("id") or index, item.key), item)
            rollout = rollouts[item.position]
            rollouts[item.position] += 1
            reply = _own_reply(row, task) if OWN in row else _reply(row, task)
            output = Output(
                id=output_id(item.run, item.position, rollout),
                run=item.run,
                item=item.position,
                rollout=rollout,
                model=row["model"] if OWN in row and not request.model else imported.run.writer.name,
                **reply,
            )
            imported.outputs.append(output)
            if OWN in row:
                imported.judgments += _own_judgments(imported, row, output)
            elif output.status == "ok" and is_judged:
                imported.judgments += saved_judges.judgments(imported, row, item, output, saved.judge)
    imported.items = distinct_keys(items.values())
    if len(models := {output.model for output in imported.outputs}) > 1:
        imported.run = imported.run.but(writer=imported.run.writer.but(name=writer_name(models)))
    imported.run = imported.run.but(items=len(items), rollouts=max(rollouts.values()))
    if OWN not in first:
        imported.notices += _about_rubric(imported, chosen)
        imported.notices += saved_judges.notices(imported, rows, saved.judge)
        imported.notices += _about_prompts(imported.items, rows)
    return imported


def _order(table: Table) -> list[int]:
    """The rows in the order to read them. Our own export is sorted back, since it may move rows to the top.

    It is sorted by item, and then by the output's id, which rises with the rollout.
    """
    if OWN not in table.columns:
        return list(range(len(table.rows)))
    items, ids = (cells(table, table.find(name)) for name in ("example_id", "item_id"))
    # Putting the shorter first sorts whole numbers by their value.
    return sorted(range(len(ids)), key=lambda row: (len(items[row]), items[row], len(ids[row]), ids[row]))


def _parsed(saved: SavedRun, index: int) -> Row:
    """A row with its nested values parsed and its keys blanked."""
    row: Row = {}
    for name, cell in saved.table.rows[index].items():
        text = saved.without_secrets(cell)
        nested = name in ("info", "metrics", OWN) and text.startswith("{")
        listed = name in ("prompt", "completion") and re.match(r"\[\s*[{\]]", text)
        row[name] = json.loads(text) if nested or listed else text
    reward = saved.table.number(index, "reward") if "reward" in row else None
    return row | {"info": row.get("info") or {}, "reward": reward}


@contextmanager
def _reading(saved: SavedRun, index: int) -> Iterator[None]:
    """Whatever goes wrong with a row names it."""
    table = saved.table
    try:
        yield
    except ValidationError as error:
        raise MedreviewError(
            f"{table.where(index)} is not a result ({explain(error)}) Export the run again."
        ) from error
    except (ValueError, TypeError, LookupError, AttributeError) as error:
        raise MedreviewError(
            f"{table.where(index)} does not have the shape of a result. Export the run again."
        ) from error


def _task(rows: list[Row], name: str, chosen: TaskSpec | None) -> tuple[TaskSpec, bool]:
    """The task, and whether the saved judges' scores can be read on its rubric."""
    if name == "med_dialog" or (not name and "conversation" in rows[0]["info"]):
        return chosen or task_with("med_dialog", built_in()["med_dialog"].rubric.dimensions), True
    if chosen:
        scored = set(map(fold, saved_judges.scored_names(rows)))
        judging, is_judged = chosen, any(fold(d.name) in scored for d in chosen.rubric.dimensions)
    elif dimensions := saved_judges.scored_dimensions(rows):
        judging, is_judged = task_with("imported", dimensions), True
    else:
        # With no judges, its explanations can still be judged and rated.
        judging, is_judged = task_with("med_halt", built_in()["med_halt"].rubric.dimensions), False
    # We did not prompt it, so its own grade stands.
    return judging.but(name=name or "imported", grader="imported"), is_judged


def _about_rubric(imported: ImportedRun, chosen: TaskSpec | None) -> Iterator[str]:
    task = imported.run.task
    if imported.judgments and task.grader and not chosen:
        low, high = task.rubric.dimensions[0].scale
        yield (
            f"The run does not say what its judges were asked. Their scores of "
            f"{listing(d.name for d in task.rubric.dimensions)} are taken to be from {low} to {high}, with "
            "higher better. For another scale, or for questions to rate by, choose a task."
        )
    elif task.grader and not chosen and task.name != "med_halt":
        yield (
            "The run comes with no rubric. It gets Med-HALT's, for explanations of a multiple-choice answer. "
            "For other outputs, choose a task (--task)."
        )


def _own_task(first: Row, chosen: TaskSpec | None) -> TaskSpec:
    exported = TaskSpec.model_validate_json(first[OWN]["task"])
    judging = chosen or task_with(
        exported.name, exported.rubric.dimensions, exported if exported.judge_prompt else None
    )
    ours, theirs = ({d.name: d.scale for d in task.rubric.dimensions} for task in (exported, judging))
    if ours != theirs and saved_judges.entries(first):
        raise MedreviewError(
            f"These results were judged on another rubric than that of {judging.name}. Leave the task out."
        )
    return exported.but(rubric=judging.rubric, judge_prompt=judging.judge_prompt)


def _listed(value: str | list[Row], role: str) -> list[Row]:
    return [{"role": role, "content": value}] if isinstance(value, str) else value


def _turns(value: Any, role: str) -> list[Row]:
    """Messages, each with its content as one text or None."""
    return [
        turn | {"content": "".join(part.get("text", "") for part in turn["content"])}
        if isinstance(turn.get("content"), list)
        else {"content": None} | turn
        for turn in _listed(value, role)
    ]


def _last_turn(row: Row) -> Row:
    turns = reversed(_turns(row["completion"], "assistant"))
    return next((turn for turn in turns if turn["role"] == "assistant"), {"content": None})


def _item(row: Row, task_name: str, run_id: str, position: int) -> Item:
    info, subset = row["info"], str(row["info"].get("subset") or "")
    prompt = [
        Message(role=turn["role"], content=turn["content"] or "") for turn in _turns(row["prompt"], "user")
    ]
    if OWN in row:
        text, reference = row["question"], row["answer"]
        messages = conversations.from_text(text)
        names = {name: row[OWN][name] for name in ("key", "dialogue")}
        kept = {name: value for name, value in info.items() if name not in _ADDED_INFO and value is not None}
    else:
        asked = next((message.content for message in reversed(prompt) if message.role == "user"), "")
        stated = info.get("conversation") if isinstance(info.get("conversation"), str) else ""
        text = stated or row.get("question") or asked
        # Where the task is known to ask one question, the turns before it are worked examples.
        opening, later = ([], []) if stated or task_name in built_in() else _before_reply(row)
        reference = info.get("reference_response") or row.get("answer", "")
        text = conversations.as_text(opening) if _has_several_turns(opening) else text
        names = identify(text, reference.strip(), subset)
        messages = opening + later if _has_several_turns(opening + later) else []
        if messages and later:
            # Each rollout went its own way, and so is an item. Those with one opening stay one dialogue.
            text = conversations.as_text(messages)
            names["key"] = identify(text, reference.strip(), subset)["key"]
        kept = {"index": info["index"]} if isinstance(info.get("index"), int) else {}
    source_ids = (info.get("id"), row.get("example_id"), row.get("id"), position)
    return Item(
        **names,
        run=run_id,
        position=position,
        source_id=next(str(given) for given in source_ids if given not in (None, "")),
        subset=subset,
        input=text,
        messages=messages,
        reference=reference,
        prompt=prompt,
        info=kept,
    )


def _before_reply(row: Row) -> tuple[list[Message], list[Message]]:
    """The messages of the prompt, and those of the completion that came before the model's last."""
    prompt, completion = (
        [{"content": None} | turn for turn in _listed(row[name], role)]
        for name, role in (("prompt", "user"), ("completion", "assistant"))
    )
    last = max((at for at, turn in enumerate(completion) if turn["role"] == "assistant"), default=0)
    return read_messages(prompt), read_messages(completion[:last])


def _has_several_turns(messages: list[Message]) -> bool:
    return sum(message.role not in _INSTRUCTING for message in messages) > 1


def _about_prompts(items: list[Item], rows: list[Row]) -> Iterator[str]:
    """What the model was given, and judges and clinicians will not be shown."""
    instructions = {
        tuple(message.content for message in item.prompt or [] if message.role in _INSTRUCTING)
        for item in items
        if not item.messages
    }
    if len(instructions) > 1:
        yield "The system message differs between items. Judges and clinicians see the question without it."
    if partial := sum(any(map(has_other_parts, _listed(row["prompt"], "user"))) for row in rows):
        yield f"Images and other parts that are not text are left out of {count(partial, 'prompt')}."


def _reply(row: Row, task: TaskSpec) -> Row:
    last = _last_turn(row)
    if row.get("error") and not last["content"]:
        return Reply("failed", error=row["error"][: saved_judges.LONGEST_ERROR])._asdict()
    finish = "length" if row.get("is_truncated") == "true" else "stop"
    marks = ["source_reward", "reward"] if task.grader else ["source_reward"]
    grade = {} if row["reward"] is None else dict.fromkeys(marks, row["reward"])
    reply = read_reply(last["content"], last.get("reasoning_content") or "", finish)
    return reply._asdict() | {"grade": grade}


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


def _own_judgments(imported: ImportedRun, row: Row, output: Output) -> Iterator[Judgment]:
    scales = {dimension.name: dimension.scale for dimension in imported.run.task.rubric.dimensions}
    for entry in saved_judges.entries(row):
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
