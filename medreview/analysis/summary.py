"""How a run did, according to its judges or its answer key."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

import numpy as np

from medreview.analysis.shortfalls import troubles
from medreview.records import Figure, ModelSpec, Record, Run, RunStatus, SkippedRow
from medreview.scoring.matrix import (
    Revision,
    ScoreMatrix,
    Texts,
    judge_rewards,
    matrices_at,
    matrix_of,
    revisions_of,
)
from medreview.stats.arrays import BoolArray, FloatArray, present
from medreview.stats.means import clustered_means
from medreview.store import rating_queries, run_queries, score_queries
from medreview.store.caching import Recent
from medreview.store.database import Database
from medreview.store.score_queries import Tally
from medreview.tasks.base import SAMPLE_SOURCE
from medreview.tasks.catalogue import grader_of

TITLES = {
    "reward": "Reward",
    "reward_with_failures": "Reward with unanswered outputs at the lowest score",
    "reward_undisputed": "Reward without disputed items",
    "source_reward": "Reward in the imported file",
}
_MOST_GROUPS = 40
_SKIPPED_SHOWN = 20
_BINS = 10
# Bounds the memory that a long list of runs takes.
_RUNS_A_READ = 20


class Summary(Record):
    run: str
    name: str
    created: datetime
    status: RunStatus
    reason: str | None
    task: str
    model: str
    # The judges that the reward rests on.
    panel: list[str]
    outputs: int
    # What "scored" is a share of. It includes the outputs that a stopped run has yet to write.
    planned: int
    scored: int
    statuses: dict[str, int]
    ratings: int
    metrics: dict[str, Figure]
    dimensions: dict[str, Figure]
    skipped_rows: int
    first_skipped: list[SkippedRow]
    cautions: list[str]


class Part(Record):
    """The scores of one judge, or of one subset of the outputs."""

    reward: Figure
    dimensions: dict[str, Figure]


class Usage(Record):
    spec: ModelSpec
    role: str
    calls: int
    input_tokens: int
    output_tokens: int
    # Calls for which the endpoint gave no token counts.
    unmetered: int
    cost: float | None

    @property
    def adjustments(self) -> list[str]:
        """What the endpoint refused, and what was done about it."""
        return [
            f"{self.spec.name} refused {name}, which was {f'sent as {instead}' if instead else 'left out'}."
            for name, instead in self.spec.adjustments.items()
        ]


class Detail(Record):
    summary: Summary
    settings: Run
    titles: dict[str, str]
    judges: dict[str, Part]
    breakdowns: dict[str, dict[str, Part]]
    # How many outputs have a reward in each tenth of 0 to 1.
    histogram: list[int]
    usage: list[Usage]
    # Stored calls that resuming would make again, and outputs that it would write again only if asked to.
    retriable: int
    unanswered: int

    @property
    def addresses(self) -> list[str]:
        return sorted({use.spec.base_url for use in self.usage if use.spec.base_url})


class Figures(NamedTuple):
    # How many of the outputs have a reward.
    scored: int
    metrics: dict[str, Figure]
    dimensions: dict[str, Figure]


def summarise(db: Database, run: Run, *, quote_errors: bool = True) -> Summary:
    return summaries(db, [run], quote_errors=quote_errors)[0]


def summaries(
    db: Database, runs: list[Run], *, quote_errors: bool = True, with_dimensions: bool = True
) -> list[Summary]:
    """A provider's error may quote a dialogue, so what is to be published does not `quote_errors`."""
    run_ids = [run.id for run in runs]
    disputed = rating_queries.disputed_items(db, run_ids)
    figures = _recent.of(
        [(revision, tuple(disputed[revision.run.id]), with_dimensions) for revision in revisions_of(db, runs)]
    )
    tallies, ratings = score_queries.tallies_of(db, *run_ids), rating_queries.rated_counts(db)
    return [
        _summary(run, of_run, tallies[run.id], ratings.get(run.id, 0), quote_errors)
        for run, of_run in zip(runs, figures, strict=True)
    ]


