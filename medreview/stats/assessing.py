"""Working out an `Assessment` from one dimension's scores."""

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from medreview.records import PANEL, TUNED, Figure
from medreview.stats.agreement import (
    ac2,
    alpha_interval,
    crosstab,
    exact_agreement,
    icc,
    mae,
    mean_difference,
    qwk,
)
from medreview.stats.alt_test import alt_test
from medreview.stats.arrays import FloatArray, distinct, present
from medreview.stats.assessment import (
    Assessment,
    Clinician,
    ConstantScorer,
    Humans,
    JudgeAssessment,
    JudgePair,
    Scorer,
    TunedAssessment,
    Uses,
)
from medreview.stats.bootstrap import Bootstrap, side
from medreview.stats.estimate import whole_run
from medreview.stats.leniency import length_bias, length_preference, leniency
from medreview.stats.means import clustered_means
from medreview.stats.pairs import NO_JUDGMENTS, NO_OVERLAP, NO_RATINGS, Pairs, Ratings
from medreview.stats.ranking import Ranking
from medreview.stats.ranks import Ranked
from medreview.stats.safety import safety
from medreview.stats.scores import Scores, panel_mean
from medreview.stats.screening import fit_to_screen
from medreview.stats.thresholds import DEFAULT_HALF_WIDTH, MIN_KAPPA, STRICT_EPSILON
from medreview.stats.tuning import TunedPanel, tune, why_not_tuned
from medreview.stats.uses import fit_to_score
from medreview.stats.verdicts import VerdictInputs, verdict

_ALL_TAUGHT = "Every rated dialogue taught it, so none counts. Rate some others."


@dataclass(frozen=True)
class _Reference:
    """What a scorer is set against: the ratings that count for it."""

    scores: Scores
    ratings: Ratings
    humans: Humans
    ranking: Ranking
    # How many judges and panels are being compared.
    scorers: int
    # How many rated outputs are left out because their dialogues taught the scorer.
    taught: int = 0

    def for_scorer(self, scorer: str) -> "_Reference":
        counted = self.scores.counting_for(scorer)
        if counted is self.scores:
            return self
        ratings = Ratings(counted)
        taught = int(self.ratings.rated.sum() - ratings.rated.sum())
        return replace(self, scores=counted, ratings=ratings, ranking=Ranking(counted), taught=taught)


def assess(scores: Scores, *, half_width: float | None = None) -> Assessment:
    """`half_width` is the precision wanted of the whole-run estimate, in points of the scale."""
    ratings = Ratings(scores)
    humans = _humans(ratings)
    panels, tuned = scores.panels(), tune(scores)
    scorers = len(scores.judge_names)
    if len(scores.panel_names) > 1:  # The panel of a single judge is only that judge again.
        scorers += 1
    if tuned:
        scorers += 1
    reference = _Reference(scores, ratings, humans, Ranking(scores), scorers)
    judges = {name: _judge(reference.for_scorer(name), members) for name, members in panels.items()}
    run = whole_run(scores, half_width or scores.dimension.span * DEFAULT_HALF_WIDTH)
    return Assessment(
        outputs=len(scores.groups),
        rated=ratings.rated.sum(),
        dialogues=distinct(scores.groups[ratings.rows[ratings.rated]]),
        ratings=len(ratings.score),
        ceiling=ratings.ceiling,
        humans=humans,
        baseline=_baseline(ratings),
        judges=judges,
        tuned=_tuned(reference.for_scorer(TUNED), tuned) if tuned else None,
        why_not_tuned=why_not_tuned(scores),
        clinicians_disagree=side(humans.qwk, of=MIN_KAPPA) < 0,
        judge_pairs=_judge_pairs(scores),
        estimate=run.corrected,
        clinicians_only=run.clinicians_only,
        judges_only=judges[PANEL].run_mean if judges else Figure(reason="the run has no judges"),
        gain=run.gain,
        needed=run.needed,
    )


def _humans(ratings: Ratings) -> Humans:
    pairs = ratings.between_clinicians()
    return Humans(
        mean=ratings.bootstrap.mean(ratings.mean, NO_RATINGS).figure(),
        qwk=qwk(pairs).figure(),
        qwk_approximate=ratings.too_few_for_kappa(int(ratings.overlapped.sum())),
        loo_mae=mae(ratings.left_out()).figure(),
        alpha_ordinal=Ranked(pairs).alpha_ordinal().figure(),
        alpha_interval=alpha_interval(pairs).figure(),
        exact=exact_agreement(pairs, ratings.dimension),
        ac2=ac2(pairs, ratings.dimension).figure(),
        raters={name: _clinician(ratings, column) for column, name in enumerate(ratings.raters)},
    )


def _clinician(ratings: Ratings, rater: int) -> Clinician:
    bias = mean_difference(ratings.left_out(rater)).figure()
    return Clinician(
        ratings=np.sum(ratings.rater == rater), bias=bias, leniency=leniency(bias, ratings.dimension)
    )


def _scorer(ratings: Ratings, judge: FloatArray) -> Scorer:
    each = ratings.against_each(judge)
    return Scorer(
        qwk=qwk(each).figure(),
        mae=mae(ratings.against_mean(judge)).figure(),
        loo_mae=mae(ratings.against_others(judge)).figure(),
        exact=exact_agreement(each, ratings.dimension),
        ac2=ac2(each, ratings.dimension).figure(),
        alt_test=alt_test(ratings, judge),
        alt_test_strict=alt_test(ratings, judge, epsilon=STRICT_EPSILON),
        alt_test_clustered=alt_test(ratings, judge, clustered=True),
    )


