"""How a SWE-bench task is set up and tested, read from the official specs."""

import os
import posixpath
import re
import shlex
from dataclasses import dataclass, replace
from pathlib import Path

import platformdirs
import pydantic
import yaml

from hunklab.errors import HunklabError
from hunklab.files import read_yaml, validate
from hunklab.grading import harness
from hunklab.records.task import Task
from hunklab.tasks.repos import open_snapshot
from hunklab.tasks.snapshot import Snapshot

# The specs leave most packages unpinned, and were validated with the releases of this time.
SPECS_DATE = "2024-07-15"
DOWNLOADS = re.compile(r"\b(wget|curl) ")
_NEEDS_ROOT = re.compile(r"\bapt(-get)? |locale-gen|/etc/")
# Of what the specs' apt-get lines bring, the programs that tests call and that conda-forge has.
_FROM_APT = {"imagemagick": "ghostscript"}
_SWITCH = r"^#? *(system_(\w+)) *= *False"
_YANKED = re.compile(r"^types-pkg_resources\b.*", re.M)
_DATA = (".json", ".png", "csv", ".txt", ".md", ".jpg", ".jpeg", ".pkl", ".yml", ".yaml", ".toml")
_TESTS = re.compile(r"^: '>>>>> Start Test Output'\n(.*?)\n: '>>>>> End Test Output'$", re.M | re.S)


class Setup(pydantic.BaseModel, frozen=True, extra="forbid"):
    """A user's changes to a repository's official set-up, for a machine on which that cannot work."""

    conda: tuple[str, ...] = ()  # further packages
    without: tuple[str, ...] = ()  # conda packages to leave out
    pre_install: tuple[str, ...] | None = None  # in place of the official commands


@dataclass(frozen=True)
class Spec:
    before: str  # no package published after this day is used
    conda: tuple[str, ...]
    pip: tuple[str, ...]  # requirements files, installed one after the other
    pre_install: tuple[str, ...]
    install: str
    exports: tuple[str, ...]
    test_command: str
    native: tuple[str, ...] = ()  # programs and C libraries, from conda-forge but apart from the Python


def spec_of(task: Task, snapshot: Snapshot) -> Spec:
    official = harness.tables()["MAP_REPO_VERSION_TO_SPECS_PY"].get(task.repo, {}).get(task.version)
    if official is None:
        raise HunklabError(
            f"swebench {harness.SPECS} has no Python environment spec for {task.repo} {task.version!r}."
        )
    setup = _setup(task)
    packages = official.get("packages", "")
    conda, pip = [], []
    if packages == "requirements.txt":
        pip.append(_requirements(*_listing(task, snapshot, "MAP_REPO_TO_REQS_PATHS")))
    elif packages == "environment.yml":
        files, path = _listing(task, snapshot, "MAP_REPO_TO_ENV_YML_PATHS")
        for item in yaml.safe_load(files.read(path))["dependencies"]:
            if isinstance(item, dict):
                pip.append("\n".join(item["pip"]))
            else:
                conda.append(re.sub(r"\[\w+\]", "", item))  # pip's extras, which conda ignores
    else:
        conda = shlex.split(packages)
    pip.append("\n".join(official.get("pip_packages", [])))
    left_out = {"python", *setup.without}
    conda = [item for item in conda if re.split(r"[^\w.-]", item)[0] not in left_out]
    pre_install, native = _without_downloads(official.get("pre_install", []), snapshot)
    if setup.pre_install is not None:
        pre_install, native = list(setup.pre_install), []
    scripted = _TESTS.search(task.eval_script)
    if not scripted and "test_cmd" not in official:
        raise HunklabError(f"Neither the row nor the official specs say how to test {task.repo}.")
    preamble = task.eval_script.partition("<<")[0].splitlines() or official.get("eval_commands", [])
    return Spec(
        before=max(SPECS_DATE, f"{int(task.created_at[:4]) + 1}-01-01" if task.created_at else ""),
        conda=tuple(
            sorted({f"python={official['python']}", "pip", "setuptools", "wheel", *conda, *setup.conda})
        ),
        pip=tuple(_YANKED.sub("types-setuptools", text) for text in pip if text),
        pre_install=tuple(line for line in pre_install if not _NEEDS_ROOT.search(line)),
        install=official.get("install", ""),
        # Few machines have the en_US locale; C.UTF-8 has the encoding, which is what the tests need.
        exports=tuple(x.replace("en_US.UTF-8", "C.UTF-8") for x in preamble if x.startswith("export ")),
        test_command=scripted[1] if scripted else " ".join([official["test_cmd"], *_test_files(task)]),
        native=tuple(native),
    )