def _summary(run: Run, figures: Figures, tallies: list[Tally], ratings: int, quote_errors: bool) -> Summary:
    statuses = {tally.status: tally.calls for tally in tallies if tally.judge is None}
    written = sum(statuses.values())
    return Summary(
        run=run.id,
        name=run.title,
        created=run.created,
        status=run.status,
        reason=run.reason,
        task=run.task.name,
        model=run.writer.name,
        panel=[judge.name for judge in run.panel],
        outputs=written,
        # The items of an import need not all have as many outputs as each other.
        planned=written if run.writer.kind == "imported" else max(run.items * run.rollouts, written),
        scored=figures.scored,
        statuses=statuses,
        ratings=ratings,
        metrics=figures.metrics,
        dimensions=figures.dimensions,
        skipped_rows=len(run.skipped),
        first_skipped=run.skipped[:_SKIPPED_SHOWN],
        cautions=_cautions(run, tallies, quote_errors),
    )


def without_quotes(db: Database, summary: Summary) -> Summary:
    """Leaves out providers' errors and the reasons for skipping rows, since either may quote a dialogue."""
    run = run_queries.get_run(db, summary.run)
    cautions = _cautions(run, score_queries.tallies(db, run.id), quote_errors=False)
    return summary.but(reason=None, first_skipped=[], cautions=cautions)


def count_scored(db: Database, run: Run) -> int:
    return int(present(matrix_of(db, run).rewards).sum())


def _figures(wanted: list[tuple[Revision, tuple[int, ...], bool]]) -> list[Figures]:
    """Each is a run, its disputed items, and whether its dimensions' means are wanted."""
    figures = []
    for start in range(0, len(wanted), _RUNS_A_READ):
        revisions, disputed, with_dimensions = zip(*wanted[start : start + _RUNS_A_READ], strict=True)
        figures += list(map(figures_of, matrices_at(list(revisions)), disputed, with_dimensions))
    return figures


# Figures are small, so far more of them are kept than of matrices.
_recent = Recent(_figures, most=256)


def figures_of(matrix: ScoreMatrix, disputed: Sequence[int], with_dimensions: bool = True) -> Figures:
    run, rubric = matrix.run, matrix.run.task.rubric
    columns = {"reward": matrix.rewards} | matrix.marks
    unfinished = (matrix.status != "ok") & (matrix.status != "failed")
    if unfinished.any() and not run.task.grader and run.panel:
        lowest = judge_rewards(np.array([float(d.worst) for d in rubric.dimensions]), rubric)
        columns["reward_with_failures"] = np.where(unfinished, lowest, matrix.rewards)
    if disputed:
        columns["reward_undisputed"] = np.where(np.isin(matrix.items, disputed), np.nan, matrix.rewards)
    metrics = clustered_means(columns, matrix.groups)
    if task := grader_of(run.task):
        metrics |= task.figures(run.task, matrix.marks, matrix.groups)
    return Figures(
        int(present(matrix.rewards).sum()),
        {name: metrics[name] for name in metric_titles(run) if name in metrics} | metrics,
        _dimensions(matrix, matrix.means, np.ones(len(matrix.ids), bool)) if with_dimensions else {},
    )


def detail(db: Database, run: Run) -> Detail:
    matrix, task = matrix_of(db, run), grader_of(run.task)
    everything = np.ones(len(matrix.ids), bool)
    labels = (
        {task.breakdowns[name]: matrix.facts[name] for name in matrix.facts} if task and matrix.facts else {}
    )
    tenths = np.floor(matrix.rewards[present(matrix.rewards)] * _BINS + 1e-9).clip(0, _BINS - 1)
    tallies = score_queries.tallies(db, run.id)
    called = [judge.name for judge in run.panel if not judge.is_imported]
    unscored = sum(tally.calls for tally in tallies if tally.judge in called and tally.status != "ok")
    written = Counter(
        {t.status: t.calls for t in tallies if t.judge is None and run.writer.kind != "imported"}
    )
    return Detail(
        summary=summarise(db, run),
        settings=run,
        titles=metric_titles(run),
        judges={
            judge.name: _part(matrix, matrix.judge_rewards[:, index], matrix.scores[:, index], everything)
            for index, judge in enumerate(run.judges)
        },
        breakdowns={
            title: parts
            for title, values in (labels or {"Subset": matrix.subsets}).items()
            if (parts := _by(matrix, values))
        },
        histogram=np.bincount(tenths.astype(int), minlength=_BINS).tolist(),
        retriable=unscored + written["failed"],
        unanswered=written.total() - written["ok"] - written["failed"],
        usage=usage_of(run, tallies),
    )


