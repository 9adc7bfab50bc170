"""A SWE-bench row of any language, in its own image and by its own eval_script."""

import re
import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, NamedTuple

from hunklab.errors import HunklabError
from hunklab.grading import harness
from hunklab.grading.environment import TESTBED, Environment
from hunklab.grading.families.swebench import SweBench
from hunklab.grading.images import Contents, InImage, contents_of
from hunklab.grading.instrumentation import Place
from hunklab.keys import content_key
from hunklab.sandbox import Container, Engine

_START, _END = ": '>>>>> Start Test Output'", ": '>>>>> End Test Output'"
_PARTS = re.compile(rf"(.*)^{_START}\n(.*?)\n{_END}$", re.M | re.S)
# The shell's options, which are set where they matter, and what only prints the repository's state.
_IDLE = re.compile(r"^(#!.*|set -uxo pipefail|git (status|show|-c core\.fileMode=false diff \w+))\n", re.M)
# With no network these would wait for nothing.
_OFFLINE = {"PIP_RETRIES": "0", "PIP_DISABLE_PIP_VERSION_CHECK": "1", "CARGO_NET_OFFLINE": "true"}
# An image's clone may hold later commits. The script needs the files of two, and a build may ask for the
# last tag, so what stays is those files, and the commits and tags up to HEAD.
_ONLY_THE_PAST = """
git config --global --add safe.directory "$PWD"
head=$(git rev-parse HEAD)
tags=$(git for-each-ref --merged HEAD --format='%(objectname) %(refname)' refs/tags)
mkdir -p .git/past/pack
{ git rev-list HEAD; git rev-list --objects --no-walk HEAD "$base"; cut -d' ' -f1 <<<"$tags"; } |
    grep . | git pack-objects -q --window=0 --compression=1 .git/past/pack/pack >/dev/null
cd .git
rm -rf objects refs logs packed-refs worktrees ./*_HEAD
mv past objects; mkdir refs; echo "$head" >HEAD
if [[ $tags ]]; then echo "$tags" >packed-refs; fi
cd ..
"""


class Script(NamedTuple):
    activation: str  # of the environment: all that comes before git is used
    set_up: str  # all that comes before the tests: the activation, the test patch and the build
    tests: str


def parts_of(eval_script: str) -> Script:
    """What follows the tests only restores files, which a throwaway container can do without."""
    if not (parts := _PARTS.match(eval_script)):
        raise HunklabError(f"The row's eval_script has no tests between {_START[2:]} and {_END[2:]}.")
    commands, heredoc, rest = parts[1].partition("<<")
    commands = _IDLE.sub("", commands)
    return Script(re.split(r"^git ", commands, flags=re.M)[0], commands + heredoc + rest, parts[2])


@dataclass(frozen=True)
class OfficialImage(SweBench):
    engine: Engine

    keeps_bytecode: ClassVar[bool] = False

    @cached_property
    def _container(self) -> Container:
        return Container(self.engine, self.engine.image(self.task.image))

    @cached_property
    def _contents(self) -> Contents:
        return contents_of(self._container, parts_of(self.task.eval_script).activation, self.snapshot.commit)

    def recipe(self) -> object:
        return [harness.RULES, parts_of(self.task.eval_script).tests, self._container.name]

    def environment(self) -> Environment:
        script = parts_of(self.task.eval_script)
        return InImage(
            sandbox=self._container,
            key=content_key(self._container.name),
            snapshot=self.snapshot,
            contents=self._contents,
            sites=shlex.join(self._contents.sites),
            preparation=(f"cd {TESTBED}; base={self.snapshot.commit}{_ONLY_THE_PAST}", b""),
            activation=script.activation,
            variables=_OFFLINE,
            install=f"{{ :\n{script.set_up}}}",
            scripted=True,
            # Some parsers read the names of the tests from the shell's trace.
            test_command=f"set -ux\n{script.tests}",
        )

    def scopes(self) -> Sequence[Callable[[Place], bool]]:
        return super().scopes() if self._contents.sites else []
