"""What a study would cost, with no server, no repository and no file written."""

import math

from hunklab import power
from hunklab.errors import HunklabError
from hunklab.focus import AXES, all_pairs, planned_pairs
from hunklab.models.endpoint import CHARS_PER_TOKEN, Endpoint
from hunklab.records.call import Usage
from hunklab.records.costs import cost_of, rates
from hunklab.records.task import Task
from hunklab.sweep.factors import varied
from hunklab.sweep.params import Params
from hunklab.sweep.pinned import INSTRUCTION_CHARS, PinnedModel

USUAL_ISSUE_CHARS = 1_700


def describe(params: Params) -> str:
    tasks, remark = _tasks(params)
    trials = len(tasks) * params.repeats
    table = [("model", "condition", "trials", "calls", "prompt tokens", "reply tokens", "cost")]
    fewest = most = 0
    for entry in params.models:
        tiers = tuple(Endpoint(tier, tier.base_url, {}, "") for tier in entry.tiers or [entry])
        plain = PinnedModel(entry.name, "", tiers, bool(entry.tiers), budget_chars=params.budget_chars)
        for condition in params.conditions:
            model = varied(plain, condition)
            code = 0 if condition.grounding == "none" else sum(max(model.budget(t), 0) for t in tasks)
            chars = code + sum(len(task.problem_statement) + INSTRUCTION_CHARS for task in tasks)
            chars += len(tasks) * sum(len(text) for _, text in condition.wording().own)
            low, high = (calls * condition.setting("samples") for calls in condition.call_range())
            prompt = chars * params.repeats * high // CHARS_PER_TOKEN
            replies = [tier.max_tokens * trials * high for tier in model.tiers]
            prices = [rates(dict(tier.settings.price or ())) for tier in tiers]
            costs = [
                cost_of([Usage(prompt, n)], price) or 0
                for price, n in zip(prices, replies, strict=True)
                if price
            ]
            low, high = low * trials, high * trials * len(tiers)
            fewest, most = fewest + low, most + high
            cost = f"≤ {sum(costs):,.2f}" if len(costs) == len(tiers) else "unknown"
            tokens = (f"≤ {prompt * len(tiers):,}", f"≤ {sum(replies):,}")
            table.append((entry.name, condition.name, f"{trials:,}", _span(low, high), *tokens, cost))
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    lines = [
        "  ".join(f"{text:{'<' if i < 2 else '>'}{widths[i]}}" for i, text in enumerate(row)) for row in table
    ]
    sizes = (len(params.models), len(params.conditions), len(tasks), params.repeats)
    grid = "models × conditions × tasks × repeats = " + " × ".join(map(str, sizes))
    total = f"{math.prod(sizes):,} trials and {_span(fewest, most)} calls, less those stored or shared."
    basis = "Tokens and cost assume the most calls, a full code budget and replies that reach max_tokens."
    said = "\n".join([f"{params.name}: {grid}", "", *lines, "", total, basis, remark]).rstrip()
    return f"{said}\n\n{_power(params, tasks)}"


def _power(params: Params, tasks: list[Task]) -> str:
    left_out = set(params.leave_out)
    count = sum(task.instance_id not in left_out for task in tasks)
    if planned := planned_pairs(params.cells, params.baseline, params.comparisons):
        tests, hint = len(planned), ""
    else:
        pairs = max(len(list(all_pairs(params.cells, axis))) for axis in AXES)
        tests = pairs * (1 + params.grade)  # on resolved, and on whether a patch lands
        hint = " Name a `baseline` to need fewer tests than all pairs do." * (tests > 1)
    assumed = f"This assumes that {power.assumption(power.USUAL_SPLIT)}"
    repeats = ", and gives repeats no credit" * (params.repeats > 1)
    return f"{power.sentence(count, tests=max(tests, 1))}\n{assumed}{repeats}.{hint}"


def _tasks(params: Params) -> tuple[list[Task], str]:
    """Where the Hub is out of reach, the params may still say how many tasks there are."""
    chosen = params.tasks
    try:
        return params.load_tasks(), ""
    except HunklabError as error:
        count = chosen.first or chosen.sample or len(chosen.ids or ())
        if not (count and "The Hub gave no data set" in str(error)):
            raise
        remark = f"The tasks were not checked, and issues of a usual length are assumed. {error}"
        ids = list(chosen.ids or ())[:count] or [""] * count
        return [Task(name, "", "", " " * USUAL_ISSUE_CHARS) for name in ids], remark


def _span(low: int, high: int) -> str:
    return f"{low:,}" if low == high else f"{low:,} to {high:,}"