def usage_of(run: Run, tallies: list[Tally]) -> list[Usage]:
    """The calls, tokens and cost of the model, then of each judge."""
    return [
        _usage(run.writer, None, tallies),
        *(_usage(judge.spec, judge.name, tallies) for judge in run.judges),
    ]


def metric_titles(run: Run) -> dict[str, str]:
    task = grader_of(run.task)
    return {"reward": ""} | dict(task.marks(run.task) if task else {}) | TITLES


def _dimensions(matrix: ScoreMatrix, scores: FloatArray, rows: BoolArray) -> dict[str, Figure]:
    columns = {d.name: scores[rows, index] for index, d in enumerate(matrix.run.task.rubric.dimensions)}
    on_scale = [d.name for d in matrix.run.task.rubric.dimensions if not d.is_yes_or_no]
    return clustered_means(columns, matrix.groups[rows], on_scale=on_scale)


def _part(matrix: ScoreMatrix, rewards: FloatArray, scores: FloatArray, rows: BoolArray) -> Part:
    reward = clustered_means({"reward": rewards[rows]}, matrix.groups[rows])["reward"]
    return Part(reward=reward, dimensions=_dimensions(matrix, scores, rows))


def _by(matrix: ScoreMatrix, labels: Texts) -> dict[str, Part]:
    commonest = sorted(label for label, _ in Counter(labels.tolist()).most_common(_MOST_GROUPS))
    if not any(commonest):
        return {}
    parts = {label or "(none)": labels == label for label in commonest}
    if (rest := ~np.any(list(parts.values()), axis=0)).any():
        parts["(all others)"] = rest
    return {label: _part(matrix, matrix.rewards, matrix.means, rows) for label, rows in parts.items()}


def _usage(spec: ModelSpec, judge: str | None, tallies: list[Tally]) -> Usage:
    tallies = [tally for tally in tallies if tally.judge == judge]
    costs = [tally.stated_cost for tally in tallies if tally.stated_cost is not None]
    if spec.price:
        read = sum(tally.unstated_input_tokens for tally in tallies)
        written = sum(tally.unstated_output_tokens for tally in tallies)
        costs.append(spec.price.cost(read, written))
    return Usage(
        spec=spec,
        role="model" if judge is None else "judge",
        calls=sum(tally.calls for tally in tallies),
        input_tokens=sum(tally.input_tokens for tally in tallies),
        output_tokens=sum(tally.output_tokens for tally in tallies),
        unmetered=sum(tally.unmetered for tally in tallies),
        cost=sum(costs) if costs else None,
    )


def _cautions(run: Run, tallies: list[Tally], quote_errors: bool) -> list[str]:
    written = sum(tally.calls for tally in tallies if tally.judge is None)
    cautions = []
    if run.status != "finished" and written < (planned := run.items * run.rollouts):
        cautions.append(f"Only {written:,} of the {planned:,} planned outputs have been written.")
    if run.may_be_misread:
        cautions.append(
            "An earlier release read this run's replies, and may have taken a model's thinking for its "
            f"answer. Check with “Read the replies again” at the foot of the run's page, "
            f"or: medreview reread {run.id}"
        )
    cautions += troubles(run, tallies, quote_errors=quote_errors)
    if asked_again := sum(tally.asked_again for tally in tallies):
        cautions.append(
            f"For {asked_again:,} of {written:,} outputs the model gave no answer at first and was "
            "asked again, which may flatter it."
        )
    for spec in (run.writer, *(judge.spec for judge in run.judges)):
        if spec.clipped_at:
            cautions.append(
                f"The server of {spec.name} seems to have cut long prompts to {spec.clipped_at:,} tokens, "
                "so the model missed their start, instructions included. Raise the server's context length "
                "(for Ollama, OLLAMA_CONTEXT_LENGTH), and launch again."
            )
    if (task := grader_of(run.task)) and (caution := task.caution(run.task)):
        cautions.append(caution)
    if not run.panel and not run.task.grader:
        cautions.append("This run has no judges on its panel, so it has no reward. Add judges to score it.")
    if any(judge.spec.kind == "baseline" for judge in run.panel):
        cautions.append("Baseline judges count shared words. They are no substitute for an LLM judge.")
    if run.task.source.startswith(SAMPLE_SOURCE):
        cautions.append(
            "The items are the bundled, model-written sample, so these are not benchmark results."
        )
    return cautions
