"""From the signals of the shortlist to each file's and each piece's chance of holding a change."""

from collections.abc import Mapping

import numpy as np

from hunklab.grounding.arrays import Columns, Indices, Numbers, beside, most, total
from hunklab.grounding.links import follow
from hunklab.grounding.matches import Matches, Pairs
from hunklab.grounding.pieces import Pieces
from hunklab.grounding.scoring import Network, Weights

# Signals that also count by how a piece stands to the best of its file.
_RELATIVE = """piece_text piece_rare piece_title piece_local definition_text definition_local definition_title
    exact quote3 function_terms"""
# Signals of pieces that speak for their file.
_POOLED = """piece_text piece_rare piece_title piece_prose definition_text definition_rare definition_title
    exact exact_rare uses_named quote2 quote3 quote6 function_named function_terms function_share
    function_title class_named class_terms class_title method_named in_frame line
    far_callee far_caller far_namesake far_class_used far_uses_class far_alike cited_change"""
NEIGHBOUR = 0.2  # the share of a piece's worth that passes to those beside it
FLOOR = 0.1  # keeps the logarithm of an empty sum finite


def apply(network: Network, signals: Mapping[str, Numbers]) -> Numbers:
    """A row for each output. Not by BLAS, whose sums differ with the number of threads."""
    inputs, count = np.array([signals[name] for name in network.inputs]), len(network.outputs)
    units = np.einsum("su,sp->up", np.array(list(network.inputs.values())), inputs)
    units += np.array(network.biases)[:, None]
    found: Numbers = units[:count] + np.einsum("ou,up->op", np.array(network.outputs), units[count:].clip(0))
    return found


def chances(odds: Numbers, group: Indices) -> Numbers:
    """They add up to 1 in each group."""
    odds = odds - odds.min()
    weight = np.exp(odds - most(group, odds)[group])
    return np.asarray(weight / np.bincount(group, weight)[group])


def first_signals(pieces: Pieces, signals: Columns) -> Columns:
    return signals | {
        f"relative_{name}": signals[name] / (most(pieces.file, signals[name])[pieces.file] + 0.02)
        for name in _RELATIVE.split()
    }


def piece_signals(
    pieces: Pieces, signals: Columns, shortlist: Mapping[str, float], first: Network
) -> Columns:
    """With the links out from a first guess."""
    signals = first_signals(pieces, signals)
    guess = chances(apply(first, signals)[0], pieces.file)
    odds = np.sum([weight * pieces.file_signals[name] for name, weight in shortlist.items()], 0)
    return signals | follow(pieces, chances(odds, np.zeros(len(odds), np.intp)), guess)


def _guess(pieces: Pieces, signals: Columns) -> Numbers:
    share = np.expm1(signals["share"])
    return np.asarray(share / total(pieces.file, share)[pieces.file])


def file_signals(pieces: Pieces, signals: Columns) -> Columns:
    """The shortlist's own, those of each file's best piece, and their mean over its likely pieces."""
    file, share = pieces.file, _guess(pieces, signals)
    found = pieces.file_signals | {"code": np.log(total(file, np.exp(signals["code"])))}
    for name in _POOLED.split():
        found[f"best_{name}"] = most(file, signals[name])
        found[f"mean_{name}"] = total(file, share * signals[name])
    return found


def term_signals(pieces: Pieces, signals: Columns, pairs: Pairs) -> Columns:
    """With how far each term lies in the likely pieces of its file."""
    share = _guess(pieces, signals)
    return pairs.signals | {
        f"likely_{name}": np.sqrt(total(rows, share[piece], len(pairs.file)))
        for name, (piece, rows) in pairs.holders.items()
    }


def term_sums(network: Network, signals: Columns, file: Indices, count: int) -> Columns:
    """As BM25 sums a file's terms, but with weights that were learned. Each output is one such sum."""
    found: Columns = {}
    for number, weights in enumerate(np.logaddexp(0, apply(network, signals))):
        sums = total(file, weights, count) + FLOOR
        found |= {f"terms{number}": np.log(sums), f"terms{number}_of_best": sums / sums.max()}
    return found


def rank(pieces: Pieces, matches: Matches, weights: Weights) -> tuple[list[float], list[float]]:
    """The chance of each file, and that of each piece given that its file changes."""
    signals = piece_signals(pieces, pieces.signals | matches.signals(), weights.shortlist, weights.first)
    pairs, count = matches.pairs(), len(pieces.paths)
    sums = term_sums(weights.term, term_signals(pieces, signals, pairs), pairs.file, count)
    files = chances(apply(weights.file, file_signals(pieces, signals) | sums)[0], np.zeros(count, np.intp))
    shares = chances(apply(weights.piece, signals)[0], pieces.file)
    # Rounded, so that pieces that tie stay tied where processors differ in the last digit.
    return files.astype(np.float32).tolist(), shares.astype(np.float32).tolist()


def worth_of(pieces: Pieces, files: list[float], shares: list[float], header_chars: int) -> list[float]:
    """Chance per character. A piece beside a good one needs no header, and often changes with it."""
    own = np.array(files)[pieces.file] * shares / (pieces.chars + header_chars)
    near = beside(pieces.file, own, 1) + beside(pieces.file, own, -1)
    found: list[float] = (own + NEIGHBOUR * near).tolist()
    return found
