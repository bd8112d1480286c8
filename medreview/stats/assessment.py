"""Everything that one dimension's scores say about its judges. `assessing.py` works it out."""

from medreview.records import TUNED, Figure, Record
from medreview.stats.alt_test import AltTest
from medreview.stats.estimate import Needed
from medreview.stats.leniency import LengthPreference, Leniency
from medreview.stats.ranking import RankUse
from medreview.stats.safety import Safety
from medreview.stats.screening import ScreenUse
from medreview.stats.uses import ScoreUse
from medreview.stats.verdicts import Verdict


class Clinician(Record):
    ratings: int
    # Their score minus the mean of the other clinicians on the same output.
    bias: Figure
    leniency: Leniency


class Humans(Record):
    """How the clinicians scored, and how well they agree with each other."""

    mean: Figure
    qwk: Figure
    # There are too few outputs for kappa's interval to be more than a guide.
    qwk_approximate: bool
    loo_mae: Figure
    alpha_ordinal: Figure
    alpha_interval: Figure
    exact: Figure
    ac2: Figure
    raters: dict[str, Clinician]


class Scorer(Record):
    """The figures that a judge and the constant baseline have in common."""

    qwk: Figure
    mae: Figure
    loo_mae: Figure
    exact: Figure
    ac2: Figure
    # As published; with epsilon 0.1; and allowing for outputs that share a dialogue, as verdicts do.
    alt_test: AltTest
    alt_test_strict: AltTest
    alt_test_clustered: AltTest


class ConstantScorer(Scorer):
    """A judge that always gives the commonest rating."""

    score: float
    # The share of ratings with that score.
    share: float


class Uses(Record):
    score: ScoreUse
    rank: RankUse
    screen: ScreenUse


class JudgeAssessment(Scorer):
    uses: Uses
    verdict: Verdict
    run_mean: Figure
    # Rated outputs that it gave no score.
    failures: int
    failure_rate: float | None
    # Rated outputs whose dialogues taught it, or one of its members. They are in none of its figures.
    taught: int
    qwk_approximate: bool
    # On the outputs with two or more ratings, to set beside the clinicians' own.
    qwk_overlapped: Figure
    # On the outputs that every judge scored and that taught none, to set beside another judge's.
    qwk_shared: Figure
    # The judge's minus the clinicians', on the same outputs. docs/statistics.md calls these D and K.
    loo_mae_gap: Figure
    qwk_gap: Figure
    # The judge's MAE minus the baseline's.
    baseline_gap: Figure
    spearman: Figure
    kendall: Figure
    icc: Figure
    bias: Figure
    leniency: Leniency
    length_bias: Figure
    length_preference: LengthPreference
    safety: Safety
    # Ratings by the clinician's score (rows) and the judge's (columns), from the scale's low end.
    table: list[list[int]]


class TunedAssessment(JudgeAssessment):
    """Every figure is from fits that had not seen the dialogue."""

    # Its mean error minus the plain panel's, on the same outputs.
    panel_gap: Figure
    panel_kappa_gap: Figure
    # One of those two is clearly better than the plain panel's, and neither is clearly worse.
    helps: bool
    weights: dict[str, float]


class JudgePair(Record):
    first: str
    second: str
    qwk: Figure
    exact: Figure


class Assessment(Record):
    outputs: int
    rated: int
    # Those of the rated outputs.
    dialogues: int
    ratings: int
    ceiling: bool
    humans: Humans
    # None until there is a rating.
    baseline: ConstantScorer | None
    judges: dict[str, JudgeAssessment]
    tuned: TunedAssessment | None
    why_not_tuned: str | None
    # Their kappa with each other is clearly too low for any judge to be held to it.
    clinicians_disagree: bool
    judge_pairs: list[JudgePair]
    # The whole run's mean: as clinicians would score it, from their ratings alone, and as the panel did.
    estimate: Figure
    clinicians_only: Figure
    judges_only: Figure
    # These two are None where the estimate has no interval.
    gain: float | None
    needed: Needed | None

    def of(self, scorer: str) -> JudgeAssessment:
        """The figures of a judge, the panel or the tuned panel."""
        return self.tuned if scorer == TUNED and self.tuned else self.judges[scorer]
