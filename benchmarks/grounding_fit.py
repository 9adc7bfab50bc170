"""Fit the default grounding, and write its weights.json.

    python benchmarks/grounding_fit.py TASKS... --repos repos.yaml

It fits once on all tasks, and once without each fold of repositories, whose tasks are grounded with that fit.
Each model learns a choice: which file changes, or which piece of a changed file. The files to choose from are
shortlisted with equal weights, so that no fit learns anything from another.
"""

import argparse
import json
import pickle
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from grounding import gold_lines, read_tasks
from tqdm import tqdm

from hunklab.grounding import ranker
from hunklab.grounding.clues import read_clues
from hunklab.grounding.corpus import corpus_of
from hunklab.grounding.files import Files
from hunklab.grounding.history import History
from hunklab.grounding.outline import document
from hunklab.grounding.pieces import Pieces
from hunklab.grounding.scoring import WEIGHTS, Network
from hunklab.grounding.search import CANDIDATES
from hunklab.tasks import open_snapshot, read_repos

FOLDS = 6
RIVALS = 200  # the files that a changed file is held against, for the shortlist
BATCH, EPOCHS, STEP = 32, 12, 0.01
NO_HISTORY = 0.15  # the share of choices that are made as if the clone were shallow
OF_HISTORY = ("recent", "together", "_commit", "_commits", "_change")


def example(task, snapshot):
    """All that the models need of a task, without its texts."""
    gold, clues = gold_lines(task), read_clues(task.problem_statement)
    files = Files(clues, corpus_of(snapshot), History(clues, snapshot))
    ranked = files.ranked(dict.fromkeys(files.signals, 1))
    pieces = Pieces(files, [document(snapshot, path) for path in ranked[:CANDIDATES]])
    rivals = list(dict.fromkeys([*ranked[:RIVALS], *(path for path in gold if path in files.digests)]))
    rows = list(map(files.paths.index, rivals))
    arrays = {name: value for name, value in vars(pieces).items() if name[0] != "_" and name != "pieces"}
    arrays["signals"] = {name: values.astype(np.float32) for name, values in pieces.signals.items()}
    return SimpleNamespace(
        instance_id=task.instance_id,
        repo=task.repo,
        files_changed=len(gold),
        rivals={name: np.array(values, np.float32)[rows] for name, values in files.signals.items()},
        changed_rivals=np.array([path in gold for path in rivals]),
        pieces=SimpleNamespace(**arrays),
        changed_pieces=np.array(
            [
                any(piece.first <= line <= piece.last for line in gold.get(each.path, ()))
                for each, piece in pieces.pieces
            ]
        ),
    )


def matrix(signals):
    return np.array(list(signals.values()), np.float32).T


def file_choices(example, signals):
    """(signals of each option, weight of each right one). A sweeping change says less of each file."""
    options = matrix(signals)
    if (changed := example.changed_rivals[: len(options)]).any():
        yield options, changed / example.files_changed**0.8


def piece_choices(example, signals):
    options, changed, file = matrix(signals), example.changed_pieces, example.pieces.file
    files = np.unique(file[changed])
    for own in (file == number for number in files):
        yield options[own], changed[own] / changed.sum() ** 0.4 * len(files) / example.files_changed