def _baseline(ratings: Ratings) -> ConstantScorer | None:
    if ratings.commonest is None:
        return None
    scorer = _scorer(ratings, np.full(len(ratings.rows), ratings.commonest))
    return ConstantScorer(**dict(scorer), score=ratings.commonest, share=ratings.commonest_share)


def _tuned(reference: _Reference, tuned: TunedPanel) -> TunedAssessment:
    ratings = reference.ratings
    scores, plain = tuned.scores[ratings.rows], panel_mean(reference.scores.panel)[ratings.rows]
    error_gap = (mae(ratings.against_mean(scores)) - mae(ratings.against_mean(plain))).figure()
    kappa_gap = (qwk(ratings.against_each(scores)) - qwk(ratings.against_each(plain))).figure()
    # Each is 1 where the tuned panel is clearly better than the plain one, and -1 where it is clearly worse.
    gains = -side(error_gap), side(kappa_gap)
    return TunedAssessment(
        **dict(_judge(reference, tuned.scores[:, None])),
        panel_gap=error_gap,
        panel_kappa_gap=kappa_gap,
        # With no weights it gives every output the mean, which can err less than a bad panel and be no use.
        helps=max(gains) > 0 and min(gains) >= 0 and any(tuned.weights.values()),
        weights=tuned.weights,
    )


def _judge(reference: _Reference, members: FloatArray) -> JudgeAssessment:
    """`members` has a row for each output, and one column unless it is a panel's."""
    scores, ratings, humans = reference.scores, reference.ratings, reference.humans
    dimension, all_outputs = scores.dimension, panel_mean(members)
    judge, harm = all_outputs[ratings.rows], scores.harm[ratings.rows]
    scorer, scored = _scorer(ratings, judge), present(judge)
    each, mean = ratings.against_each(judge), ratings.against_mean(judge)
    failures, rated = int(np.sum(ratings.rated & ~scored)), int(ratings.rated.sum())

    overlapped = qwk(each.within(ratings.overlapped, NO_OVERLAP))
    constant = np.where(scored, ratings.commonest or 0, np.nan)
    inputs = VerdictInputs(
        span=dimension.span,
        dialogues=mae(mean).dialogues,
        overlapped_dialogues=overlapped.dialogues,
        failure_rate=failures / max(rated, 1),
        qwk=scorer.qwk,
        loo_mae_gap=(
            mae(ratings.against_others(judge)) - mae(ratings.left_out().within(scored, NO_JUDGMENTS))
        ).figure(),
        qwk_gap=(overlapped - qwk(ratings.between_clinicians().within(scored, NO_JUDGMENTS))).figure(),
        baseline_gap=(mae(mean) - mae(ratings.against_mean(constant))).figure(),
        alt_test=scorer.alt_test_clustered,
        exact=scorer.exact,
        clinicians_qwk=humans.qwk,
        ceiling=ratings.ceiling,
    )
    shared = (present(panel_mean(scores.judges)) & ~scores.taught_any(scores.judge_names))[ratings.rows]
    none_shared = "no rated output was scored by every judge" + (" and taught none" if scores.taught else "")
    bias = mean_difference(mean).figure()
    by_length = length_bias(mean, None if scores.lengths is None else scores.lengths[ratings.rows])
    judged, ranked = verdict(inputs), Ranked(mean)
    uses = Uses(
        score=fit_to_score(judged.tier, inputs, bias, dimension),
        rank=reference.ranking.fit_of(all_outputs, reference.scorers),
        screen=fit_to_screen(ratings, harm, judge),
    )
    if reference.taught and not rated:
        uses = uses.but(score=uses.score.but(reason=_ALL_TAUGHT), screen=uses.screen.but(reason=_ALL_TAUGHT))
    return JudgeAssessment(
        **dict(scorer),
        uses=uses,
        verdict=judged,
        run_mean=clustered_means({"mean": all_outputs}, scores.groups, on_scale=["mean"])["mean"],
        failures=failures,
        taught=reference.taught,
        failure_rate=inputs.failure_rate if rated else None,
        qwk_approximate=ratings.too_few_for_kappa(scorer.qwk.n),
        qwk_overlapped=overlapped.figure(),
        qwk_shared=qwk(each.within(shared, none_shared)).figure(),
        loo_mae_gap=inputs.loo_mae_gap,
        qwk_gap=inputs.qwk_gap,
        baseline_gap=inputs.baseline_gap,
        spearman=ranked.spearman().figure(),
        kendall=ranked.kendall().figure(),
        icc=icc(mean).figure(),
        bias=bias,
        leniency=leniency(bias, dimension),
        length_bias=by_length,
        length_preference=length_preference(by_length, dimension),
        safety=safety(ratings, harm, members[ratings.rows]),
        table=crosstab(each, dimension),
    )


def _judge_pairs(scores: Scores) -> list[JudgePair]:
    bootstrap, items = Bootstrap(scores.groups), np.arange(len(scores.groups))
    compared = []
    for (first, a), (second, b) in combinations(zip(scores.judge_names, scores.judges.T, strict=True), 2):
        untaught = np.where(scores.taught_any([first, second]), np.nan, a)
        pairs = Pairs.of(bootstrap, items, untaught, b, "no output was scored by both judges")
        exact = exact_agreement(pairs, scores.dimension)
        compared.append(JudgePair(first=first, second=second, qwk=qwk(pairs).figure(), exact=exact))
    return compared
