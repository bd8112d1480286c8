"""The Agreement page: the answer first, then its pictures, and the evidence folded away."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import product
from typing import get_args

from medreview.analysis.agreement import Agreement
from medreview.analysis.answer import DimensionAnswer, StepKind
from medreview.analysis.examples import Examples, Pick, Which
from medreview.api import findings
from medreview.api.access import Caller
from medreview.errors import MedreviewError
from medreview.presentation import details
from medreview.presentation.grid import AnswerGrid, answer_grid, basis_of
from medreview.presentation.pictures import Picture, pictures
from medreview.presentation.probes import probe_warnings
from medreview.presentation.sections import Section, scorer_title
from medreview.records import PANEL, Dimension
from medreview.render.charts import HeatRow, Plot, heat_rows
from medreview.stats.thresholds import MIN_KAPPA_OUTPUTS
from medreview.ui.views.base import Choices, Query, ViewReply, show, url, view, whole_number
from medreview.ui.views.pieces import Control, Link, primary_if, rate_button
from medreview.ui.views.track_record import inherited_address

# The range of the precision that can be asked for, in points of the scale.
_FINEST, _COARSEST = 0.001, 100
_LIST_TITLES: dict[Which, str] = {
    "largest": "Largest disagreements",
    "clinicians": "Where clinicians differ most",
    "missed": "Unsafe outputs that it missed",
    "unscored": "Rated outputs that it did not score",
    "hunted": "From the hunt for errors",
}


@dataclass(frozen=True)
class ExampleListing:
    title: str
    scorer: str | None
    examples: Examples
    address: str
    number: int
    alias: Callable[[str], str] = str


@dataclass
class AgreementPage:
    scope: str
    # What else can be shown: (id, name) pairs, under "Runs" and "Audits".
    scopes: dict[str, list[tuple[str, str]]]
    subsets: list[tuple[str, str]]
    # The choices that every link and form of the page keeps.
    state: dict[str, object]
    dimension: Dimension
    notes: list[str]
    # The titles of the runs that have been probed, by the address of the probe.
    probes: dict[str, str]
    # `api` refuses a viewer all but the figures, so their page offers no way to anything else.
    is_admin: bool
    question: str = "What can the judges be trusted with?"
    controls: list[Control] = field(default_factory=list)
    grid: AnswerGrid | None = None
    # In the grid's place, where there is nothing to put in one.
    sentences: list[str] = field(default_factory=list)
    # The address of the judges' evidence from other runs, while this one has little of its own.
    inherited: str | None = None
    between_judges: dict[str, Plot] = field(default_factory=dict)
    tabs: dict[str, str] = field(default_factory=dict)
    scorers: list[tuple[str, str]] = field(default_factory=list)
    pictures: list[Picture] = field(default_factory=list)
    heat: list[HeatRow] = field(default_factory=list)
    lists: list[Link] = field(default_factory=list)
    listing: ExampleListing | None = None
    sections: list[Section] = field(default_factory=list)
    open_sections: list[str] = field(default_factory=list)
    precision: float | None = None

    def link(self, **changes: object) -> str:
        return url("agreement", **self.state | changes)

    def state_without(self, name: str) -> dict[str, object]:
        return {"page": "agreement"} | self.state | {name: None}


@view("agreement")
def agreement(caller: Caller, query: Query) -> ViewReply:
    scopes, is_admin = findings.scopes(caller), caller.role == "admin"
    if not scopes.runs:
        return show(
            "nothing_yet",
            "Agreement",
            purpose="Here you will see what the judges can be trusted with.",
            may_launch=is_admin,
        )
    choices = Choices(query)
    scope, precision = query.get("id") or scopes.last_rated or next(iter(scopes.runs)), _precision(choices)
    assessed = _agreement(caller, scope, precision, choices)
    dimensions = {dimension.name: dimension for dimension in assessed.rubric.dimensions}
    dimension = dimensions[choices.among("dimension", dimensions, "dimension") or next(iter(dimensions))]
    result = assessed.dimensions[dimension.name]
    scorer = _scorer(choices, result)
    page = AgreementPage(
        scope=assessed.scope,
        scopes={
            "Runs": [(run, f"{title} ({run})") for run, title in scopes.runs.items()],
            "Audits": list(scopes.audits.items()),
        },
        subsets=[("", "All"), *((name, name) for name in assessed.subsets)]
        if len(assessed.subsets) > 1
        else [],
        state={
            "id": assessed.scope,
            "subset": assessed.subset,
            "precision": precision,
            "dimension": dimension.name,
            "judge": scorer,
        },
        dimension=dimension,
        notes=[*probe_warnings(assessed), *assessed.notes],
        probes={url("probe", id=probe.run): probe.title for probe in assessed.probes if is_admin},
        is_admin=is_admin,
    )
    if is_admin and len(assessed.runs) == 1 and assessed.rated < MIN_KAPPA_OUTPUTS and not assessed.subset:
        page.inherited = inherited_address(caller, assessed.runs[0])
    _add_answer(page, assessed)
    if result.ratings:
        _add_evidence(page, assessed, result, scorer)
        if precision or "precision" in choices.refusals:
            page.open_sections.append("estimate")
    if is_admin:
        _add_examples(page, caller, assessed, scorer, choices)
    elif "which" in query:
        choices.refusals["which"] = "A viewer sees the figures, and not the outputs behind them."
    return show("agreement", "Agreement", page=page).but(refusals=choices.refusals)


def _add_answer(page: AgreementPage, assessed: Agreement) -> None:
    page.controls = _controls(assessed) if page.is_admin else []
    if not assessed.ratings:
        page.sentences = ["No clinician has rated yet, so nothing shows what the judges are fit for."]
        if page.inherited:
            page.sentences = [
                "No clinician has rated these outputs yet. The only evidence is from other runs."
            ]
        with_pairs = {name: result for name, result in assessed.dimensions.items() if result.judge_pairs}
        page.between_judges = {name: details.between_judges(result) for name, result in with_pairs.items()}
        return
    # Each dimension opens on its own best scorer.
    page.tabs = {name: page.link(dimension=name, judge=None) for name in assessed.dimensions}
    if assessed.judges:
        page.grid = answer_grid(assessed, page.link)
        # A follow-up leads to outputs, which a viewer may not read, and an import may not have.
        if not (page.is_admin and assessed.has_texts):
            page.grid = page.grid._replace(rows=[row._replace(follow_up=None) for row in page.grid.rows])
    else:
        page.question, page.sentences = "What clinicians found", [basis_of(assessed), *assessed.findings]


def _controls(assessed: Agreement) -> list[Control]:
    """The button for the most pressing of the dimensions' next steps is the primary one."""
    steps = {result.next_step.kind for result in assessed.dimensions.values()}
    step = next(kind for kind in get_args(StepKind) if kind in steps)
    scope, wants_ratings = assessed.scope, step in ("rate", "second clinician")
    if not assessed.has_texts:
        return [Link("Import more ratings", url("import"), "primary")] if wants_ratings else []
    of_judges = _judge_controls(assessed, step)
    if step == "recheck":
        of_judges.append(Link("Launch the next model", url("launch"), "primary"))
    if scope not in assessed.runs:
        return [Link("Open the audit", url("audit", id=scope), primary_if(wants_ratings)), *of_judges]
    return [
        rate_button(scope, is_rated=assessed.ratings > 0, is_primary=step == "rate"),
        Link("Set up an audit", url("new-audit", runs=scope), primary_if(step == "second clinician")),
        *(of_judges or [Link("Add judges", url("add-judges", id=scope))]),
    ]