def descend(choices, names, hidden, decay, dropout, seed):
    """Adam on the cross-entropy of each choice, over signals with a mean of 0 and a spread near 1."""
    random, size = np.random.default_rng(seed), len(names)
    stacked = np.vstack([options for options, _ in choices])
    mean, spread = stacked.mean(0), stacked.std(0) + 0.05
    of_history = np.array([name.endswith(OF_HISTORY) for name in names])
    scale = BATCH * np.mean([right.sum() for _, right in choices])
    inputs = np.c_[np.zeros(size), random.normal(0, 0.5 / size**0.5, (size, hidden))]
    weights = [x.astype(np.float32) for x in (inputs, np.zeros(hidden), random.normal(0, 0.1, hidden))]
    inputs, biases, outputs = weights
    moments = [np.zeros((2, *each.shape), np.float32) for each in weights]
    order = np.concatenate([random.permutation(len(choices)) for _ in range(EPOCHS)])
    batches = np.array_split(order, len(order) // BATCH)
    for step, batch in enumerate(batches, 1):
        options, rights = zip(*(choices[number] for number in batch), strict=True)
        sizes, right = list(map(len, rights)), np.concatenate(rights).astype(np.float32)
        group, starts = np.repeat(np.arange(len(batch)), sizes), np.cumsum([0, *sizes[:-1]])
        known = ~np.outer(random.random(len(batch)) < NO_HISTORY, of_history)
        kept = ((random.random((len(batch), size)) > dropout) / (1 - dropout) / spread).astype(np.float32)
        x = (np.vstack(options) * known[group] - mean) * kept[group]
        units = x @ inputs
        active = np.maximum(units[:, 1:] + biases, 0)
        odds = units[:, 0] + active @ outputs
        odds = np.exp(odds - np.maximum.reduceat(odds, starts)[group])
        error = (
            odds * (np.add.reduceat(right, starts) / np.add.reduceat(odds, starts))[group] - right
        ) / scale
        back = error[:, None] * outputs * (active > 0)
        slopes = x.T @ np.c_[error, back] + decay * inputs, back.sum(0), error @ active + decay * outputs
        for each, slope, (first, second) in zip(weights, slopes, moments, strict=True):
            first += 0.1 * (slope - first)
            second += 0.01 * (slope**2 - second)
            direction = first / (1 - 0.9**step) / (np.sqrt(second / (1 - 0.99**step)) + 1e-8)
            each -= STEP * (1 - step / len(batches)) * direction
    inputs = inputs / spread[:, None]
    return inputs, biases - mean @ inputs[:, 1:], outputs


def network(examples, signals, choose, *, decay, hidden=0, dropout=0.0, runs=1):
    """The mean of several runs, as one network over the signals as they come."""
    choices = []
    for each in examples:
        found = signals(each)
        choices += choose(each, found)
    fits = [descend(choices, list(found), hidden, decay, dropout, seed) for seed in range(runs)]
    inputs, biases, outputs = zip(*fits, strict=True)
    joined = np.column_stack([np.mean(inputs, 0)[:, 0], *(each[:, 1:] for each in inputs)])
    return Network(
        dict(zip(found, map(rounded, joined), strict=True)),
        rounded(np.concatenate(biases)),
        rounded(np.concatenate(outputs) / runs),
    )


def rounded(values):
    return [round(float(value), 3) + 0 for value in values]


def fit(examples):
    inputs = network(examples, lambda each: each.rivals, file_choices, decay=0.01).inputs
    shortlist = {name: weight for name, (weight,) in inputs.items()}
    examples = [each for each in examples if each.changed_pieces.any()]
    first = network(examples, lambda each: ranker.first_signals(each.pieces), piece_choices, decay=0.03)
    linked = {each.instance_id: ranker.piece_signals(each.pieces, shortlist, first) for each in examples}
    deep = {"decay": 0.05, "hidden": 8, "dropout": 0.2, "runs": 3}
    return {
        "shortlist": shortlist,
        "first": first,
        "piece": network(examples, lambda each: linked[each.instance_id], piece_choices, **deep),
        "file": network(
            examples,
            lambda each: ranker.file_signals(each.pieces, linked[each.instance_id]),
            file_choices,
            **deep,
        ),
    }


def write(fits):
    """One line for each signal."""
    text = json.dumps(
        fits,
        default=lambda part: {name: getattr(part, name) for name in part.__struct_fields__},
        separators=(",", ":"),
    )
    WEIGHTS.write_text(text.replace(',"', ',\n"').replace('{"', '{\n"') + "\n")


def folds(examples):
    """Whole repositories, the largest first, each to the fold with the fewest tasks."""
    found = [Counter() for _ in range(FOLDS)]
    for repo, count in Counter(each.repo for each in examples).most_common():
        min(found, key=Counter.total)[repo] = count
    return [fold for fold in found if fold]


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("tasks", nargs="+")
    parser.add_argument("--repos", type=Path, required=True, help="tasks of other repositories are left out")
    parser.add_argument("--examples", type=Path, help="keep the signals in this file, and use them again")
    args = parser.parse_args()
    if args.examples and args.examples.exists():
        examples = pickle.loads(args.examples.read_bytes())
    else:
        repos = read_repos(args.repos)
        tasks = tqdm(read_tasks(args.tasks, repos), disable=None)
        examples = [example(task, open_snapshot(task, repos)) for task in tasks]
        if args.examples:
            args.examples.write_bytes(pickle.dumps(examples))
    print(f"{len(examples)} tasks")
    write(
        [
            fit([each for each in examples if each.repo not in fold])
            | {"held_out": sorted(map(str.lower, fold))}
            for fold in [(), *folds(examples)]
        ]
    )


if __name__ == "__main__":
    main()
