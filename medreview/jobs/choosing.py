"""From what a user calls a judge to its recipe, and a model that can be called.

A judge can be named in four ways: by its file, by a saved name, by what a run calls it, or by its model
alone, which then gets the task's own prompt. A saved name comes before a run's.

Where a model is expected, as after `--judge-model`, a saved judge is found too. The exception is a judge that
bears its model's name, since saving one must not change what existing scripts run. For the same reason, such
a name means the run's own judge, if it has one of that name.

A run holds each recipe once. So a judge that has scored it already keeps the name that it has there.
"""

from collections.abc import Sequence
from typing import NamedTuple

from medreview.errors import MedreviewError
from medreview.judging import library
from medreview.judging.judge_files import JUDGE_SAMPLING, describe, lessons_in, name_for, recipe_of
from medreview.judging.prompt import recipe_for
from medreview.models.baselines import find_rule
from medreview.models.credentials import Credentials
from medreview.models.providers import RESERVED, ModelChoice, ModelWithKey, ProviderRegistry
from medreview.models.services import clean_url, host
from medreview.records import PANEL, TUNED, Judge, JudgeFile, ModelSpec, RunJudge, TaskSpec
from medreview.store import lesson_queries
from medreview.store.changes import Change
from medreview.store.database import Database
from medreview.text import listing


class NamedJudge(NamedTuple):
    """A judge that has been found, and can be reached. Its spec's name is the judge's."""

    model: ModelWithKey
    # Both are None for a model alone, whose recipe depends on the task.
    file: JudgeFile | None = None
    recipe: Judge | None = None


class ChosenJudge(NamedTuple):
    """A judge for one task, under the name that its run will give it."""

    model: ModelWithKey
    recipe: Judge
    # With the name to save it under.
    file: JudgeFile

    @property
    def spec(self) -> ModelSpec:
        return self.model.spec

    def but(self, **changes: object) -> "ChosenJudge":
        """With these changes to its spec."""
        return self._replace(model=self.model.but(**changes))

    def keeping(self) -> list[Change]:
        return library.keeping(self.recipe, lessons_in(self.file))


def find_judges(
    db: Database, registry: ProviderRegistry, choices: Sequence[ModelChoice], present: Sequence[RunJudge] = ()
) -> list[NamedJudge]:
    """`present` are the judges of the run or runs that these are to score."""
    return [_find(db, registry, choice, present) for choice in choices]


def place(named: list[NamedJudge], task: TaskSpec, present: Sequence[RunJudge] = ()) -> list[ChosenJudge]:
    """Settle each judge's recipe, name and price for a task whose runs have the judges `present`.

    A recipe that is present already keeps the name that it has there. A new one whose name is taken gets a
    number after it. A judge with no price takes that of another judge with the same model and address.
    """
    placed: list[ChosenJudge] = []
    specs: dict[str, ModelSpec] = {}
    for member in present:
        specs.setdefault(member.id, member.spec)
    for model, file, recipe in named:
        judge = ChosenJudge(model, recipe, file) if file and recipe else _model_alone(model, task, specs)
        _check_examples(judge, task)
        if any(other.recipe.id == judge.recipe.id for other in placed):
            raise already_a_judge(judge.spec.name, specs[judge.recipe.id].name)
        others = [*specs.values(), *(member.spec for member in present)]
        prices = (other.price for other in others if _is_same_model(other, judge.spec))
        judge = judge.but(price=judge.spec.price or next(filter(None, prices), None))
        if known := specs.get(judge.recipe.id):
            judge = judge.but(name=known.name)
        else:
            name, number = judge.spec.name, 2
            while any(judge.spec.name == other.name for other in specs.values()):
                judge, number = judge.but(name=f"{name} ({number})"), number + 1
        specs[judge.recipe.id] = judge.spec
        placed.append(judge)
    return placed


def already_a_judge(name: str, known_as: str) -> MedreviewError:
    same = "" if name == known_as else f", as {known_as}"
    return MedreviewError(f"{name} is already a judge of this run{same}. Name each judge once.")


def earlier_wording(judge: RunJudge) -> MedreviewError:
    return MedreviewError(
        f"{judge.name} scored before the rubric was changed, so it cannot score on, or be on the panel. "
        "Start again with its model or its saved judge, which then scores under the present wording."
    )


def _check_examples(judge: ChosenJudge, task: TaskSpec) -> None:
    asked = {dimension.name for dimension in task.rubric.dimensions}
    if foreign := sorted({name for example in judge.recipe.examples for name in example.scores} - asked):
        raise MedreviewError(
            f"{judge.spec.name} has examples that are scored on {listing(foreign)}, which this rubric lacks. "
            "Edit it into a version without them, or choose another judge."
        )


def _is_same_model(first: ModelSpec, second: ModelSpec) -> bool:
    return (first.kind, first.model, first.base_url) == (second.kind, second.model, second.base_url)


