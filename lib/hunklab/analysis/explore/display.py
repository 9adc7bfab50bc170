"""The explorer's templates as HTML for a notebook."""

from collections.abc import Callable
from typing import Any

from hunklab.errors import HunklabError
from hunklab.views import View, render, view

_TRIAL = "analysis/templates/trial.html"


def shown(macro: str, /, template: str = _TRIAL, **values: object) -> str:
    return View(render(_TRIAL, "style") + render(template, macro, **values))._repr_html_()


def html_of(value: Callable[[], Any]) -> str:
    """An error in a widget's callback would go to a log that nobody has open, so show it in place."""
    try:
        return str(value()._repr_html_())
    except HunklabError as error:
        return notice(str(error))


def notice(text: str) -> str:
    return view("views/parts.html", "note", text=text)
