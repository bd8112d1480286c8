"""The judges that a team has saved.

A name has versions, and each points to one recipe. "strict" means the latest, and "strict@2" the second.
Saving under a name adds a version, unless the recipe is that of the latest. Nothing is overwritten, so a run
that "strict@1" scored always says truly what scored it.

A judge's *lessons* are the dialogues that taught it, whose ratings never count for it. A judge that is made
from another inherits its lessons, since it may keep what they taught.
"""

from difflib import SequenceMatcher
from typing import Literal, NamedTuple

from medreview.errors import MedreviewError
from medreview.judging.judge_files import describe, lessons_in, recipe_of
from medreview.judging.prompt import without_closing
from medreview.records import Judge, JudgeFile, Lesson, ProbeJudge, Recipe, Record, RunJudge, SavedJudge
from medreview.store import lesson_queries
from medreview.store.changes import Change, delete, put
from medreview.store.database import Database
from medreview.text import listing

Part = Literal["Model", "Prompt", "Guidelines", "Examples", "Sampling"]


class Saving(NamedTuple):
    saved: SavedJudge
    is_new: bool
    changes: list[Change]


class Edit(Record):
    """A line that one recipe has and the other lacks."""

    part: Part
    is_added: bool
    text: str


def all_saved(db: Database) -> list[SavedJudge]:
    """By name, and the latest version first."""
    return db.find(SavedJudge, "lower(name), version DESC")


def versions_of(db: Database, name: str) -> list[SavedJudge]:
    """The latest first."""
    return [saved for saved in all_saved(db) if saved.name.casefold() == name.strip().casefold()]


def find(db: Database, reference: str) -> SavedJudge | None:
    """By its name alone, or with a version."""
    wanted = reference.strip().casefold()
    return next((s for s in all_saved(db) if wanted in (s.name.casefold(), s.key.casefold())), None)


def get(db: Database, reference: str) -> SavedJudge:
    if saved := find(db, reference):
        return saved
    known = listing(saved.key for saved in all_saved(db)) or "none yet"
    raise MedreviewError(f"There is no saved judge {reference!r}. The saved judges are: {known}.")


def parent_of(db: Database, saved: SavedJudge) -> SavedJudge | None:
    """The saved judge that it was made from. Of several with that recipe, its own earlier version."""
    earlier = [other for other in versions_of(db, saved.name) if other.version < saved.version]
    others = [other for other in all_saved(db) if other.name != saved.name]
    return next((other for other in [*earlier, *others] if other.judge == saved.parent), None)


def recipe_by_id(db: Database, judge_id: str) -> Judge:
    if recipe := db.get(Judge, id=judge_id):
        return recipe
    raise MedreviewError("That judge has been removed. Choose another.")


def as_file(db: Database, saved: SavedJudge) -> JudgeFile:
    described = describe(saved.name, recipe_by_id(db, saved.judge), saved.base_url, saved.api_key_var)
    return described.but(taught_by=sorted(lesson_queries.lessons_of(db, saved.judge)))


def saving(
    db: Database,
    described: JudgeFile,
    origin: str,
    parent: str | None = None,
    after: SavedJudge | None = None,
) -> Saving:
    """The write that saves a judge. Hold `db.lock` until it is made.

    `parent` is the id of the recipe that it was made from. By default that is its name's latest.
    `after` is a version of the same name that goes into the same write.
    """
    recipe, versions = recipe_of(described), versions_of(db, described.name)
    address = {"base_url": described.base_url or None, "api_key_var": described.api_key_var or None}
    latest = after or (versions[0] if versions else None)
    parent = parent or (latest.judge if latest else None)
    lessons = lessons_in(inheriting(db, described, parent))
    is_new = latest is None or latest.judge != recipe.id
    if latest and not is_new:
        saved = latest.but(**address)
    else:
        name, version = (latest.name, latest.version + 1) if latest else (described.name, 1)
        saved = SavedJudge(
            name=name, version=version, judge=recipe.id, origin=origin, parent=parent, **address
        )
        while _names_another_recipe(db, saved):
            saved = saved.but(version=saved.version + 1)
    return Saving(saved, is_new, keeping(recipe, lessons) + put([saved]))


def _names_another_recipe(db: Database, saved: SavedJudge) -> bool:
    """A version that was removed keeps its number in the runs that it scored, so no other may take that."""
    namesakes = [*db.find(RunJudge, name=saved.key), *db.find(ProbeJudge, name=saved.key)]
    return any(judge.id != saved.judge for judge in namesakes)


def inheriting(db: Database, described: JudgeFile, parent: str | None) -> JudgeFile:
    """`described`, with the lessons of the recipe `parent` added to its own.

    A recipe that is stored already inherits nothing, since it existed without this parent. So going back to
    an earlier version does not give it the lessons of a later one.
    """
    if parent is None or db.count(Judge, id=recipe_of(described).id):
        return described
    return described.but(taught_by=sorted({*described.taught_by, *lesson_queries.lessons_of(db, parent)}))


def saving_successor(db: Database, old: JudgeFile, new: JudgeFile, origin: str) -> Saving:
    """As `saving`. If nobody has saved the old judge, it is saved first, as the version before."""
    old_id = recipe_of(old).id
    if db.count(SavedJudge, judge=old_id):
        return saving(db, new, origin, old_id)
    first = saving(db, old, "")
    second = saving(db, new, origin, old_id, after=first.saved)
    return second._replace(changes=first.changes + second.changes)


def keeping(recipe: Judge, lessons: set[str]) -> list[Change]:
    """The write that stores a recipe and its lessons. Lessons are never removed, in case it comes back."""
    return put([recipe]) + put([Lesson(judge=recipe.id, dialogue=dialogue) for dialogue in sorted(lessons)])


def remove(db: Database, reference: str) -> list[SavedJudge]:
    """A name alone removes all of its versions. Runs keep the judges that scored them."""
    with db.lock:
        removed = versions_of(db, reference) or [get(db, reference)]
        kept = {saved.judge for saved in all_saved(db) if saved not in removed}
        kept |= {judge.id for kind in (RunJudge, ProbeJudge) for judge in db.find(kind)}
        unused = [saved.judge for saved in removed if saved.judge not in kept]
        versions = [saved.version for saved in removed]
        db.write(delete(SavedJudge, name=removed[0].name, version=versions), delete(Judge, id=unused))
    return removed


def edits(before: Recipe, after: Recipe) -> list[Edit]:
    changed = []
    for (part, old), new in zip(_lines(before).items(), _lines(after).values(), strict=True):
        for kind, old_start, old_end, new_start, new_end in SequenceMatcher(None, old, new).get_opcodes():
            if kind != "equal":
                changed += [Edit(part=part, is_added=False, text=line) for line in old[old_start:old_end]]
                changed += [Edit(part=part, is_added=True, text=line) for line in new[new_start:new_end]]
    return changed


def _lines(recipe: Recipe) -> dict[Part, list[str]]:
    return {
        "Model": [recipe.model],
        "Prompt": [line or "(an empty line)" for line in without_closing(recipe.prompt).splitlines()],
        "Guidelines": recipe.guidelines,
        "Examples": [example.model_dump_json() for example in recipe.examples],
        "Sampling": [f"{name} = {value}" for name, value in sorted(recipe.sampling.items())],
    }
