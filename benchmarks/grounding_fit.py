"""Fit the default grounding, and write its weights.json. It needs torch.

    python benchmarks/grounding_fit.py TASKS... --repos repos.yaml --examples FOLDER

It fits once on all repositories, and once without each fold of them, whose tasks are grounded with that fit.
Each model learns a choice, from the tasks and from older commits: which file changes, or which piece of a
changed file.
"""

import argparse
import pickle
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import groupby
from multiprocessing import get_context
from pathlib import Path

import msgspec
import numpy as np
from grounding import read_tasks
from grounding_examples import pieces_of, store_examples
from grounding_networks import Choice, Table, learn
from tqdm import tqdm

from hunklab.grounding import ranker
from hunklab.grounding.scoring import WEIGHTS, Weights
from hunklab.tasks import open_snapshot, read_repos

FOLDS = 4


def file_choice(example, signals, *terms):
    """A sweeping change says less of each file."""
    options = Table.of(signals)
    right = example.changed_rivals[: len(options.rows)] / example.files_changed**0.8
    return Choice(options, right, example.is_commit, *terms)


def piece_choices(example, signals):
    changed, file = example.changed_pieces, example.arrays["file"]
    files = np.unique(file[changed])
    for own in (file == number for number in files):
        right = changed[own] / changed.sum() ** 0.4 * len(files) / example.files_changed
        yield Choice(Table.of(signals, own), right, example.is_commit)


def first_stage(examples):
    """The shortlist's weights and the first guess, and the choices that are made with them."""
    rivals = [file_choice(each, each.rivals) for each in examples if each.changed_rivals.any()]
    (linear,) = learn(rivals, epochs=3, decay=0.03)
    shortlist = {name: weight for name, (weight,) in linear.inputs.items()}
    examples, choices = [each for each in examples if each.changed_pieces.any()], []
    for each, pieces in zip(examples, map(pieces_of, examples), strict=True):
        choices += piece_choices(each, ranker.first_signals(pieces, pieces.signals))
    (first,) = learn(choices, epochs=3, decay=0.3, hidden=8, dropout=0.1)
    of_pieces, of_files = [], []
    for each, pieces in zip(examples, map(pieces_of, examples), strict=True):
        signals = ranker.piece_signals(pieces, pieces.signals, shortlist, first)
        terms = Table.of(ranker.term_signals(pieces, signals, each.pairs))
        of_pieces += piece_choices(each, signals)
        of_files.append(file_choice(each, ranker.file_signals(pieces, signals), terms, each.pairs.file))
    return shortlist, first, of_pieces, of_files


def fit(examples, held_out):
    shortlist, first, of_pieces, of_files = first_stage([e for e in examples if e.repo not in held_out])
    (piece,) = learn(of_pieces, epochs=6, decay=0.3, hidden=32, dropout=0.2)
    file, term = learn(of_files, epochs=10, decay=0.5, hidden=48, sums=8, dropout=0.1)
    return Weights(shortlist, first, piece, term, file, sorted(map(str.lower, held_out)))


def write(fits):
    """One line for each signal."""
    text = msgspec.json.encode(fits).decode()
    WEIGHTS.write_text(text.replace(',"', ',\n"').replace('{"', '{\n"') + "\n")


def folds(by_repo, repos):
    """Whole repositories, the largest first, each to the fold with the fewest tasks.

    A fork goes with its origin, whose fixes are among its older commits.
    """
    found, homes = [Counter() for _ in range(FOLDS)], {}
    for tasks in sorted(by_repo, key=len, reverse=True):
        snapshot = open_snapshot(tasks[0], repos)
        roots = snapshot.git.text("rev-list", "--max-parents=0", snapshot.commit).split()
        fold = next((homes[root] for root in roots if root in homes), min(found, key=Counter.total))
        fold[tasks[0].repo] = len(tasks)
        homes |= dict.fromkeys(roots, fold)
    return [fold for fold in found if fold]


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("tasks", nargs="+")
    parser.add_argument("--repos", type=Path, required=True, help="tasks of other repositories are left out")
    parser.add_argument("--examples", type=Path, required=True, help="a folder that keeps the signals (5 GB)")
    args = parser.parse_args()
    repos = read_repos(args.repos)
    tasks = read_tasks(args.tasks, repos)
    args.examples.mkdir(exist_ok=True)
    by_repo = [list(some) for _, some in groupby(tasks, lambda task: task.repo)]
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        stored = pool.map(partial(store_examples, repos=repos, folder=args.examples), by_repo)
        stored = list(tqdm(stored, total=len(by_repo), disable=None))
    examples = [each for entry in stored for each in pickle.loads(entry.read_bytes())]
    print(f"{len(tasks)} tasks and {len(examples) - len(tasks)} older commits")
    write([fit(examples, fold) for fold in tqdm([(), *folds(by_repo, repos)], disable=None)])


if __name__ == "__main__":
    main()
