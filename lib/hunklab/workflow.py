"""A study from end to end: its sweep, and then its report."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hunklab.errors import HunklabError
from hunklab.paths import SIDE_BY_SIDE, SUMMARY, study_file
from hunklab.records.store import Store

if TYPE_CHECKING:
    from hunklab.conditions.base import Condition
    from hunklab.sweep.params import ParamsSource
    from hunklab.sweep.run import Run


def run(
    params: "ParamsSource",
    output: str | os.PathLike[str] | None = None,
    repos: str | os.PathLike[str] | None = None,
    *,
    report: bool = True,
    conditions: Sequence["Condition"] = (),
    scheduler: str | None = None,
    yes: bool = False,
) -> "Run":
    """Do what is left of a study. A cell that fails does not stop the others: see `Run.problems`.

    `yes` also pays for the calls that an upgrade of hunklab has changed.
    """
    from hunklab.sweep.run import sweep

    result = sweep(params, output, repos, conditions=conditions, scheduler=scheduler, yes=yes)
    if report:
        template = study_file(result.params_folder, "notebooks/report.ipynb")
        print(write_report([result.output], template=template))
    return result


def write_report(
    outputs: Sequence[str | os.PathLike[str]],
    into: Path | None = None,
    template: Path | None = None,
    evidence_mb: float | None = None,
    **focus: Any,
) -> str:
    """Write figures, tables, numbers and the HTML page. Returns a summary with their paths.

    `focus` is as for `Report`, and `evidence_mb` as for its `write`.
    """
    from hunklab.files import read_text
    from hunklab.sweep.notebooks import Kernels
    from hunklab.views.notebook import write_html

    studies = list(dict.fromkeys(Store.existing(output).output for output in outputs))
    into = (into or (studies[0] if len(studies) == 1 else studies[0] / SIDE_BY_SIDE)).absolute()
    template = template or study_file(studies[0].parent, "notebooks/report.ipynb")
    options = ({"focus": focus} if focus else {}) | (
        {} if evidence_mb is None else {"evidence_mb": evidence_mb}
    )
    if any(f"{name} = " not in read_text(template) for name in options):
        raise HunklabError(
            f"{template} is from an earlier hunklab, and would ignore these options. "
            f"{'Put them in the params, or delete' if focus else 'Delete'} it to use today's notebook."
        )
    executed, page = into / "notebooks" / "report.ipynb", into / "report.html"
    # The kernel has the study open, so it writes the summary too, unless an edited notebook writes nothing.
    (summary := into / SUMMARY).unlink(missing_ok=True)
    parameters: dict[str, Any] = {"studies": [str(study) for study in studies], "into": str(into)}
    Kernels().execute(template, executed, parameters | options)
    write_html(executed, page)
    said = summary.read_text(encoding="utf-8") + "\n" if summary.exists() else ""
    figures = (path for path in sorted((into / "figures").glob("*.pdf")) if not path.stem.endswith("-column"))
    written = [*figures, into / "tables", into / "numbers.tex", page]
    return "\n".join([f"{said}Wrote:", *(f"  {path}" for path in written)])
