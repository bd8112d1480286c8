"""What a rater may see once they have rated, and the record that someone has seen it.

Whoever is shown an output's judges, its answer key or other clinicians' ratings is unblinded to it for good.
That is written down before it is shown, here and on the lead's pages alike, and every later rating of the
output by that person is marked as not blind. An answer key unblinds them to every answer to its question, in
any run. So the key is withheld while the audit has an answer to that question for them still to visit, and so
are the judges, whose reasons may betray it. Nothing is withheld once their share is done or the audit closed.

Named raters see the judges after each save if the audit says so. Otherwise they must ask, as `own_ratings`
tells, and so must someone who rates alone: once they have seen the judges, they cannot correct a slip.

Example. Two models have answered one question. Ann rates the first answer, is shown nothing, and gets the
second. She rates that, and is shown the key. If she now changes either rating, the change is not blind.
"""

from collections.abc import Iterable

from medreview.audits.rating import RaterSession
from medreview.models.baselines import planted_error
from medreview.records import (
    Item,
    JudgeExample,
    Labels,
    Rating,
    RatingForm,
    Record,
    Rubric,
    SampleEntry,
    TaskSpec,
    Unblinding,
)
from medreview.store import audit_queries, output_queries, run_queries
from medreview.store.changes import insert
from medreview.store.database import Database
from medreview.tasks.catalogue import base_of


class Opinion(Record):
    """What one judge made of an output."""

    scores: dict[str, float]
    explanations: dict[str, str]
    error: str | None


class Revealed(Record):
    """A rating beside the judges and the key. It names no model, and has no other rater's answers."""

    position: int
    labels: Labels
    rubric: Rubric
    input: str
    output: str
    # The rater's effective rating, and their last one where that differs and so does not count.
    form: RatingForm
    uncounted_change: RatingForm | None
    judges: dict[str, Opinion]
    key: str | None
    planted_error: str | None


def note_seen(db: Database, identity: str, output_ids: list[str]) -> None:
    """Call this before showing anyone an output's judges, key or ratings."""
    if not identity or not output_ids:
        return
    with db.lock:
        if unblindings := audit_queries.new_unblindings(db, identity, output_ids):
            db.write(insert(unblindings))
        else:
            db.wait_until_safe()


def note_examples_seen(db: Database, identity: str, examples: list[JudgeExample]) -> None:
    """A judge's example shows what clinicians gave an output, which it names only by its texts."""
    for example in examples:
        note_seen(db, identity, output_queries.with_texts(db, example.input, example.output))


def carry_over(db: Database, earlier_identities: list[str], account: str) -> None:
    """A lead often reads outputs before there are accounts. Signing in must not make them blind again."""
    seen = {unblinding.output for unblinding in db.find(Unblinding, seen_by=earlier_identities)}
    note_seen(db, account, sorted(seen))


def after_save(session: RaterSession, position: int) -> Revealed | None:
    """The judges, if the audit shows them unasked; and the answer key."""
    shows_judges = session.audit.show_judges and bool(session.audit.raters)
    if not shows_judges and not session.task.has_answer_key:
        return None
    entry = session.entry(position)
    latest = session.latest(entry)
    if latest is None or latest.skip_reason is not None or withheld(session, [entry]):
        return None
    revealed = reveal(session, entry, judges=shows_judges, key=True)
    return revealed if revealed.judges or session.task.has_answer_key else None


def withheld(session: RaterSession, entries: Iterable[SampleEntry]) -> set[str]:
    """Those of the entries' questions whose key must stay hidden, since an answer is still to be rated."""
    if not session.task.has_answer_key:
        return set()
    dialogues = [entry.dialogue for entry in entries]
    return audit_queries.unfinished_dialogues(session.db, session.audit.id, session.rater, dialogues)


def reveal(session: RaterSession, entry: SampleEntry, *, judges: bool, key: bool) -> Revealed:
    """An entry that the rater has rated. It unblinds them only if it holds a judgment or a key."""
    respelled = session.task.rubric.respelled
    revisions = session.db.find(Rating, "blind, revision", output=entry.output, rater=session.rater)
    scored = [
        rating.but(scores=respelled(rating.scores)) for rating in revisions if rating.skip_reason is None
    ]
    effective, latest = scored[-1], max(scored, key=lambda rating: rating.revision)
    # Disputing the key appends a revision too, which changes nothing that is shown here.
    is_changed = latest.form.but(disputed=effective.disputed) != effective.form
    case, task = output_queries.get_case(session.db, entry.output), session.task
    run = run_queries.get_run(session.db, entry.run)
    judgments = case.in_order(run) if judges else {}
    is_sample = judges and run.writer.name == "baseline:sample"
    if judgments or (key and task.has_answer_key):
        note_seen(session.db, session.rater, [entry.output])
    return Revealed(
        position=entry.position,
        labels=task.labels,
        rubric=task.rubric,
        input=case.item.input,
        output=case.output.text,
        form=effective.form,
        uncounted_change=latest.form if is_changed else None,
        judges={
            name: Opinion(
                scores=respelled(judgment.scores),
                explanations=respelled(judgment.explanations),
                error=judgment.error,
            )
            for name, judgment in judgments.items()
        },
        key=_answer_key(task, case.item) if key else None,
        # Among several runs, a planted error would give away which one is the baseline.
        planted_error=planted_error(case.item) if is_sample and len(session.audit.runs) == 1 else None,
    )


def _answer_key(task: TaskSpec, item: Item) -> str | None:
    """Where there are options, those that the grader counts as right. A stored key may list fewer."""
    if not task.has_answer_key:
        return None
    base = base_of(task)
    if base is None or (choice := base.multiple_choice(item)) is None:
        return item.reference
    return "\n".join(f"{option.letter}. {option.text}" for option in choice.options if option.is_right)
