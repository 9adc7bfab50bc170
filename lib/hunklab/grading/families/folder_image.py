"""A task of a folder in a container: in the image that it names, or else in Python's own."""

import os
import shlex
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from hunklab import cache
from hunklab.grading import trees
from hunklab.grading.environment import TESTBED, BuildFailed, Environment
from hunklab.grading.families.folder import Folder
from hunklab.grading.images import InImage, contents_of
from hunklab.grading.instrumentation import Place
from hunklab.keys import content_key
from hunklab.sandbox import Container, Engine
from hunklab.tasks.git import Changes
from hunklab.tasks.snapshot import MissingBlob, file_of

PYTHON_IMAGE = "python:{}.{}".format(*sys.version_info)


@dataclass(frozen=True)
class FolderImage(Folder):
    engine: Engine

    @cached_property
    def _base(self) -> Container:
        return Container(self.engine, self.engine.image(self.task.image or PYTHON_IMAGE))

    @cached_property
    def _container(self) -> Container:
        """With the task's packages, kept as a local image. An image of its own brings its test runner."""
        requirements = sorted(self.task.requirements if self.task.image else self._requirements())
        if not requirements:
            return self._base
        name = f"localhost/hunklab-packages:{content_key(self._base.image.id, requirements)}"
        with cache.lock(f"image-{name}"):
            if not self.engine.held(name):
                with cache.slot("build"), self._base.session(network=True) as session:
                    if (done := session.run(_pip_install(requirements), stdin=_certificates())).exit_code:
                        raise BuildFailed(
                            f"Installing {', '.join(requirements)} in {self._base.image.name}", done
                        )
                    session.save(name)
        return replace(self._base, image=replace(self._base.image, id=self.engine.image(name).id))

    def recipe(self) -> object:
        return [self._base.name]

    def environment(self) -> Environment:
        files: Changes = {}
        for path in self.snapshot.entries:
            with suppress(MissingBlob):
                files[path] = file_of(self.snapshot, path)
        (deliver,), data = trees.delivery(files)
        contents = contents_of(self._container)
        return InImage(
            sandbox=self._container,
            key=content_key(self._container.name),
            snapshot=self.snapshot,
            contents=contents,
            sites=shlex.join(contents.sites),
            # The image may have been built from a later commit, with the fix and its tests.
            preparation=(f"mkdir -p {TESTBED}; cd {TESTBED}; find . -mindepth 1 -delete; {deliver}", data),
            variables=self._variables(),
            test_command=self.task.test_command,
        )

    def _variables(self) -> dict[str, str]:
        """The image may keep its packages on a PYTHONPATH of its own."""
        ours = super()._variables()
        own = dict(one.partition("=")[::2] for one in self._base.image.variables).get("PYTHONPATH")
        return ours | {"PYTHONPATH": f"{ours['PYTHONPATH']}:{own}"} if own else ours

    def scopes(self) -> Sequence[Callable[[Place], bool]]:
        return super().scopes() if contents_of(self._container).sites else []


def _pip_install(requirements: list[str]) -> str:
    return f"""printf '%s\\n' {shlex.join(requirements)} >/tmp/wanted; cat >/tmp/trusted
if [[ -s /tmp/trusted ]]; then export PIP_CERT=/tmp/trusted; fi
python3 -m pip install --no-cache-dir --requirement /tmp/wanted"""


def _certificates() -> bytes:
    """Those that the host was told to trust, as behind a company's proxy."""
    path = os.environ.get("PIP_CERT") or os.environ.get("SSL_CERT_FILE")
    return Path(path).read_bytes() if path else b""
