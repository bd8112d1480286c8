"""A trial's page, and an improvement's."""

from dataclasses import dataclass

from medreview.analysis.evidence import named_alike
from medreview.analysis.trial import Contender, TrialResult
from medreview.api import results, runs, trials
from medreview.api.access import Caller
from medreview.api.trials import ImprovementState
from medreview.errors import MedreviewError
from medreview.jobs.improving import repeated_tests
from medreview.models.providers import ModelChoice
from medreview.presentation import trial as shown
from medreview.records import PANEL, Improvement, Run, RunJudge
from medreview.render.words import dollars
from medreview.stats.thresholds import TESTS_BEFORE_WARNING
from medreview.text import count, joined
from medreview.ui.views.base import Fields, Query, ViewReply, action, show, url, view
from medreview.ui.views.pieces import Button, Control, Link, primary_if
from medreview.ui.views.side_jobs import job_state, take_keys_and_cap

_ACTIVITIES = {
    "teach": "Scoring the rated outputs, and then asking the teacher",
    "test": "Testing the new version",
}


@dataclass(frozen=True)
class PanelChoice:
    judge: str
    on_panel: bool
    # What the button would take.
    remark: str
    button: Button | None


@view("trial")
def trial(caller: Caller, query: Query) -> ViewReply:
    scope = query.get("id", "")
    last = trials.last_job(caller, scope, "trial")
    job = job_state(caller, last, "Scoring the rated outputs") if last and not last.improvement else None
    if job and job.progress:
        return show("trial", "Judges side by side", job=job, result=None, lead=trials.title_of(caller, scope))
    result = trials.result(caller, scope)
    attempts = trials.improvements(caller, result.scope)
    return show(
        "trial",
        "Judges side by side",
        job=job,
        result=result,
        lead=f"On the rated outputs of {result.title}. Trying a judge changes no reward.",
        controls=[
            Link("Try more judges", url("try-judges", id=result.scope)),
            Link("Improve a judge", url("improve", id=result.scope)),
            Link(
                "See what each is fit for",
                url("agreement", id=result.scope),
                primary_if(not (job and job.status)),
            ),
        ],
        findings=[*_latest_test(attempts), *shown.trial_findings(result)],
        basis=shown.trial_basis(result),
        sections=shown.trial_sections(result),
        choices=[
            _panel_choice(result, name, judge) for name, judge in result.judges.items() if name != PANEL
        ],
        attempts=attempts,
    )


@view("improvement")
def improvement(caller: Caller, query: Query) -> ViewReply:
    state = trials.improvement(caller, query.get("id", ""))
    job = job_state(caller, state.job, _ACTIVITIES.get(state.step, "")) if state.job else None
    state = trials.improvement(caller, state.improvement.id)
    attempt, is_live = state.improvement, bool(job and job.progress)
    test = None if is_live else attempt.test
    return show(
        "improvement",
        f"Improving {attempt.old_name}",
        attempt=attempt,
        lead=f"{len(attempt.development):,} dialogues to learn from, and {len(attempt.held_out):,} held out.",
        job=job,
        is_editing=state.step == "edit" and job is not None and not is_live,
        books=state.books,
        books_tone="warn" if state.number >= TESTS_BEFORE_WARNING else "",
        test=test,
        finding=test and shown.held_out_finding(attempt, test),
        grid=test and shown.held_out_grid(test),
        method=shown.HOW_IT_IS_TESTED,
        controls=_controls(caller, state) if job and not is_live else [],
    )


@action
def test_guidelines(caller: Caller, fields: Fields) -> ViewReply:
    max_cost = take_keys_and_cap(caller, fields)
    trials.go_on(caller, fields["id"], max_cost=max_cost, guidelines=fields["guidelines"].splitlines())
    return ViewReply()


