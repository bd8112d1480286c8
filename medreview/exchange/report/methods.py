"""The methods section of a report, from the settings that were really used."""

import json
from importlib.metadata import version

from medreview.analysis.agreement import Agreement
from medreview.analysis.evidence import Evidence
from medreview.exchange.report import teaching
from medreview.exchange.report.backgrounds import backgrounds_in_words
from medreview.models.services import host
from medreview.records import Audit, Judge, ModelSpec, Rating, Run
from medreview.settings import VERSION
from medreview.stats import thresholds
from medreview.store import run_queries
from medreview.store.database import Database
from medreview.text import count, listing


def audits_behind(db: Database, audit: Audit | None, agreement: Agreement) -> list[Audit]:
    """The audit that is reported on, or else those in which the run was rated."""
    if audit:
        return [audit]
    used = {rating.audit for rating in db.find(Rating, run=agreement.runs)}
    return [other for other in db.find(Audit, "created") if other.id in used]


def paragraphs(db: Database, audits: list[Audit], evidence: Evidence, agreement: Agreement) -> list[str]:
    return [
        *map(_generation, evidence.runs),
        *teaching.paragraphs(db, evidence),
        _rating(db, audits, evidence, agreement),
        _statistics(agreement),
        *([_uses()] if agreement.ratings and agreement.judges else []),
    ]


def prompts(db: Database, runs: list[Run], *, guidelines: bool) -> list[tuple[str, str]]:
    """Each distinct prompt under a heading. Templates hold no item's text."""
    # By heading and text: the titles of the runs that used the prompt.
    used_by: dict[tuple[str, str], list[str]] = {}
    for run in runs:
        if run.writer.kind != "imported":
            turns = [f"[{message.role}]\n{message.content}" for message in run.task.preamble]
            turns.append(f"[user]\n{run.task.options.get('template', run.task.prompt)}")
            used_by.setdefault(("Prompt", "\n\n".join(turns)), []).append(run.title)
        recipes = run_queries.recipes_of(db, run)
        for judge in run.judges:
            if (recipe := recipes[judge.id]).prompt:
                used_by.setdefault(("Judge prompt", recipe.prompt), []).append(run.title)
            if additions := _additions(recipe, guidelines):
                used_by.setdefault((f"What {judge.name} is given besides", additions), []).append(run.title)
    used_by = {prompt: list(dict.fromkeys(titles)) for prompt, titles in used_by.items()}
    return [
        (f"{kind} of {listing(titles)}" if len(titles) < len(runs) else kind, text)
        for (kind, text), titles in used_by.items()
    ]


def _additions(recipe: Judge, quote_guidelines: bool) -> str:
    lines = []
    if quote_guidelines:
        lines += [f"- {guideline}" for guideline in recipe.guidelines]
    elif recipe.guidelines:
        lines.append(f"{count(len(recipe.guidelines), 'guideline')}, which an admin's report quotes.")
    if recipe.examples:
        lines.append(
            f"{count(len(recipe.examples), 'scored example')}, whose texts are left out of this report."
        )
    return "\n".join(lines)


def _model(spec: ModelSpec) -> str:
    if spec.kind in ("baseline", "imported"):
        return f"{spec.name} ({'a built-in baseline' if spec.kind == 'baseline' else 'imported'})"
    # `adjustments` has the name under which a setting was sent instead, or None if the host refused it.
    sent = {name: value for key, value in spec.sampling.items() if (name := spec.adjustments.get(key, key))}
    settings = listing(f"{name} {json.dumps(value)}" for name, value in sent.items()) or "default sampling"
    dropped = [name for name, instead in spec.adjustments.items() if instead is None]
    place = "run locally" if spec.kind == "local" else f"at {host(spec.base_url)}"
    if not spec.name.endswith(spec.model):
        place = f"{spec.model}, {place}"
    return f"{spec.name} ({place}; {settings}{'; refused ' + listing(dropped) if dropped else ''})"


def _generation(run: Run) -> str:
    task, judges = run.task, listing(_model(judge.spec) for judge in run.panel)
    if run.writer.kind == "imported":
        text = f"Outputs of {run.writer.name} for {count(run.items, 'item')} were imported from {task.source}"
    else:
        options = listing(
            f"{name} {json.dumps(value)}" for name, value in task.options.items() if name != "template"
        )
        text = (
            f"{_model(run.writer)} was asked for {count(run.rollouts, 'output')} for each of "
            f"{count(run.items, 'item')} of {task.name}{f' ({options})' if options else ''}, "
            f"drawn at random with seed {run.seed} from {task.source}"
        )
    text += f" on {run.created:%d %B %Y}, with medreview {run.version} (run {run.id})."
    if run.skipped:
        text += f" Unusable rows of the data, {len(run.skipped):,} in all, were skipped."
    if judges:
        text += f" The judges were {judges}; a score that could not be read was treated as missing."
    if beside := listing(_model(judge.spec) for judge in run.judges if not judge.on_panel):
        text += f" Beside them, and with no part in the reward: {beside}."
    return text + (" The reward is the task's own grade." if task.grader else "")


