"""How often each grounding shows the lines that the gold patch changes, and how long the default takes.

    python benchmarks/grounding.py TASKS... --repos repos.yaml --output shown.csv

As in a run, each task is grounded with weights that never saw its repository.
"""

import argparse
import os
import statistics
import tempfile
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import psutil
from grounding_bm25 import bm25_functions

from hunklab import HunklabError, load_tasks
from hunklab.edits import changed_lines
from hunklab.grounding import context_for, gold_shown, ground_head
from hunklab.grounding.clues import read_clues
from hunklab.grounding.corpus import corpus_of
from hunklab.grounding.files import Files
from hunklab.grounding.history import COMMITS, History
from hunklab.grounding.scoring import fitted
from hunklab.grounding.search import Ranking
from hunklab.tasks import open_snapshot, read_repos

MEASURES = ["gold_file_top5", "gold_file_shown", "gold_lines_shown"]
FURTHER_COMMITS = 10


def default(issue, snapshot, weights, commits=COMMITS):
    clues = read_clues(issue)
    files = Files(clues, corpus_of(snapshot), History(clues, snapshot, commits))
    return Ranking(files, weights).pack


# Each ranks once, and gives what packs a context for a budget.
METHODS = {
    "default": default,
    "default_shallow": partial(default, commits=0),
    "bm25_functions": lambda issue, snapshot, _: bm25_functions(issue, snapshot),
    "head": lambda issue, snapshot, _: partial(ground_head, issue, snapshot),
}


def gold_lines(task):
    return {path: lines for path, lines in changed_lines(task.patch).items() if lines}


def read_tasks(sources, repos):
    """Those that change a file and can be opened. In order of time, neighbours share most of their blobs."""
    everything, kept = {task.instance_id: task for source in sources for task in load_tasks(source)}, []
    for task in everything.values():
        with suppress(HunklabError):
            if task.repo in repos and gold_lines(task) and open_snapshot(task, repos):
                kept.append(task)
    print(f"Left out {len(everything) - len(kept)} tasks with no clone, no commit or no file to change.")
    return sorted(kept, key=lambda task: (task.repo, task.created_at))


def measure(task, snapshot, args):
    gold = gold_lines(task)
    weights = fitted(task.repo)
    for method in args.methods:
        pack = METHODS[method](task.problem_statement, snapshot, weights)
        for budget in args.budgets:
            context = pack(budget)
            assert len(context.text) <= budget
            found = (gold.keys() <= set(context.files[:5]), *gold_shown(context, task.patch))
            yield task.instance_id, task.repo, len(gold), method, budget, *found


def report_shares(tasks, repos, args):
    import pandas as pd
    from tqdm import tqdm

    frame = pd.DataFrame(
        (
            row
            for task in tqdm(tasks, disable=None)
            for row in measure(task, open_snapshot(task, repos), args)
        ),
        columns=["instance_id", "repo", "files", "method", "budget", *MEASURES],
    )
    named = {Path(source).stem: {task.instance_id for task in load_tasks(source)} for source in args.tasks}
    frame = pd.concat(frame[frame["instance_id"].isin(ids)].assign(tasks=name) for name, ids in named.items())
    if args.output:
        frame.to_csv(args.output, index=False)
    frame["files"] = frame["files"].gt(1).map({False: "one", True: "several"})
    frame = pd.concat([frame, frame.assign(files="any")])
    shares = frame.groupby(["tasks", "files", "method", "budget"])[MEASURES].agg(
        lambda known: f"{known.sum()}/{known.count()} ({known.mean():.1%})"
    )
    print(shares.to_string())


def cpu_seconds():
    """Of this process and of git, whether it still runs or has ended."""
    process = psutil.Process()
    return sum(sum(each.cpu_times()[:4]) for each in (process, *process.children()))


def timed(task, repos, cache):
    os.environ["HUNKLAB_CACHE"] = cache
    cpu = cpu_seconds()
    context_for("default", task, open_snapshot(task, repos), 30_000)
    return cpu_seconds() - cpu


def report_times(tasks, repos, args):
    """In a new process only the cache on disk carries over, and numpy's import counts."""

    def show(label, chosen, tasks_a_process=1):
        with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=tasks_a_process) as pool:
            times = [pool.submit(timed, task, repos, cache).result() for task in chosen]
        if cpu := times[tasks_a_process > 1 :]:
            slowest = ", ".join(f"{seconds:.2f}" for seconds in sorted(cpu, reverse=True)[:3])
            print(f"{label:44} CPU {statistics.median(cpu):.2f} s (most {slowest})")

    print(f"\n{args.time}")
    further = tasks[1 : 1 + FURTHER_COMMITS]
    with tempfile.TemporaryDirectory() as cache:
        show("first task, empty cache", tasks[:1])
        show("the same in a second cell", tasks[:1])
        show(f"the next {len(further)} tasks, each in a new process", further)
        show("the last task, in a new process", tasks[-1:])
    with tempfile.TemporaryDirectory() as cache:
        show(f"the other {len(tasks) - 1} tasks, in the first one's cell", tasks, len(tasks) + 1)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("tasks", nargs="+")
    parser.add_argument("--repos", type=Path, required=True, help="tasks of other repositories are left out")
    parser.add_argument("--budgets", type=int, nargs="+", default=[10_000, 30_000, 100_000])
    parser.add_argument("--methods", nargs="*", choices=METHODS, default=list(METHODS))
    parser.add_argument("--time", default="django/django", metavar="REPO", help="the repository to time")
    parser.add_argument("--output", type=Path, help="write one CSV row for each task, method and budget")
    args = parser.parse_args()
    repos = read_repos(args.repos)
    tasks = read_tasks(args.tasks, repos)
    if tasks and args.methods:
        report_shares(tasks, repos, args)
    if timed_tasks := [task for task in tasks if task.repo == args.time]:
        report_times(timed_tasks, repos, args)


if __name__ == "__main__":
    main()
