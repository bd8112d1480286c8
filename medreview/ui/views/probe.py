"""A run's probe: what it would take, its progress, its grid, and the edits behind a cell."""

from dataclasses import dataclass, field

from markupsafe import Markup

from medreview.analysis.probes import ProbeResult, ShownEdit
from medreview.api import judges, probes, providers, results, runs, trials
from medreview.api.access import Caller
from medreview.errors import MedreviewError
from medreview.jobs.forecast import Forecast
from medreview.jobs.probing import DEFAULT_OUTPUTS, MOST_OUTPUTS
from medreview.judging.edits import CONTROLS, ERRORS, apply
from medreview.models.providers import ModelChoice
from medreview.presentation import probes as shown
from medreview.presentation.probes import Piece
from medreview.records import Job, Judgment, Run
from medreview.render.html import label
from medreview.render.words import score
from medreview.ui.views.base import (
    Choices,
    Fields,
    Query,
    ViewReply,
    action,
    refusal_note,
    show,
    url,
    view,
    whole_number,
)
from medreview.ui.views.pieces import Button, Control, Link, Tag, rate_button
from medreview.ui.views.side_jobs import job_state, take_keys_and_cap

_TICKED = "judge "
_SIZES = (5, 10, 20, DEFAULT_OUTPUTS, 100, 300, MOST_OUTPUTS)


@dataclass
class ProbeSetup:
    # Each judge on offer, and whether it is ticked.
    judges: dict[str, bool]
    outputs: int
    sizes: list[tuple[int, str]]
    addresses: list[str]
    forecast: Forecast | None = None
    refusal: str = ""
    # What the button that starts the probe sends.
    fields: dict[str, object] = field(default_factory=dict)


@dataclass(frozen=True)
class ScoreChange:
    dimension: str
    before: str
    # For a mask, the score of the same error without it.
    unmasked: str | None
    after: str
    reason: str


@dataclass(frozen=True)
class EditView:
    input: str
    whole: str
    pieces: list[Piece]
    tag: Tag
    changes: list[ScoreChange]
    error: str | None
    strike: Button | None


@dataclass(frozen=True)
class EditListing:
    title: str
    edits: list[EditView]
    address: str
    number: int
    pages: int


@view("probe")
def probe(caller: Caller, query: Query) -> ViewReply:
    run, choices = runs.settings(caller, query.get("id", "")), Choices(query)
    last = trials.last_job(caller, run.id, "probe")
    job = job_state(caller, last, "Scoring the copies") if last else None
    is_live = bool(job and job.progress)
    result = None if is_live else probes.result(caller, run.id)
    # After a first probe the form is shown only on request, since its forecast makes all of the copies.
    is_choosing = not is_live and (last is None or "choose" in query or _is_touched(query))
    controls: list[Control] = [Link("Back to the run", url("run", id=run.id))]
    if not is_live and not is_choosing:
        controls.insert(0, Link("Probe other judges, or more outputs", url("probe", id=run.id, choose=1)))
        if job and not job.status:
            controls.insert(0, _after_the_probe(caller, run))

    def link(**changes: object) -> str:
        return url("probe", id=run.id, **changes)

    return show(
        "probe",
        "Probe the judges",
        run=run,
        job=job,
        setup=_setup(caller, run, last, choices) if is_choosing else None,
        result=result,
        controls=controls,
        findings=[shown.finding(name, effects) for name, effects in result.judges.items()] if result else [],
        basis=shown.basis(result) if result else "",
        grids=shown.grids(result, link) if result else [],
        details=[shown.details(name, effects) for name, effects in result.judges.items()] if result else [],
        listing=_listing(caller, run, result, choices) if result else None,
    ).but(refusals=choices.refusals)


@action
def start_probe(caller: Caller, fields: Fields) -> ViewReply:
    run, max_cost = runs.settings(caller, fields["id"]), take_keys_and_cap(caller, fields)
    probes.start(caller, run.id, _as_choices(_ticked(fields)), fields["outputs"], max_cost)
    return ViewReply(go=url("probe", id=run.id))


@action
def strike_out(caller: Caller, fields: Fields) -> ViewReply:
    probes.strike_out(caller, fields["copy"], fields["struck_out"])
    return ViewReply()


def _after_the_probe(caller: Caller, run: Run) -> Control:
    """A probe shows what a judge misses. Only ratings show what it is fit for."""
    if results.detail(caller, run.id).summary.ratings:
        return Link("See agreement", url("agreement", id=run.id), "primary")
    return rate_button(run.id, is_rated=False, is_primary=True)


