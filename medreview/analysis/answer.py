"""The answer for one dimension: which scorer to use for what, and what to do next.

A *scorer* is a judge, the panel or the tuned panel. For each of the three uses, the answer names the best
scorer that is fit. It prefers one that is fit for several uses, so that a team has one thing to remember. It
considers the tuned panel only where, on dialogues that it had not seen, it did clearly better than the plain
one.

The advice is at most three sentences, for a reader with no statistics.
"""

from collections.abc import Mapping
from math import inf
from typing import Literal

from medreview.records import PANEL, TUNED, Dimension, Record
from medreview.stats.assessment import Assessment
from medreview.stats.bootstrap import side
from medreview.stats.ranking import RankUse
from medreview.stats.screening import ScreenUse
from medreview.stats.thresholds import MAX_UNSCORED, MIN_DIALOGUES, WORDED_BIAS
from medreview.stats.uses import MISSING_SCORES, SECOND_CLINICIAN, Answer, ScoreUse, bias_in_words
from medreview.stats.verdicts import Tier
from medreview.text import count, joined

UseName = Literal["score", "rank", "screen"]
PURPOSES: dict[UseName, str] = {
    "score": "score single outputs in a clinician's place",
    "rank": "rank models",
    "screen": "pick outputs for review",
}
# The most pressing first.
StepKind = Literal[
    "rubric",
    "add judges",
    "rate",
    "second clinician",
    "missing scores",
    "better judge",
    "more items",
    "recheck",
]
# More ratings are proposed only up to this multiple of those so far. Beyond it, a better judge is cheaper.
_WORTH_RATING = 3
# From the furthest from being fit to the nearest, as (fit, leans).
_NEARNESS = [("no", None), ("unknown", "no"), ("unknown", None), ("unknown", "yes"), ("yes", None)]


class Choice(Record):
    """The answer for one use: "yes" if any scorer is fit, and "no" only if every one is unfit."""

    fit: Answer
    # The best that is fit or, failing that, the nearest to it. None where there are no judges.
    scorer: str | None
    use: ScoreUse | RankUse | ScreenUse
    # Where a panel is chosen, a single judge that is fit too, and so cheaper.
    single_judge: str | None = None
    single_use: ScoreUse | RankUse | ScreenUse | None = None


class NextStep(Record):
    kind: StepKind
    # What to do, to follow "Next:".
    text: str
    # The judge to improve on, if that is the step.
    judge: str | None = None


class DimensionAnswer(Assessment):
    scorers: list[str]
    best: dict[UseName, Choice]
    next_step: NextStep
    sentences: list[str]
    advice: str

    @property
    def main_scorer(self) -> str | None:
        """The one that the advice is most about. None where there are no judges."""
        fit = [choice.scorer for choice in self.best.values() if choice.fit == "yes"]
        return fit[0] if fit else self.best["score"].scorer


def answer(
    dimension: Dimension,
    result: Assessment,
    scorers: list[str],
    costs: Mapping[str, float],
    *,
    is_used_up: bool = False,
) -> DimensionAnswer:
    """`scorers` are the judges, and the panel if it is more than one. `costs` are dollars for an output.

    `is_used_up` says that every output that could be rated here has a rating.
    """
    scorers = [*scorers, TUNED] if result.tuned else scorers
    candidates = _candidates(result, scorers)
    best = {use: _choose(result, candidates, use, costs) for use in PURPOSES}
    step = _next_step(result, candidates, best)
    if step.kind == "rate" and is_used_up:
        step = NextStep(kind="more items", text=f"run more items, as all of these are rated, and {step.text}")
    sentences = [*_findings(dimension, result, best)[:2], f"Next: {step.text}."]
    return DimensionAnswer(
        **dict(result),
        scorers=scorers,
        best=best,
        next_step=step,
        sentences=sentences,
        advice=" ".join(sentences),
    )


def scorer_in_words(name: str) -> str:
    return f"the {name}" if name in (PANEL, TUNED) else name


def _use_of(result: Assessment, scorer: str, use: UseName) -> ScoreUse | RankUse | ScreenUse:
    verdict: ScoreUse | RankUse | ScreenUse = getattr(result.of(scorer).uses, use)
    return verdict


def _candidates(result: Assessment, scorers: list[str]) -> list[str]:
    scorers = [scorer for scorer in scorers if scorer != TUNED or (result.tuned and result.tuned.helps)]
    with_enough_scores = [
        scorer for scorer in scorers if (result.of(scorer).failure_rate or 0) <= MAX_UNSCORED
    ]
    return with_enough_scores or scorers


def _choose(result: Assessment, scorers: list[str], use: UseName, costs: Mapping[str, float]) -> Choice:
    if not scorers:
        return Choice(fit="unknown", scorer=None, use=ScoreUse(fit="unknown", reason="There is no judge."))

    def nearness(scorer: str) -> tuple[int, float]:
        """Of those that lean yes, the nearest needs the fewest more ratings."""
        verdict = _use_of(result, scorer, use)
        more = (verdict.more_dialogues or inf) if verdict.leans == "yes" else 0
        return _NEARNESS.index((verdict.fit, verdict.leans)), -more

    chosen = max(scorers, key=lambda scorer: (nearness(scorer), *_merit(result, scorer)))
    verdict = _use_of(result, chosen, use)
    singles = [
        judge
        for judge in scorers
        if judge not in (PANEL, TUNED)
        and _use_of(result, judge, use).fit == "yes"
        and costs.get(judge, 0) <= costs.get(PANEL, inf)
    ]
    # Tuning a panel of one costs no more calls than its judge does.
    if verdict.fit != "yes" or chosen not in (PANEL, TUNED) or PANEL not in scorers or not singles:
        return Choice(fit=verdict.fit, scorer=chosen, use=verdict)
    cheapest = max(singles, key=lambda judge: (-costs.get(judge, inf), _strength(result, judge, use)))
    its_use = _use_of(result, cheapest, use)
    return Choice(fit="yes", scorer=chosen, use=verdict, single_judge=cheapest, single_use=its_use)


