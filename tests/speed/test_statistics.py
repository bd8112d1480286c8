"""Seeded simulations of the error rates that the statistics promise, and their speed. Run with -s."""

import threading
import time
import tracemalloc
from dataclasses import replace
from itertools import combinations, product

import numpy as np
import pytest

from medreview.records import Dimension
from medreview.stats.agreement import mae, qwk
from medreview.stats.alt_test import alt_test
from medreview.stats.assessing import assess
from medreview.stats.bootstrap import Bootstrap, side, wilson
from medreview.stats.comparison import compare, holm
from medreview.stats.estimate import whole_run
from medreview.stats.means import clustered_means
from medreview.stats.pairs import Ratings
from medreview.stats.safety import proportion
from medreview.stats.scores import Scores
from tests.speed.simulated import (
    SUMMEVAL,
    audited,
    clustered_hits,
    one_rating_each,
    public_scores,
    redrawn,
    summeval_rows,
    take,
    with_judge,
)

ANY_WIDTH = 4


@pytest.fixture(autouse=True)
def own_line():
    print()


@pytest.fixture
def rng():
    return np.random.default_rng(1618)


def summeval():
    return [public_scores("summeval", dimension) for dimension in SUMMEVAL]


def covers(figure, truth):
    return figure.low <= truth <= figure.high


def at_most_five_percent(rate, trials):
    """Allowing for the chance error of the simulation itself."""
    return wilson(rate, trials)[0] <= 0.05


def percents(shares):
    return " ".join(f"{share:6.1%}" for share in shares)


def seconds(work, tries=3):
    """The best of several, since other processes can only add time."""
    times = []
    for _ in range(tries):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


@pytest.mark.parametrize("rated", [50, 100, 200])
def test_corrected_score_covers_the_truth_and_saves_ratings(rng, rated):
    coverage, gains, stated = [], [], []
    for scores in summeval():
        truth = scores.humans.mean()
        samples = (rng.choice(1600, rated, replace=False) for _ in range(2000))
        runs = [whole_run(audited(scores, sample), ANY_WIDTH) for sample in samples]
        errors = np.array([(run.clinicians_only.value, run.corrected.value) for run in runs]) - truth
        coverage.append(np.mean([covers(run.corrected, truth) for run in runs]))
        gains.append(np.divide(*np.mean(errors**2, axis=0)))
        stated.append(np.mean([run.gain for run in runs]))
    print(f"{rated} rated: coverage {percents(coverage)}")
    print(f"  gain in squared error {np.round(gains, 2)}, gain stated {np.round(stated, 2)}")
    assert min(coverage) >= 0.94
    assert min(gains) >= 1.15
    assert sorted(gains)[1] >= 1.4


@pytest.mark.parametrize(
    ("rated", "everyone"), [*product([30, 31, 55, 59], [True]), (30, False), (55, False)]
)
def test_small_run_that_is_mostly_rated(rng, rated, everyone):
    coverage = []
    for scores in summeval():
        hits = []
        for _ in range(1000):
            run = take(scores, rng.choice(1600, 60, replace=False))
            audit = audited(run if everyone else one_rating_each(run, rng), np.arange(rated))
            hits.append(covers(whole_run(audit, ANY_WIDTH).corrected, run.humans.mean()))
        coverage.append(np.mean(hits))
    print(f"{rated} of 60 rated by {'all' if everyone else 'one'}: coverage {percents(coverage)}")
    assert min(coverage) >= 0.94


@pytest.mark.parametrize("rated", [30, 60])
def test_useless_judges_rarely_follow_clinicians(rng, rated):
    """Every favourable verdict needs kappa's interval above 0, so this bounds them all."""
    rates = {"constant": [], "shuffled": [], "random": []}
    for scores in summeval():
        follows = []
        for _ in range(2000):
            run = take(scores, 16 * rng.choice(100, rated, replace=False) + rng.integers(16, size=rated))
            ratings = Ratings(one_rating_each(run, rng))
            real = scores.judges[:, scores.judge_names.index("gpt-4o")]
            judges = np.full(rated, 4), rng.permutation(real)[:rated], rng.integers(1, 6, rated)
            follows.append([side(qwk(ratings.against_each(1.0 * j)).figure()) > 0 for j in judges])
        for name, rate in zip(rates, np.mean(follows, axis=0), strict=True):
            rates[name].append(rate)
    for name, rate in rates.items():
        print(f"{rated} rated, {name:8} judge follows: {percents(rate)}")
    assert np.max(list(rates.values())) <= 0.05


@pytest.mark.parametrize(("dialogues", "each"), [(30, 2), (30, 16), (100, 16)])
def test_clustered_alt_test_holds_its_level(rng, dialogues, each):
    """Three unanimous clinicians, and a judge that loses to them exactly as often as epsilon allows."""
    passes = []
    for _ in range(3000):
        wrong, groups = clustered_hits(0.2, 0.4, dialogues, each, rng)
        humans, judge = np.full((len(groups), 3), 3.0), 3.0 + wrong
        scores = Scores(Dimension(name="d"), groups, list("abc"), humans, ["j"], judge[:, None], groups < 0)
        ratings = Ratings(scores)
        passes.append([alt_test(ratings, judge, clustered=clustered).passed for clustered in (False, True)])
    published, clustered = np.mean(passes, axis=0)
    print(
        f"{dialogues} dialogues of {each}: false passes {published:.1%} published, {clustered:.1%} clustered"
    )
    assert at_most_five_percent(clustered, len(passes))


