"""Stand-ins for whatever could identify an author. What was equal stays equal, and what differed differs.

No list of patterns finds every host or account in a server's error, so free text keeps only the words that
hunklab's own source has. Names, which a reader needs, keep all but what is known or looks to be private.
"""

import json
import re
from collections.abc import Iterable
from functools import cache
from typing import Any

from hunklab.paths import PACKAGE

_PRIVATE = (
    r"\w+://\S+",
    r"[\w.+-]+@[\w-]+(?:\.[\w-]+)*\.[a-z]{2,}",
    r"(?<![\w.])\d{1,3}(?:\.\d{1,3}){3}",
    r"(?<![\w:])(?=[\da-f:]*::)[\da-f:]{3,}(?![\w:])",
    r"(?<![\w./-])(?:[a-z]:|~\w*|\.\.?)?[/\\]\S*(?=[/\\])",  # the folders of a path
    r"(?<![\w-])(?:[\w-]+\.)+(?:com|org|net|edu|gov|local|internal|lan|corp|[\w-]+\.[a-z]{2})(?![\w.-])",
    r"(?<![\w-])(?:sk|gsk|hf|ghp|xai)[-_][\w-]{20,}",
    r"(?<![\da-z=])(?!20[1-3]\d[01]\d[0-3]\d)[\da-f]{7,40}(?![\da-z])",  # a commit's hash, and no date
    r"\barn:\S+|(?<=ft:)[^:]+:\S+|(?<=\baccounts/)[^/]+|(?<=\bprojects/)[^/]+",  # a hosted model's owner
)
_WITHIN_WORDS = 5  # letters: a shorter word of the author's is hidden only where it stands alone
_KEYS = re.compile(r"(sha256:)?[0-9a-f]{8,}([ .-][0-9a-f]+)*")
_TOKEN = re.compile(r"""[^\s()\[\]{}'"`.,:;](?:\S*[^\s()\[\]{}'"`.,:;])?""")
_NUMBER = re.compile(r"-?\d{1,3}(,?\d{3})?(,\d{3})?(\.\d+)?%?")
_USERS_OWN = ("params", "extra", "facts", "factors", "sampling")  # where even a plain word may be a name


@cache
def _vocabulary() -> frozenset[str]:
    source = "\n".join(file.read_text(encoding="utf-8") for file in PACKAGE.rglob("*.py"))
    return frozenset(re.findall(r"\b[a-z_][a-z0-9_]*(?:['-][a-z]+)*", source.lower()))


class Redaction:
    def __init__(self, names: Iterable[str], words: Iterable[str]) -> None:
        own = (
            re.escape(word) if len(word) >= _WITHIN_WORDS else rf"(?<![a-z]){re.escape(word)}(?![a-z])"
            for word in sorted(words, key=lambda word: (-len(word), word))
        )
        self._own = re.compile("|".join([*own, "$^"]), re.IGNORECASE)
        private = re.compile("|".join([*_PRIVATE, self._own.pattern]), re.IGNORECASE)
        self._numbers: dict[str, int] = {}
        self._texts: dict[str, str] = {}
        self.names = {name: private.sub(self._in_name, name) for name in names if name}

    def _in_name(self, found: re.Match[str]) -> str:
        """Hiding Max in `max_tokens` would name the author, and rename a setting that numbers rest on."""
        before, after = found.string[: found.start()], found.string[found.end() :]
        word = re.split(r"\W", before)[-1] + found[0] + re.split(r"\W", after)[0]
        ours = word != found[0] and "_" in word and word in _vocabulary()
        return found[0] if ours else self._stand_in(found[0])

    def _stand_in(self, private: str) -> str:
        return f"anon{self._numbers.setdefault(private, len(self._numbers) + 1)}"

    def of(self, value: Any, field: str = "", users_own: bool = False) -> Any:
        """Any part of a record, as JSON holds it."""
        users_own = users_own or field in _USERS_OWN
        if isinstance(value, dict):
            return {self.of(key): self.of(inner, key, users_own) for key, inner in value.items()}
        if isinstance(value, list | tuple):
            return [self.of(inner, field, users_own) for inner in value]
        if not isinstance(value, str):
            return value
        if value in self.names and (field, value) != ("grounding", "oracle"):
            return self.names[value]
        if field == "sampling" and value.startswith("{"):
            return json.dumps(self.of(json.loads(value), field))
        ours = not (users_own or field.endswith(("detail", "cause")))
        if (ours and value in _vocabulary()) or ((ours or field == "digest") and _KEYS.fullmatch(value)):
            return value
        if value not in self._texts:
            self._texts[value] = _TOKEN.sub(self._token, value)
        return self._texts[value]

    def _token(self, found: re.Match[str]) -> str:
        token = found[0]
        known = _NUMBER.fullmatch(token) or token.lower() in _vocabulary()
        return token if known and not self._own.search(token) else self._stand_in(token)
