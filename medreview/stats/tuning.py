"""The tuned panel: the panel's scores, corrected from the clinicians' ratings at no cost in calls.

A ridge regression predicts the clinicians' mean from the panel's mean, from how far each judge is from it,
and from how far the panel's mean on each other dimension is. Only the last two are penalised, so with few
ratings the fit falls back to a straight line through the panel. A regression shrinks its predictions towards
the mean, so they are stretched back towards the clinicians' spread.

A rated output's score always comes from a fit that never saw its dialogue. So the tuned panel can be assessed
like any judge, and gains nothing by memorising. Outputs that nobody rated get the fit on all the ratings.
Dialogues that taught a judge of the panel are in no fit.
"""

from dataclasses import dataclass

import numpy as np

from medreview.records import PANEL, Dimension
from medreview.stats.arrays import FloatArray, IntArray, distinct, present, recode, row_means
from medreview.stats.scores import Scores, panel_mean
from medreview.stats.thresholds import FOLDS, MAX_STRETCH, MIN_TUNING_OUTPUTS, RIDGE_PENALTY, TOLERANCE

# The penalty suits scores from 1 to 5, so every dimension is fitted as if its scale were that wide.
_COMMON_SPAN = 4


@dataclass(frozen=True)
class TunedPanel:
    # One for each output; missing wherever the panel's mean is.
    scores: FloatArray
    # Of the fit on all the ratings, by the name of the panel, a judge or another dimension.
    weights: dict[str, float]


@dataclass(frozen=True)
class _Fit:
    centre: FloatArray
    weights: FloatArray
    mean: float

    def predict(self, features: FloatArray) -> FloatArray:
        # Another dimension's score may be missing. It then counts as an average one.
        return self.mean + np.nan_to_num(features - self.centre) @ self.weights


def why_not_tuned(scores: Scores) -> str | None:
    """What keeps a tuned panel from being fitted, if anything does."""
    if not scores.panel.size:
        return "there is no panel to tune"
    usable = present(row_means(scores.counting_for(PANEL).humans)) & present(panel_mean(scores.panel))
    if usable.sum() < MIN_TUNING_OUTPUTS:
        untaught = " and that taught none of it" if scores.taught_scorer(PANEL).any() else ""
        needed = f"{MIN_TUNING_OUTPUTS} rated outputs that the whole panel scored{untaught}"
        return f"it needs {needed}, and has {usable.sum()}"
    if (dialogues := distinct(scores.groups[usable])) < FOLDS:
        return f"it needs ratings of {FOLDS} different dialogues, and has {dialogues}"
    return None


def tune(scores: Scores) -> TunedPanel | None:
    if why_not_tuned(scores):
        return None
    names, features = _features(scores)
    target, rated = _targets(scores, features)

    on_all = _fit(features[rated], target[rated])
    predicted = on_all.predict(features)
    fold_of = recode(scores.groups[rated]) % FOLDS
    for fold in range(FOLDS):
        seen, unseen = rated[fold_of != fold], rated[fold_of == fold]
        predicted[unseen] = _fit(features[seen], target[seen]).predict(features[unseen])

    return TunedPanel(
        scores=_as_scores(predicted, features, scores.dimension),
        weights=dict(zip(names, on_all.weights.tolist(), strict=True)),
    )


def carried_over(rated_run: Scores, new_run: Scores) -> FloatArray | None:
    """A score for each output of `new_run`, from the fit on all the ratings of `rated_run`.

    The two must have the same panel, in the same order. None where there is no fit, or one that ignores the
    panel, and so would only repeat the other run's mean.
    """
    if why_not_tuned(rated_run):
        return None
    features, new_features = _features(rated_run)[1], _features(new_run)[1]
    target, rated = _targets(rated_run, features)
    fit = _fit(features[rated], target[rated])
    if not fit.weights.any():
        return None
    return _as_scores(fit.predict(new_features), new_features, new_run.dimension)


def _targets(scores: Scores, features: FloatArray) -> tuple[FloatArray, IntArray]:
    """The clinicians' mean for each output, and the rows that a fit can use."""
    target = _to_common_scale(row_means(scores.counting_for(PANEL).humans), scores.dimension)
    return target, np.flatnonzero(present(target) & present(features[:, 0]))


def _as_scores(predicted: FloatArray, features: FloatArray, dimension: Dimension) -> FloatArray:
    """On the dimension's scale, and missing wherever the panel's mean is."""
    known = np.where(present(features[:, 0]), predicted, np.nan)
    return _from_common_scale(known.clip(0, _COMMON_SPAN), dimension)


def _features(scores: Scores) -> tuple[list[str], FloatArray]:
    """A column for the panel's mean, and then one for each thing that may correct it."""
    members = _to_common_scale(scores.panel, scores.dimension)
    mean = panel_mean(members)
    columns = {PANEL: mean}
    if len(scores.panel_names) > 1:
        for name, member in zip(scores.panel_names, members.T, strict=True):
            columns[f"judge {name}"] = member - mean
    for other, other_mean in scores.other_dimensions:
        columns[f"dimension {other.name}"] = _to_common_scale(other_mean, other) - mean
    return list(columns), np.column_stack(list(columns.values()))


def _fit(features: FloatArray, target: FloatArray) -> _Fit:
    centre, mean = np.nan_to_num(row_means(features.T)), float(target.mean())
    centred = np.nan_to_num(features - centre)
    penalties = np.full(centred.shape[1], float(RIDGE_PENALTY))
    penalties[0] = TOLERANCE  # Next to none, but a constant panel must not make the system singular.
    weights = np.linalg.solve(centred.T @ centred + np.diag(penalties), centred.T @ (target - mean))
    spread = (centred @ weights).std()
    # A panel that does not rise with the clinicians says nothing, and is not to be read upside down.
    if weights[0] <= 0 or min(spread, centred[:, 0].std()) <= TOLERANCE:
        return _Fit(centre, np.zeros_like(weights), mean)
    return _Fit(centre, weights * min(MAX_STRETCH, target.std() / spread), mean)


def _to_common_scale(values: FloatArray, dimension: Dimension) -> FloatArray:
    """From 0 at the dimension's worst score to `_COMMON_SPAN` at its best."""
    return np.asarray(np.abs(values - dimension.worst) * _COMMON_SPAN / dimension.span)


def _from_common_scale(values: FloatArray, dimension: Dimension) -> FloatArray:
    steps = values * dimension.span / _COMMON_SPAN
    return dimension.worst + steps if dimension.higher_is_better else dimension.worst - steps
