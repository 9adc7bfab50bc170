from itertools import product

import numpy as np
import pytest
from scipy.integrate import fixed_quad
from scipy.interpolate import BSpline
from scipy.stats import binomtest

from hunklab import HunklabError
from hunklab.analysis.stats import design_effect, holm, paired_interval, paired_test, pass_at_k, wilson
from hunklab.power import fewest_tasks, gap_shown, power, tasks_needed


def single(successes, trials):
    return wilson([1] * successes + [0] * (trials - successes), [1] * trials)


@pytest.mark.parametrize(
    ("successes", "low", "high"), [(0, 0, 0.2775328), (3, 0.1077913, 0.6032219), (10, 0.7224672, 1)]
)
def test_wilson_matches_r(successes, low, high):
    # R's prop.test(k, 10, correct=FALSE), as SciPy's test suite records it.
    rate = single(successes, 10)
    assert (rate.low, rate.high) == pytest.approx((low, high), abs=1e-7)


def test_design_effect_matches_rao_and_scott():
    # Weil's rat litters. The expected values are those in the manual of `rsb`, in the R package PF.
    control = [13, 12, 9, 9, 8, 8, 12, 11, 9, 9, 8, 11, 4, 5, 7, 7]
    control_sizes = [13, 12, 9, 9, 8, 8, 13, 12, 10, 10, 9, 13, 5, 7, 10, 10]
    treated = [12, 11, 10, 9, 10, 9, 9, 8, 8, 4, 7, 4, 5, 3, 3, 0]
    treated_sizes = [12, 11, 10, 9, 11, 10, 10, 9, 9, 5, 9, 7, 10, 6, 10, 7]
    assert design_effect(control, control_sizes) == pytest.approx(1.232495, abs=1e-6)
    assert design_effect(treated, treated_sizes) == pytest.approx(3.952861, abs=1e-6)


@pytest.mark.parametrize("successes", [0, 3, 10])
def test_repeats_that_always_agree_add_no_certainty(successes):
    once, repeated = single(successes, 10), wilson([5] * successes + [0] * (10 - successes), [5] * 10)
    assert (repeated.count, repeated.total) == (5 * successes, 50)
    assert (repeated.low, repeated.high) == pytest.approx((once.low, once.high))


def test_clustered_intervals_cover_the_true_rate():
    rng = np.random.default_rng(0)
    rates = [wilson(rng.binomial(5, rng.beta(0.3, 0.7, 20)), [5] * 20) for _ in range(1000)]
    assert np.mean([rate.low <= 0.3 <= rate.high for rate in rates]) > 0.93


def test_mcnemar_matches_fagerland():
    # Fagerland, Lydersen and Laake (2013), supplement, Table 1: p is twice the binomial tail of 1 in 8.
    assert paired_test([1] + [-1] * 7 + [0] * 13) == pytest.approx(2 * 9 / 256)


def test_permutation_test_matches_fisher():
    # Darwin's maize: Fisher counted 863 of the 32,768 signs in each tail.
    maize = [49, -67, 8, 16, 6, 23, 28, 41, 14, 29, 56, 24, 75, 60, -48]
    assert paired_test(maize) == pytest.approx(2 * 863 / 32768)


def test_permutation_test_equals_trying_every_sign():
    rng = np.random.default_rng(1)
    signs = np.array(list(product([-1, 1], repeat=9)))
    for gaps in rng.integers(-3, 4, (200, 9)):
        assert paired_test(gaps) == pytest.approx(np.mean(np.abs(signs @ gaps) >= abs(gaps.sum())))


def test_holm_matches_r():
    # p.adjust(c(0.01, 0.04, 0.03), "holm")
    assert holm([0.01, 0.04, 0.03]) == pytest.approx([0.03, 0.06, 0.06])
    assert holm([]) == []
    assert holm([0.6, 0.01, 0.01, 0.7]) == pytest.approx([1, 0.04, 0.04, 1])


def test_pass_at_k_matches_human_eval():
    # HumanEval's example samples: one problem, three of six pass.
    assert [pass_at_k([3], [6], k) for k in (1, 2, 4)] == pytest.approx([0.5, 0.8, 1.0])
    assert pass_at_k([0, 2], [2, 2], 2) == 0.5


@pytest.mark.parametrize("tests", [1, 2, 12, 300])
def test_fewest_tasks_is_the_first_count_that_can_be_significant(tests):
    count = fewest_tasks(tests)
    assert binomtest(count, count).pvalue * tests < 0.05 <= binomtest(count - 1, count - 1).pvalue * tests


def gaps_of(gains, losses, tasks):
    return [1] * gains + [-1] * losses + [0] * (tasks - gains - losses)