def _judge_controls(assessed: Agreement, step: StepKind) -> list[Control]:
    """Both need ratings. Improve opens on the judge that the advice names, or else on one of the panel."""
    if not assessed.ratings:
        return []
    advised = [result.next_step.judge for result in assessed.dimensions.values()]
    preferred = (*advised, *assessed.panel, *assessed.teachable)
    pupil = next((judge for judge in preferred if judge in assessed.teachable), None)
    should_improve = step == "better judge" and pupil is not None and pupil in advised
    should_try = step in ("add judges", "missing scores", "better judge") and not should_improve
    return [
        Link("Try judges", url("try-judges", id=assessed.scope), primary_if(should_try)),
        Link("Improve a judge", url("improve", id=assessed.scope, judge=pupil), primary_if(should_improve)),
    ]


def _add_evidence(
    page: AgreementPage, assessed: Agreement, result: DimensionAnswer, scorer: str | None
) -> None:
    page.precision = result.needed.half_width if result.needed else None
    estimate, clinicians = details.whole_run(result, page.dimension), details.clinicians(result, str)
    if scorer is None:
        page.sections, page.open_sections = [estimate, clinicians], ["estimate"]
        return
    page.scorers = [(name, scorer_title(name)) for name in result.scorers]
    page.pictures = pictures(assessed, page.dimension, scorer)
    page.sections = [
        details.every_judge(result),
        estimate,
        details.unsafe_outputs(result, page.dimension, page.link if page.is_admin else None),
        details.tuned_panel(result),
        details.agreement_figures(result, page.dimension),
        clinicians,
        details.length(result),
        details.further_figures(result, str),
    ]


