"""Noticing a reply, or an agent, that is stuck in a loop."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

LOOP_CHARS = 12_000

_PROBE = 60  # characters
_MARKS = re.compile(r"[-+\s]+")  # what a diff does to lines that it copies
_PARAGRAPH, _EDGE = re.compile(r"\n\n\w"), re.compile(r"```|~~~|=====|</\w|\n@@")
_SENTENCE = re.compile(r"(?:[^\n.?!]|(?<=\d)\.|[.?!](?! ))+")
_WORD, _NUMBER = re.compile(r"[^\W\d_]+"), re.compile(r"[0-9]{1,18}")
_VALUE = re.compile(r"""(?<=[\w)\]"'])(?: ?[-=*+<>/%]{1,2} ?|[(\[])[0-9]+""")
_ROW = re.compile(r",$|^[-+]?\s*[|{\[(]|\S[,;\t]\S.*[,;\t]\S")
_LONG_RUN = 12  # repeated steps in a row that are a loop, however many different ones they hold
# What differs between two runs of one command: durations, clock times, addresses, seeds and scratch names.
_NOISE = re.compile(
    r"(?<![\w.])(?:(?:\d+m)?\d+(?:\.\d+)? ?(?:[mnuµ]?s(?:ecs?)?|seconds?)\b|\d+:\d\d:\d\d(?:[.,]\d+)?"
    r"|0x[0-9a-f]{6,}|tmp\w{8}\b|pytest-\d+/|(?:seed|\w*SEED|took|elapsed|time)[:= ]+[\d.e-]+)"
    r"|(?<=\dT)[\d:.]+"
)


def looping_since(steps: Sequence[tuple[str, str]]) -> int | None:
    """The index at which the loop began that these (action, output) pairs end in; None if they end in none.

    A step is stale if its action has had that output before, timings aside. A loop is a last run of stale
    steps that holds its steps twice over, or is long. A long one may have a new step in ten.
    """
    keys = [(action.strip(), without_noise(output)) for action, output in steps]
    first = {key: index for index, key in reversed(list(enumerate(keys)))}
    members, stale, new, since, best = set(), 0, 0, None, 0
    for index in reversed(range(len(keys))):
        if first[keys[index]] < index:
            members.add(keys[index])
            stale += 1
            # Only repeats before a new step draw the start back past it, however long the loop after it is.
            if stale >= min(2 * len(members), _LONG_RUN) and stale - 9 * new >= best:
                since, best = index, stale - 9 * new
        elif 9 * (new := new + 1) > stale:
            break
    if since is None:
        return None
    members = set(keys[since:])
    while since and keys[since - 1] in members:  # the first time round
        since -= 1
    return since


def without_noise(output: str) -> str:
    return _NOISE.sub("", output)


def is_looping(text: str, prompt: str = "", span: int = LOOP_CHARS) -> bool:
    """Whether the last `span` characters say the same over and over, to the letter or with small changes.

    What the prompt repeats too is never a loop: the model may be copying a table.
    """
    if len(text) < span:
        return False
    text = text[-4 * max(span, 1000) :]
    if passage := _repeated_passage(text, span):
        return not (bare := _MARKS.sub("", passage)) or bare not in _MARKS.sub("", prompt)
    return _says_nothing_new(text, span, "") and _says_nothing_new(text, span, prompt)


def _repeated_passage(text: str, span: int) -> str:
    """The start of the text's end, where that is one passage again and again; or ""."""
    probe, at = text[-_PROBE:], len(text) - _PROBE
    for _ in range(8):
        if (at := text.rfind(probe, 0, at + _PROBE - 1)) < 0:
            break
        period = len(text) - _PROBE - at
        # An edit quotes code and writes it again. Within one block, whole paragraphs do not recur.
        again = period // 2 + _PROBE // 2
        if len(_PARAGRAPH.findall(text[-again:])) < 2 or _EDGE.search(text[-period:]):
            again = period + _PROBE // 2
        length = max(span, period + again)
        if length <= len(text) and text[period - length :] == text[-length:-period]:
            return text[-length:][: max(2 * period, 200)]
    return ""


def _says_nothing_new(text: str, span: int, prompt: str) -> bool:
    """Nine tenths of the span are sentences that came twice before, but for their order and a counter.

    Half of it must be prose or code, since the rows of an honest table repeat and count too.
    """
    seen = Counter(_words(sentence) for sentence in _SENTENCE.findall(prompt))
    seen = Counter({words: -2 * count for words, count in seen.items()})
    earlier: dict[frozenset[str], list[tuple[int, ...]]] = defaultdict(list)
    total = stale = solid = 0
    for match in _SENTENCE.finditer(text):
        sentence = match[0].strip()
        words, numbers = _words(sentence), tuple(map(int, _NUMBER.findall(sentence)))
        before = earlier[words][-2:]
        if match.start() >= len(text) - span and match.end() < len(text):
            total += len(sentence)
            if seen[words] >= 2 and (steps := _counting(*before, numbers)) is not None:
                stale += len(sentence)
                length = len(_WORD.findall(sentence))
                counts = (length and len(steps) == 1) or (length > 3 and len(set(steps)) == 1)
                if not _ROW.search(sentence) and (counts if steps else length > 2):
                    solid += len(sentence)
        seen[words] += 1
        earlier[words].append(numbers)
    return 10 * stale >= 9 * total and 2 * solid >= total > span // 4


def _words(sentence: str) -> frozenset[str]:
    """A number that code computes with is a word. Any other may be a counter."""
    values = [] if sentence.startswith("@@") else _VALUE.findall(sentence)
    return frozenset([*_WORD.findall(sentence.lower()), *values, f"#{len(_NUMBER.findall(sentence))}"])


def _counting(*rows: tuple[int, ...]) -> list[int] | None:
    """The steps of the numbers that change in three sentences; None unless they count on evenly."""
    if any(a + c != 2 * b for a, b, c in zip(*rows, strict=True)):
        return None
    return [b - a for a, b, _ in zip(*rows, strict=True) if a != b]
