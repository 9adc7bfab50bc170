"""Whether intervals cover, tests keep their level and power is as promised, on seeded made-up studies.

python benchmarks/statistics_simulation.py [--draws 4000]
"""

import argparse
from functools import cache
from itertools import product

import numpy as np

from hunklab.analysis.stats import holm, paired_interval, paired_test
from hunklab.power import ALPHA, power, tasks_needed

# Kinds of task: their share, and the chance that each side resolves one.
WORLDS = {
    "equal": [(0.4, 0, 0), (0.4, 0.5, 0.5), (0.2, 1, 1)],
    "nobody solves": [(0.98, 0, 0), (0.02, 0.5, 0)],
    "steady gain": [(0.3, 0, 0), (0.5, 0.6, 0.4), (0.2, 1, 1)],
    "rare outright wins": [(0.9, 0.1, 0.1), (0.1, 1, 0)],
    "small gains, rare losses": [(0.9, 0.2, 0.1), (0.1, 0, 0.9)],
    "repeats always agree": [(0.15, 1, 0), (0.05, 0, 1), (0.8, 0, 0)],
    "far ahead": [(0.9, 1, 0), (0.1, 0.5, 0.5)],
}


def studies(rng, world, tasks, repeats, draws):
    """Each task's gap in resolved trials, for each study."""
    shares, first, second = np.array(WORLDS[world]).T
    kinds = rng.choice(len(shares), (draws, tasks), p=shares)
    return rng.binomial(repeats, first[kinds]) - rng.binomial(repeats, second[kinds])


def truth(world):
    return sum(share * (first - second) for share, first, second in WORLDS[world])


@cache
def judged(counts, repeats):
    gaps = np.repeat(np.arange(-repeats, repeats + 1), counts)
    return *paired_interval(gaps / repeats), paired_test(gaps)


def results(drawn, repeats):
    tallies = (tuple(np.bincount(gaps + repeats, minlength=2 * repeats + 1).tolist()) for gaps in drawn)
    return np.array([judged(counts, repeats) for counts in tallies]).T


def coverage(rng, draws):
    print("tasks repeats  least coverage  of a normal interval  level  interval and test differ")
    for tasks, repeats in product((5, 12, 50, 300), (1, 5)):
        ours, normal, differ = [], [], []
        for world in WORLDS:
            drawn = studies(rng, world, tasks, repeats, draws)
            low, high, p = results(drawn, repeats)
            ours.append(np.mean((low <= truth(world)) & (truth(world) <= high)))
            differ.append(np.mean(((low > 0) | (high < 0)) != (p < ALPHA)))
            reach = 1.96 * drawn.std(axis=1, ddof=1) / tasks**0.5
            normal.append(np.mean(np.abs(drawn.mean(axis=1) - repeats * truth(world)) <= reach + 1e-9))
            if world == "equal":
                level = np.mean(p < ALPHA)
        figures = f"{min(ours):15.1%} {min(normal):21.1%} {level:6.1%} {max(differ):25.1%}"
        print(f"{tasks:5} {repeats:7} {figures}", flush=True)


def promised_power(rng, draws):
    print("\nworld                 repeats tests tasks  promised  simulated")
    for world, repeats, tests in product(
        ("steady gain", "repeats always agree", "rare outright wins"), (1, 5), (1, 4)
    ):
        split = np.mean((studies(rng, world, 200_000, repeats, 1) / repeats) ** 2)
        tasks = tasks_needed(truth(world), split, tests)
        p = [[paired_test(gaps) for gaps in studies(rng, world, tasks, repeats, draws)]]
        p += [
            [paired_test(gaps) for gaps in studies(rng, "equal", tasks, repeats, draws)]
            for _ in range(tests - 1)
        ]
        found = np.mean([holm(family)[0] < ALPHA for family in zip(*p, strict=True)])
        promised = power(tasks, truth(world), split, tests)
        print(f"{world:21} {repeats:7} {tests:5} {tasks:5} {promised:9.1%} {found:10.1%}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=4000)
    rng, draws = np.random.default_rng(0), parser.parse_args().draws
    coverage(rng, draws)
    promised_power(rng, draws)


if __name__ == "__main__":
    main()
