"""The calls that a run still has to make."""

from dataclasses import dataclass, field
from typing import NamedTuple

from medreview.analysis.summary import usage_of
from medreview.models.base import combined_usage
from medreview.records import Item, Judgment, ModelSpec, Output, Run
from medreview.store import score_queries
from medreview.store.database import Database


class ToWrite(NamedTuple):
    item: Item
    rollout: int
    # What an earlier try stored, which this call replaces.
    earlier: Output | None = None


class ToJudge(NamedTuple):
    item: Item
    output: Output
    earlier: Judgment | None = None

    def to_store(self, judgment: Judgment) -> Judgment:
        """The fuller of this judgment and the earlier one, with the cost of both."""
        if self.earlier is None:
            return judgment
        fuller = self.earlier if len(self.earlier.scores) > len(judgment.scores) else judgment
        return fuller.but(**combined_usage(self.earlier, judgment))


@dataclass
class Backlog:
    to_write: list[ToWrite]
    # By judge's id, as is `done`.
    to_judge: dict[str, list[ToJudge]]
    # What is stored already: calls that need no repeating (the writer's under None), and their cost.
    done: dict[str | None, int] = field(default_factory=dict)
    # The outputs that each judge is to score, done or not, if all that are still to be written turn out well.
    judgeable: int = 0
    spent: float = 0

    def take_first(self, judgment: Judgment, spec: ModelSpec) -> Judgment:
        """A judge's first call has been made already, as its check. Returns what to store of it."""
        call = self.to_judge[judgment.judge].pop(0)
        self.done[judgment.judge] += 1
        self.spent += spec.cost_of(judgment) or 0
        return call.to_store(judgment)


def of_new_run(run: Run, items: list[Item]) -> Backlog:
    to_write = [ToWrite(item, rollout) for item in items for rollout in range(run.rollouts)]
    return Backlog(to_write, {judge.id: [] for judge in run.judges}, judgeable=len(to_write))


def of_stored_run(
    db: Database, run: Run, judge_ids: list[str], *, generate: bool, unanswered: bool = False
) -> Backlog:
    """What these judges have not scored in full and, if it is to `generate`, what the model has yet to write.

    An empty, cut-off or refused output is the model's result. It is written again only with `unanswered`,
    since asking until there is an answer flatters the model.

    Calls that were tried before come last, or a few that always fail would pause the run at each resume.
    """
    items = db.find(Item, "position", run=run.id)
    outputs = db.find(Output, "item, rollout", run=run.id)
    backlog = Backlog(
        [], {}, spent=sum(use.cost or 0 for use in usage_of(run, score_queries.tallies(db, run.id)))
    )
    if generate:
        written = {(output.item, output.rollout) for output in outputs}
        missing = [c for c in of_new_run(run, items).to_write if (c.item.position, c.rollout) not in written]
        again = [o for o in outputs if o.status == "failed" or (unanswered and o.status != "ok")]
        backlog.to_write = missing + [ToWrite(items[o.item], o.rollout, o) for o in again]
        backlog.done[None] = len(outputs) - len(again)
    _add_judging(db, backlog, run.id, judge_ids, items, outputs)
    return backlog


def of_some_outputs(db: Database, run: Run, judge_ids: list[str], output_ids: list[str]) -> Backlog:
    """What these judges have not scored in full, among these outputs alone."""
    outputs = db.find(Output, "item, rollout", run=run.id, id=output_ids)
    items = db.find(Item, run=run.id, position=sorted({output.item for output in outputs}))
    backlog = Backlog([], {})
    _add_judging(db, backlog, run.id, judge_ids, items, outputs)
    return backlog


def of_copies(db: Database, judge_ids: list[str], items: list[Item], copies: list[Output]) -> Backlog:
    """The same for a probe's copies, which belong to no run."""
    backlog = Backlog([], {})
    _add_judging(db, backlog, "", judge_ids, items, copies)
    return backlog


def _add_judging(
    db: Database,
    backlog: Backlog,
    run_id: str,
    judge_ids: list[str],
    items: list[Item],
    outputs: list[Output],
) -> None:
    item_at = {item.position: item for item in items}
    judgeable = [output for output in outputs if output.status == "ok" and output.text]
    backlog.judgeable = len(judgeable) + len(backlog.to_write)
    for judge in judge_ids:
        scored = score_queries.scored_in_full(db, run_id, judge)
        left = [output for output in judgeable if output.id not in scored]
        earlier = {j.output: j for j in db.find(Judgment, judge=judge, output=[output.id for output in left])}
        left.sort(key=lambda output: output.id in earlier)
        backlog.to_judge[judge] = [ToJudge(item_at[o.item], o, earlier.get(o.id)) for o in left]
        backlog.done[judge] = len(judgeable) - len(left)