@pytest.mark.parametrize(("dialogues", "each"), [(8, 4), (20, 4), (20, 16)])
def test_clustered_sensitivity_covers_the_truth(rng, dialogues, each):
    found, simpler = [], []
    for sensitivity, correlation in product([0.6, 0.9, 0.97], [0.2, 0.7]):
        hits = []
        for _ in range(1000):
            caught, groups = clustered_hits(sensitivity, correlation, dialogues, each, rng)
            bootstrap = Bootstrap(groups)
            resampled = bootstrap.mean(1.0 * caught).figure()
            low, high = wilson(caught.mean(), len(caught))
            either = low <= sensitivity <= high or (
                resampled.low is not None and covers(resampled, sensitivity)
            )
            hits.append([covers(proportion(caught, groups >= 0, groups, ""), sensitivity), either])
        found.append(np.mean(hits, axis=0)[0])
        simpler.append(np.mean(hits, axis=0)[1])
    print(f"{dialogues} dialogues of {each}: coverage {percents(found)}")
    print(f"  wider of Wilson and bootstrap {percents(simpler)}")
    assert min(found) >= 0.93


def test_holm_holds_the_family_error_rate(rng):
    """Three models that are exactly equal: every article appears thrice, with their summaries rotated."""
    rows = [summeval_rows(model) for model in ("M17", "M22", "M23")]
    rotations = [np.concatenate(rows[turn:] + rows[:turn]) for turn in range(3)]
    models = [[replace(take(s, r), groups=np.arange(300)) for r in rotations] for s in summeval()]
    errors = []
    for _ in range(250):
        sample, drawn = rng.choice(300, 50, replace=False), rng.integers(300, size=100)
        confirmed, judged = [], []
        for runs in models:
            # Clinicians estimate the mean of these dialogues, and judges that of the population.
            audits = [audited(run, sample) for run in runs]
            fresh = [replace(take(run, drawn), groups=np.arange(100)) for run in runs]
            confirmed += [compare(a, b).clinicians.p for a, b in combinations(audits, 2)]
            judged += [compare(a, b).judges.p for a, b in combinations(fresh, 2)]
        errors.append([min(p) < 0.05 for p in (confirmed, holm(confirmed), judged, holm(judged))])
    rates = np.mean(errors, axis=0)
    print(f"any false difference in 12, unadjusted then Holm: clinicians {percents(rates[:2])}")
    print(f"  judges {percents(rates[2:])}")
    assert at_most_five_percent(max(rates[1], rates[3]), len(errors))


@pytest.mark.parametrize("failing", [0, 0.02, 0.04])
def test_failures_do_not_hide_a_poor_judge(rng, failing):
    """A judge spoilt until it is just outside the error margin, which then fails on its worst outputs."""
    scores = public_scores("cebab_stars", "stars")
    ratings, judge = Ratings(scores), scores.judges[:, scores.judge_names.index("gpt-4o")].copy()
    for row in rng.permutation(len(judge)):
        if (mae(ratings.against_others(judge)) - mae(ratings.left_out())).values[0] >= 0.25:
            break
        judge[row] = 1 if ratings.mean[row] > 3 else 5
    worst = np.argsort(-np.abs(judge - ratings.mean), kind="stable")
    judge[worst[: int(failing * len(judge))]] = np.nan
    population = with_judge(scores, judge)
    tiers = [assess(redrawn(population, 100, rng)).judges["judge"].verdict.tier for _ in range(200)]
    rate = np.isin(tiers, (3, 4)).mean()
    print(f"fails on its worst {failing:.0%}: close or on a par {rate:.1%}")
    assert at_most_five_percent(rate, len(tiers))


def test_speed_and_memory_on_summeval():
    once = summeval()
    rows = np.tile(np.arange(1600), 10)
    groups = np.concatenate([once[0].groups + 100 * copy for copy in range(10)])
    tenfold = [replace(take(scores, rows), groups=groups) for scores in once]
    small = seconds(lambda: [assess(scores) for scores in once])
    large = seconds(lambda: [assess(scores) for scores in tenfold], tries=1)
    tracemalloc.start()
    assess(tenfold[0])
    peak = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    print(f"SummEval {small:.2f} s; ten times the data {large:.2f} s ({large / small:.1f}x), {peak:.0f} MB")
    assert small < 3
    assert large < 12 * small
    assert peak < 300


def test_other_threads_keep_running():
    dimensions = summeval()
    worker = threading.Thread(target=lambda: [assess(scores) for scores in dimensions])
    worker.start()
    ticks = [time.perf_counter()]
    while worker.is_alive():
        time.sleep(0.001)
        ticks.append(time.perf_counter())
    print(f"longest wait of another thread {np.diff(ticks).max() * 1000:.0f} ms")
    assert np.diff(ticks).max() < 0.25


def test_speed_on_a_large_run(rng):
    groups = np.arange(26_000)
    columns = {str(column): rng.random(26_000) for column in range(30)}
    means = seconds(lambda: clustered_means(columns, groups))
    run = audited(replace(take(summeval()[0], groups % 1600), groups=groups), np.arange(60))
    assessment = seconds(lambda: assess(run))
    print(f"26,000 dialogues: 30 means {means:.3f} s; one dimension, 6 judges, 60 rated {assessment:.2f} s")
    assert means < 0.15
    assert assessment < 1.5
