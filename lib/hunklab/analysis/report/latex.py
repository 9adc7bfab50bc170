"""Text and numbers as LaTeX that pdflatex compiles with no package."""

import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence

from hunklab.keys import content_key

_SPECIAL = {char: f"\\{char}" for char in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\allowbreak\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    '"': "''",
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    "–": r"\textendash{}",
    "“": "``",
    "”": "''",
    "≥": r"$\geq$",
    "→": r"$\to$",
}
# Letters that pdflatex sets in its default font encoding as well as in T1.
_LETTERS = frozenset(
    "ÀÁÂÃÄÅÆÇÈÉÊËÌÍÎÏÑÒÓÔÕÖØÙÚÛÜÝßàáâãäåæçèéêëìíîïñòóôõöøùúûüýÿĆćČčĚěĞğŁłŃńŐőŒœŘřŚśŞşŠšŰűŹźŻżŽž"
)

_NUMBER_COMMANDS = r"""\providecommand{\hunkstudy}{}
\providecommand{\hunkset}[2]{\expandafter\gdef\csname hunk@\hunkstudy @\detokenize{#1}\endcsname{#2}}
\providecommand{\ifhunk}[4][\hunkstudy]{\ifcsname hunk@#1@\detokenize{#2}\endcsname#3\else#4\fi}
\providecommand{\hunk}[2][\hunkstudy]{\ifhunk[#1]{#2}{\csname hunk@#1@\detokenize{#2}\endcsname}%
  {\PackageError{hunklab}{The report wrote no number `\detokenize{#2}'}{See numbers.tex.}}}
"""


def code_point(char: str) -> str:
    """What stands for a character that the fonts lack. Unlike an empty box, it keeps two names apart."""
    return f"<U+{ord(char):04X}>"


def one_line(words: str) -> str:
    return " ".join(unicodedata.normalize("NFC", words).split())


def wrap(words: str, room: float, width: Callable[[str], float]) -> list[str]:
    """Lines that fit, broken after a space or a mark, and inside a word only if it is too long by itself."""
    lines = [""]
    for word in re.findall(r"[^ /:_-]*[ /:_-]?", words) if width(words) > room else [words]:
        for piece in [word] if width(word.rstrip()) <= room else word:
            if lines[-1] and width((lines[-1] + piece).rstrip()) > room:
                lines.append("")
            lines[-1] += piece
    return [line.strip() for line in lines if line.strip()] or [""]


def settable(words: str) -> str:
    """One line, of characters that pdflatex can set."""
    known = _LETTERS.union(_SPECIAL)
    return "".join(c if " " <= c <= "~" or c in known else code_point(c) for c in one_line(words))


def escape(words: str) -> str:
    escaped = "".join(_SPECIAL.get(char, char) for char in settable(words))
    return re.sub(r"([-,])(?=\1)", r"\1{}", escaped)  # two in a row would make a ligature


def comments(lines: Sequence[str]) -> str:
    return "".join(f"% {one_line(line).encode('ascii', 'backslashreplace').decode()}\n" for line in lines)


def key(*parts: str) -> str:
    """The name of a number. A part that TeX would misread is spelt plainly, with a hash to keep it unique."""

    def plain(part: str) -> str:
        safe = one_line(re.sub(r"[^\w ()/:.+@=,-]+", "-", part, flags=re.ASCII))
        return part if safe == part else f"{safe}-{content_key(part)[:6]}"

    return "|".join(map(plain, parts))


def numbers_file(numbers: Mapping[str, str], header: Sequence[str]) -> str:
    usage = [
        r"Write \hunk{KEY}. To load several studies, put \def\hunkstudy{NAME} before each \input,",
        r"and write \hunk[NAME]{KEY}. \ifhunk{KEY}{yes}{no} tests whether a number is known.",
    ]
    lines = (f"\\hunkset{{{name}}}{{{escape(value)}}}\n" for name, value in numbers.items())
    return comments([*header, *usage]) + _NUMBER_COMMANDS + "".join(lines)
