"""A widget that filters a study's trials and opens them."""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any, Protocol, Self

import ipywidgets as widgets
import numpy as np
import pandas as pd

from hunklab.analysis.explore.columns import Column
from hunklab.analysis.explore.display import html_of, notice
from hunklab.analysis.explore.editor import Editor
from hunklab.analysis.explore.panel import Panel
from hunklab.analysis.explore.trial import StoredTrial
from hunklab.records.record import Slot
from hunklab.views import aligned

PAGE = 200

FILTERS = {
    "model": "Model",
    "condition": "Condition",
    "repo": "Repository",
    "outcome": "Outcome",
    "blame": "Blame",
    "reason": "Reason",
    "strict_reason": "Strict reason",
    "repairs": "Repair",
    "flags": "Flag",
}
_IN_THE_STUDYS_ORDER = ("model", "condition")
_FIELD = {"style": {"description_width": "6.5em"}, "layout": {"width": "auto"}}


class Trials(Protocol):
    frame: pd.DataFrame

    def __getitem__(self, position: int) -> StoredTrial: ...
    def filter(self, mask: Any) -> Self: ...


def _offer(menu: Any, options: list[tuple[str, Any]], value: Any) -> None:
    with menu.hold_sync():
        menu.options = options
        # By index, since a value of None would leave the menu blank instead of on "all".
        menu.index = next((index for index, (_, one) in enumerate(options) if one == value), None)


