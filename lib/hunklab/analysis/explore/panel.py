"""A box of widgets that keeps its keys to itself, and hides answers that the kernel has yet to renew."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import anywidget
import ipywidgets as widgets
import traitlets

_HERE = Path(__file__).parent


class _Script(anywidget.AnyWidget):
    """ipywidgets can neither set an attribute nor act while the kernel is busy. panel.js does both.

    The page counts the user's requests in `asked`. A kernel takes its messages in order, so once it has
    copied that count to `answered`, it has handled them all.
    """

    _esm = (_HERE / "panel.js").read_text("utf-8")
    _css = (_HERE / "panel.css").read_text("utf-8")
    asked = traitlets.Int().tag(sync=True)
    answered = traitlets.Int().tag(sync=True)

    @traitlets.observe("asked")
    def _answer(self, _: Any) -> None:
        self.answered = self.asked


class Panel(widgets.VBox):  # type: ignore[misc]
    def __init__(self, children: Sequence[Any]) -> None:
        super().__init__([*children, _Script()])
        self.add_class("hl-panel")