def _ticked(fields: Fields) -> list[str]:
    return [name.removeprefix(_TICKED) for name in fields if name.startswith(_TICKED)]


def _is_touched(query: Query) -> bool:
    return "outputs" in query or bool(_ticked(query))


def _as_choices(names: list[str]) -> list[ModelChoice]:
    if not names:
        raise MedreviewError("Tick a judge to probe. For a new model, make a judge on the Judges page first.")
    return [ModelChoice(name=name, look_first="run's judges") for name in names]


def _setup(caller: Caller, run: Run, last: Job | None, choices: Choices) -> ProbeSetup:
    """The address says what is ticked, once the form has been touched.

    Until then the last probe's judges are, or else the panel.
    """
    query, known, saved = choices.query, probes.known_judges(caller, run.id), judges.all_saved(caller)
    usual_ids = last.judges if last else [judge.id for judge in run.panel]
    ticked = (
        _ticked(query) if _is_touched(query) else [judge.name for judge in known if judge.id in usual_ids]
    )
    others = [judge.key for judge in saved if all(judge.judge != present.id for present in known)]
    offered = [*(judge.name for judge in known), *ticked, *others, *providers.offline(caller).judges]
    usual = last.outputs if last else DEFAULT_OUTPUTS
    sizes = sorted({*_SIZES, usual})
    outputs = int(choices.among("outputs", list(map(str, sizes)), "number of outputs") or usual)
    addresses = {judge.spec.base_url for judge in known if judge.name in ticked}
    addresses |= {judge.base_url for judge in saved if judge.key in ticked}
    setup = ProbeSetup(
        judges={name: name in ticked for name in offered},
        outputs=outputs,
        sizes=[(size, f"{size:,}") for size in sizes],
        addresses=sorted(filter(None, addresses)),
        fields={"id": run.id, "outputs": outputs} | {_TICKED + name: "on" for name in ticked},
    )
    try:
        setup.forecast = probes.preview(caller, run.id, _as_choices(ticked), outputs)
    except MedreviewError as error:
        setup.refusal = Markup(refusal_note(error, "warn"))
    return setup


def _listing(caller: Caller, run: Run, result: ProbeResult, choices: Choices) -> EditListing | None:
    judge, kind = choices.among("judge", result.judges, "judge"), choices.among("kind", shown.KINDS, "kind")
    if judge is None or kind is None:
        return None
    number = max(1, whole_number(choices.query.get("number")))
    page = probes.edits(caller, run.id, result.judges[judge].id, kind, number)
    return EditListing(
        title=f"{label(shown.KINDS[kind][0])}, as {judge} scored them",
        edits=[_edit_view(run, edit) for edit in page.edits],
        address=url("probe", id=run.id, judge=judge, kind=kind),
        number=number,
        pages=page.pages,
    )


def _edit_view(run: Run, edit: ShownEdit) -> EditView:
    made, unasked = edit.made, Judgment(run="", output="", judge="", error="It has not been sent this copy.")
    before, after = edit.of_twin or unasked, edit.of_copy or unasked
    text = "Count it again" if made.struck_out else "This is no error"
    strike = Button(text, "strike_out", {"copy": made.id, "struck_out": str(not made.struck_out)})
    return EditView(
        input=edit.input,
        whole=apply(edit.text, made.spans),
        pieces=shown.highlighted(edit.text, made.spans),
        tag=_tag(edit),
        changes=[
            ScoreChange(
                label(dimension.name),
                score(before.scores.get(dimension.name)),
                score(edit.of_unmasked.scores.get(dimension.name)) if edit.of_unmasked else None,
                score(after.scores.get(dimension.name)),
                after.explanations.get(dimension.name, ""),
            )
            for dimension in run.task.rubric.dimensions
        ],
        error=after.error or before.error,
        strike=strike if made.kind in ERRORS else None,
    )


def _tag(edit: ShownEdit) -> Tag:
    if edit.made.struck_out:
        return Tag("Struck out")
    if edit.caught is None:
        return Tag("Unscored", "warn")
    if edit.is_left_out:
        return Tag("Left out: already at its lowest, or an example")
    if edit.made.kind in CONTROLS:
        is_same = edit.of_twin and edit.of_copy and edit.of_twin.scores == edit.of_copy.scores
        return Tag("Same scores") if is_same else Tag("Scores changed", "warn")
    return Tag("✓ Caught", "good") if edit.caught else Tag("✕ Missed", "bad")
