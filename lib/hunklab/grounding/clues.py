"""What an issue says about where to look."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import NamedTuple

from hunklab.grounding.words import count_terms, terms, words

ISSUE_CHARS = 100_000
TITLE_CHARS = 200
HALF_WEIGHT_AT = 50  # words into the issue: the problem comes first, and version lists last
SHORT_ID = 7
JOINED = 0.5  # how far two words in a row count as one name
PLAIN_WORD = 0.25  # how far a word that looks like English counts as a name

_COMMENT = re.compile(r"<!--(?:(?!<!--).)*?-->", re.S)  # left over from an issue template
_PASTED = re.compile(r"^(?:  |\t|>>>|\.\.\.|from \S+ import |import ).*", re.M)
_URL = re.compile(r"https?://\S+")
_PLACE = re.compile(
    r"""(?<![\w./-])(?P<path>[\w./-]{1,300}\.[A-Za-z]\w{0,5})(?![\w/])"?
        (?:(?:,\ line\ |:|\#L)(?P<line>\d{1,7}))?
        (?:[,:]?\ in\ (?:\w+\.)*(?P<function><\w+>|\w++(?=\(|\ *$)))?""",
    re.X | re.M,
)
_TICKED = re.compile(r"`([^`\n]++)`")
_DOTTED = re.compile(r"(?<![\w.])\w+(?:\.\w+)+")
_COMMIT = re.compile(r"(?<!blob/)(?<!tree/)\b[0-9a-f]{7,40}\b")  # a link to a file names only a version
_TICKET = re.compile(r"(?:#|/pull/|/issues/|/ticket/)(\d{2,7})\b")
_USED_AS_CODE = re.compile(r"(?<=[`.@])\w+|\b\w+(?=[`(=]|\.\w)")
_SHAPED_AS_CODE = re.compile(r"_|.[A-Z]|\d")


class Place(NamedTuple):
    """Something that may be a path, as in a traceback or a link."""

    path: str
    line: int  # 0 where none is given
    function: str  # set for the frames of a traceback


@dataclass(frozen=True)
class Clues:
    terms: dict[str, float]  # search terms, weighted by how often and how early they occur
    stressed: dict[str, float]  # the same, with more for the title, backticks and the innermost frames
    prose: dict[str, float]  # those outside code and logs
    title: dict[str, float]
    names: dict[str, float]  # every word, weighted by how surely it names something in the code
    places: tuple[Place, ...]
    dotted: tuple[tuple[str, ...], ...]  # dotted names in the prose
    words: list[str]
    commits: frozenset[str]  # the first digits of whatever may be a commit's id
    tickets: frozenset[str]  # the numbers of other issues and of pull requests


def clip(issue_text: str) -> str:
    """Of a pasted log, the start and the end say the most."""
    half = ISSUE_CHARS // 2
    return issue_text if len(issue_text) <= ISSUE_CHARS else f"{issue_text[:half]}\n{issue_text[-half:]}"


def _saturate(count: float) -> float:
    return 4 * count / (count + 3)


def _prose(text: str) -> str:
    outside = "\n".join(text.split("```")[::2])
    return _URL.sub(" ", _PASTED.sub("", outside))


def _joined(found: list[str]) -> list[tuple[str, ...]]:
    """Two words of the issue may be one name in the code: "group by" finds group_by."""
    return [terms("_".join(pair))[-1:] for pair in pairwise(found)]


def read_clues(issue_text: str) -> Clues:
    text = clip(issue_text.replace("\r\n", "\n").removeprefix("\ufeff"))
    text = _COMMENT.sub(" ", text).replace("\\", "/").strip()
    found, prose, code = words(text), _prose(text), set(_USED_AS_CODE.findall(text))
    title = words(text.partition("\n")[0][:TITLE_CHARS])
    places = tuple(Place(path, int(line or 0), function) for path, line, function in _PLACE.findall(text))
    early: dict[str, float] = defaultdict(float)
    for said, weight in (list(map(terms, found)), 1), (_joined(found), JOINED):
        for position, some in enumerate(said):
            for term in some:
                early[term] += weight / (1 + position / HALF_WEIGHT_AT)
    in_title = [*count_terms(title), *chain.from_iterable(_joined(title))]
    ticked = count_terms(words(" ".join(_TICKED.findall(prose))))
    innermost = count_terms([place.function for place in places if place.function][-2:])
    stressed = {term: _saturate(weight) ** 0.6 for term, weight in early.items()}
    for marked, factor in (set(in_title), 2.5), (set(ticked), 2), (set(innermost), 2.5):
        for term in marked & stressed.keys():
            stressed[term] *= factor
    return Clues(
        terms={term: _saturate(weight) for term, weight in early.items()},
        stressed=stressed,
        prose={term: _saturate(count) for term, count in count_terms(words(prose)).items()},
        title=dict.fromkeys(in_title, 1.0),
        names={
            word: _saturate(count) * (1 if word in code or _SHAPED_AS_CODE.search(word) else PLAIN_WORD)
            for word, count in Counter(found + title).items()
        },
        places=places,
        dotted=tuple(tuple(name.split(".")[:12]) for name in dict.fromkeys(_DOTTED.findall(prose))),
        words=found,
        commits=frozenset(name[:SHORT_ID] for name in _COMMIT.findall(text)),
        tickets=frozenset(_TICKET.findall(text)),
    )
