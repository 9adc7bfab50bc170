"""Older commits as tasks to learn from: a message and the new lines of a test stand in for the issue."""

import re
from itertools import islice

from hunklab.edits import changed_lines
from hunklab.grounding.roles import Role, role
from hunklab.records.task import Task

SEARCHED = 2_500  # commits
SOURCE_FILES, FILES, CHANGED_LINES = 4, 12, 80  # a larger commit is seldom one fix
MESSAGE_CHARS, TEST_LINES, TEST_CHARS = 40, 20, 1_500

_CREDIT = re.compile(r"^(?:signed-off|co-authored|thanks|git-svn).*", re.I | re.M)


def older_commits(repo, snapshot):
    """Those before this commit that change source and a test, as the fixes of SWE-bench do. Latest first."""
    git = snapshot.git
    options = ("--no-merges", "--min-parents=1", f"-n{SEARCHED}", "--no-renames", "--name-only")
    for entry in git.text("log", *options, "--format=%x01%H %P%x02%B%x02", snapshot.commit).split("\1")[1:]:
        ids, message, listing = entry.split("\2")
        (commit, parent), message, paths = ids.split(), _CREDIT.sub("", message).strip(), listing.split()
        source, tests = ([p for p in paths if role(p, ()) == kind] for kind in (Role.SOURCE, Role.TEST))
        if not (tests and 0 < len(source) <= SOURCE_FILES and len(paths) <= FILES):
            continue
        diff = ("diff-tree", "-p", parent, commit, "--")
        patch = git.text(*diff, *source, check=False) if len(message) >= MESSAGE_CHARS else ""
        if patch and 0 < sum(map(len, changed_lines(patch).values())) <= CHANGED_LINES:
            added = re.finditer(r"^\+(?!\+\+)(.*\S.*)", git.text(*diff, *tests, check=False), re.M)
            example = "\n".join(line[1] for line in islice(added, TEST_LINES))[:TEST_CHARS]
            yield Task(commit, repo, parent, f"{message}\n```\n{example}\n```", patch=patch)
