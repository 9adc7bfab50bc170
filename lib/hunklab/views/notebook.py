"""An executed notebook as a page that needs no server and no network."""

import re
from base64 import b64encode
from collections.abc import Iterator
from hashlib import sha256
from pathlib import Path
from typing import Any

import mistune
import nbformat
from markupsafe import Markup, escape

from hunklab.views.listing import without_colours
from hunklab.views.templates import render

_HEADING = re.compile("<h2>(.*?)</h2>")


def write_html(executed_notebook: Path, html_path: Path) -> None:
    """The notebook's prose and outputs, without its code."""
    opening, *sections = map(_section, _split(nbformat.read(executed_notebook, as_version=4).cells))
    title = re.search(r"<h1[^>]*>([^<]*)", opening + "".join(sections))
    script = Path(__file__).with_name("page.js").read_text(encoding="utf-8")
    page = render(
        "views/page.html",
        "report",
        title=Markup(title[1]) if title else "hunklab report",
        opening=Markup(opening),
        sections=[
            (Markup(heading[1]).striptags(), Markup(section))
            for section in sections
            if (heading := _HEADING.search(section))
        ],
        script=Markup(script),
        digest=b64encode(sha256(script.encode()).digest()).decode(),
    )
    html_path.write_text(page, encoding="utf-8")


def _split(cells: list[Any]) -> Iterator[list[Any]]:
    """What comes before the first heading, and then the cells of each."""
    section: list[Any] = []
    for cell in cells:
        if cell.cell_type == "markdown" and cell.source.startswith("## "):
            yield section
            section = []
        section.append(cell)
    yield section


def _section(cells: list[Any]) -> str:
    """Empty where it has a heading and code, and the code showed nothing: it does not apply to this study."""
    parts = [_prose(cell) if cell.cell_type == "markdown" else _outputs(cell) for cell in cells]
    shown = [part for cell, part in zip(cells, parts, strict=True) if cell.cell_type == "code"]
    return "" if shown and not any(shown) and _HEADING.match(parts[0]) else "".join(parts)


def _prose(cell: Any) -> str:
    text = cell.source
    for name, pictures in cell.get("attachments", {}).items():
        for kind, data in pictures.items():
            text = text.replace(f"attachment:{name}", f"data:{kind};base64,{data}")
    return str(mistune.html(text))


def _outputs(cell: Any) -> str:
    found = (
        _output(out.get("data") or {"text/plain": out.get("text", "")}) for out in cell.get("outputs", ())
    )
    return "".join(f'<div class="output">{html}</div>\n' for html in found if html)


def _output(data: dict[str, str]) -> str:
    for kind in ("text/html", "image/svg+xml"):
        if kind in data:
            return data[kind]
    for kind in ("image/png", "image/jpeg"):
        if kind in data:
            return f'<img alt="" src="data:{kind};base64,{data[kind]}">'
    if "text/markdown" in data:
        return str(mistune.html(data["text/markdown"]))
    return f"<pre>{escape(without_colours(data.get('text/plain', '')))}</pre>"
