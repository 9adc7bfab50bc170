"""Made-up records of any size, for timing the report and for testing its layout. They show no finding."""

import random
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import Any

from hunklab.reasons import Outcome, Reason
from hunklab.records.call import Call
from hunklab.records.record import CallEntry, Cell, Manifest, Pin, TrialDetails, TrialRecord
from hunklab.records.store import Store

MODELS = [f"vendor-{size}/made-up-coder-{size}B-Instruct" for size in (1, 3, 7, 8, 14, 32, 70, 405)]
CONDITIONS = ["strict", "search-replace", "careful", "gold", "agent"]
_TREES = "alder birch cedar douglas-fir elm fig gum hazel ivy juniper kapok larch"
REPOS = [f"owner/{name}" for name in _TREES.split()]
LEVERS = {"careful": {"directive": "Be careful."}}
_LOSSES = [reason for reason in Reason if reason.outcome in (Outcome.REJECTED, Outcome.ERROR)]
_LOSSES += [Reason.EMPTY_EXTRACTION, Reason.CONTEXT_MISMATCH, Reason.OUTPUT_TRUNCATED] * 6


def write_study(
    output: Path,
    models: Sequence[str] = MODELS,
    conditions: Sequence[str] = CONDITIONS,
    repos: Sequence[str] = REPOS,
    tasks: int = 48,
    repeats: int = 1,
    evidence: bool = False,
) -> Path:
    """With `evidence`, each trial has one and the same stored call, whose prompt is of the default size."""
    rng, store = random.Random(0), Store(output)
    details = _details(store) if evidence else None
    ids = {f"task-{i}": repos[i % len(repos)] for i in range(tasks)}
    store.add_manifest(
        Manifest(
            name="made-up",
            origin="run",
            cells=[Cell(model, condition, "setup") for model, condition in product(models, conditions)],
            tasks=dict.fromkeys(ids, "task"),
            repeats=repeats,
            params={"grade": True, "models": [{"name": model, "max_tokens": 4096} for model in models]},
            levers=LEVERS,
            version="0",
            commit="0123abc",
        )
    )
    for rank, model in enumerate(models):
        store.add_pin(Pin(model=model, identity=model, facts={"digest": f"{rng.getrandbits(64):016x}"}))
        for condition, (place, task), repeat in product(conditions, enumerate(ids), range(repeats)):
            shown = condition == "gold" or place % 5 < 3
            fields = _fate(rng, (rank + 2) / (len(models) + 3), shown, strict=condition == "strict")
            fields |= _effort(
                rng, 4 * (rank + 1) * (1 + place % len(repos) / 4), fields, condition == "agent"
            )
            trial = TrialRecord(
                model=model,
                condition=condition,
                instance_id=task,
                repo=ids[task],
                repeat=repeat,
                origin="run",
                grounding="oracle" if condition == "gold" else "default",
                gold_file_shown=shown or place % 5 == 3,
                gold_lines_shown=shown,
                had_code=shown or condition == "agent",
                prompt_intact=rng.random() < 0.95 or None,
                finishes_known=True,
                answered_by=(model,),
                levers_sent=tuple(LEVERS.get(condition, ())),
                requests=f"{rng.getrandbits(128):032x}",
                first_request=f"{rng.getrandbits(128):032x}",
                task_key="task",
                setup="setup",
                identity=model,
                **fields,
            )
            store.add_trial(trial, details)
    return output


def _details(store: Store) -> TrialDetails:
    code = "".join(f"    total_{line} = price_of(item) < {line} and 'cheap'\n" for line in range(600))
    patch = "--- a/shop.py\n+++ b/shop.py\n@@ -1,20 +1,20 @@\n" + "-    old = 1\n+    new = 1\n" * 20
    call = Call("ab" * 16, "made-up", {"messages": [{"role": "user", "content": code}]}, text=patch)
    entry = CallEntry(key=call.key, stage="edit", reused=False, at=store.add_call(call))
    return TrialDetails(patch=patch, calls=[entry])


def _fate(rng: random.Random, skill: float, shown: bool, strict: bool) -> dict[str, Any]:
    if rng.random() > skill:
        reason = rng.choice(_LOSSES)
        lost = {"outcome": reason.outcome, "reason": reason}
        return lost | {"lands_strict": False, "lands_repaired": False, "cut_while_thinking": True}
    repairs = (rng.choice(["hunk_counts", "line_numbers", "indentation"]),) if rng.random() < 0.3 else ()
    fields = {"edit_found": True, "lands_strict": not repairs, "lands_repaired": True, "repairs": repairs}
    if strict and repairs:
        return fields | {"outcome": Outcome.REJECTED, "reason": Reason.OVERLONG_HUNK}
    if rng.random() < 0.04:
        return fields | {"outcome": Outcome.NOT_GRADED, "grade_cause": "gold_fails: 1 test"}
    if rng.random() < (0.6 if shown else 0.1):
        return fields | {"outcome": Outcome.RESOLVED}
    return fields | {"outcome": Outcome.UNRESOLVED, "f2p_passed": rng.choice([0, 0, 1]), "f2p_total": 2}


def _effort(rng: random.Random, seconds: float, fate: dict[str, Any], agent: bool) -> dict[str, Any]:
    if fate["outcome"] == Outcome.ERROR:
        return {"calls": 1}
    calls = tuple(seconds * rng.lognormvariate(0, 0.4) for _ in range(rng.randint(1, 6 if agent else 2)))
    fields = {
        "calls": len(calls),
        "call_latencies_s": calls,
        "latency_s": sum(calls),
        "cost": sum(calls) / 1e4,
    }
    fields |= {
        "prompt_tokens": 8000 * len(calls),
        "cached_tokens": 7000 * (len(calls) - 1),
        "completion_tokens": 600,
    }
    if agent:
        return fields | {
            "rounds": len(calls),
            "actions": len(calls) - 1,
            "stop": "finished",
            "dialects": ("fence",),
        }
    if len(calls) == 1:
        return fields | {"retry_attempted": False}
    return fields | {
        "retry_attempted": True,
        "retry_had_diagnostic": True,
        "first_reason": Reason.CONTEXT_MISMATCH,
    }
