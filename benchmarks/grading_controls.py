"""How many of a seeded sample of Lite tasks pass both controls, by repository.

The sample: the first 10 tasks; then each repository is brought to 2 tasks; then tasks with a public
Docker verdict fill it up. Every draw takes one seeded order, in which tasks with such a verdict come first.
"""

import argparse
import os
import random
import resource
from collections import Counter, defaultdict

from hunklab.files import read_rows
from hunklab.grading.controls import run_controls
from hunklab.tasks.repos import open_snapshot, read_repos
from hunklab.tasks.sources import load_tasks

FIRST, PER_REPOSITORY = 10, 2


def sample(tasks, with_verdict, size, seed):
    order = random.Random(seed).sample(tasks[FIRST:], len(tasks) - FIRST)
    order.sort(key=lambda task: task.instance_id not in with_verdict)
    chosen = tasks[:FIRST]
    for task in order:
        if sum(other.repo == task.repo for other in chosen) < PER_REPOSITORY:
            chosen.append(task)
    return chosen + [task for task in order if task not in chosen][: size - len(chosen)]


def cpu_seconds():
    return sum(sum(resource.getrusage(who)[:2]) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", help="SWE-bench Lite")
    parser.add_argument("replies", help="JSON Lines whose rows may have docker_resolved")
    parser.add_argument("--repos")
    parser.add_argument("--size", type=int, default=60)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    repos = read_repos(args.repos)
    verdicts = {
        row["instance_id"] for row in read_rows(args.replies) if row.get("docker_resolved") is not None
    }
    chosen = sample(load_tasks(args.tasks), verdicts, args.size, args.seed)
    failed = defaultdict(list)
    for task in chosen:
        start = cpu_seconds()
        controls = run_controls(task, open_snapshot(task, repos))
        print(f"{task.instance_id}: {controls.cause or 'ok'} ({cpu_seconds() - start:.0f} CPU s)", flush=True)
        if not controls.ok:
            failed[task.repo].append(task.instance_id)
    print("\n| repository | tasks | pass both | the rest |\n| --- | --- | --- | --- |")
    for repo, count in sorted(Counter(task.repo for task in chosen).items()):
        print(f"| {repo} | {count} | {count - len(failed[repo])} | {', '.join(failed[repo])} |")
    print(f"| all | {len(chosen)} | {len(chosen) - sum(map(len, failed.values()))} | |")


if __name__ == "__main__":
    os.environ.setdefault("HUNKLAB_SANDBOX", "bubblewrap")  # or an image would make up for a failed build
    main()
