"""The `hunklab` command: its arguments. Nothing heavy is imported until a command runs."""

import argparse
import signal
import sys
from collections.abc import Sequence
from pathlib import Path

from hunklab import __version__
from hunklab.errors import HunklabError


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="hunklab", description="Sweep models over SWE-bench, and give every lost trial one true reason."
    )
    parser.add_argument("--version", action="version", version=f"hunklab {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, words: str, *positional: str, repos: bool = False) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, help=words, description=words)
        for argument in positional:
            sub.add_argument(argument, type=Path, metavar=argument.upper())
        if repos:
            sub.add_argument(
                "--repos", type=Path, metavar="FILE", help="a YAML map from owner/name to a local clone"
            )
        return sub

    command("init", "copy notebooks/, params/ and paper/ for a new study", "dir")

    run = command("run", "run a study, or resume it, and write its report", "params", repos=True)
    run.add_argument("--output", type=Path, metavar="DIR", help="default: outputs/<the study's name>")
    run.add_argument("--no-report", action="store_true", help="stop once the records are written")
    run.add_argument("--dry-run", action="store_true", help="print the grid, its calls and its tokens")
    run.add_argument("--yes", action="store_true", help="pay for calls that an upgrade has changed")
    run.add_argument("--scheduler", metavar="ADDRESS", help="run the notebooks on this Dask scheduler")

    command("status", "show a study's progress, time left, spend and losses so far", "dir")

    why = command("why", "remove each lost trial's obstacles, and see what wins it", "dir", repos=True)
    why.add_argument("--yes", action="store_true", help="spend the calls without asking")

    def with_focus(sub: argparse.ArgumentParser) -> argparse.ArgumentParser:
        sub.add_argument("--baseline", metavar="NAME", help="a condition, a model, or MODEL|CONDITION")
        sub.add_argument(
            "--compare", nargs=2, action="append", metavar=("A", "B"), help="a planned comparison; repeatable"
        )
        sub.add_argument("--leave-out", type=Path, metavar="FILE", help="the tasks listed here, one a line")
        return sub

    report = with_focus(command("report", "write figures, tables, numbers.tex and report.html"))
    report.add_argument("dirs", type=Path, nargs="+", metavar="DIR")
    report.add_argument(
        "--output", type=Path, metavar="DIR", help="default: DIR, or side-by-side/ in the first"
    )
    report.add_argument("--evidence-mb", type=int, metavar="N", help="megabytes for the trials' own pages")

    changes = command("changes", "compare two output folders, task by task", "old", "new")
    changes.add_argument("--leave-out", type=Path, metavar="FILE", help="the tasks listed here, one a line")

    archive = with_focus(command("archive", "write an anonymised zip file that rebuilds every number"))
    archive.add_argument("dirs", type=Path, nargs="+", metavar="DIR")
    archive.add_argument("--output", type=Path, metavar="FILE", help="default: archive.zip in the first")
    archive.add_argument("--hide", action="append", metavar="WORD", help="one more word to hide; repeatable")

    paper = command("paper", "compile a study's report into a PDF", "dir")
    paper.add_argument("--source", type=Path, metavar="DIR", help="the LaTeX; default: the study's paper/")

    show = command("show", "write trials as summary.json, transcript.md and events.jsonl", "dir")
    for name in ("model", "condition", "task"):
        show.add_argument(f"--{name}", help=f"only this {name}")

    importing = command(
        "import", "audit runs made with another harness: a file or a folder", "path", repos=True
    )
    importing.add_argument("--tasks", metavar="SOURCE", help="needed only to grade and to replay")
    importing.add_argument("--output", type=Path, metavar="DIR", required=True)
    importing.add_argument("--no-grade", action="store_true", help="leave patches that have no verdict so")
    importing.add_argument("--no-report", action="store_true", help="stop once the records are written")
    importing.add_argument(
        "--replay", action="store_true", help="run lost episodes again in the sandbox, and grade their diff"
    )

    score = command("score", "judge and grade replies or predictions made elsewhere", "replies", repos=True)
    score.add_argument(
        "--tasks", metavar="SOURCE", required=True, help="demo, a Hub id, a file or a task folder"
    )
    score.add_argument("--output", type=Path, metavar="DIR", required=True)
    score.add_argument("--protocol", help="default: the one that most replies are written in")
    score.add_argument("--ids", type=Path, metavar="FILE", help="only the tasks listed here, one a line")
    score.add_argument(
        "--grade", action=argparse.BooleanOptionalAction, default=True, help="run the hidden tests"
    )
    score.add_argument("--with-strict", action="store_true", help="add a condition with repair off")

    command("rescore", "judge stored replies again, with no model call", "dir", repos=True)
    command("export", "write official SWE-bench predictions", "dir")

    verdicts = command("verdicts", "read the official harness's reports on exported predictions", "dir")
    verdicts.add_argument("reports", type=Path, nargs="+", metavar="REPORT")

    command(
        "controls", "build a study's environments and run their controls ahead of it", "params", repos=True
    )

    task = command("task", "add the bug that a commit fixed to a task folder, and run its controls", "repo")
    task.add_argument("commit", metavar="COMMIT", help="the fix, with its tests")
    task.add_argument("--output", type=Path, metavar="DIR", required=True, help="the task folder")
    task.add_argument("--issue", type=Path, metavar="FILE", help="default: the commit's message")
    task.add_argument("--id", help="default: the repository's name and the commit")
    task.add_argument("--base", metavar="COMMIT", help="the code with the bug; default: the first parent")
    task.add_argument("--tests", action="append", default=[], metavar="PATTERN", help="which files are tests")
    task.add_argument("--test-command", metavar="COMMAND", help="default: pytest on the changed tests")
    task.add_argument(
        "--with", dest="also", action="append", default=[], metavar="PACKAGE", help="one more Python package"
    )
    task.add_argument("--requirements", type=Path, metavar="FILE", help="default: those that it declares")
    task.add_argument("--image", help="a container image that has what the tests need")
    task.add_argument("--keep", action="store_true", help="add it even if it fails its controls")

    doctor = command("doctor", "say what works on this machine, and how to fix the rest")
    doctor.add_argument("params", type=Path, nargs="?", metavar="PARAMS", help="check its servers and keys")

    cache = command("cache", "show the size of the cache, or clear it")
    cache.add_argument("--clear", nargs="*", metavar="PART", help="these parts; all of it if none is named")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    from hunklab import commands

    # As on Ctrl-C, so that kernels and servers are ended before we go.
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        return getattr(commands, f"{arguments.command}_command")(arguments) or 0
    except (HunklabError, OSError) as error:  # such as a full disk, or a folder that is a file
        print(f"hunklab: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print(
            "\nhunklab: interrupted. What was finished is stored; the same command resumes.", file=sys.stderr
        )
        return 130
    finally:
        signal.signal(signal.SIGTERM, previous)