def _add_examples(
    page: AgreementPage, caller: Caller, assessed: Agreement, scorer: str | None, choices: Choices
) -> None:
    """Outputs are listed only on request, since whoever reads them is no longer blind to them."""
    result = assessed.dimensions[page.dimension.name]
    offered: dict[Which, bool] = {
        "largest": bool(scorer and result.ratings),
        "clinicians": result.humans.qwk.n > 0,
        "hunted": assessed.hunted > 0,
    }
    page.lists = [Link(_LIST_TITLES[which], page.link(which=which)) for which in offered if offered[which]]

    which = choices.among("which", get_args(Which), "list of outputs")
    if "number" in choices.query:
        which = which or "largest"
    cells = {
        f"{rated}-{judged}": (rated, judged) for rated, judged in product(page.dimension.points, repeat=2)
    }
    cell = choices.among("cell", cells, "cell")
    cell = cell if which == "cell" else None
    if scorer and result.ratings:
        page.heat = heat_rows(result.of(scorer).table, page.dimension, page.link, cell)
    if which is None or (which == "cell" and cell is None) or (scorer is None and not offered.get(which)):
        return
    number = whole_number(choices.query.get("number"))
    pick = Pick(
        dimension=page.dimension.name, judge=scorer, which=which, cell=cells.get(cell or ""), page=number
    )
    page.listing = ExampleListing(
        title="Clinician {}, judge {}".format(*cells[cell]) if cell else _LIST_TITLES[which],
        scorer=scorer and scorer_title(scorer),
        examples=findings.examples(caller, assessed.scope, assessed.subset, pick),
        address=page.link(which=which, cell=cell),
        number=number,
    )


def _scorer(choices: Choices, result: DimensionAnswer) -> str | None:
    """The one that was asked for, or else the one that the advice is most about."""
    asked = choices.among("judge", [*result.scorers, PANEL], "judge")
    return asked if asked in result.scorers else result.main_scorer


def _agreement(caller: Caller, scope: str, precision: float | None, choices: Choices) -> Agreement:
    if subset := choices.query.get("subset"):
        with suppress(MedreviewError):  # Whatever else is wrong is raised again below.
            return findings.agreement(caller, scope, subset, precision)
    whole = findings.agreement(caller, scope, None, precision)
    if subset := choices.among("subset", whole.subsets, "subset"):
        return findings.agreement(caller, scope, subset, precision)
    return whole


def _precision(choices: Choices) -> float | None:
    typed = choices.query.get("precision", "").strip()
    if not typed:
        return None
    with suppress(ValueError):
        if _FINEST <= float(typed) <= _COARSEST:
            return float(typed)
    choices.refusals["precision"] = (
        f"The precision wanted must be a number from {_FINEST} to {_COARSEST} points, such as 0.25."
    )
    return None
