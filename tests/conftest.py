import os
import subprocess
import sys
from pathlib import Path

import pytest
from containers import engine, podman, registry  # noqa: F401

from hunklab import Snapshot

SHARED = Path(__file__).parents[2] / "shared"


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Tests never touch the user's cache. Parallel workers share one, as parallel runs do."""
    root = tmp_path_factory.getbasetemp()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(
            "HUNKLAB_CACHE", str((root.parent if "PYTEST_XDIST_WORKER" in os.environ else root) / "cache")
        )
        # Nor the user's containers, nor a registry. Tests of containers bring an engine of their own.
        patch.setenv("HUNKLAB_SANDBOX", "bubblewrap")
        patch.setenv("HUNKLAB_PULL", "never")
        patch.setenv("DOCKER_HOST", f"unix://{root}/none")
        yield


@pytest.fixture
def shared_data():
    if not (SHARED / "data").is_dir():
        pytest.skip("the public data is absent")
    return SHARED / "data"


@pytest.fixture
def make_snapshot(tmp_path_factory):
    """Commit {path: text or bytes} to a new repository."""

    def make(files):
        repo = tmp_path_factory.mktemp("repo")
        for name, content in files.items():
            (repo / name).parent.mkdir(parents=True, exist_ok=True)
            data = content if isinstance(content, bytes) else content.encode("utf-8", "surrogateescape")
            (repo / name).write_bytes(data)
        git = [
            "git",
            "-C",
            repo,
            "-c",
            "user.name=t",
            "-c",
            "user.email=t@example.org",
            "-c",
            "core.autocrlf=false",
        ]
        for command in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "base", "--allow-empty"]):
            subprocess.run(git + command, check=True)
        return Snapshot(repo, "HEAD")

    return make


@pytest.fixture
def sandbox():
    """In CI on Linux a missing sandbox is a failure, since a skip would pass with the grading untested."""
    from hunklab.grading import unavailable

    if why := unavailable():
        (pytest.fail if os.environ.get("CI") and sys.platform == "linux" else pytest.skip)(why)
