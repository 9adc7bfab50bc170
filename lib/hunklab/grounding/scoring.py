"""From signals to chances. `benchmarks/grounding_fit.py` makes weights.json.

Plain Python, so that a small repository is grounded without importing numpy.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import cache
from math import exp, log
from operator import mul
from pathlib import Path

import msgspec

Signals = dict[str, list[float]]  # for each signal, its value for each file

WEIGHTS = Path(__file__).with_name("weights.json")
K1, B = 1.2, 0.75  # BM25's usual constants


class Network(msgspec.Struct):
    """Each output is a weighted sum of the signals and of one hidden layer."""

    inputs: dict[str, list[float]]  # each signal's weight in each output, and then in each hidden unit
    biases: list[float]  # in the same order
    outputs: list[list[float]]  # for each output, the weight of each hidden unit


class Weights(msgspec.Struct):
    shortlist: dict[str, float]  # which file changes, by the index and the history
    first: Network  # which piece of a file changes, by its text, names and shape
    piece: Network  # the same, with the links out from the first guess
    term: Network  # how far one term of the issue speaks for a file that has it
    file: Network  # which of the shortlisted files changes, now that they are read
    held_out: list[str] = []  # the repositories whose tasks were left out of this fit, in lower case


@cache
def fitted(repo: str = "") -> Weights:
    """Weights that know no fix of this owner/name. The first are for the repositories of no fit."""
    fits = msgspec.json.decode(WEIGHTS.read_bytes(), type=list[Weights])
    return next((weights for weights in fits if repo.lower() in weights.held_out), fits[0])


def score(signals: Signals, weights: Mapping[str, float]) -> list[float]:
    """Each file's log odds."""
    return [
        sum(map(mul, weights.values(), row)) for row in zip(*map(signals.__getitem__, weights), strict=True)
    ]


def chances(scores: Sequence[float]) -> list[float]:
    best = max(scores, default=0)
    odds = [exp(value - best) for value in scores]
    total = sum(odds)
    return [value / total for value in odds]


def rarity(found: int, of: int) -> float:
    return log(1 + (of - found + 0.5) / (found + 0.5))


def rarities(hits: Sequence[Mapping[str, float]]) -> dict[str, float]:
    counts = Counter(term for found in hits for term in found)
    return {term: rarity(count, len(hits)) for term, count in counts.items()}


def find_terms(query: Mapping[str, float], bags: Sequence[Mapping[str, int]]) -> list[dict[str, float]]:
    """For each bag of terms, BM25's saturated count of those that the query has."""
    lengths = [sum(bag.values()) for bag in bags]
    mean = sum(lengths) / max(len(lengths), 1) or 1
    hits = []
    for bag, length in zip(bags, lengths, strict=True):
        damping = K1 * (1 - B + B * length / mean)
        # Sorted, since the order of a sum must not depend on the hash seed.
        hits.append({term: bag[term] / (bag[term] + damping) for term in sorted(query.keys() & bag.keys())})
    return hits


def bm25(
    query: Mapping[str, float], hits: Sequence[Mapping[str, float]], rarity: Mapping[str, float]
) -> list[float]:
    """Scores as shares of the best, so that one weight suits short and long issues."""
    weight = defaultdict(
        float, {term: query.get(term, 0) * value for term, value in rarity.items()}
    ).__getitem__
    scores = [sum(map(mul, map(weight, found), found.values())) for found in hits]
    best = max(scores, default=0) or 1
    return [value / best for value in scores]