class Browser(Panel):
    """`trial` is the open trial, and `matches` the study that the filters leave."""

    def __init__(self, study: Trials) -> None:
        self._study = study
        self._columns = {name: Column(study.frame[name]) for name in FILTERS}
        self._models = _short_names(study.frame["model"].unique())
        self._editors: dict[Slot, Editor] = {}
        self._page = 0
        self._updating = False
        self._beside: tuple[str | None, str | None] = (None, None)  # the user's choice; None for "the same"
        self.trial: StoredTrial | None = None

        self.menus = {name: widgets.Dropdown(description=label, **_FIELD) for name, label in FILTERS.items()}
        self.search = widgets.Text(description="Task", placeholder="part of its id", **_FIELD)
        self.trials = widgets.Select(rows=8, layout={"width": "auto"}).add_class("hl-trials")
        self.count = widgets.Label()
        self.clear = widgets.Button(description="Clear filters")
        self.back = widgets.Button(description="Previous page").add_class("hl-back")
        self.forward = widgets.Button(description="Next page").add_class("hl-forward")
        self.view = widgets.HTML().add_class("hl-answer")
        self.other = widgets.Dropdown(description="Beside", layout={"width": "48em", "max_width": "95%"})
        self.pair = widgets.HTML().add_class("hl-answer")
        self.editing = widgets.VBox().add_class("hl-answer")
        self.tabs = widgets.Tab(
            [self.view, widgets.VBox([self.other, self.pair]).add_class("hl-answer"), self.editing],
            titles=["Trial", "Side by side", "Edit the reply"],
        )
        columns = {"grid_template_columns": "repeat(auto-fill, minmax(19em, 1fr))"}
        filters = widgets.GridBox([*self._useful_menus(), self.search], layout=columns)
        bar = widgets.HBox(
            [self.clear, self.back, self.forward, self.count], layout={"flex_flow": "row wrap"}
        )
        super().__init__([filters, self.trials, bar, self.tabs])

        for control in (*self.menus.values(), self.search):
            control.observe(lambda _: self._update(self._filter), "value")
        self.trials.observe(lambda _: self._update(self._open), "value")
        self.other.observe(lambda _: self._update(self._choose_other), "value")
        self.tabs.observe(lambda _: self._update(self._show), "selected_index")
        self.clear.on_click(lambda _: self._update(self._clear))
        self.back.on_click(lambda _: self._update(lambda: self._list(max(self._page * PAGE - 1, 0))))
        self.forward.on_click(lambda _: self._update(lambda: self._list((self._page + 1) * PAGE)))
        self._update(self._filter)

    @property
    def matches(self) -> Trials:
        return self._study.filter(self._mask)

    def _useful_menus(self) -> list[Any]:
        """Those with a choice that leaves some trials out."""
        everything = np.ones(len(self._study.frame), bool)
        return [
            menu
            for name, menu in self.menus.items()
            if set(self._columns[name].counts(everything).values()) - {len(everything)}
        ]

    def _update(self, step: Callable[[], None]) -> None:
        """Refilling a menu changes its value, which must not start another update."""
        if not self._updating:
            self._updating = True
            try:
                step()
            finally:
                self._updating = False

    def _clear(self) -> None:
        self.search.value = ""
        for menu in self.menus.values():
            menu.index = 0
        self._filter()

    def _filter(self) -> None:
        ids = self._study.frame["instance_id"]
        found = ids.str.contains(self.search.value.strip(), case=False, regex=False).to_numpy(bool)
        chosen = {
            name: self._columns[name].holding([menu.value])
            for name, menu in self.menus.items()
            if menu.value is not None
        }
        for column, menu in self.menus.items():
            # Each choice says how many trials it would leave, given the other filters.
            rest = np.logical_and.reduce([found, *(mask for name, mask in chosen.items() if name != column)])
            counts = Counter(self._columns[column].counts(rest))
            if menu.value is not None:
                counts.setdefault(menu.value, 0)
            names = self._models if column == "model" else {}
            choices = counts.items() if column in _IN_THE_STUDYS_ORDER else counts.most_common()
            options = [(f"{names.get(name, name)} ({count:,})", name) for name, count in choices]
            _offer(menu, [("all", None), *options], menu.value)
        self._mask = np.logical_and.reduce([found, *chosen.values()])
        self.clear.disabled = not (chosen or self.search.value)
        # The open trial stays open where it still matches.
        opened = self.trials.value
        self._list(int(self._mask[:opened].sum()) if opened is not None and self._mask[opened] else 0)

    def _list(self, place: int) -> None:
        """Show the page that holds this one of the matches, and open it."""
        positions = np.flatnonzero(self._mask)
        place = max(min(place, len(positions) - 1), 0)
        self._page = place // PAGE
        start = self._page * PAGE
        shown = positions[start : start + PAGE].tolist()
        labels = self._labels(self._study.frame.iloc[shown])
        _offer(self.trials, list(zip(labels, shown, strict=True)), shown[place - start] if shown else None)
        paged = len(positions) > PAGE
        span = f"{start + 1:,} to {start + len(shown):,} of " if paged else ""
        self.count.value = f"{span}{len(positions):,} trial{'' if len(positions) == 1 else 's'}"
        self.back.disabled = start == 0
        self.forward.disabled = start + PAGE >= len(positions)
        for button in (self.back, self.forward):
            button.layout.display = None if paged else "none"
        self._open()

    def _labels(self, frame: pd.DataFrame) -> list[str]:
        """A line for each trial, in columns. Names can be of any length, so they come after the result."""
        columns = [frame[name].fillna("").tolist() for name in ("instance_id", "outcome", "blame", "reason")]
        if (frame["calls"] > 1).any():
            columns.append(["" if pd.isna(calls) else f"{calls:>3} calls" for calls in frame["calls"]])
        if frame["repeat"].any():
            columns.append([f"repeat {repeat}" for repeat in frame["repeat"]])
        return aligned(
            [*columns, [self._models[name] for name in frame["model"]], frame["condition"].tolist()]
        )

    def _open(self) -> None:
        self.trial = trial = None if self.trials.value is None else self._study[self.trials.value]
        labels = {
            (
                row.condition,
                row.model,
            ): f"{row.reason or row.outcome}: {self._models.get(row.model, row.model)} · {row.condition}"
            for row in (other.record for other in (trial.others() if trial else ()))
        }
        condition, model = self._beside
        wanted = (condition or trial.record.condition, model or trial.record.model) if trial else None
        value = wanted if wanted in labels else next(iter(labels), None)
        _offer(self.other, [(label, cell) for cell, label in labels.items()], value)
        self.other.layout.display = None if labels else "none"
        self._show()

    def _choose_other(self) -> None:
        """What is kept for the next trial is the difference, so that no second one creeps in."""
        assert self.trial
        own, (condition, model) = self.trial.record, self.other.value
        self._beside = (
            None if condition == own.condition else condition,
            None if model == own.model else model,
        )
        self._show()

    def _show(self) -> None:
        """Only the tab in front is filled. The others are emptied, so that none holds an earlier trial."""
        trial, tab = self.trial, self.tabs.selected_index
        nothing = notice("No trial matches these filters.")
        self.view.value = "" if tab != 0 else html_of(lambda: trial) if trial else nothing
        beside = self.other.value or ()
        self.pair.value = "" if tab != 1 else html_of(lambda: trial.beside(*beside)) if trial else nothing
        self.editing.children = [self._editor(trial)] if trial and tab == 2 else []

    def _editor(self, trial: StoredTrial) -> Editor:
        if (slot := trial.record.slot) not in self._editors:
            self._editors[slot] = Editor(trial)
        return self._editors[slot]


def _short_names(models: Iterable[str]) -> dict[str, str]:
    """Each name without its gateway and provider, where that leaves it unlike the others."""
    short = {name: name.rpartition("/")[2] for name in models}
    uses = Counter(short.values())
    return {name: end if end and uses[end] == 1 else name for name, end in short.items()}
