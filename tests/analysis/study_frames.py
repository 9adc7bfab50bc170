"""Frames of made-up studies, from the plainest to one that has something for every figure and table."""

import random
import shutil
from itertools import product
from pathlib import Path

import pandas as pd
from analysis.study_records import trial, trials, write
from tool_runs import FIX, mini, ran, task_report

import hunklab
from hunklab import cli
from hunklab.reasons import Reason
from hunklab.records.record import Cell

FATES = [*["resolved"] * 20, "not_graded", *Reason]
MODELS = [f"vendor-{size}/made-up-coder-{size}B-Instruct" for size in (1, 3, 7, 8, 14, 32, 70, 405)]
LONG = [f"an-organisation/WWW_MMM_{'Much-Longer-' * 5}{'W' * 40}-{size}B@2026-01-01" for size in (7, 70)]
CONDITIONS = {
    "cap max_tokens=1024": {},
    "cap max_tokens=16384": {"samples": 3, "first_resolved": False, "any_resolved": True},
    "search-replace-with-feedback": {"retry_attempted": True, "first_reason": "context_mismatch"},
    "gold": {"grounding": "oracle", "tier": "a-small-model-first"},
    "agent": {"rounds": 12, "actions": 9, "stop": "finished", "dialects": ("fence",), "gate_fired": 1},
}


def full(folder, models, tasks=6):
    rng, rows = random.Random(0), []
    for model, (condition, own), task, repeat in product(models, CONDITIONS.items(), range(tasks), range(2)):
        seconds = rng.lognormvariate(3, 1.5)
        fields = {
            "repo": f"owner/repository-{task % 3}",
            "latency_s": seconds,
            "call_latencies_s": (seconds / 3, seconds / 1.5),
            "cost": seconds / 7,
            "prompt_tokens": 123456,
            "cached_tokens": 1000,
            "longest_reply_tokens": int(20 * seconds) + 1,
            "gold_lines_shown": bool(task % 2),
            "gold_file_shown": True,
            "attempts": 1 + task % 3,
            "lands_strict": bool(task % 2),
            "lands_repaired": True,
            "repairs": ("hunk_counts",),
            "answered_by": (f"{model}-2026",),
        }
        rows.append(trial(rng.choice(FATES), task, model, condition, repeat, **fields | own))
    caps = {name: {"max_tokens": int(name.partition("=")[2])} for name in CONDITIONS if "=" in name}
    cells = [
        Cell(model, name, "s", experiment="cap" * (name in caps), factors=caps.get(name, {}))
        for model, name in product(models, CONDITIONS)
    ]
    frame = hunklab.load(write(folder, rows, cells=cells, name=folder.name))
    found = pd.Series([rng.choice(["repair", "max_tokens", "oracle", "model"]) for _ in frame.index])
    return frame.assign(why_finding=found.where(frame.blame.notna()), blame_held=found == "model")


def imported(folder):
    run = folder / "20251118_mini-swe-agent_a-leaderboard-model-preview-74pct"
    for number in range(1, 5):
        mini(run / "trajs", f"o__r-{number}", *(ran(f"ls {n}", "shop\n") for n in range(number)), patch=FIX)
        task_report(run / "logs", f"o__r-{number}", number > 1)
    assert cli.main(["import", str(run), "--output", str(folder / "out"), "--no-report"]) == 0
    return hunklab.load(folder / "out")


def stored(folder):
    (output,) = (Path(__file__).parents[1] / "fixtures/format2/outputs").iterdir()
    return hunklab.load(shutil.copytree(output, folder))


FRAMES = {
    "empty": lambda folder: hunklab.load(write(folder, [])),
    "one": lambda folder: hunklab.load(write(folder, trials(["resolved"], latency_s=0.0))),
    "errors": lambda folder: hunklab.load(write(folder, trials(["timeout", "server_error"]))),
    "stored": stored,
    "imported": imported,
    "long names": lambda folder: pd.concat([full(folder / name, LONG, 3) for name in ("before", "after")]),
    "8 by 5": lambda folder: full(folder, MODELS, 3),
}
