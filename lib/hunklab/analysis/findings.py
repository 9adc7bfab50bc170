"""What `hunklab why` found, as shares of a frame's losses."""

import os

import pandas as pd

from hunklab.analysis.counts import rate
from hunklab.analysis.stats import Rate
from hunklab.analysis.study import Study
from hunklab.reasons import Blame
from hunklab.records import findings as found

# How each is said of one trial, and of several.
WORDS = {
    found.REPAIR: ("was the strict parser", "were the strict parser"),
    found.MAX_TOKENS: ("was the cap", "were the cap"),
    found.MAX_ROUNDS: ("was the limit on rounds", "were the limit on rounds"),
    found.ORACLE: ("was retrieval", "were retrieval"),
    found.WORKSPACE: ("was a fix that was never submitted", "were a fix that was never submitted"),
    found.CHANCE: ("was chance", "were chance"),
    found.MODEL: ("stays with the model", "stay with the model"),
    found.UNKNOWN: ("is not known", "are not known"),
}


def examined(trials: pd.DataFrame) -> pd.DataFrame:
    """The losses, each with a `why_finding`; none where `why` has seen none of them."""
    is_lost = trials["outcome"].isin(found.LOST)
    lost = trials[is_lost] if trials["why_finding"][is_lost].count() else trials[:0]
    return lost.assign(why_finding=lost["recovered_by"].fillna(lost["why_finding"]).fillna(found.UNKNOWN))


def shares(trials: pd.DataFrame) -> dict[str, Rate]:
    """Of all losses, known or not. A task's trials count as one cluster."""
    lost = examined(trials)
    return {name: share for name in WORDS if (share := rate(lost, lost["why_finding"] == name))}


def blame_held(trials: pd.DataFrame) -> dict[str, Rate]:
    """Among the losses with a known finding, in `all` and by whether the model or the harness was blamed."""
    of_model = (trials["blame"] == Blame.MODEL).to_numpy(bool, na_value=False)
    parts = {"all": trials, "harness": trials[~of_model], "model": trials[of_model]}
    return {name: held for name, part in parts.items() if (held := rate(part, "blame_held"))}


def sentences(trials: pd.DataFrame) -> list[str]:
    if not (counts := {name: share for name, share in shares(trials).items() if share.count}):
        return []
    parts = [f"{s.count} {WORDS[name][s.count > 1]} ({s.percent} {s.interval})" for name, s in counts.items()]
    total = next(iter(counts.values())).total
    listed = f"{', '.join(parts[:-1])} and {parts[-1]}" if parts[1:] else parts[0]
    said = [f"Of {total} loss{'es' * (total > 1)}, {listed}."]
    if held := blame_held(trials):
        whole = held.pop("all")
        each = " and ".join(f"{r.count} of {r.total} that blamed the {name}" for name, r in held.items())
        said.append(
            f"The recorded blame was borne out in {whole.count} of the {whole.total} that could be tested "
            f"({whole.percent} {whole.interval}): {each}."
        )
    return said


def findings_text(output_dir: str | os.PathLike[str]) -> str:
    return "\n".join(sentences(Study(output_dir).trials) or ["No trial is known to be lost."])
