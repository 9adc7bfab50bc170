"""A user's frame made ready for counting: in their order, with plain types, and nothing pooled by chance."""

from collections import Counter

import msgspec
import numpy as np
import pandas as pd

from hunklab.analysis.facts import Facts
from hunklab.errors import HunklabError
from hunklab.reasons import Outcome

_NAMES = ("study", "model", "condition", "instance_id", "outcome", "cell_facts")
_NEEDED = (*_NAMES, "reason", "blame", "origin", "grounding", "confounded", "experiment", "outdated")
_TUPLES = ("flags", "repairs", "answered_by", "providers", "levers_sent", "dialects")
_ORACLE = " (oracle)"


def labelled(frame: pd.DataFrame) -> tuple[pd.DataFrame, list[Facts]]:
    """A copy, in which the codes of `cell_facts` are places in the list that comes with it."""
    _check(frame)
    trials = _plain(_ordered(frame))
    places, texts = pd.factorize(frame["cell_facts"].iloc[trials.index])
    try:
        facts = [msgspec.json.decode(text, type=Facts) for text in texts]
    except (msgspec.DecodeError, TypeError) as error:
        raise HunklabError(f"The column cell_facts is not as `hunklab.load` gave it: {error}.") from None
    trials = trials.reset_index(drop=True).assign(
        cell_facts=pd.Categorical.from_codes(places, pd.Index(list(texts)))
    )
    study, model, condition = _studies(trials, facts), trials["model"], trials["condition"]
    if study.nunique() > 1:
        model = model.mask(study.groupby(model).transform("nunique") > 1, study + ": " + model)
    if (oracle := trials["grounding"] == "oracle").any():
        unmarked = np.isin(places, places[oracle]) & ~condition.str.endswith(_ORACLE)
        condition = condition.mask(unmarked, condition + _ORACLE)
    lost = trials["blame"].notna() & trials["reason"].notna()
    fates = trials["blame"][lost].astype(str) + ": " + trials["reason"][lost].astype(str)
    return trials.assign(
        study=study,
        model=model,
        condition=condition,
        task=pd.factorize(trials["instance_id"])[0],
        landed=~trials["outcome"].isin([Outcome.REJECTED, Outcome.ERROR]),
        resolved=trials["outcome"] == Outcome.RESOLVED,
        fate=trials["outcome"].mask(lost, fates),
    ), facts


def _check(frame: pd.DataFrame) -> None:
    if not isinstance(frame, pd.DataFrame):
        raise HunklabError(f"Pass the frame that `hunklab.load(DIR)` gives, not a {type(frame).__name__}.")
    if absent := [name for name in _NEEDED if name not in frame]:
        raise HunklabError(f"The frame lacks these columns of `hunklab.load`: {', '.join(absent)}.")
    for name in _NAMES:
        if count := frame[name].isna().sum():
            hint = "`map` and `Categorical` blank the names that they do not list: filter those rows out."
            raise HunklabError(f"{count} trials have no {name}. {hint}")


def _ordered(frame: pd.DataFrame) -> pd.DataFrame:
    """By the categories of `model` and `condition`, and else as they first occur. The index is the row's."""
    models, conditions = (
        column.cat.codes if isinstance(column.dtype, pd.CategoricalDtype) else None
        for column in (frame["model"], frame["condition"])
    )
    keys = [conditions, pd.factorize(frame["model"])[0] if models is None else models]
    order = np.lexsort([key for key in keys if key is not None])
    frame = frame.drop(columns="cell_facts").reset_index(drop=True)
    return frame if (np.diff(order) > 0).all() else frame.iloc[order]


def _plain(trials: pd.DataFrame) -> pd.DataFrame:
    """Grouping must find no empty category, and Parquet gives tuples back as arrays."""
    plain = {str(name): trials[name].astype(object) for name in trials.select_dtypes("category")}
    plain |= {name: trials[name].astype(str) for name in ("study", "model", "condition", "outcome")}
    for name in _TUPLES:
        if name in trials and set(map(type, trials[name].to_numpy())) - {tuple}:
            plain[name] = trials[name].map(tuple)
    return trials.assign(**plain)


def _studies(trials: pd.DataFrame, facts: list[Facts]) -> "pd.Series[str]":
    """Folders that happen to share a name are numbered. A name that the user gave them stands."""
    sources = list(dict.fromkeys(one.source for one in facts))
    counts, study = Counter(source.study for source in sources), trials["study"]
    for number, source in enumerate(sources, 1):
        if counts[source.study] > 1:
            own = trials["cell_facts"].cat.codes.isin(
                [i for i, one in enumerate(facts) if one.source == source]
            )
            study = study.mask(own & (study == source.study), f"{source.study} ({number})")
    return study
