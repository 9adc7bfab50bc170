"""A prediction's patch, applied as the official harness would: by git, and failing that by GNU patch."""

import re
import shutil
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from hunklab import sandbox
from hunklab.conda import ensure_prefix
from hunklab.errors import HunklabError
from hunklab.grading import faults, trees
from hunklab.grading.controls import working_suite
from hunklab.grading.trees import DoesNotApply
from hunklab.records.task import Task
from hunklab.sandbox import SYSTEM_PATH, Bind, Execution, Limits, Sandbox
from hunklab.tasks.git import Changes
from hunklab.tasks.snapshot import Snapshot, diff, file_of

LIMITS = Limits(wall_s=600, cpu_s=60, memory_mb=2048, output_mb=512)
_HEADER = re.compile(r"^[ \tX]*(?:---|\+\+\+|\*\*\*|Index:|diff |(?:rename|copy) from) .*", re.M)
# What git writes for a binary file without --binary. It holds no content, and GNU patch passes over it.
_STUB = re.compile(r"^diff --git .*\n(?:(?!diff --git |--- )[a-z].*\n)*Binary files .* differ$\n?", re.M)


class _NeedsSandbox(HunklabError):
    pass


def take_patch(snapshot: Snapshot, patch: str, task: Task | None = None) -> str:
    """The patch as the official harness would apply it: unchanged, if it applies as it is.

    Raises DoesNotApply. With no bubblewrap, GNU patch runs in the `task`'s container; with neither, the
    patch is left for `grade`.
    """
    try:
        trees.apply(snapshot, patch)
    except DoesNotApply as refusal:
        box = None
        with suppress(HunklabError):
            if task and sandbox.no_bubblewrap():
                box = working_suite(task, snapshot).environment.sandbox
        with suppress(_NeedsSandbox):
            return diff(snapshot, _by_fallbacks(snapshot, patch, refusal, box))
    return patch


def changes_of(snapshot: Snapshot, patch: str, box: Sandbox | None = None) -> Changes:
    try:
        return trees.apply(snapshot, patch)
    except DoesNotApply as refusal:
        return _by_fallbacks(snapshot, patch, refusal, box)


def _by_fallbacks(
    snapshot: Snapshot, patch: str, refusal: DoesNotApply, box: Sandbox | None = None
) -> Changes:
    """The harness also tries `git apply --reject`, which succeeds only where plain `git apply` does."""
    with suppress(DoesNotApply):
        return trees.apply(snapshot, _STUB.sub("", patch), merge_with=snapshot.objects_folder)
    if not box and (reason := sandbox.no_bubblewrap()):
        raise _NeedsSandbox(reason)
    applied, changes = _by_gnu_patch(snapshot, patch, box or sandbox.local())
    if not applied:
        # The harness's last resort: patch complained, but the files are now as the patch wants them.
        try:
            trees.apply(trees.ChangedTree(snapshot, changes), patch, reverse=True)
        except DoesNotApply:
            raise refusal from None
    return changes


def _by_gnu_patch(snapshot: Snapshot, patch: str, box: Sandbox) -> tuple[bool, Changes]:
    """It sees only the files that the patch names, and writes them in a sandbox."""
    headers = "\n".join(_HEADER.findall(patch))
    words = set(re.findall(r"(?=/([^\s\"]+))", re.sub(r"(?<=/)\.?/", "", headers)))
    named = [path for path in snapshot.entries if path in words or (" " in path and path in headers)]
    before = {path: file_of(snapshot, path) for path in named}
    (deliver,), data = trees.delivery(before)
    script = f"mkdir /tmp/files && cd /tmp/files && {deliver} && cat >/tmp/patch || exit 99\n"
    script += "patch --batch --forward --fuzz=5 -p1 --no-backup-if-mismatch --reject-file=- -i /tmp/patch\n"
    script += f"code=$?; echo; find . -name .git -prune -o ! -type d -print0 | {trees.PACK} -w0; exit $code"
    run: Callable[..., Execution] = box.run
    if box is sandbox.local() and not shutil.which("patch", path=SYSTEM_PATH):
        run = partial(sandbox.local().run, mounts=[Bind(ensure_prefix(["patch"]), "/opt/patch")])
    data += patch.encode("utf-8", "surrogateescape")
    done = run(f"PATH=$PATH:/opt/patch/bin; {script}", limits=LIMITS, stdin=data)
    said, _, packed = done.output.rpartition("\n")
    if done.limit:
        return False, {}
    if done.exit_code in (99, 126, 127) or faults.reported(said):
        raise HunklabError(f"Cannot run GNU patch: {said[-500:].strip()}")
    after = dict.fromkeys(before) | trees.unpacked(Execution(0, packed))
    return not done.exit_code, trees.changed(before, after)
