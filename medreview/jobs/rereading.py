"""Reading a run's stored replies again, with today's readers and no calls.

Each raw reply goes through the readers of thinking, verdicts and answers once more. What the provider said of
its ending stands. Two rules keep scores and texts in step:

- If an output's text changes, its judgments were of another text. They lose their scores, keep their raw
  replies, and are made anew when the run is resumed.
- An output keeps its text if a clinician has rated it, or begun to, or an imported judge has scored it. Those
  scores are of those words, and cannot be made anew.
"""

from dataclasses import dataclass, field
from statistics import fmean

from medreview.analysis.outputs import rewards_of
from medreview.audits.drafts import Drafts
from medreview.errors import MedreviewError
from medreview.jobs.engine import Engine
from medreview.judging.judge import to_judgment
from medreview.models.base import Reply
from medreview.models.endings import meaning_of_error
from medreview.models.replies import ENDED_IN_THINKING, read_reply
from medreview.records import Job, Judgment, Output, Record, Run, RunRow
from medreview.records.runs import READERS
from medreview.render.words import number, score
from medreview.store import output_queries, rating_queries, run_queries
from medreview.store.changes import put, update
from medreview.store.database import Database
from medreview.store.output_queries import Case
from medreview.tasks.catalogue import graded
from medreview.text import count, digest

_EXAMPLES = 20
_EXCERPT = 200


class Alteration(Record):
    item: int
    # "Text", "State", "Answer" or a judge's name.
    part: str
    before: str
    after: str


class Rereading(Record):
    """What reading a run again changes."""

    run: str
    # An earlier release read the run. It carries a caution until this reading is stored.
    was_unchecked: bool
    outputs_changed: int
    judgments_changed: int
    # Outputs that would change, but keep the text that a clinician or an imported judge scored.
    kept_as_rated: int
    # Judges' calls that the new texts need. Resuming the run makes them.
    calls_needed: int
    reward_before: float | None
    reward_after: float | None
    scored_before: int
    scored_after: int
    examples: list[Alteration]
    # Names exactly these changes, so that what is applied is what was shown.
    token: str

    @property
    def changes_anything(self) -> bool:
        return bool(self.outputs_changed or self.judgments_changed)

    @property
    def sentences(self) -> list[str]:
        if self.changes_anything:
            sentences = [
                f"Reading again changes {count(self.outputs_changed, 'output')} and "
                f"{count(self.judgments_changed, 'judgment')}.",
                f"The reward goes from {_reward(self.reward_before, self.scored_before)} to "
                f"{_reward(self.reward_after, self.scored_after)}.",
            ]
        else:
            sentences = ["Reading again changes nothing."]
        if self.calls_needed:
            sentences.append(
                "The judges have not seen the changed texts, so those are unscored until you resume the run. "
                f"That takes {count(self.calls_needed, 'call')}, so check first that the judges still answer."
            )
        if self.changes_anything:
            sentences.append(
                "Only a restore undoes this. A backup is made first, in the folder “backups” beside the "
                "database."
            )
        if self.kept_as_rated:
            sentences.append(
                f"The text of {count(self.kept_as_rated, 'output')} would change, but is kept as clinicians "
                "or imported judges saw it. For figures without such texts, launch the run again."
            )
        return sentences


@dataclass
class _Changes:
    outputs: list[Output] = field(default_factory=list)
    judgments: list[Judgment] = field(default_factory=list)
    # The ids of the outputs that get another text or state.
    rewritten: set[str] = field(default_factory=set)


def preview(db: Database, run: Run) -> Rereading:
    return _read_run(db, run)[0]


def apply(engine: Engine, drafts: Drafts, run_id: str, token: str) -> Rereading:
    db = engine.db
    with engine.lock:
        run = run_queries.get_run(db, run_id)
        engine.refuse_if_active(run)
        rereading, changes = _read_run(db, run)
        if rereading.changes_anything and rereading.token == token:
            db.keep_copy("reread")
        with db.lock:
            drafts.write()
            if rereading.token != token or changes.rewritten & rating_queries.seen_by_raters(db, run.id):
                raise MedreviewError(f"{run.title} has changed since you looked. Look at the changes again.")
            state = []
            if rereading.calls_needed:
                reason = f"It was read again, and the new texts need {count(rereading.calls_needed, 'call')}."
                state = put([(run.job or Job(run=run.id)).but(status="stopped", reason=reason)])
            is_read = update(RunRow, {"id": run.id}, readers=READERS)
            db.write(put(changes.outputs), put(changes.judgments), is_read, state)
        if rereading.changes_anything:
            engine.reconsider(run.id)
    return rereading


