"""One run of a task's hidden tests on a patched, throwaway copy of its environment."""

import re
import shlex
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from hunklab.grading import guards
from hunklab.grading.environment import Environment
from hunklab.grading.execution import execute
from hunklab.grading.families import Family, Report, Run, family_of
from hunklab.grading.instrumentation import Place, add_receipts, read_receipts
from hunklab.keys import content_key
from hunklab.records.grade import LOG_CHARS
from hunklab.records.task import Task
from hunklab.sandbox import Engine, Limits
from hunklab.tasks.git import Changes
from hunklab.tasks.snapshot import Snapshot, file_of
from hunklab.text import shorten

_ERROR = re.compile(r"\b(\w{0,60}(?:Error|Exception): .{0,200})|^(?:E +)?(\w{1,60}Error)$", re.M)


@dataclass(frozen=True)
class Suite:
    task: Task
    snapshot: Snapshot
    part: tuple[Family, Changes] | None = None  # of a short run: see Family.shortened
    engine: Engine | None = field(default=None, kw_only=True)  # None is bubblewrap
    _scoped: dict[int, tuple[Changes, dict[int, Place]]] = field(default_factory=dict)

    @cached_property
    def family(self) -> Family:
        return self.part[0] if self.part else family_of(self.task, self.snapshot, self.engine)

    @cached_property
    def environment(self) -> Environment:
        return self.family.environment()

    @cached_property
    def hidden(self) -> Changes:
        return self.part[1] if self.part else self.family.hidden()

    @cached_property
    def short(self) -> "Suite | None":
        part = self.family.shortened()
        return part and Suite(self.task, self.snapshot, part, engine=self.engine)

    @cached_property
    def _probe(self) -> str:
        """The same in each run, so that the tests' bytecode is too."""
        return "_" + content_key("receipts", self.task.key, self.environment.key)[:12]

    def with_receipts(self, scope: int) -> tuple[Changes, dict[int, Place]]:
        """The hidden tests with the receipts of a scope, and their places. The last scope has none."""
        if scope not in self._scoped:
            wanted = self.family.scopes()[scope:]
            self._scoped[scope] = (
                add_receipts(self.hidden, self._probe, wanted[0]) if wanted else (self.hidden, {})
            )
        return self._scoped[scope]

    def distinct_scopes(self) -> list[int]:
        places = [self.with_receipts(scope)[1] for scope in range(len(self.family.scopes()) + 1)]
        return [scope for scope, found in enumerate(places) if found not in places[:scope]]

    def screen(self, changes: Changes, gold: Sequence[str]) -> tuple[Changes, list[str]]:
        """The changes that count, and the paths of the others."""
        left_out = guards.ignored(changes, self.hidden, gold, self.snapshot, self.environment)
        # A diff taken in an official image repeats the set-up's own edits, which need no new installation.
        built = {path: file for path, file in changes.items() if guards.needs_install({path: file})}
        now = self.environment.set_up(self.snapshot, built) if built else {}
        idle = {path for path, file in now.items() if file == changes[path]}
        return {path: file for path, file in changes.items() if path not in {*left_out, *idle}}, left_out

    def run(
        self,
        changes: Changes,
        gold: Sequence[str],
        limits: Limits,
        scope: int = 0,
        *,
        bytecode: Path | None = None,
        keep: Path | None = None,
    ) -> Run:
        nonce, probe = uuid.uuid4().hex, self._probe
        tests, places = self.with_receipts(scope)
        packaging = [path for path in changes if path.split("/")[-1] in guards.PACKAGING and path not in gold]
        restored = self.environment.over_set_up(
            self.snapshot, {path: file_of(self.snapshot, path) for path in packaging}
        )
        source = shlex.quote(Path(__file__).with_name("probe.py").read_text("utf-8"))
        lines = [
            f'for to in {self.environment.sites}; do printf %s {source} > "$to/{probe}.py"; done',
            f"bash -o pipefail -c {shlex.quote(self.environment.test_command)}",
            f"code=$?; echo; echo {nonce}-receipts; LC_ALL=C sort /tmp/.{probe} 2>&1 | uniq -c; exit $code",
        ]
        before, done, disturbed = execute(
            self.environment, self.snapshot, changes, restored | tests, lines, limits, bytecode, keep
        )
        output, _, listing = done.output.partition(f"\n{nonce}-receipts\n")
        ending = f"\n[ended at the {done.limit} limit]\n" if done.limit else ""
        log = shorten(before + output + ending, LOG_CHARS)
        report = Report(False) if done.limit else self.family.judge(output, done.exit_code)
        receipts = read_receipts(listing)
        ran = report.ran or any(n in receipts.entered for n, place in places.items() if place.kind == "test")
        errors = list(dict.fromkeys(map("".join, _ERROR.findall(re.sub(r"0x[0-9a-f]+", "0x", log)))))
        return Run(report, receipts, log, done.exit_code, done.limit, done.cpu_s, disturbed, ran, errors)
