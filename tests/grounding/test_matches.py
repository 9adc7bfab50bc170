import numpy as np
import pytest

from hunklab.grounding.clues import read_clues
from hunklab.grounding.corpus import corpus_of
from hunklab.grounding.files import Files
from hunklab.grounding.history import History
from hunklab.grounding.matches import Matches
from hunklab.grounding.outline import document
from hunklab.grounding.pieces import Pieces
from hunklab.grounding.ranker import apply, rank
from hunklab.grounding.scoring import Network, fitted

FILES = {
    "glacier.py": "def first():\n    return glacier\n\n\ndef second():\n    return thaw\n",
    "other.py": "class Glacier:\n    def thaw(self):\n        thaw_slowly(thaw)\n\n"
    "    def rest(self):\n        pass\n",
    "plain.py": "def nothing():\n    pass\n",
}


@pytest.fixture
def match(make_snapshot):
    snapshot = make_snapshot(FILES)

    def build(issue):
        clues = read_clues(issue)
        files = Files(clues, corpus_of(snapshot), History(clues, snapshot))
        pieces = Pieces(files, [document(snapshot, path) for path in FILES])
        return pieces, Matches(files, pieces)

    return build


def by_function(pieces, values):
    return {piece.function: value for (_, piece), value in zip(pieces.pieces, values, strict=True)}


def test_a_term_of_the_path_says_little_of_the_place_in_the_file(match):
    pieces, matches = match("glacier and thaw")
    score = by_function(pieces, matches.signals()["piece_text"])
    assert score["second"] > 3 * score["first"] > score["nothing"] == 0


def test_a_method_matches_the_name_of_its_class(match):
    pieces, matches = match("glacier")
    score = by_function(pieces, matches.signals()["piece_text"])
    assert score["rest"] > 0.5 > score["second"] == 0


def test_each_file_has_one_row_for_each_term_that_it_holds(match):
    pieces, matches = match("glacier and thaw and zebra")
    file, signals, holders = matches.pairs()
    assert file.tolist() == [0, 0, 1, 1]
    assert signals["path"].tolist() == [1, 0, 0, 0]
    assert np.expm1(signals["uses"]).round().tolist() == [1, 1, 1, 3]
    assert np.expm1(signals["functions"]).round().tolist() == [0, 0, 0, 1]
    for piece, rows in holders.values():
        assert file[rows].tolist() == pieces.file[piece].tolist()


@pytest.mark.parametrize("issue", ["", "?", "zebra", "thaw"])
def test_chances_add_up_whatever_matches(match, issue):
    files, shares = rank(*match(issue), fitted())
    assert (sum(files), sum(shares)) == pytest.approx((1, len(FILES)))


def test_a_network_adds_its_hidden_units_to_each_output():
    network = Network({"a": [1, 0, 2], "b": [0, 1, -1]}, biases=[0, 10, -1], outputs=[[3], [-1]])
    found = apply(network, {"b": np.array([1.0, 5]), "a": np.array([2.0, 1])})
    assert found.tolist() == [[8, 1], [9, 15]]
