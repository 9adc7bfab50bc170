"""Our verdicts on a seeded sample of a mini-swe-agent leaderboard run, against its official reports."""

import argparse
import csv
import json
import os
import random
from collections import Counter
from pathlib import Path

from grading_controls import cpu_seconds

from hunklab.grading import grade
from hunklab.tasks.repos import open_snapshot, read_repos
from hunklab.tasks.sources import load_tasks

SEED, SIZE = 0, 60


def sample(tasks):
    return random.Random(SEED).sample(tasks, SIZE)


def submission(run, task):
    """The patch, and the official report on it."""
    name = task.instance_id
    patch = json.loads((run / "trajs" / name / f"{name}.traj.json").read_bytes())["info"]["submission"]
    return patch or "", json.loads((run / "logs" / name / "report.json").read_bytes())


def arguments(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("tasks", help="rows of SWE-bench Verified")
    parser.add_argument("run", type=Path, help="the run's folder, with logs/ and trajs/")
    parser.add_argument("--repos")
    parser.add_argument("--csv", type=Path, help="gets a row for each patch")
    return parser


def show(rows, path):
    """Prints the last row, and writes them all."""
    print(" | ".join(map(str, rows[-1].values())), flush=True)
    if path:
        with path.open("w", newline="") as file:
            writer = csv.DictWriter(file, list(rows[0]))
            writer.writeheader()
            writer.writerows(rows)


def verdicts(task, found, report):
    official = "resolved" if report["resolved"] else "unresolved"
    row = {"instance_id": task.instance_id, "repo": task.repo, "official": official}
    return row | {"outcome": str(found.outcome), "cause": found.cause or "", "short": found.short}


def main():
    args = arguments(__doc__).parse_args()
    repos, rows = read_repos(args.repos), []
    for task in sample(load_tasks(args.tasks)):
        patch, report = submission(args.run, task)
        start = cpu_seconds()
        found = grade(task, open_snapshot(task, repos), patch)
        failures = "; ".join((found.f2p_failures + found.p2p_failures)[:2])
        rows += [
            verdicts(task, found, report) | {"failures": failures, "cpu_s": round(cpu_seconds() - start)}
        ]
        show(rows, args.csv)
    for (official, ours), count in sorted(Counter((row["official"], row["outcome"]) for row in rows).items()):
        print(f"{count:>3} officially {official}, here {ours}")


if __name__ == "__main__":
    os.environ.setdefault("HUNKLAB_SANDBOX", "bubblewrap")  # or an image would make up for a failed build
    main()