def _model_alone(model: ModelWithKey, task: TaskSpec, others: dict[str, ModelSpec]) -> ChosenJudge:
    """The judge that a model becomes with the task's own prompt. `others` are the run's judges, by id.

    A model that is a judge already takes that judge's name, and one whose name is in use at another address
    gets " @ host" after it. The name is part of the recipe, so otherwise one judge could get two ids, or two
    judges one.
    """
    spec = model.spec
    same_model = {judge_id: other for judge_id, other in others.items() if _is_same_model(other, spec)}
    for judge_id, other in same_model.items():
        if recipe_for(spec.but(name=other.name), task).id == judge_id:
            spec = spec.but(name=other.name)
    elsewhere = [other.name for judge_id, other in others.items() if judge_id not in same_model]
    while spec.name in (PANEL, TUNED, *elsewhere):
        spec = spec.but(name=f"{spec.name} @ {host(spec.base_url)}")
    recipe = recipe_for(spec, task)
    return ChosenJudge(model.but(name=spec.name), recipe, _file_of(recipe, spec))


def _find(
    db: Database, registry: ProviderRegistry, choice: ModelChoice, present: Sequence[RunJudge]
) -> NamedJudge:
    if choice.file:
        recipe_id, versions = recipe_of(choice.file).id, library.versions_of(db, choice.file.name)
        name = next((saved.key for saved in versions if saved.judge == recipe_id), choice.file.name)
        # A file inherits the lessons of the latest judge of its name, since it may be an edit of that judge.
        described = library.inheriting(db, choice.file, versions[0].judge if versions else None)
        return from_file(registry, choice, described, name)
    known = next((judge for judge in present if judge.name == choice.name), None)
    is_judge_name = choice.look_first != "models"
    if known and choice.look_first == "run's judges":
        return of_run(db, registry, choice, known)
    if saved := library.find(db, choice.name):
        described = library.as_file(db, saved)
        is_models_name = described.model.casefold().endswith(choice.name.casefold())
        if not is_models_name or (is_judge_name and not known):
            return from_file(registry, choice, described, saved.key)
    if is_judge_name:
        if known:
            return of_run(db, registry, choice, known)
        prefix = choice.name.partition(":")[0]
        if not choice.base_url and prefix not in (*RESERVED, *registry.services):
            names = [*(saved.key for saved in library.all_saved(db)), *(judge.name for judge in present)]
            raise MedreviewError(
                f"There is no judge {choice.name!r}. The judges are: "
                f"{listing(dict.fromkeys(names)) or 'none yet'}. To use a model as one, name it with "
                "--judge-model."
            )
    model = registry.resolve(choice.but(sampling=JUDGE_SAMPLING | choice.sampling), judge=True)
    if model.spec.kind == "baseline":
        find_rule(model.spec.model, judge=True)
    return NamedJudge(model)


def from_file(registry: ProviderRegistry, choice: ModelChoice, described: JudgeFile, name: str) -> NamedJudge:
    """`choice` may give it another address, a key, headers and a price."""
    _refuse_sampling(choice)
    recipe, base_url = recipe_of(described), choice.base_url or described.base_url
    # Use the key variable that the file names only at the file's own address.
    is_moved = (base_url and clean_url(base_url)) != (described.base_url and clean_url(described.base_url))
    reached = choice.but(
        name=_as_served(registry, described.model, base_url),
        base_url=base_url,
        key_var=None if is_moved or choice.key else described.api_key_var,
        sampling=recipe.sampling,
    )
    return NamedJudge(registry.resolve(reached, judge=True).but(name=name), described, recipe)


def of_run(db: Database, registry: ProviderRegistry, choice: ModelChoice, judge: RunJudge) -> NamedJudge:
    """A judge that has scored a run, reached as that run reaches it."""
    if judge.is_imported:
        raise MedreviewError(
            f"{judge.name}'s scores were imported, so its model and prompt are not known. "
            "Make a judge from its model, and use that."
        )
    if judge.earlier_rubric:
        raise earlier_wording(judge)
    _refuse_sampling(choice)
    recipe = library.recipe_by_id(db, judge.id)
    if saved := next((saved for saved in library.all_saved(db) if saved.judge == judge.id), None):
        described = library.as_file(db, saved)
    else:
        lessons = sorted(lesson_queries.lessons_of(db, judge.id))
        described = _file_of(recipe, judge.spec).but(taught_by=lessons)
    if choice.base_url:
        return from_file(registry, choice, described, judge.name)._replace(recipe=recipe)
    model = registry.unlock(judge.spec, Credentials(choice.key, choice.headers))
    return NamedJudge(model.but(price=choice.price or judge.spec.price), described, recipe)


def _as_served(registry: ProviderRegistry, model: str, base_url: str | None) -> str:
    """A model's name without what says where it is, if an address says that."""
    model = model.partition(" @ ")[0]
    provider, _, rest = model.partition(":")
    if base_url and rest and provider in registry.services and provider != "azure":
        return rest
    return model.removeprefix("openai/") if base_url == registry.services["openai"].base_url else model


def _file_of(recipe: Judge, spec: ModelSpec) -> JudgeFile:
    return describe(name_for(spec.name), recipe, spec.base_url, spec.key_var)


def _refuse_sampling(choice: ModelChoice) -> None:
    if choice.sampling:
        raise MedreviewError(
            f"{choice.name} has sampling arguments of its own. Leave these out, or edit it into a new "
            "version."
        )
