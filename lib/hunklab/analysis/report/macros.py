"""The numbers that prose may cite, by key. One that is not known has no key, so citing it stops the build."""

from collections.abc import Iterator, Mapping, Sequence

import pandas as pd

from hunklab.analysis import findings
from hunklab.analysis.counts import groups, losses, rate, tally
from hunklab.analysis.report.advice import MAIN_POINTS, advise, verdict
from hunklab.analysis.report.effort_tables import TIMES, timeouts, total_cost
from hunklab.analysis.report.experiment_tables import selection
from hunklab.analysis.report.latex import key
from hunklab.analysis.report.values import Value, number
from hunklab.analysis.stats import Rate
from hunklab.analysis.study import Study
from hunklab.power import ALPHA, fewest_tasks
from hunklab.reasons import Outcome

Named = Iterator[tuple[tuple[str, ...], Value]]


def spell(values: Mapping[tuple[str, ...], Value]) -> dict[str, str]:
    """Values as text by key. A rate gives its count, and KEY-of, KEY-percent and KEY-interval."""
    numbers = {}
    for parts, value in values.items():
        name = key(*parts)
        if isinstance(value, Rate):
            numbers[name], numbers[f"{name}-of"] = str(value.count), str(value.total)
            numbers[f"{name}-percent"], numbers[f"{name}-interval"] = value.percent, value.interval
        elif value is not None and value != "":
            numbers[name] = str(value)
    return numbers


def all_numbers(studies: Sequence[Study], sentences: Mapping[str, str]) -> dict[str, str]:
    """With several studies, the keys of each one's totals start with its number."""
    values: dict[tuple[str, ...], Value] = {
        ("studies",): len(studies),
        ("confidence",): f"{1 - ALPHA:.0%}",
        ("alpha",): f"{ALPHA}",
        ("fewest-tasks",): fewest_tasks(),
    }
    values |= {(name,): sentence for name, sentence in sentences.items()}
    for place, study in enumerate(studies, 1):
        prefix = (str(place),) if len(studies) > 1 else ()
        values |= {(*prefix, name): value for name, value in _of_study(study).items()}
        values |= {(*prefix, *parts): value for parts, value in _of_trials(study, study.attempts, "spent")}
        for model, trials in groups(study.attempts, "model"):
            values |= {(model, *parts): value for parts, value in _of_trials(study, trials, "spent")}
            for repo, part in groups(trials[TIMES], "repo", sort=True):
                values |= {(model, "repo", repo, name): value for name, value in _latency(part).items()}
        for name, cell in study.cells.items():
            values |= {(*name, *parts): value for parts, value in _of_trials(study, cell, "cost")}
            values |= {(*name, "samples", which): value for which, value in selection(study, cell).items()}
        for parts, trials in ((prefix, study.trials), *(((m,), t) for m, t in study.models.items())):
            values |= {(*parts, *name): value for name, value in _of_findings(trials)}
    return spell(values)


def _of_study(study: Study) -> dict[str, Value]:
    trials = study.trials
    return {
        **study.provenance,
        "models": len(study.models),
        "model-names": ", ".join(study.models),
        "conditions": trials["condition"].nunique(),
        "condition-names": ", ".join(trials["condition"].unique()),
        "repositories": trials["repo"].nunique(),
        "missing": study.missing or None,
        "planned": study.planned or None,
        "invalid": " ".join(f"{problem}." for problem in study.problems),
        "oracle": ", ".join(study.oracles.values()),
        "verdict": verdict(study),
        "advice": " ".join(advice.text.replace("`", "") for advice in advise(study)[:MAIN_POINTS]),
        "outdated": int(trials["outdated"].sum()) or None,
    }


def _of_trials(study: Study, trials: pd.DataFrame, cost: str) -> Named:
    """A total over cells sums `spent`, in which a call that several of them reused counts once."""
    counts, resolved = tally(trials["outcome"]), study.resolved(trials)
    values: dict[str, Value] = {
        "trials": len(trials),
        "tasks": trials["task"].nunique(),
        "landed": rate(trials, "landed"),
        "resolved": resolved,
        "unresolved": counts.get(Outcome.UNRESOLVED, 0) if resolved else None,
        "not-graded": counts.get(Outcome.NOT_GRADED, 0),
        "rejected": counts.get(Outcome.REJECTED, 0),
        "errors": counts.get(Outcome.ERROR, 0),
        "gold-lines-shown": rate(trials, "gold_lines_shown"),
        "cost": total_cost(trials, cost),
        "lost": int(trials["blame"].count()),
        **{f"lost-{blame}": count for blame, count in losses(trials).items()},
    }
    for name in ("retry_attempted", "retry_recovered"):
        values[name.replace("_", "-")] = int(trials[name].sum()) if trials[name].count() else None
    yield from (((name,), value) for name, value in (values | _latency(trials)).items())
    yield from ((("reason", name), n) for name, n in tally(trials["reason"]).items())


def _of_findings(trials: pd.DataFrame) -> Named:
    if trials["why_finding"].count():
        yield ("why",), " ".join(findings.sentences(trials))
        yield from ((("why", name), share) for name, share in findings.shares(trials).items())
        yield from ((("blame-held", name), held) for name, held in findings.blame_held(trials).items())


def _latency(trials: pd.DataFrame) -> dict[str, Value]:
    seconds = trials["latency_s"]
    return {
        "timeouts": timeouts(trials),
        "mean-seconds": number(seconds.mean()),
        "median-seconds": number(seconds.median()),
        "median-minutes": number(seconds.median() / 60, 1) if seconds.count() else None,
    }
