"""From the signals of the shortlist to each file's and each piece's chance of holding a change."""

from collections.abc import Mapping

import numpy as np

from hunklab.grounding.links import follow
from hunklab.grounding.pieces import Columns, Indices, Numbers, Pieces, most
from hunklab.grounding.scoring import Network, Weights

# Signals that also count by how a piece stands to the best of its file.
_RELATIVE = """piece_text piece_rare piece_title piece_local definition_text definition_local definition_title
    exact quote3 function_terms"""
# Signals of pieces that speak for their file.
_POOLED = """piece_text piece_rare piece_title piece_prose definition_text definition_rare definition_title
    exact exact_rare uses_named quote2 quote3 quote6 function_named function_terms function_share
    function_title class_named class_terms class_title method_named in_frame line
    far_callee far_caller far_namesake far_class_used far_uses_class far_alike cited_change"""


def log_odds(network: Network, signals: Mapping[str, Numbers]) -> Numbers:
    """A weighted sum, plus one hidden layer. Not by BLAS, whose sums differ with the number of threads."""
    inputs = np.array([signals[name] for name in network.inputs])
    units = np.einsum("su,sp->up", np.array(list(network.inputs.values())), inputs)
    hidden = np.maximum(units[1:] + np.array(network.biases)[:, None], 0)
    found: Numbers = units[0] + np.einsum("u,up->p", np.array(network.outputs), hidden)
    return found


def chances(odds: Numbers, group: Indices) -> Numbers:
    """They add up to 1 in each group."""
    odds = odds - odds.min()
    weight = np.exp(odds - most(group, odds)[group])
    return np.asarray(weight / np.bincount(group, weight)[group])


def first_signals(pieces: Pieces) -> Columns:
    signals, file = pieces.signals, pieces.file
    return signals | {
        f"relative_{name}": signals[name] / (most(file, signals[name])[file] + 0.02)
        for name in _RELATIVE.split()
    }


def piece_signals(pieces: Pieces, shortlist: Mapping[str, float], first: Network) -> Columns:
    """With the links out from a first guess."""
    signals = first_signals(pieces)
    guess = chances(log_odds(first, signals), pieces.file)
    odds = np.sum([weight * pieces.file_signals[name] for name, weight in shortlist.items()], 0)
    return signals | follow(pieces, chances(odds, np.zeros(len(odds), np.intp)), guess)


def file_signals(pieces: Pieces, signals: Columns) -> Columns:
    """The shortlist's own, those of each file's best piece, and their mean over its likely pieces."""
    file, share = pieces.file, np.expm1(signals["share"])
    found = pieces.file_signals | {"code": np.log(np.bincount(file, np.exp(signals["code"])))}
    for name in _POOLED.split():
        found[f"best_{name}"] = most(file, signals[name])
        found[f"mean_{name}"] = np.bincount(file, share * signals[name]) / np.bincount(file, share)
    return found


def rank(pieces: Pieces, weights: Weights) -> tuple[list[float], list[float]]:
    """The chance of each file, and that of each piece given that its file changes."""
    signals = piece_signals(pieces, weights.shortlist, weights.first)
    odds = log_odds(weights.file, file_signals(pieces, signals))
    files = chances(odds, np.zeros(len(odds), np.intp))
    shares = chances(log_odds(weights.piece, signals), pieces.file)
    # Rounded, so that pieces that tie stay tied where processors differ in the last digit.
    return files.astype(np.float32).tolist(), shares.astype(np.float32).tolist()