def _read_run(db: Database, run: Run) -> tuple[Rereading, _Changes]:
    rated = rating_queries.seen_by_raters(db, run.id)
    changes, examples = _Changes(), list[Alteration]()
    rewards_before, rewards_after = list[float | None](), list[float | None]()
    kept_as_rated = calls_needed = 0
    for before in output_queries.cases(db, run):
        output = _reread_output(before.output)
        if output != before.output and (output.id in rated or _has_imported_scores(run, before)):
            kept_as_rated += 1
            output = before.output
        if output != before.output:
            changes.rewritten.add(output.id)
            judgments = [_outdated(judgment) for judgment in before.judgments]
            if output.status == "ok":
                calls_needed += sum(not judge.is_imported for judge in run.panel)
        else:
            judgments = [_reread_judgment(run, before, judgment) for judgment in before.judgments]
        after = Case(before.item, graded(run.task, before.item, output), judgments)

        if after.output != before.output:
            changes.outputs.append(after.output)
        changes.judgments += [judgment for judgment in judgments if judgment not in before.judgments]
        rewards_before.append(rewards_of(run, before)[0])
        rewards_after.append(rewards_before[-1] if after == before else rewards_of(run, after)[0])
        if len(examples) < _EXAMPLES:
            examples += _differences(run, before, after)

    scored_before = [reward for reward in rewards_before if reward is not None]
    scored_after = [reward for reward in rewards_after if reward is not None]
    rereading = Rereading(
        run=run.id,
        was_unchecked=run.may_be_misread,
        outputs_changed=len(changes.outputs),
        judgments_changed=len(changes.judgments),
        kept_as_rated=kept_as_rated,
        calls_needed=calls_needed,
        reward_before=fmean(scored_before) if scored_before else None,
        reward_after=fmean(scored_after) if scored_after else None,
        scored_before=len(scored_before),
        scored_after=len(scored_after),
        examples=examples[:_EXAMPLES],
        token=digest(changes.outputs, sorted(map(repr, changes.judgments))),
    )
    return rereading, changes


def _reread_reply(stored: Output | Judgment, raw: str | None) -> Reply | None:
    """None where there is nothing to read, or the provider's own word decides."""
    if stored.status == "failed" and not stored.finish:
        meaning = meaning_of_error(stored.error or "")
        return Reply(meaning, error=stored.error) if meaning in ("refused", "truncated") else None
    if raw is None or stored.status in ("refused", "outdated"):
        return None
    is_cut_off_by_provider = stored.status == "truncated" and stored.error != ENDED_IN_THINKING
    # Keep thinking that the server sent apart from the reply. Any other is in the raw reply still.
    sent_apart = "" if all(line in raw for line in stored.thinking.splitlines()) else stored.thinking
    reply = read_reply(raw, sent_apart, "length" if is_cut_off_by_provider else stored.finish)
    return reply._replace(
        input_tokens=stored.input_tokens,
        output_tokens=stored.output_tokens,
        finish=stored.finish,
        cost=stored.cost,
    )


def _reread_output(output: Output) -> Output:
    # An output that came from an export has its text, but not the raw reply behind it.
    raw = output.text if output.raw is None and output.status == "ok" and output.text else output.raw
    reply = _reread_reply(output, raw)
    if reply is None or (reply.status, reply.text) == (output.status, output.text.strip()):
        return output
    return output.but(
        status=reply.status, text=reply.text, thinking=reply.thinking, raw=raw, error=reply.error
    )


def _reread_judgment(run: Run, case: Case, judgment: Judgment) -> Judgment:
    reply = _reread_reply(judgment, judgment.raw)
    if reply is None:
        return judgment
    earlier = next((judge.earlier_rubric for judge in run.judges if judge.id == judgment.judge), None)
    again = to_judgment(reply, judgment.judge, earlier or run.task.rubric, case.item, case.output)
    if (again.status, again.scores) == (judgment.status, judgment.scores):
        return judgment
    return again.but(first_raw=judgment.first_raw)


def _has_imported_scores(run: Run, case: Case) -> bool:
    imported = {judge.name for judge in run.judges if judge.is_imported}
    return any(judgment.scores for name, judgment in case.in_order(run).items() if name in imported)


def _outdated(judgment: Judgment) -> Judgment:
    error = "This judged the text as it was before the run was read again."
    return judgment.but(status="outdated", scores={}, explanations={}, error=error)


def _differences(run: Run, before: Case, after: Case) -> list[Alteration]:
    def answer(output: Output) -> str:
        reward = output.grade.get("reward")
        return "not marked" if reward is None else f"{output.answer or 'none'}, reward {score(reward)}"

    def verdict(judgment: Judgment) -> str:
        return (
            ", ".join(f"{name} {score(value)}" for name, value in judgment.scores.items()) or judgment.status
        )

    old, new = before.output, after.output
    parts = [
        ("State", old.status, new.status),
        ("Text", old.text, new.text),
        ("Answer", answer(old), answer(new)),
    ]
    old_judgments = before.in_order(run)
    for name, judgment in after.in_order(run).items():
        if judgment.status != "outdated":
            parts.append((name, verdict(old_judgments[name]), verdict(judgment)))
    return [
        Alteration(item=before.item.position + 1, part=part, before=_excerpt(was), after=_excerpt(becomes))
        for part, was, becomes in parts
        if was != becomes
    ]


def _reward(mean: float | None, scored: int) -> str:
    return "none" if mean is None else f"{number(mean, digits=3)} ({scored:,} scored)"


def _excerpt(text: str) -> str:
    return text if len(text) <= _EXCERPT else f"{text[: _EXCERPT // 2]} … {text[-_EXCERPT // 2 :]}"
