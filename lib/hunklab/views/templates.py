"""The one Jinja environment. A template is named by its path in the package."""

from base64 import b64encode
from dataclasses import dataclass
from pathlib import Path

import jinja2
from markupsafe import Markup

from hunklab.text import shorten
from hunklab.views.listing import listing, printable, share, without_colours
from hunklab.views.palette import colour, ink_on


def _visible(value: object) -> object:
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parents[1]),
    autoescape=True,
    finalize=_visible,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.globals.update(share=share)
_TEMPLATES.filters.update({one.__name__: one for one in (colour, ink_on, listing, shorten, without_colours)})
_TEMPLATES.filters.update(thousands="{:,}".format, base64=lambda data: b64encode(data).decode())


@dataclass(frozen=True, repr=False)
class View:
    """HTML with no script, which a notebook displays in the colours of its theme."""

    markup: str = ""

    def _repr_html_(self) -> str:
        return render("views/parts.html", "frame", body=Markup(self.markup)) if self.markup else ""

    def __repr__(self) -> str:
        return "<a view>"


def render(template: str, macro: str, /, **values: object) -> str:
    return str(getattr(_TEMPLATES.get_template(template).module, macro)(**values))


def view(template: str, macro: str, /, **values: object) -> str:
    """A macro's HTML with its style, for a `_repr_html_` or a widget."""
    return View(render(template, macro, **values))._repr_html_()
