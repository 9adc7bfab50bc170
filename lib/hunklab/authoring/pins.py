"""Which releases of some packages a commit was written against."""

import os
import re
import shlex
import subprocess
import sys
from collections.abc import Sequence
from datetime import UTC, datetime

from hunklab import cache, sandbox
from hunklab.authoring.commit import Commit
from hunklab.errors import HunklabError
from hunklab.grading.environment import PREFIX
from hunklab.grading.families import family_of
from hunklab.grading.families.folder_image import PYTHON_IMAGE
from hunklab.grading.layers import Layered, uv_install
from hunklab.paths import cache_dir
from hunklab.records.task import Task
from hunklab.sandbox import Container, Engine, Execution, Layers

# Python 3.11 came out late in 2022, and packages from before a release often fail on it.
EARLIEST = datetime(2012 + sys.version_info.minor, 1, 1, tzinfo=UTC)


def pinned(wanted: Sequence[str], commit: Commit, project: str) -> list[str]:
    """These packages and all that they bring, each with its version."""
    until = max(commit.date, EARLIEST)
    options = ["--dry-run", "--no-config", "--color", "never", "--exclude-newer", until.isoformat()]
    # A plugin may bring the project itself, and an agent could read the fix in a later release.
    options += ["--exclude-newer-package", f"{project}={commit.begun.isoformat()}"]
    done = _uv_install(options, "\n".join(wanted), commit)
    if done.exit_code:
        raise HunklabError(
            f"Cannot find the packages as they were on {until:%Y-%m-%d}.\n{done.output[-3000:].strip()}\n"
            "List them yourself with --requirements FILE, or give an --image."
        )
    return re.findall(r"^ \+ (\S+==\S+)", done.output, re.M)


def _uv_install(options: list[str], wanted: str, commit: Commit) -> Execution:
    """A package with no wheel runs code to say what it needs, so with no sandbox only wheels count."""
    if not sandbox.no_bubblewrap():
        bare = Task("bare", "", commit.base.commit, "", test_command="true")
        python = family_of(bare, commit.base).environment()
        assert isinstance(python, Layered)
        return uv_install(options, [*python.mounts, Layers(python.prefix, PREFIX)], wanted)
    index = {"UV_DEFAULT_INDEX": url} if (url := os.environ.get("PIP_INDEX_URL")) else {}
    if isinstance(engine := sandbox.engine(), Engine):
        script = "cat >/tmp/wanted; python3 -m pip install -q uv && python3 -m uv pip install "
        script += shlex.join([*options, "--target", "/tmp/empty", "-r", "/tmp/wanted"])
        with Container(engine, engine.image(PYTHON_IMAGE)).session(network=True) as session:
            return session.run(script, variables=index, stdin=wanted.encode())
    from uv import find_uv_bin

    command = [find_uv_bin(), "pip", "install", *options, "-r", "-", "--no-build", "--python", sys.executable]
    command += ["--python-platform", "linux", "--cache-dir", str(cache_dir("downloads", "uv"))]
    with cache.scratch() as empty:
        done = subprocess.run(
            [*command, "--target", empty],
            input=wanted,
            capture_output=True,
            text=True,
            env=os.environ | index,
        )
    return Execution(done.returncode, done.stderr)
