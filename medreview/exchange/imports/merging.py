"""What an import adds to the database: nothing that is there already, and nothing that contradicts it."""

import re
from collections import Counter, defaultdict

from medreview.accounts import account_name
from medreview.errors import MedreviewError
from medreview.exchange.imports.imported_run import ImportedRun
from medreview.records import Adjudication, Item, Judgment, Lesson, Output, Rating, Run, output_id
from medreview.store import lesson_queries, rating_queries, run_queries
from medreview.store.changes import Change, insert, put, update
from medreview.store.database import Database
from medreview.text import digest

_PSEUDONYM = re.compile(r"rater_\d+")


def as_new_run(db: Database, imported: ImportedRun) -> tuple[Run, list[Change]]:
    run = imported.run.but(fingerprint=imported.fingerprint())
    existing = next(iter(run_queries.find_runs(db, fingerprint=run.fingerprint)), None)
    lessons = _new_lessons(db, imported.taught, imported.items, imported.outputs)
    if existing is None:
        # Respell the raters after the fingerprint is taken, so that it depends on the file alone.
        imported.ratings = _with_known_spellings(db, imported.ratings)
        rows = [change for part in imported.parts for change in insert(part)]
        return run, run_queries.insert_run(run, imported.recipes) + rows + lessons
    stored_id = {
        output.id: output_id(existing.id, output.item, output.rollout) for output in imported.outputs
    }
    # The same file again can still vouch for its ratings as a random sample.
    vouched = {(stored_id[r.output], account_name(r.rater)) for r in imported.ratings if r.queue == "random"}
    stored = db.find(Rating, run=existing.id, queue="imported") if vouched else []
    changes = _mark_as_random(
        [rating for rating in stored if (rating.output, account_name(rating.rater)) in vouched]
    )
    # And it can say which model wrote each output, which a run imported by release 0.1.0 does not know.
    by_model = defaultdict(list)
    for output in imported.outputs:
        by_model[output.model].append(stored_id[output.id])
    if len(by_model) > 1 and db.count(Output, run=existing.id, model=existing.writer.name) == len(stored_id):
        for model, outputs in by_model.items():
            changes += update(Output, {"id": outputs}, model=model)
    return existing, changes + lessons


def into_run(db: Database, imported: ImportedRun) -> tuple[Run, list[Change]]:
    run = run_queries.get_run(db, imported.run.id)
    if run.status == "running":
        raise MedreviewError(f"{run.title} is still running. Import when it has ended.")
    changes = put(_new_judgments(db, imported.run, imported.judgments))
    changes += _rating_changes(db, run, imported.ratings)
    changes += insert(_new_adjudications(db, run, imported.adjudications))
    if imported.taught:
        changes += _new_lessons(db, imported.taught, db.find(Item, run=run.id), db.find(Output, run=run.id))
    known = {judge.name for judge in run.judges}
    if added := [judge for judge in imported.run.judges if judge.name not in known]:
        changes += put(imported.recipes) + insert(added)
    return run, changes


def _new_lessons(
    db: Database, taught: set[tuple[str, str]], items: list[Item], outputs: list[Output]
) -> list[Change]:
    item_at = {item.position: item for item in items}
    item_of = {output.id: item_at[output.item] for output in outputs}
    lessons = {
        (judge, lesson_queries.lesson_key(item_of[output].dialogue, item_of[output].input))
        for judge, output in taught
    }
    return insert(
        [
            Lesson(judge=judge, dialogue=dialogue)
            for judge, dialogue in sorted(lessons)
            if dialogue not in lesson_queries.lessons_of(db, judge)
        ]
    )


def _new_judgments(db: Database, run: Run, incoming: list[Judgment]) -> list[Judgment]:
    stored = {(j.output, j.judge): j for j in db.find(Judgment, run=run.id)} if incoming else {}
    judges = {judge.id: judge for judge in run.judges}
    fresh = []
    for judgment in incoming:
        old = stored.get((judgment.output, judgment.judge))
        if old and judgment.scores.items() <= old.scores.items():
            continue
        if not judges[judgment.judge].is_imported or (old and _contradicts(old.scores, judgment.scores)):
            raise MedreviewError(
                f"{run.title} already has other scores from the judge {judges[judgment.judge].name} "
                f"(on {judgment.output}). Give the judge in the file another name."
            )
        if old:
            scores, reasons = old.scores | judgment.scores, old.explanations | judgment.explanations
            status = "ok" if len(scores) == len(run.task.rubric.dimensions) else "partial"
            judgment = old.but(scores=scores, status=status, explanations=reasons)
        fresh.append(judgment)
    return fresh


