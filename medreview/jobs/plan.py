"""What a launch would do, worked out before anything is spent or stored."""

from collections.abc import Sequence
from typing import NamedTuple

from pydantic import Field

from medreview.errors import MedreviewError
from medreview.jobs.choosing import ChosenJudge, NamedJudge, find_judges, place
from medreview.judging.judge_files import JUDGE_SAMPLING
from medreview.models.baselines import find_rule
from medreview.models.providers import ModelChoice, ModelWithKey, ProviderRegistry, check_judge_key
from medreview.models.services import destination
from medreview.records import Message, Record, SkippedRow, TaskSpec
from medreview.store.database import Database
from medreview.tasks import catalogue
from medreview.tasks.base import SAMPLE, Loaded, TaskChoice, prompt_for


class Launch(Record):
    """One run for each model, all on the same items."""

    task: TaskChoice
    models: list[ModelChoice] = Field(min_length=1, max_length=20)
    # None asks for the task's default judge.
    judges: list[ModelChoice] | None = Field(default=None, max_length=20)
    name: str = Field(default="", max_length=200)
    rollouts: int = Field(default=1, ge=1, le=100)
    # None leaves it to each model's provider.
    concurrency: int | None = Field(default=None, ge=1, le=1000)
    deadline: float = Field(default=600, gt=0)
    max_cost: float | None = Field(default=None, gt=0)


class Plan(NamedTuple):
    loaded: Loaded
    writers: list[ModelWithKey]
    judges: list[ChosenJudge]


class Preview(Record):
    source: str
    items: int
    available: int
    skipped: list[SkippedRow]
    prompt: list[Message]
    writers: list[str]
    judges: list[str]
    writer_calls: int
    judge_calls: int
    checks: int
    hosts: dict[str, list[str]]


def make_plan(db: Database, launch: Launch, registry: ProviderRegistry) -> Plan:
    writers = [registry.resolve(choice) for choice in launch.models]
    if launch.judges is None:
        named = _default_judges(launch, registry)
    else:
        named = find_judges(db, registry, launch.judges)
    rules = {spec.name: find_rule(spec.model, judge=False) for spec, _ in writers if spec.kind == "baseline"}
    check_judge_key(spec for spec, _ in (*writers, *(judge.model for judge in named)))
    loaded = catalogue.load(db, launch.task)
    for name, rule in rules.items():
        if not all(map(rule.suits, loaded.items)):
            raise MedreviewError(f"{name} works only on {rule.needs}. Choose that, or another model.")
    judges = place(named, loaded.spec)
    if launch.concurrency:
        writers = [writer.but(concurrency=None) for writer in writers]
        judges = [judge.but(concurrency=None) for judge in judges]
    return Plan(loaded, writers, judges)


def for_task(model: ModelWithKey, task: TaskSpec) -> ModelWithKey:
    """Unless told otherwise, OpenRouter passes a user's own data only to providers that do not keep it."""
    routing = model.spec.sampling.get("provider") or {}
    if not isinstance(routing, dict):
        return model
    is_private = not task.is_public and routing.get("data_collection") != "allow"
    return model.but(deny_data_collection=model.spec.provider == "openrouter" and is_private)


def hosts_of(models: Sequence[ModelWithKey], task: TaskSpec) -> dict[str, list[str]]:
    """Each host that will receive text, and any hop beyond it, with the models that it serves."""
    hosts: dict[str, list[str]] = {}
    for model in models:
        if model.spec.kind == "endpoint":
            hosts.setdefault(destination(for_task(model, task).spec), []).append(model.spec.name)
    return hosts


def preview(launch: Launch, plan: Plan) -> Preview:
    loaded = plan.loaded
    hosts = hosts_of([*plan.writers, *(judge.model for judge in plan.judges)], loaded.spec)
    outputs = len(loaded.items) * launch.rollouts * len(plan.writers)
    return Preview(
        source=loaded.spec.source,
        items=len(loaded.items),
        available=loaded.available,
        skipped=loaded.skipped,
        prompt=prompt_for(loaded.spec, loaded.items[0]),
        writers=[spec.name for spec, _ in plan.writers],
        judges=[judge.spec.name for judge in plan.judges],
        writer_calls=outputs,
        judge_calls=outputs * len(plan.judges),
        checks=sum(map(len, hosts.values())),
        hosts=hosts,
    )


def _default_judges(launch: Launch, registry: ProviderRegistry) -> list[NamedJudge]:
    task = catalogue.built_in().get(launch.task.name)
    # A user's own data goes to no judge that they did not name.
    if task is None or task.default_judge is None or launch.task.data not in (None, SAMPLE):
        return []
    try:
        default = ModelChoice(name=task.default_judge, sampling=JUDGE_SAMPLING)
        return [NamedJudge(registry.resolve(default, judge=True))]
    except MedreviewError as error:
        raise MedreviewError(
            f"The default judge, {task.default_judge}, needs OPENAI_API_KEY or JUDGE_API_KEY. Set one, "
            "or name another judge; baseline:source-overlap needs no key."
        ) from error