def _rating(db: Database, audits: list[Audit], evidence: Evidence, agreement: Agreement) -> str:
    if not agreement.ratings:
        return "No clinician has rated these outputs."
    parts = [
        f"{count(len(agreement.raters), 'rater')} gave {count(agreement.ratings, 'rating')} "
        f"of {count(agreement.rated, 'output')}."
    ]
    if backgrounds := backgrounds_in_words(db, agreement.raters):
        parts.append(backgrounds)
    for audit in audits:
        parts += _design(audit, evidence.runs[0].task.has_answer_key)
    if agreement.sample:
        parts.append(
            f"The random sample behind the whole-run estimate has {count(agreement.sample, 'output')}."
        )
    imported = sum(rating.audit is None for rating in evidence.ratings)
    if imported < agreement.ratings:
        parts.append("Of the ratings made here, each rater's last blind one counts.")
    if imported:
        parts.append(
            f"For {count(imported, 'imported rating')}, medreview does not know whether the rater was blind."
        )
    return " ".join([*parts, "Adjudicated scores do not replace ratings.", *agreement.notes])


def _design(audit: Audit, has_answer_key: bool) -> list[str]:
    unit = "outputs" if len(audit.runs) == 1 else "dialogues, each with every model's output,"
    also_hidden = ""
    if has_answer_key:
        also_hidden = ", as was the answer key"
    elif not audit.show_reference:
        also_hidden = ", as was the reference"
    parts = [
        f"Raters were offered up to {audit.size:,} {unit} in a stored random order (seed {audit.seed}), "
        f"with the model's name, the judges' scores and each other's ratings hidden{also_hidden}."
    ]
    if len(audit.raters) > 1 and audit.overlap:
        each = min(audit.overlap_raters, len(audit.raters))
        parts.append(f"A random {audit.overlap:.0%} of these were assigned to {each} raters.")
    if audit.show_judges:
        saw = "saw" if audit.raters else "could see"
        parts.append(f"They {saw} the judges' scores for an output after saving their own.")
    return parts


def _uses() -> str:
    return (
        "A judge was called fit to score single outputs if it was close to the clinicians' own agreement, "
        f"the interval of its kappa lay above {thresholds.MIN_KAPPA}, and that of its bias within "
        f"{thresholds.BIAS_MARGIN:.1%} of the scale. It was fit to rank models if it separated at least "
        f"{thresholds.MIN_SAME_WAY:.0%} of the pairs that the clinicians separated in the same way, and at "
        f"most {thresholds.MAX_REVERSED:.0%} the other way, by paired t-tests over {thresholds.MIN_SAMPLE} "
        "or more dialogues, and if one pair's p stayed under 0.05 when multiplied by the number of judges "
        "and panels compared. It was fit to screen if the interval of its AUC for unsafe outputs lay above "
        f"{thresholds.MIN_AUC}. These cut-offs are medreview's own, and no clinical standard. The tuned "
        "panel is a ridge regression of the clinicians' mean on the panel's scores. It was assessed by "
        f"{thresholds.FOLDS}-fold cross-validation over dialogues, and its intervals leave out the "
        "variation from fitting it again."
    )


def _statistics(agreement: Agreement) -> str:
    libraries = listing(f"{name} {version(name)}" for name in ("numpy", "scipy"))
    members = listing(agreement.panel)
    panel = f"The panel is the unrounded mean of {members}, and is missing where any of them is. "
    return (
        f"{panel if agreement.panel else ''}Dimensions were analysed separately. Agreement is "
        "quadratic-weighted kappa over all judge-clinician pairs and leave-one-out mean absolute error, each "
        "set beside the clinicians' own and that of a constant score. Intervals are 95% percentile intervals "
        f"from {thresholds.RESAMPLES:,} bootstrap resamples of dialogues (cluster-robust normal intervals "
        f"for means over more than {thresholds.MAX_RESAMPLED_DIALOGUES:,} dialogues), and are conditional "
        "on these raters. The whole-run estimate is prediction-powered (PPI++; Angelopoulos, Duchi and "
        "Zrnic 2023), padded with half an observation at each end of the scale. The alt-test follows "
        "Calderon, Reichart and Dror (2025). Other verdicts are not adjusted for their number; differences "
        "between models are, by Holm's method. The judges' differences have paired t intervals. "
        f"Figures were computed by medreview {VERSION} with "
        f"{libraries}."
    )