def _rating_changes(db: Database, run: Run, incoming: list[Rating]) -> list[Change]:
    stored = db.find(Rating, "revision", run=run.id)
    spelling = _spellings(db, {rating.rater for rating in incoming})
    # The rater behind a pseudonym is found by the rating's time, which an export keeps.
    by_time = {(rating.output, rating.created): rating.rater for rating in stored}
    history = defaultdict(list)
    for rating in stored:
        history[rating.output, rating.rater].append(rating)
    fresh, vouched = [], []
    for rating in sorted(incoming, key=lambda rating: rating.revision):
        known = by_time.get((rating.output, rating.created)) if _PSEUDONYM.fullmatch(rating.rater) else None
        rater = known or spelling[rating.rater]
        earlier = history[rating.output, rater]
        if rating.queue == "random":
            vouched += [old for old in earlier if old.queue == "imported"]
        if any(old.revision >= rating.revision and _covers(old, rating) for old in earlier):
            continue
        if earlier and rating.revision <= earlier[-1].revision:
            rating = _extended(earlier[-1], rating)
        fresh.append(rating.but(rater=rater, id=digest(rating.output, rater, rating.revision)))
        earlier.append(fresh[-1])
    return insert(fresh) + _mark_as_random(vouched)


def _spellings(db: Database, names: set[str]) -> dict[str, str]:
    """Each name as stored ratings have it. Under two spellings, a clinician would be their own colleague."""
    stored = rating_queries.rater_names(db)
    but_for_case = {name.casefold(): name for name in stored}
    alike = {account_name(name): name for name in stored}
    return {name: but_for_case.get(name.casefold()) or alike.get(account_name(name), name) for name in names}


def _with_known_spellings(db: Database, ratings: list[Rating]) -> list[Rating]:
    """The ratings, with each rater spelled as in stored ratings.

    Two raters of the file who would get one spelling keep their own, or one's ratings would replace the
    other's.
    """
    spelling = _spellings(db, {rating.rater for rating in ratings})
    namesakes = Counter(spelling.values())
    return [r.but(rater=spelling[r.rater]) if namesakes[spelling[r.rater]] == 1 else r for r in ratings]


def _covers(old: Rating, new: Rating) -> bool:
    """Whether `new` says nothing that `old` does not."""
    adds_a_flag = (new.harm and not old.harm) or (new.disputed and not old.disputed)
    return not adds_a_flag and new.scores.items() <= old.scores.items() and new.comment in old.comment


def _extended(old: Rating, new: Rating) -> Rating:
    """The revision that adds to a stored rating what the file has beyond it."""
    if _contradicts(old.scores, new.scores):
        raise MedreviewError(
            f"{old.rater} has already given {old.output} other scores. "
            "Take that row out, or give the rater in the file another name."
        )
    if not old.scores:
        return new.but(revision=old.revision + 1)
    return old.but(
        created=new.created,
        revision=old.revision + 1,
        blind=old.blind and new.blind,
        seconds=None,
        queue="random" if (old.queue, new.queue) == ("imported", "random") else old.queue,
        scores=old.scores | new.scores,
        harm=old.harm or new.harm,
        disputed=old.disputed or new.disputed,
        comment=old.comment if new.comment in old.comment else f"{old.comment}\n{new.comment}".strip(),
    )


def _new_adjudications(db: Database, run: Run, incoming: list[Adjudication]) -> list[Adjudication]:
    def content(decision: Adjudication) -> str:
        return digest(decision.output, sorted(decision.scores.items()), decision.harm, decision.comment)

    decided = set(map(content, db.find(Adjudication, run=run.id)))
    return [new.but(id=digest(new.id, content(new))) for new in incoming if content(new) not in decided]


def _mark_as_random(ratings: list[Rating]) -> list[Change]:
    return update(Rating, {"id": [rating.id for rating in ratings]}, queue="random") if ratings else []


def _contradicts(old: dict[str, float], new: dict[str, float]) -> bool:
    return any(old.get(dimension, score) != score for dimension, score in new.items())
