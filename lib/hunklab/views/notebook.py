"""An executed notebook as a page that needs no server and no network."""

import re
from base64 import b64encode
from collections.abc import Iterator
from hashlib import sha256
from pathlib import Path
from typing import Any

import nbformat
from markupsafe import Markup
from nbconvert import HTMLExporter

from hunklab.views.templates import render


def write_html(executed_notebook: Path, html_path: Path) -> None:
    """The notebook's prose and outputs, without its code. nbconvert's full pages load scripts from a CDN."""
    notebook = nbformat.read(executed_notebook, as_version=4)
    exporter = HTMLExporter(
        template_name="basic",
        exclude_input=True,
        exclude_input_prompt=True,
        exclude_output_prompt=True,
        anchor_link_text="",
    )
    first, *sections = _sections(notebook.cells)
    opening, rest = (
        exporter.from_notebook_node(nbformat.from_dict({**notebook, "cells": cells}))[0]
        for cells in (first, [cell for section in filter(_has_answer, sections) for cell in section])
    )
    title = re.search(r"<h1[^>]*>([^<]*)", opening + rest)
    script = Path(__file__).with_name("page.js").read_text(encoding="utf-8")
    page = render(
        "views/page.html",
        "report",
        title=Markup(title[1]) if title else "hunklab report",
        opening=Markup(opening),
        sections=[map(Markup, found) for found in re.findall(r'<h2[^>]* id="([^"]*)"[^>]*>([^<]*)', rest)],
        rest=Markup(rest),
        script=Markup(script),
        digest=b64encode(sha256(script.encode()).digest()).decode(),
    )
    html_path.write_text(page, encoding="utf-8")


def _sections(cells: list[Any]) -> Iterator[list[Any]]:
    """What comes before the first heading, and then the cells of each."""
    section: list[Any] = []
    for cell in cells:
        if cell.cell_type == "markdown" and cell.source.startswith("## "):
            yield section
            section = []
        section.append(cell)
    yield section


def _has_answer(section: list[Any]) -> bool:
    """A section whose code showed nothing does not apply to this study."""
    code = [cell for cell in section if cell.cell_type == "code"]
    shown = (output.get("data", {}).get("text/html", "text") for cell in code for output in cell.outputs)
    return not code or any(shown)
