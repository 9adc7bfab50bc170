"""Commands on a patched, throwaway copy of an environment."""

import uuid
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from hunklab import cache
from hunklab.grading import faults, guards, trees
from hunklab.grading.environment import PREFIX, TESTBED, Environment
from hunklab.sandbox import HOME, Bind, Execution, Layers, Limits
from hunklab.tasks.git import Changes
from hunklab.tasks.snapshot import Snapshot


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
    reinstall = guards.needs_install(changes) or (changes and not environment.editable)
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
    mounts = list(environment.mounts)
    for name, at, layers in (
        ("prefix", PREFIX, environment.prefix),
        ("tree", TESTBED, [environment.tree]),
    ):
        mounts += [Layers([*layers, *([bytecode / name] if bytecode else [])], at, keep and keep / name)]
    if keep:
        (keep / "home").mkdir()
        mounts += [Bind(keep / "home", HOME, writable=True)]
    elif bytecode and any(bytecode.glob("home/*")):
        mounts += [Layers([bytecode / "home"], HOME)]
    with cache.slot("grade"):
        kills = faults.memory_kills()
        done = environment.sandbox.run(script, mounts, environment.variables, limits=limits, stdin=data)
    before, started, output = done.output.partition(f"{mark}\n")
    code = done.exit_code if started else done.exit_code or 1
    signs = not started or code in faults.KILLED or faults.memory_kills() > kills
    disturbed = done.limit == "time" if done.limit else signs or faults.reported(done.output)
    return before, replace(done, exit_code=code, output=output), disturbed
