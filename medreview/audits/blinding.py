"""What a rater may see once they have rated, and the record that someone has seen it.

Whoever is shown an output's judges, its answer key or other clinicians' ratings is unblinded to it for good.
That is written down before it is shown, here and on the lead's pages alike, and every later rating of the
output by that person is marked as not blind. An answer key unblinds them to every answer to its question, in
any run. So the key is withheld while the audit has an answer to that question for them still to visit, and so
are the judges, whose reasons may betray it. Nothing is withheld once their share is done or the audit closed.

A rater sees the judges after each save if the audit says so, and else only when their share is done.

Example. Two models have answered one question. Ann rates the first answer, is shown nothing, and gets the
second. She rates that, and is shown the key. If she now changes either rating, the change is not blind.
"""

from collections.abc import Iterable

from medreview.audits.rating import RaterSession
from medreview.errors import NotAllowed
from medreview.models.baselines import planted_error
from medreview.records import Item, JudgeExample, Labels, RatingForm, Record, Rubric, SampleEntry, TaskSpec
from medreview.store import audit_queries, output_queries, rating_queries, run_queries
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
    form: RatingForm
    judges: dict[str, Opinion]
    key: str | None
    planted_error: str | None


def note_seen(db: Database, viewer: str, output_ids: list[str]) -> None:
    """Call this before showing anyone an output's judges, key or ratings."""
    if not viewer or not output_ids:
        return
    with db.lock:
        if unblindings := audit_queries.new_unblindings(db, viewer, output_ids):
            outputs = [unblinding.output for unblinding in unblindings]
            db.write(insert(unblindings), refers_to=output_queries.with_outputs(db, outputs))


def note_examples_seen(db: Database, viewer: str, examples: list[JudgeExample]) -> None:
    """A judge's example shows what clinicians gave an output, which it names only by its texts."""
    for example in examples:
        note_seen(db, viewer, output_queries.with_texts(db, example.input, example.output))


def after_save(session: RaterSession, position: int) -> Revealed | None:
    """The judges, if the audit shows them; and the answer key."""
    if not session.audit.show_judges and not session.task.has_answer_key:
        return None
    entry = session.entry(position)
    if _withheld(session, [entry]):
        return None
    return _reveal(session, entry, judges=session.audit.show_judges)


def own_ratings(session: RaterSession, page: int, size: int) -> tuple[list[Revealed], int]:
    """A page of this rater's ratings beside the judges', and how many ratings they have."""
    db, audit, state = session.db, session.audit, session.state()
    has_finished = audit.closed or not (state.left or state.held or state.unwritten)
    if not has_finished and not audit.show_judges:
        raise NotAllowed("You can see the judges' scores when your share is done. Finish rating first.")
    positions = rating_queries.history(db, audit.id, session.rater, skips=False)
    rated = {entry.position: entry for entry in db.find(SampleEntry, audit=audit.id, position=positions)}
    withheld = set() if has_finished else _withheld(session, rated.values())
    shown = []
    for position in positions[(page - 1) * size : page * size]:
        entry = rated[position]
        if entry.dialogue not in withheld and (revealed := _reveal(session, entry, judges=True)):
            shown.append(revealed)
    if shown:
        # Unblind the rater to all that they have rated of the sample, and not only to this page. One page is
        # enough to learn the judges' ways, and to change other ratings to suit them.
        of_sample = [entry for entry in rated.values() if entry.unit < audit.size]
        note_seen(db, session.rater, [entry.output for entry in of_sample if entry.dialogue not in withheld])
    return shown, len(positions)


def _withheld(session: RaterSession, entries: Iterable[SampleEntry]) -> set[str]:
    """Those of the entries' questions whose key must stay hidden, since an answer is still to be rated."""
    if not session.task.has_answer_key:
        return set()
    dialogues = [entry.dialogue for entry in entries]
    return audit_queries.unfinished_dialogues(session.db, session.audit.id, session.rater, dialogues)


def _reveal(session: RaterSession, entry: SampleEntry, *, judges: bool) -> Revealed | None:
    rating = session.latest(entry)
    if rating is None or rating.skip_reason is not None:
        return None
    case, task = output_queries.get_case(session.db, entry.output), session.task
    run = run_queries.get_run(session.db, entry.run)
    judgments = case.in_order(run) if judges else {}
    is_sample = judges and run.writer.name == "baseline:sample"
    if not judgments and not task.has_answer_key:
        return None
    note_seen(session.db, session.rater, [entry.output])
    return Revealed(
        position=entry.position,
        labels=task.labels,
        rubric=task.rubric,
        input=case.item.input,
        output=case.output.text,
        form=rating.form,
        judges={
            name: Opinion(scores=judgment.scores, explanations=judgment.explanations, error=judgment.error)
            for name, judgment in judgments.items()
        },
        key=_answer_key(task, case.item),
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
