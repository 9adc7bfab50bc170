"""A widget in which to change a reply and judge it again."""

from typing import Protocol

import ipywidgets as widgets

from hunklab.analysis.explore.display import html_of, notice, shown
from hunklab.edits import PROTOCOLS
from hunklab.records.record import TrialDetails, TrialRecord
from hunklab.records.task import Task

EDITABLE_CHARS = 200_000  # a browser's text box stalls on much more


class Editable(Protocol):
    record: TrialRecord

    @property
    def reply(self) -> str | None: ...
    @property
    def task(self) -> Task | None: ...
    @property
    def details(self) -> TrialDetails: ...
    @property
    def gaps(self) -> str: ...
    def judge(self, reply: str | None, protocol: str | None) -> object: ...


class Editor(widgets.VBox):  # type: ignore[misc]
    """Of one trial, so that what was typed while the kernel was busy cannot reach another."""

    def __init__(self, trial: Editable) -> None:
        self._trial = trial
        self._last: object = None
        self._last_of: tuple[str, str | None] | None = None  # the text and the protocol that it judged
        if obstacle := _why_not_editable(trial):
            super().__init__([widgets.HTML(notice(obstacle))])
            return
        # A lone surrogate cannot travel to the browser.
        self._offered = (trial.reply or "").encode(errors="replace").decode()
        self.text = widgets.Textarea(rows=14, layout={"width": "auto"})
        self.protocol = widgets.Dropdown(description="Protocol", options=list(PROTOCOLS))
        self.judge = widgets.Button(description="Judge again", button_style="primary", tooltip="Shift+Enter")
        self.restore = widgets.Button(description="Restore the reply")
        self.result = widgets.HTML().add_class("hl-answer")
        controls = [self.judge.add_class("hl-judge"), self.restore, self.protocol]
        bar = widgets.HBox(controls, layout={"flex_flow": "row wrap"})
        super().__init__([self.text, bar, self.result])
        self._restore()
        self.judge.on_click(lambda _: self._judge())
        self.restore.on_click(lambda _: self._restore())
        for control in (self.text, self.protocol):
            control.observe(lambda _: self._show(), "value")

    @property
    def judged(self) -> object:
        """The result for what the form holds now; None if that has not been judged."""
        return self._last if self._last and self._last_of == (self.text.value, self.protocol.value) else None

    def _restore(self) -> None:
        own, self._last = self._trial.details.protocol, None
        self.text.value, self.protocol.value = self._offered, own if own in PROTOCOLS else None
        self._show()

    def _show(self) -> None:
        if self.judged:
            self.result.value = html_of(lambda: self.judged)
        elif self._last:
            self.result.value = shown("superseded", judged=self._last)
        else:
            self.result.value = notice("Change the reply and judge it again. Nothing is stored.")

    def _judge(self) -> None:
        self.result.value = notice("Judging. A repository that is not on this machine is fetched first.")
        self.result.value = html_of(self._verdicts)

    def _verdicts(self) -> object:
        text, protocol = self.text.value, self.protocol.value
        self._last = self._trial.judge(text if text != self._offered else None, protocol)
        self._last_of = (text, protocol)
        return self._last


def _why_not_editable(trial: Editable) -> str:
    if trial.reply is None or trial.task is None:
        return f"There is no reply to edit. {trial.gaps}"
    if trial.record.rounds and not trial.details.attempts:
        return "This agent's patch came from its commands, so no single reply can be judged as an edit."
    if len(trial.reply) > EDITABLE_CHARS:
        return "This reply is too long for a text box. Pass a changed `trial.reply` to `trial.judge`."
    return ""