@pytest.mark.parametrize(
    ("counts", "limits"),
    [
        ((0, 0, 10), (-0.308497, 0.308497)),
        ((0, 0, 300), (-0.012221, 0.012221)),
        ((1, 7, 21), (-0.545500, 0.020449)),
        ((9, 2, 44), (-0.008959, 0.323068)),
        ((3, 0, 12), (-0.125521, 0.571871)),
        ((30, 20, 500), (-0.009781, 0.050159)),
    ],
)
def test_the_interval_of_a_difference_matches_fay_and_lumbard(counts, limits):
    # mcnemarExactDP of the R package exact2x2 1.7.0, which finds its limits to about four digits.
    assert paired_interval(gaps_of(*counts)) == pytest.approx(limits, abs=3e-5)


def test_a_limit_above_zero_is_a_little_closer_than_theirs():
    # There they count the added task as a tie for the share of tasks that differ: [0.032041, 0.108005].
    low, high = paired_interval(gaps_of(60, 25, 500))
    assert 0.032041 < low < 0.0325 and high == pytest.approx(0.108005, abs=3e-5)


@pytest.mark.parametrize(("wins", "tasks"), [(0, 1), (0, 10), (3, 10), (10, 10), (371, 500), (1, 2294)])
def test_with_no_ties_the_interval_is_clopper_and_pearsons(wins, tasks):
    shares = (np.array(paired_interval(gaps_of(wins, tasks - wins, tasks))) + 1) / 2
    assert tuple(shares) == pytest.approx(binomtest(wins, tasks).proportion_ci(), abs=1e-5)


def test_with_repeats_the_limit_is_that_of_the_exact_density():
    # A mean under uniformly random weights has a B-spline for its density, with the values as knots.
    rng = np.random.default_rng(2)
    for tasks in (1, 2, 5, 12, 40):
        gaps = rng.integers(-3, 6, tasks) / 5
        density = BSpline.basis_element(np.sort([-1, *gaps]), extrapolate=False)
        below, whole = (
            fixed_quad(density, -1, end, n=500)[0] for end in (paired_interval(gaps)[0], gaps.max())
        )
        assert below / whole == pytest.approx(0.025, abs=1e-5)


@pytest.mark.parametrize("tasks", [5, 12, 500])
def test_with_one_trial_a_task_the_interval_and_the_test_agree(tasks):
    for gains, losses in product(range(15), repeat=2):
        if gains + losses <= tasks:
            low, high = paired_interval(gaps := gaps_of(gains, losses, tasks))
            assert (low > 0 or high < 0) == (paired_test(gaps) < 0.05)


@pytest.mark.parametrize(("tasks", "repeats"), [(6, 1), (12, 5), (100, 3)])
def test_intervals_of_differences_cover_the_truth(tasks, repeats):
    """One task in ten is won outright, which a small sample often misses."""
    rng, covered = np.random.default_rng(3), 0
    for _ in range(300):
        second = rng.beta(0.2, 1.8, tasks)
        first = np.where(rng.random(tasks) < 0.1, 1, second)
        low, high = paired_interval((rng.binomial(repeats, first) - rng.binomial(repeats, second)) / repeats)
        covered += low <= 0.1 * 0.9 <= high
    assert covered >= 0.95 * 300


@pytest.mark.parametrize(
    ("tasks", "gains", "losses", "tests", "expected"),
    [
        (100, 0.5, 0.3, 1, 0.5693122),  # the worked example in its vignette "exactMcNemar"
        (300, 0.125, 0.075, 1, 0.4459353),
        (300, 0.15, 0.05, 4, 0.9150953),
        (12, 0.6, 0, 1, 0.8417877),
    ],
)
def test_power_matches_r(tasks, gains, losses, tests, expected):
    # powerPaired2x2 of the R package exact2x2 1.7.0, with sig.level = 0.05 / tests.
    assert power(tasks, gains - losses, gains + losses, tests) == pytest.approx(expected, abs=1e-6)


def test_the_tasks_needed_are_the_first_with_a_power_of_80():
    # powerPaired2x2(0.15, 0.05, n) is 0.7977 at 167 and 0.8006 at 168.
    assert (tasks_needed(0.1), gap_shown(168), gap_shown(167)) == (168, 0.1, 0.101)
    assert gap_shown(5) is gap_shown(0) is tasks_needed(0.0001) is None
    with pytest.raises(HunklabError, match="0.05 is five points"):
        tasks_needed(5)


def test_the_test_has_the_power_that_is_promised():
    draws = np.random.default_rng(4).choice(
        [1, -1, 0], (2000, tasks_needed(0.1, tests=3)), p=[0.15, 0.05, 0.8]
    )
    assert np.mean([paired_test(gaps) < 0.05 / 3 for gaps in draws]) == pytest.approx(0.8, abs=0.025)