@action
def join_panel(caller: Caller, fields: Fields) -> ViewReply:
    name, result = fields["judge"], trials.result(caller, fields["id"])
    joined_so_far: list[str] = []
    for run, judge in _in_each_run(caller, result, name):
        try:
            _join(caller, run, judge)
        except MedreviewError as error:
            if not joined_so_far:
                raise
            raise MedreviewError(
                f"{name} is on the panel of {joined(joined_so_far)}, but not yet of {run.title}. {error}"
            ) from error
        joined_so_far.append(run.title)
    where = url("run", id=result.runs[0]) if len(result.runs) == 1 else url("runs")
    return ViewReply(go=where if result.judges[name].unasked else None, message=f"{name} is on the panel.")


@action
def leave_panel(caller: Caller, fields: Fields) -> ViewReply:
    name = fields["judge"]
    for run, judge in _in_each_run(caller, trials.result(caller, fields["id"]), name):
        runs.set_panel(caller, run.id, [member.name for member in run.panel if member != judge])
    return ViewReply(message=f"{name} is off the panel. Its judgments are kept.")


def _in_each_run(caller: Caller, result: TrialResult, name: str) -> list[tuple[Run, RunJudge]]:
    """The judge that the result calls `name`, as each of its runs has it. They may call it otherwise."""
    if name not in result.judges or name == PANEL:
        raise MedreviewError(f"There is no judge {name} here. Reload the page.")
    stored = [runs.settings(caller, run_id) for run_id in result.runs]
    return [
        (run, run.judges[[judge.name for judge in alike.judges].index(name)])
        for run, alike in zip(stored, named_alike(stored), strict=True)
    ]


def _join(caller: Caller, run: Run, judge: RunJudge) -> None:
    if judge.on_panel:
        return
    if judge.is_imported:
        runs.set_panel(caller, run.id, [member.name for member in (*run.panel, judge)])
    else:
        runs.add_judges(caller, run.id, [ModelChoice(name=judge.name, look_first="run's judges")])


def _latest_test(attempts: list[Improvement]) -> list[str]:
    """The finding of the newest attempt that was tested, which never goes without its count of tests."""
    for attempt in attempts:
        if test := attempt.test:
            return [f"{shown.held_out_finding(attempt, test)} {repeated_tests(test.number)}"]
    return []


def _panel_choice(result: TrialResult, name: str, judge: Contender) -> PanelChoice:
    fields = {"id": result.scope, "judge": name}
    if judge.on_panel:
        is_alone = PANEL not in result.judges
        return PanelChoice(
            name, True, "", None if is_alone else Button("Take it off the panel", "leave_panel", fields)
        )
    if not judge.unasked:
        return PanelChoice(
            name, False, "It has scored every output.", Button("Put it on the panel", "join_panel", fields)
        )
    cost = "" if judge.cost is None else f", about {dollars(judge.cost * judge.unasked)}"
    where = f", to {joined(judge.hosts)}" if judge.hosts else ""
    remark = f"{count(judge.unasked, 'more call')}{cost}{where}."
    return PanelChoice(name, False, remark, Button("Score the rest and join the panel", "join_panel", fields))


def _controls(caller: Caller, state: ImprovementState) -> list[Control]:
    """The page shows held-out totals alone. Their outputs are on the Agreement page, one step further."""
    attempt = state.improvement
    if attempt.test is None:
        return [Link("Start again", url("improve", id=attempt.scope, judge=attempt.old_name))]
    is_better = attempt.test.result == "better"
    return [
        Link("Choose the panel", url("trial", id=attempt.scope), primary_if(is_better)),
        *_links_to_probes(caller, attempt),
        Link(f"Open {attempt.new_name}", url("judge", id=attempt.new_name)),
        Link("See what it is fit for", url("agreement", id=attempt.scope, judge=attempt.new_name)),
    ]


def _links_to_probes(caller: Caller, attempt: Improvement) -> list[Link]:
    """A probe is of one run, so each of an audit's runs has a link, unless it has been deleted."""
    both = {f"judge {name}": "on" for name in (attempt.old_name, attempt.new_name)}
    titles = {run.id: run.title for run in results.all_runs(caller) if run.id in attempt.runs}
    return [
        Link(f"Probe both on {title}" if len(titles) > 1 else "Probe both", url("probe", id=run, **both))
        for run, title in titles.items()
    ]