def _without_downloads(commands: list[str], snapshot: Snapshot) -> tuple[list[str], list[str]]:
    """The commands, and the conda-forge packages that take the place of what they and the build download.

    A project that downloads a library's source may offer a `system_<library>` switch in the template of
    its configuration. It then gets that library ready built, in the release that its set-up script names.
    """
    from_apt = {word for line in commands if _NEEDS_ROOT.search(line) for word in line.split()}
    packages = [package for name, package in _FROM_APT.items() if name in from_apt]
    if not any(map(DOWNLOADS.search, commands)):
        return commands, packages
    at_root = [path for path in snapshot.entries if "/" not in path]
    scripts = "\n".join(snapshot.read(path) for path in at_root if re.fullmatch(r"setup\w*\.py", path))
    for template in (path for path in at_root if path.endswith(".cfg.template")):
        libraries = [library for _, library in re.findall(_SWITCH, snapshot.read(template), re.M)]
        for library in libraries:
            release = re.search(rf"^(?=\w*VERSION)\w*{library}\w* = .(\d[\d.]*).$", scripts, re.M | re.I)
            packages.append(f"{library}=={release[1]}" if release else library)
            commands = [line for line in commands if library not in line.lower()]
        if libraries:
            source, target = map(shlex.quote, (template, template.removesuffix(".template")))
            commands = [*commands, f"sed -E 's/{_SWITCH}/\\1 = True/' {source} > {target}"]
    return commands, packages


def _listing(task: Task, snapshot: Snapshot, table: str) -> tuple[Snapshot, str]:
    """The commit and the file that list the packages. The official harness downloads it; we have a clone."""
    commit = task.environment_setup_commit or task.base_commit
    try:
        files = Snapshot(snapshot.repo_path, commit)
    except HunklabError:
        files = open_snapshot(replace(task, base_commit=commit))
    paths = harness.tables()[table].get(task.repo, [])
    if path := next((path for path in map(posixpath.normpath, paths) if path in files), None):
        return files, path
    raise HunklabError(f"{task.repo} has none of {paths} at {commit}.")


def _requirements(files: Snapshot, path: str) -> str:
    """What the file includes, then its own lines, without the project itself."""
    lines = files.read(path).split("\n")
    named = [line.strip()[2:].strip() for line in lines if line.strip().startswith("-r")]
    others = [posixpath.normpath(posixpath.join(path, "..", name)) for name in named]
    included = [line for other in others if other in files for line in files.read(other).split("\n")]
    own = [line for line in lines if not line.strip().startswith("-r")]
    return "\n".join(line for line in included + own if not line.strip().startswith(("-e .", "#", ".[test")))


def _test_files(task: Task) -> list[str]:
    """For a row of the older schema, which has no command. Django's runner takes the names of modules."""
    paths = [p for p in re.findall(r"diff --git a/.* b/(.*)", task.test_patch) if not p.endswith(_DATA)]
    if task.repo == "django/django":
        return [path.removesuffix(".py").removeprefix("tests/").replace("/", ".") for path in paths]
    return paths


def _setup(task: Task) -> Setup:
    path = Path(os.environ.get("HUNKLAB_SETUPS") or platformdirs.user_config_path("hunklab") / "setups.yaml")
    if not path.exists() and not os.environ.get("HUNKLAB_SETUPS"):
        return Setup()
    setups = read_yaml(path) or {}
    if not isinstance(setups, dict):
        raise HunklabError(f"{path} must map owner/name, or an instance id, to a set-up.")
    name = task.instance_id if task.instance_id in setups else task.repo
    return validate(Setup, setups.get(name) or {}, f"{path}, {name}")
