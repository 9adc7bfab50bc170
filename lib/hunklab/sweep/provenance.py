"""Which rules, prompts and commit a run comes from."""

from functools import cache
from pathlib import Path

from hunklab import __version__, grounding
from hunklab.conditions.templates import template_texts
from hunklab.edits.protocols import BUILT_IN
from hunklab.keys import content_key
from hunklab.tasks.git import Git

# Raise this when the same settings and replies can give other requests or another record. Stored trials
# are then made again from their stored calls. tests/sweep/test_rules.py notices when it is due.
RULES = 3


@cache
def build_key() -> str:
    """Of the prompts' texts and the rules, wherever in the package they stand."""
    texts = sorted([*template_texts(), *(protocol.instructions for protocol in BUILT_IN)])
    return content_key(__version__, RULES, grounding.VERSION, texts)[:12]


def commit_of(folder: Path) -> str | None:
    """The commit of the repository around a folder, with "-dirty" if tracked files differ from it."""
    command = ["--no-optional-locks", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
    return Git(folder).text(*command, check=False).strip() or None
