"""Adding a task to a folder. What the folder holds already stays as it is, comments included."""

import shutil
import tempfile
import textwrap
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from hunklab import cache
from hunklab.errors import HunklabError
from hunklab.files import read_text, read_yaml
from hunklab.tasks.folder import listing_in
from hunklab.tasks.git import Git
from hunklab.tasks.snapshot import Snapshot

_OURS = "made-by-hunklab"  # marks a repository that may be added to


def write_files(folder: Path, files: dict[str, bytes]) -> None:
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        try:
            with (folder / name).open("xb") as file:
                file.write(data)
        except FileExistsError:
            raise HunklabError(f"This disk takes {name} for another file of the task.") from None


def listing_with(folder: Path, entry: dict[str, Any]) -> str:
    """The text of the folder's listing with one more task. Refuses a task that would replace anything."""
    if folder.is_file():
        raise HunklabError(f"{folder} is a file. Give the task folder as --output.")
    file, name = listing_in(folder), entry["id"]
    text = read_text(file) if file.exists() else ""
    old = (read_yaml(file) if text else None) or {}
    tasks = old.get("tasks") or [] if isinstance(old, dict) else None
    if not isinstance(tasks, list) or not all(isinstance(task, dict) for task in tasks):
        raise HunklabError(f"{file} is not a listing of tasks.")
    if name in [task.get("id") for task in tasks] or (folder / name).exists():
        raise HunklabError(f"{folder} has {name} already. Remove it, or choose another --id.")
    store = folder / entry["repo"]
    if store.exists() and not (store / _OURS).exists():
        raise HunklabError(f"{store} is in the way of the task's repository. Choose another --output.")

    # What the top of the file gives to all tasks was not there when the controls ran.
    entry = entry | {key: None for key in map(str, old) if key != "tasks" and key not in entry}
    item = yaml.safe_dump([entry], sort_keys=False, allow_unicode=True, width=2**20, default_flow_style=False)
    lines, indent, after = text.splitlines(), 2, []
    if "tasks" not in old:
        lines.append("tasks:")
    elif tasks:
        top: Any = yaml.compose(text)
        listed = next(value for key, value in top.value if key.value == "tasks")
        end = listed.end_mark.line + bool(listed.end_mark.column)
        lines, indent, after = lines[:end], listed.start_mark.column, lines[end:]
    longer = "\n".join([*lines, textwrap.indent(item, " " * indent).rstrip(), *after, ""])
    with tempfile.NamedTemporaryFile() as trial, suppress(HunklabError):
        Path(trial.name).write_text(longer, "utf-8")
        if read_yaml(trial.name) == old | {"tasks": [*tasks, entry]}:
            return longer
    raise HunklabError(f"Cannot add to {file} as it is laid out. Write `tasks:` with a `- ` for each task.")


def add(folder: Path, entry: dict[str, Any], files: dict[str, bytes], base: Snapshot) -> None:
    """The listing is written last, so a task is either whole or not listed."""
    folder.mkdir(parents=True, exist_ok=True)
    with cache.lock(f"authoring-{folder.stat().st_ino}"):
        text, own = listing_with(folder, entry), folder / entry["id"]
        _copy_history(base, folder / entry["repo"])
        own.mkdir()
        try:
            write_files(own, files)
            part, listing = own / "tasks.part", listing_in(folder).resolve()
            part.write_text(text, "utf-8")
            if listing.exists():
                shutil.copymode(listing, part)
            part.replace(listing)
        except BaseException:
            shutil.rmtree(own)
            raise


def _copy_history(base: Snapshot, store: Path) -> None:
    """The base commit and its ancestors, which grounding reads, as far as the clone has them."""
    store.mkdir(exist_ok=True)
    (store / _OURS).touch()
    git = Git.own(store, store)
    (store / "config").write_text("[core]\n\tbare = true\n")
    have = git.text("for-each-ref", "--format=^%(objectname)")
    # Where a shallow clone's history ends, so must ours, unless an earlier task brought more of it.
    with suppress(FileNotFoundError):
        cut = set((Path(base.objects_folder).parent / "shallow").read_text().split())
        cut -= set(git.text("rev-list", "--all").split())
        if ends := cut.intersection(base.git.text("rev-list", base.commit, "--").split()):
            with (store / "shallow").open("a") as shallow:
                shallow.writelines(f"{commit}\n" for commit in sorted(ends))
    # Packed from here, since git would put its temporary files into the clone that it runs in.
    git.variables["GIT_ALTERNATE_OBJECT_DIRECTORIES"] = '"{}"'.format(
        base.objects_folder.replace("\\", "\\\\").replace('"', '\\"')
    )
    options = ("--quiet", "--revs", "--non-empty", "--delta-base-offset", "--missing=allow-any")
    git("pack-objects", *options, "objects/pack/pack", stdin=f"{base.commit}\n{have}".encode())
    del git.variables["GIT_ALTERNATE_OBJECT_DIRECTORIES"]
    git("update-ref", f"refs/heads/at-{base.commit}", base.commit)
