"""How often the syntax check refuses a real commit's file, and how often it finds a line lost from one.

python benchmarks/edits_syntax.py GIT_DIR... [--skip N]

Up to 150 changed files of 400 commits of each repository. The damage drops the last line that is only a
closing brace (in Ruby, `end`).
"""

import argparse
import re
import subprocess
import time
from collections import Counter, defaultdict

from hunklab.edits.syntax import syntax_fault
from hunklab.grammars import language_of

LOG = "log -400 --no-merges --raw --no-abbrev --no-renames --format= --diff-filter=MA"


def changes(git_dir, skip):
    def git(*words):
        done = subprocess.run(["git", "--git-dir", git_dir, *words], capture_output=True)
        return done.stdout.decode(errors="replace")

    rows = [line.split(None, 5) for line in git(*LOG.split(), f"--skip={skip}").splitlines() if line]
    rows = [row for row in rows if language_of(row[5])]
    for _, _, old, new, _, path in rows[:: len(rows) // 150 + 1]:
        yield path, git("cat-file", "blob", old), git("cat-file", "blob", new)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("git_dirs", nargs="+")
    parser.add_argument("--skip", type=int, default=0, help="leave out so many of the newest commits")
    arguments = parser.parse_args()
    counts = defaultdict(Counter)
    for git_dir in arguments.git_dirs:
        for path, before, after in changes(git_dir, arguments.skip):
            count, start = counts[language_of(path)], time.process_time()
            count["files"] += 1
            if fault := syntax_fault(path, before, after):
                count["refused"] += 1
                print(git_dir, fault, flush=True)
            count["ms"] += round(1000 * (time.process_time() - start))
            if closers := list(re.finditer(r"(?m)^[ \t]*(?:\};?|end)\n", after)):
                count["damaged"] += 1
                damaged = after[: closers[-1].start()] + after[closers[-1].end() :]
                count["found"] += bool(syntax_fault(path, before, damaged))
    for language, count in sorted(counts.items()):
        print(language, dict(count))


if __name__ == "__main__":
    main()
