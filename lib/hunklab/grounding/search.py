"""The default grounding: shortlist files, rank their pieces, and pack by chance per character."""

from collections.abc import Sequence

from hunklab.grounding.clues import read_clues
from hunklab.grounding.context import Context, Page, Source, read_text
from hunklab.grounding.corpus import corpus_of
from hunklab.grounding.files import Files
from hunklab.grounding.history import History
from hunklab.grounding.outline import Document, Piece, document
from hunklab.grounding.scoring import Weights, fitted
from hunklab.tasks.snapshot import Snapshot

CANDIDATES = 20  # files that are read and cut into pieces
HEADER_CHARS = 80  # about what an excerpt costs beyond its lines
CHANGELOG = 30  # its top gets one character in so many


def ground(
    issue_text: str,
    snapshot: Snapshot,
    budget_chars: int = 30_000,
    *,
    whole_files: bool = False,
    prefer: Sequence[str] = (),
    repo: str = "",
) -> Context:
    """The lines most likely to need a change, found from the issue, the commit and its ancestors.

    With `whole_files`, a file is shown whole or not at all. Paths in `prefer` come first and get most of
    the room; those that the commit lacks are passed over. With `repo`, its owner/name, the ranking is by
    weights that were fitted on other repositories only.
    """
    page, clues, corpus = Page(budget_chars), read_clues(issue_text), corpus_of(snapshot)
    weights = fitted(repo)
    if corpus.chars <= budget_chars:
        # Where all fits, only the order is in question, and the shortlist is good enough for that.
        files = Files(clues, corpus, History(clues, snapshot, 0), prefer)
        sources = [Source(path, read_text(snapshot, path)) for path in files.ranked(weights.shortlist)]
        if sum(source.cost(*source.whole) for source in sources) <= budget_chars:
            page.add_whole(sources)
            return page.context([source.path for source in sources])
    files = Files(clues, corpus, History(clues, snapshot), prefer)
    return Ranking(files, weights).pack(budget_chars, whole_files=whole_files)


class Ranking:
    """The shortlisted files and their pieces, best first. It serves any budget."""

    def __init__(self, files: Files, weights: Weights) -> None:
        from hunklab.grounding.matches import Matches  # numpy, which a small repository never needs
        from hunklab.grounding.pieces import Pieces
        from hunklab.grounding.ranker import rank, worth_of

        self._files, ranked = files, files.ranked(weights.shortlist)
        count = max(CANDIDATES, len(files.preferred))
        documents = [document(files.corpus.snapshot, path) for path in ranked[:count]]
        self._further = ranked[count:]
        self.documents: list[Document] = []
        self.pieces: list[tuple[Document, Piece]] = []
        if not documents:
            return
        pieces = Pieces(files, documents)
        of_files, shares = rank(pieces, Matches(files, pieces), weights)
        chance = dict(zip(documents, of_files, strict=True))
        for number, each in enumerate(documents[: len(files.preferred)]):
            chance[each] = 1 + 1 / (1 + number)
        worth = worth_of(pieces, [chance[each] for each in documents], shares, HEADER_CHARS)
        self.documents = sorted(documents, key=lambda each: -chance[each])
        self.pieces = [pieces.pieces[n] for n in sorted(range(len(worth)), key=lambda n: -worth[n])]

    def pack(self, budget_chars: int, *, whole_files: bool = False) -> Context:
        page, order = Page(budget_chars), [each.path for each in self.documents]
        fits = sum(each.cost(*each.whole) for each in self.documents) <= budget_chars
        if fits or whole_files:
            page.add_whole(self.documents)
        else:
            best, piece = self.pieces[0]
            page.add_start(best, piece.first, piece.last)  # a small budget still gets some of the best piece
            # Some projects note each fix at the top of a changelog, which no word of the issue leads to.
            if self._files.history.usual(log := self._files.corpus.changelog(best.path)):
                read = {each.path: each for each in self.documents}
                source = read.get(log) or self._source(log)
                if page.add(source, 1, source.lines_within(budget_chars // CHANGELOG)) and log not in read:
                    order.append(log)
            for each, piece in self.pieces[1:]:
                if each.chars(piece.first, piece.last) <= page.room + HEADER_CHARS:
                    page.add(each, piece.first, piece.last)
        # Much room is also left where a file cannot be cut, as a minified one.
        for path in self._further if fits or page.room > budget_chars / 2 else ():
            if self._files.digests[path].chars < page.room and path not in order:
                source = self._source(path)
                order += [path] * page.add(source, *source.whole)
        return page.context(order)

    def _source(self, path: str) -> Source:
        return Source(path, read_text(self._files.corpus.snapshot, path))
