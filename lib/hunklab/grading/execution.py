"""Commands on a patched, throwaway copy of an environment."""

import re
import uuid
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from hunklab import cache
from hunklab.errors import HunklabError
from hunklab.grading import faults, guards, trees
from hunklab.grading.environment import Environment
from hunklab.sandbox import Execution, Limits
from hunklab.tasks.git import Changes
from hunklab.tasks.snapshot import Snapshot

_DOWNLOAD = re.compile(r"No matching distribution found for (\S+)")


def execute(
    environment: Environment,
    snapshot: Snapshot,
    changes: Changes,
    then: Changes,
    lines: Sequence[str],
    limits: Limits,
    bytecode: Path | None = None,
    keep: Path | None = None,
) -> tuple[str, Execution, bool]:
    """Patch, install again if need be, lay `then` over that, and run `lines`.

    Gives the output before the lines, the execution with the output of the lines alone, and whether
    the machine may have disturbed it.
    """
    mark = uuid.uuid4().hex
    (patch, overlay_files), data = trees.delivery(environment.over_set_up(snapshot, changes), then)
    reinstall = (
        environment.scripted or guards.needs_install(changes) or (changes and not environment.editable)
    )
    # As in the official script, the tests run even if the installation fails.
    install = [f"{environment.install} </dev/null"] if reinstall and environment.install else []
    script = environment.script(
        f"{patch} || exit",
        *install,
        f"{overlay_files} || exit",
        "exec </dev/null",
        f"echo {mark}",
        *lines,
    )
    with cache.slot("grade"):
        done = environment.run(script, limits, data, bytecode, keep)
    before, started, output = done.output.partition(f"{mark}\n")
    compiled = any(guards.COMPILED.search(path) for path in changes if path != "MANIFEST.in")
    if environment.scripted and compiled and (lack := _DOWNLOAD.search(before)):
        raise HunklabError(f"the patch must be compiled, for which the image would download {lack[1]}")
    code = done.exit_code if started else done.exit_code or 1
    signs = not started or code in faults.KILLED or done.starved
    disturbed = done.limit == "time" if done.limit else signs or faults.reported(done.output)
    return before, replace(done, exit_code=code, output=output), disturbed
