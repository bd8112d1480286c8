"""A request to improve a judge: its checks, its forecast and its start. `improving.py` has the steps."""

from pydantic import Field

from medreview.analysis import halves
from medreview.analysis.halves import Halves
from medreview.errors import MedreviewError
from medreview.jobs.choosing import ChosenJudge
from medreview.jobs.engine import Engine
from medreview.jobs.forecast import CHARACTERS_A_TOKEN, Forecast, forecast
from medreview.jobs.improving import number_of_test, repeated_tests, start_teaching, start_test, version_of
from medreview.jobs.opening import with_prices
from medreview.jobs.plan import hosts_of
from medreview.jobs.trials import Scope
from medreview.judging import library, teaching
from medreview.judging.judge_files import lessons_in
from medreview.models.providers import ModelChoice, ModelWithKey, ProviderRegistry, check_judge_key
from medreview.records import MOST_EXAMPLES, Dimension, Improvement, Job, Record
from medreview.store import lesson_queries
from medreview.store.changes import put

# A local model's own default would cut ten guidelines short.
_TEACHERS_TOKENS = 512


class ImproveRequest(Record):
    scope: str
    judge: ModelChoice
    # One of these two: a model to write guidelines, or a version that was made by hand.
    teacher: ModelChoice | None = None
    candidate: ModelChoice | None = None
    examples: int = Field(default=0, ge=0, le=MOST_EXAMPLES)
    max_cost: float | None = Field(default=None, gt=0)


class Attempt:
    """A request that has been checked in full. Making one stores nothing."""

    def __init__(self, engine: Engine, registry: ProviderRegistry, request: ImproveRequest) -> None:
        db, self._engine, self._request = engine.db, engine, request
        if (request.teacher is None) == (request.candidate is None):
            raise MedreviewError("Name a teacher, or else a version made by hand to test, but not both.")
        if request.candidate and request.examples:
            raise MedreviewError(
                "Examples go only into a version that a teacher helps to make. Leave them out."
            )
        self._scope = Scope.named(db, request.scope)
        self._rated = halves.rated_cases(db, self._scope.id)
        self._judges = self._scope.choose(
            db, registry, list(filter(None, [request.judge, request.candidate]))
        )
        self._teacher = _teacher_for(self._judges[0], registry, request.teacher) if request.teacher else None
        if request.candidate:
            old, new = self._judges
            self._judges[1] = new._replace(file=library.inheriting(db, new.file, old.recipe.id))
        lessons = set[str]()
        for judge in self._judges:
            lessons |= lessons_in(judge.file) | lesson_queries.lessons_of(db, judge.recipe.id)
        self._halves: Halves = halves.split(db, self._rated, lessons)
        development = [case for case in self._rated if case.dialogue in self._halves.development]
        self._examples = halves.examples_from(development, self._dimensions, request.examples)

    @property
    def _dimensions(self) -> list[Dimension]:
        return self._scope.task.rubric.dimensions

    def forecast(self) -> Forecast:
        db, scope, judges = self._engine.db, self._scope, self._judges
        improvement, outputs = self._record(), [case.output for case in self._rated]
        if self._teacher:
            # The new version is not known yet. This stands in for it, with guidelines of a likely length.
            judges = [*judges, version_of(judges[0], improvement, ["word " * 25] * teaching.MOST_GUIDELINES)]
        total = forecast(self._engine, judges, scope.backlogs(db, judges, outputs))
        if self._teacher:
            (teacher,) = with_prices(self._engine, [self._teacher])
            total = total.with_calls(
                teacher.spec, 1, teaching.MOST_CHARACTERS // CHARACTERS_A_TOKEN, _TEACHERS_TOKENS
            )
            named = teacher.but(name=f"the teacher, {teacher.spec.name}")
            total = total.but(hosts=hosts_of([judges[0].model, named], scope.task))
        learning, held_out = len(improvement.development), len(improvement.held_out)
        sizes = f"{learning:,} dialogues are for learning, and {held_out:,} are held out."
        return total.but(remarks=[sizes, repeated_tests(number_of_test(db, improvement))])

    def begin(self) -> Job:
        improvement, first_run = self._record(), self._scope.runs[0].id
        job = Job(
            run=first_run,
            purpose="trial",
            scope=self._scope.id,
            improvement=improvement.id,
            max_cost=self._request.max_cost,
        )
        drawn = put(self._halves.drawn)
        if self._teacher:
            start_teaching(self._engine, self._scope, job, improvement, self._judges[0], self._teacher, drawn)
        else:
            old, new = self._judges
            start_test(self._engine, self._scope, job, improvement, old, new, lambda: drawn)
        return job

    def _record(self) -> Improvement:
        old = self._judges[0]
        return Improvement(
            scope=self._scope.id,
            runs=[run.id for run in self._scope.runs],
            development=sorted(self._halves.development),
            held_out=sorted(self._halves.held_out),
            held_out_texts=sorted(set().union(*self._halves.held_out.values())),
            old_judge=old.recipe.id,
            old_name=old.spec.name,
            old_spec=old.spec,
            name=old.file.name,
            teacher=self._teacher.spec if self._teacher else None,
            examples=[halves.as_example(case, self._dimensions) for case in self._examples],
        )


def _teacher_for(judge: ChosenJudge, registry: ProviderRegistry, choice: ModelChoice) -> ModelWithKey:
    teacher = registry.resolve(choice, judge=True)
    for spec in (judge.spec, teacher.spec):
        if spec.kind == "baseline":
            raise MedreviewError(
                f"{spec.name} only counts words, so it can neither teach nor learn. Choose a model."
            )
    check_judge_key([judge.spec, teacher.spec])
    if teacher.spec.kind == "local":
        return teacher.but(sampling={"max_tokens": _TEACHERS_TOKENS} | teacher.spec.sampling)
    return teacher
