"""CPU time of grading a leaderboard run's wrong patches, against the official script's steps.

The patches are those of grading_leaderboard.py's sample, and then others in a seeded order.
The official side runs each row's eval_script on the environment as built, with a git repository in it.
It is spared Docker, conda's activation and pip's build isolation. Our side is all that `grade` does for
a new patch. Neither counts the parsing of the log. The controls are counted apart, if they are not cached.
"""

import random
import re
from contextlib import suppress
from functools import partial

from grading_controls import cpu_seconds
from grading_leaderboard import SEED, arguments, sample, show, submission, verdicts

from hunklab import HunklabError, cache, sandbox
from hunklab.grading import predictions, trees
from hunklab.grading.controls import confirm, controls_of, short_form
from hunklab.grading.environment import PREFIX, TESTBED
from hunklab.grading.suite import Suite
from hunklab.grading.verdicts import measure
from hunklab.sandbox import Layers
from hunklab.tasks.repos import open_snapshot, read_repos
from hunklab.tasks.sources import load_tasks

NOT_HERE = re.compile(r"^(source /opt/miniconda3|conda activate|sed -i .*locale).*\n", re.M)


def official_steps(suite, changes):
    """Their CPU time, and the official rules' report on their log."""
    task, environment = suite.task, suite.environment
    head, heredoc, rest = task.eval_script.partition("<<")
    head = NOT_HERE.sub("", head).replace("en_US.UTF-8", "C.UTF-8")
    head = re.sub(r"^python -m pip install .*", lambda _: environment.install, head, flags=re.M)
    script = (head + heredoc + rest).replace(task.base_commit, "HEAD")
    with cache.scratch() as folder:
        mounts = [Layers(environment.prefix, PREFIX)]
        mounts += [Layers([environment.tree], TESTBED, folder / "tree")]
        # As in an image, the last commit is an empty one.
        commit = "git -c user.name=b -c user.email=b@localhost -c gc.auto=0 commit -q --allow-empty -m base"
        sandbox.local().run(f"cd {TESTBED}; git init -q; git add -A; {commit}; {commit}; git status", mounts)
        (apply,), data = trees.delivery(environment.over_set_up(suite.snapshot, changes))
        done = sandbox.local().run(
            environment.script(apply, script), mounts, environment.variables, stdin=data
        )
    assert "Successfully installed" in done.output and "End Test Output" in done.output, done.output
    output = done.output.partition(">>>>> Start Test Output")[2].partition(">>>>> End Test Output")[0]
    return done.cpu_s, suite.family.judge(output, 0)


def timed(function, *values):
    start = cpu_seconds()
    return function(*values), cpu_seconds() - start


def prepare(suite):
    controls = controls_of(suite)
    if form := short_form(suite, controls):
        confirm(*form, with_gold=True)
    return controls


def main():
    parser = arguments(__doc__)
    parser.add_argument("--count", type=int, default=30)
    parser.add_argument("--right", action="store_true", help="the patches that resolved, in their place")
    args = parser.parse_args()
    repos, tasks = read_repos(args.repos), load_tasks(args.tasks)
    order = {task.instance_id: task for task in sample(tasks) + random.Random(SEED).sample(tasks, len(tasks))}
    rows = []
    for task in order.values():
        patch, report = submission(args.run, task)
        if report["resolved"] != args.right or not patch.strip():
            continue
        suite = Suite(task, snapshot := open_snapshot(task, repos))
        with suppress(HunklabError):  # the controls say why
            _ = suite.environment
        controls, once = timed(prepare, suite)
        if not controls.ok:
            print(f"{task.instance_id} is left out: {controls.cause}", flush=True)
            continue
        found, ours = timed(measure, "", Suite(task, snapshot), patch, controls)
        if not found.short:
            once += timed(partial(confirm, with_gold=not args.right, short=args.right), suite, controls)[1]
        official, theirs = official_steps(suite, predictions.changes_of(snapshot, patch))
        if theirs.passed and not args.right:
            print(
                f"{task.instance_id} is left out: it passes the official steps, so it is not wrong",
                flush=True,
            )
            continue
        row = verdicts(task, found, report) | {
            "by_steps": "resolved" if theirs.passed else "unresolved",
            "same_f2p": set(found.f2p_failures) == set(theirs.f2p_failures or ()),
        }
        rows += [row | {"steps_s": round(official, 1), "grade_s": round(ours, 1), "controls_s": round(once)}]
        show(rows, args.csv)
        if len(rows) == args.count:
            break
    steps, ours, once = (sum(row[name] for row in rows) for name in ("steps_s", "grade_s", "controls_s"))
    changed = sum(not row["outcome"] == row["by_steps"] == row["official"] for row in rows)
    print(
        f"{len(rows)} patches, {len({row['repo'] for row in rows})} repositories, {changed} verdicts differ"
    )
    print(f"CPU s: steps {steps:.0f}, grades {ours:.0f} ({ours / steps:.3f} of that), controls {once}")


if __name__ == "__main__":
    main()
