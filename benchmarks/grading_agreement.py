"""Our verdicts against those of the official Docker harness, on the same patches.

What is graded is what the official harness's commands make of each row's text, read from its source.
"""

import argparse
import ast
import os
import re
import shlex
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

from hunklab import sanitize
from hunklab.files import read_rows
from hunklab.grading import grade, harness, trees
from hunklab.reasons import Outcome
from hunklab.tasks.git import PLAIN, File
from hunklab.tasks.repos import open_snapshot, read_repos
from hunklab.tasks.snapshot import diff
from hunklab.tasks.sources import load_tasks


def official_commands():
    source = (harness.installed(harness.RULES) / "swebench/harness/run_evaluation.py").read_text()
    return ast.literal_eval(re.search(r"^GIT_APPLY_CMDS = (\[.*?^\])", source, re.M | re.S)[1])


def officially_applied(text, snapshot, commands):
    """The diff of the first command that succeeds; None where none does."""
    named = {path for path in re.findall(r"^(?:---|\+\+\+) [^/\s]+/(\S+)", text, re.M) if ".." not in path}
    for command in commands:
        with tempfile.TemporaryDirectory() as folder:
            tree = Path(folder, "tree")
            subprocess.run(["git", "init", "-q", tree], check=True)
            Path(folder, "patch").write_text(text)
            for path in named & snapshot.entries.keys():
                (tree / path).parent.mkdir(parents=True, exist_ok=True)
                (tree / path).write_bytes(snapshot.read_bytes(path))
            if subprocess.run([*shlex.split(command), "../patch"], cwd=tree, capture_output=True).returncode:
                continue
            changes = dict.fromkeys(named)
            for path in named:
                if (tree / path).is_file():
                    mode = snapshot.entries[path].mode if path in snapshot else PLAIN
                    changes[path] = File(mode, (tree / path).read_bytes())
            return diff(snapshot, changes)
    return None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", help="SWE-bench Lite")
    parser.add_argument("replies", help="JSON Lines whose rows may have docker_resolved")
    parser.add_argument("--repos")
    parser.add_argument("--only", default="", help="a regular expression for instance ids")
    args = parser.parse_args()
    repos, commands = read_repos(args.repos), official_commands()
    tasks = {task.instance_id: task for task in load_tasks(args.tasks)}
    tally = Counter()
    for row in read_rows(args.replies):
        if row.get("docker_resolved") is None or not re.search(args.only, row["instance_id"]):
            continue
        task = tasks[row["instance_id"]]
        snapshot = open_snapshot(task, repos)
        patches = {
            "official apply": officially_applied(row["text"], snapshot, commands),
            "hunklab.sanitize": sanitize(row["text"], snapshot).patch or None,
        }
        for path, patch in patches.items():
            # Written out again, so that equal changes share one grade.
            result = grade(task, snapshot, diff(snapshot, trees.apply(snapshot, patch or "")))
            if result.outcome == Outcome.NOT_GRADED:
                state = "not gradable"
            else:
                state = (
                    "agrees" if (result.outcome == Outcome.RESOLVED) == row["docker_resolved"] else "differs"
                )
            tally[path, state] += 1
            tally[path, "no patch lands"] += patch is None
            if state != "agrees":
                ours = f"{result.outcome}, {result.cause or (result.f2p_failures + result.p2p_failures)[:2]}"
                ours = ours if patch or state == "not gradable" else "no patch lands"
                print(
                    f"{task.instance_id}, {path}: {state}. Docker: {row['docker_resolved']}; ours: {ours}",
                    flush=True,
                )
    for (path, state), count in sorted(tally.items()):
        print(f"{path}, {state}: {count}")


if __name__ == "__main__":
    os.environ.setdefault("HUNKLAB_SANDBOX", "bubblewrap")  # or an image would make up for a failed build
    main()
