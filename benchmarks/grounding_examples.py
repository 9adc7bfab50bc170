"""What grounding_fit.py learns from: the signals of each task, and which files and pieces its fix changes."""

import pickle
from itertools import islice
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from grounding import gold_lines
from grounding_commits import older_commits

from hunklab.grounding.clues import read_clues
from hunklab.grounding.corpus import corpus_of
from hunklab.grounding.files import Files
from hunklab.grounding.history import History
from hunklab.grounding.matches import Matches, Pairs
from hunklab.grounding.outline import document
from hunklab.grounding.pieces import Pieces
from hunklab.grounding.scoring import WEIGHTS
from hunklab.grounding.search import CANDIDATES
from hunklab.keys import content_key
from hunklab.tasks import open_snapshot

OLDER = 160  # commits of each repository
RIVALS = 200  # the files that a changed file is held against, for the shortlist
ARRAYS = "file definition owner chars holder word spread function class_name definers"


def small(values):
    """Thousands of examples must fit in memory."""
    if isinstance(values, dict):
        return {name: np.array(column, np.float16) for name, column in values.items()}
    return values.astype(np.min_scalar_type(int(values.max(initial=0))))


def example(task, snapshot, is_commit):
    """The files are shortlisted with equal weights, so that no fit learns anything from another."""
    gold, clues = gold_lines(task), read_clues(task.problem_statement)
    files = Files(clues, corpus_of(snapshot), History(clues, snapshot))
    ranked = files.ranked(dict.fromkeys(files.signals, 1))
    rivals = list(dict.fromkeys([*ranked[:RIVALS], *(path for path in gold if path in files.digests)]))
    rows = list(map(files.paths.index, rivals))
    pieces = Pieces(files, [document(snapshot, path) for path in ranked[:CANDIDATES]])
    matches = Matches(files, pieces)
    file, signals, holders = matches.pairs()
    return SimpleNamespace(
        instance_id=task.instance_id,
        repo=task.repo,
        is_commit=is_commit,
        files_changed=len(gold),
        rivals=small({name: np.array(values)[rows] for name, values in files.signals.items()}),
        changed_rivals=np.array([path in gold for path in rivals]),
        arrays={name: small(getattr(pieces, name)) for name in ARRAYS.split()},
        signals=small(pieces.signals | matches.signals()),
        file_signals=pieces.file_signals,
        pairs=Pairs(small(file), small(signals), {n: tuple(map(small, at)) for n, at in holders.items()}),
        changed_pieces=np.array(
            [
                any(piece.first <= line <= piece.last for line in gold.get(each.path, ()))
                for each, piece in pieces.pieces
            ]
        ),
    )


def pieces_of(example):
    """What the ranker reads of a Pieces."""
    return SimpleNamespace(
        **{name: values.astype(np.intp) for name, values in example.arrays.items()},
        count=len(example.changed_pieces),
        signals={name: values.astype(np.float32) for name, values in example.signals.items()},
        file_signals=example.file_signals,
    )


def store_examples(tasks, repos, folder):
    """Those of one repository's tasks, which are in order of time, and of the commits before the first."""
    code = sorted(
        [*WEIGHTS.parent.glob("*.py"), Path(__file__), Path(__file__).with_stem("grounding_commits")]
    )
    key = content_key([task.instance_id for task in tasks], [file.read_text("utf-8") for file in code])
    entry = folder / f"{tasks[0].repo.replace('/', '__')}-{key[:12]}.pickle"
    if not entry.exists():
        older = list(islice(older_commits(tasks[0].repo, open_snapshot(tasks[0], repos)), OLDER))
        found = [
            example(task, open_snapshot(task, repos), is_commit)
            for some, is_commit in ((reversed(older), True), (tasks, False))
            for task in some
        ]
        entry.write_bytes(pickle.dumps(found))
    return entry