def _strength(result: Assessment, scorer: str, use: UseName) -> float:
    """How well a scorer does at one use."""
    judge = result.of(scorer)
    if use == "rank":
        return judge.uses.rank.same - judge.uses.rank.reversed
    return (judge.uses.screen.auc if use == "screen" else judge.qwk).value or 0


def _merit(result: Assessment, scorer: str) -> tuple[int, float]:
    """Among scorers that are equally fit for one use, the better has more uses, and then the higher kappa."""
    uses = sum(_use_of(result, scorer, use).fit == "yes" for use in PURPOSES)
    kappa = result.of(scorer).qwk.value
    return uses, -1 if kappa is None else kappa


def _findings(dimension: Dimension, result: Assessment, best: dict[UseName, Choice]) -> list[str]:
    """The most important first."""
    if not result.ratings:
        return ["No clinician has rated this yet, so nothing shows what a judge is fit for."]
    sentences = []
    if result.clinicians_disagree:
        about = " on the few outputs that stand out" if result.ceiling else ""
        sentences.append(
            f"The clinicians disagree with each other{about}, so the rubric needs work before any judge does."
        )
    if not result.judges:
        return [
            *sentences,
            f"Clinicians gave it {result.humans.mean.value:.1f} on average, and no judge has scored it.",
        ]
    return [*sentences, *filter(None, [_what_to_use(dimension, result, best), _what_not_to(best)])]


def _what_to_use(dimension: Dimension, result: Assessment, best: dict[UseName, Choice]) -> str | None:
    purposes: dict[str, list[str]] = {}
    for use, choice in best.items():
        if choice.fit == "yes" and choice.scorer:
            purposes.setdefault(choice.scorer, []).append(f"to {PURPOSES[use]}")
    clauses = []
    for scorer, its_purposes in purposes.items():
        clause, bias = f"{scorer_in_words(scorer)} {joined(its_purposes)}", result.of(scorer).bias
        if side(bias) and abs(bias.value or 0) > WORDED_BIAS * dimension.span:
            clause += f" (it scores {bias_in_words(bias)})"
        clauses.append(clause)
    return f"Use {', and '.join(clauses)}." if clauses else None


def _what_not_to(best: dict[UseName, Choice]) -> str | None:
    """What no scorer can do. Failing that, how things lean."""
    if unfit := [PURPOSES[use] for use, choice in best.items() if choice.fit == "no"]:
        return f"No judge can {joined(unfit, 'or')}."
    for use, choice in best.items():
        if choice.use.leans == "yes" and choice.scorer:
            who = scorer_in_words(choice.scorer)
            return f"So far {who} looks fit to {PURPOSES[use]}, but that is not shown yet."
    if doubtful := [PURPOSES[use] for use, choice in best.items() if choice.use.leans == "no"]:
        return f"So far no judge looks fit to {joined(doubtful, 'or')}."
    if all(choice.fit == "unknown" for choice in best.values()):
        return "The ratings so far do not show what any judge is fit for."
    return None


def _next_step(result: Assessment, scorers: list[str], best: dict[UseName, Choice]) -> NextStep:
    if not result.ratings:
        return NextStep(kind="rate", text=f"have clinicians rate {MIN_DIALOGUES} dialogues or more")
    if result.clinicians_disagree:
        return NextStep(kind="rubric", text="read where they differ most, and make the rubric clearer")
    if not scorers:
        return NextStep(kind="add judges", text="add a judge")
    if best["score"].fit == "yes":
        return NextStep(
            kind="recheck", text="check this with a short audit when the model or its prompt changes"
        )
    scoring = best["score"]
    if scoring.scorer and scoring.use.lacks == MISSING_SCORES and scoring.use.leans != "no":
        who = scorer_in_words(scoring.scorer)
        return NextStep(kind="missing scores", text=f"have {who} score the rated outputs that it lacks")
    if step := _more_ratings(result, best):
        return step
    judges = [scorer for scorer in scorers if scorer not in (PANEL, TUNED)]
    strongest = max(judges, key=lambda judge: _merit(result, judge))
    return NextStep(
        kind="better judge",
        text=f"read where {strongest} errs, and improve it or try another judge",
        judge=strongest,
    )


def _more_ratings(result: Assessment, best: dict[UseName, Choice]) -> NextStep | None:
    """Only where they could turn an "unknown" into a "yes", or there are too few for any verdict."""
    scoring = result.of(best["score"].scorer or PANEL)
    if (more := scoring.uses.score.more_dialogues) and scoring.verdict.tier == Tier.TOO_FEW:
        who = "have two clinicians rate" if scoring.uses.score.lacks == SECOND_CLINICIAN else "rate"
        return NextStep(kind="rate", text=f"{who} {count(more, 'more dialogue')}, for a first verdict")
    for use, choice in best.items():
        more = choice.use.more_dialogues
        if not more or choice.use.leans != "yes" or more > _WORTH_RATING * result.dialogues:
            continue
        if use == "score" and scoring.uses.score.needs_second_clinician:
            return NextStep(
                kind="second clinician", text=f"have two clinicians rate about {count(more, 'more dialogue')}"
            )
        return NextStep(kind="rate", text=f"rate about {count(more, 'more dialogue')}")
    return None
