"""A SWE-bench task's environment in three layers: conda packages, pip packages, the installed project.

The first two are shared by all tasks that ask for the same packages.
"""

import platform
import re
import shlex
import tomllib
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from hunklab import cache, conda, sandbox
from hunklab.grading import trees
from hunklab.grading.environment import PREFIX, TESTBED, VARIABLES, BuildFailed, Environment
from hunklab.grading.layers import Layered, uv_install
from hunklab.grading.specs import DOWNLOADS, Spec, spec_of
from hunklab.keys import content_key
from hunklab.paths import cache_dir
from hunklab.records.task import Task
from hunklab.sandbox import Bind, Execution, Layers, Limits, Mount
from hunklab.tasks.snapshot import Snapshot

# Raise this when a change here makes a different environment of the same spec.
BUILD_FORMAT = 1
BUILD_TOOLS = f"{PREFIX}/build-tools"
NATIVE = f"{PREFIX}/native"  # a prefix of its own, since the Python's packages may need other releases
BUILD_LIMITS = Limits(wall_s=7200, output_mb=256)
MOST_SETUP_REQUIREMENTS = 8
# Unoptimized code builds several times sooner. GCC 14 made errors of what old sources rely on.
C_FLAGS = "-O0 -g0 -w -Wno-error=implicit-function-declaration -Wno-error=incompatible-pointer-types"
_MISSING = re.compile(
    r"(?:No matching distribution found for |distribution for Requirement.parse\('|`pip install )"
    r"(\w[^\s'`]*)"
)
_COMPILE = f"python -W ignore -m compileall -qq -x '/tests?/|/pip/' {PREFIX}/lib/python3.*/site-packages"
_DEPENDENCIES = """
import sys
from pip._vendor import pkg_resources
project = pkg_resources.get_distribution(sys.argv[1])
print("needs", project.project_name + "==" + project.version)
for requirement in project.requires([name for name in sys.argv[2:] if name in project.extras]):
    print("needs", str(requirement).split(";")[0])
"""


def build(task: Task, snapshot: Snapshot) -> Environment:
    spec = spec_of(task, snapshot)
    conda_key = content_key(BUILD_FORMAT, platform.machine(), spec.before, spec.conda, *spec.native)
    pip_key = content_key(conda_key, spec.pip)
    key = content_key(pip_key, snapshot.commit, task.version, spec.pre_install, spec.install)
    layers = [cache.built("environments", conda_key, lambda folder: _conda_layer(spec, folder))]
    if spec.pip:
        layers += [cache.built("environments", pip_key, lambda to: _pip_layer(spec, layers, to)) / "prefix"]
    install = _install_script(task, spec)

    def project_layer(folder: Path) -> None:
        with cache.slot("build"):
            _Project(task, snapshot, spec, layers, folder).build(install)

    folder = cache.built("builds", key, project_layer)
    return Layered(
        sandbox=sandbox.local(),
        key=key,
        prefix=(*layers, folder / "prefix"),
        tree=folder / "tree",
        test_command=spec.test_command,
        exports=(*spec.exports, *([f"export PATH=$PATH:{NATIVE}/bin"] if spec.native else [])),
        install=install,
        editable=" -e " in spec.install or not spec.install,
    )


def _conda_layer(spec: Spec, folder: Path) -> None:
    with cache.slot("build"):
        mounts = [Bind(folder, PREFIX, writable=True)]
        if lacking := _install_from_conda(list(spec.conda), spec.before, folder):
            _install("\n".join(lacking), mounts, spec.before)
        if spec.native:
            conda.install(spec.native, folder / "native", seen_at=NATIVE)
        # Every build runs these, and would compile them each time.
        warm = "python -m pip install --no-index pip; python -c 'import setuptools.command.develop'"
        sandbox.local().run(warm, mounts, VARIABLES)


def _install_from_conda(wanted: list[str], before: str, folder: Path) -> list[str]:
    """The specs assume Anaconda's channel too. Gives the pinned releases that conda-forge lacks, for pip.

    An unpinned package that it lacks, or lacked on that day, is left out, so that one package does not bring
    today's releases of all the others. The controls show whether the tests needed it.
    """
    try:
        conda.install(wanted, folder, before=datetime.fromisoformat(f"{before}T00:00Z"), seen_at=PREFIX)
    except conda.Unsolvable as error:
        named = re.findall(r"No candidates were found for ([\w.-]+) (?:==|\*)", str(error))
        named += re.findall(
            r"(?:^[├└]─|because of:) ([\w.-]+) (?:==\S+|\*) cannot be installed", str(error), re.M
        )
        if lacking := [item for item in wanted if item.partition("==")[0] in named]:
            rest = [item for item in wanted if item not in lacking]
            return [item for item in lacking if "==" in item] + _install_from_conda(rest, before, folder)
        conda.install(wanted, folder, seen_at=PREFIX)
    return []


def _pip_layer(spec: Spec, layers: list[Path], folder: Path) -> None:
    with cache.slot("build"):
        mounts = [Layers(layers, PREFIX, folder / "prefix")]
        for requirements in spec.pip:
            _install(requirements, mounts, spec.before)
        # As pip does. Tests that make errors of warnings fail on those that compiling gives.
        sandbox.local().run(_COMPILE, mounts, VARIABLES, limits=BUILD_LIMITS)


def _install(requirements: str, mounts: Sequence[Mount], before: str, *options: str) -> None:
    done = uv_install(["--exclude-newer", before, *options], mounts, requirements)
    if done.exit_code:
        # pip takes what uv refuses: the oldest Pythons, and old packages with faulty metadata.
        script = f"cd /tmp; cat > wanted.txt; python -m pip install {shlex.join(options)} -r wanted.txt"
        again = sandbox.local().run(script, mounts, VARIABLES, stdin=requirements.encode(), network=True)
        if again.exit_code:
            both = Execution(again.exit_code, done.output[-2500:] + again.output[-3500:], limit=again.limit)
            raise BuildFailed("Installing the task's packages", both)


def _install_script(task: Task, spec: Spec) -> str:
    """The official command, set to use only what is installed, so that a patched project can run it."""
    variables = {
        "PIP_NO_INDEX": "1",
        "PIP_NO_DEPS": "1",
        "PIP_NO_BUILD_ISOLATION": "0",  # pip reads this one backwards
        "PYTHONPATH": BUILD_TOOLS,
        "CFLAGS": f"{C_FLAGS} -I{PREFIX}/include",
        "CXXFLAGS": f"-O0 -g0 -w -I{PREFIX}/include",
        "PKG_CONFIG_PATH": f"{PREFIX}/lib/pkgconfig",
        # The tree has no tags from which to work a version out.
        "SETUPTOOLS_SCM_PRETEND_VERSION": f"{task.version.lstrip('v')}.0",
    }
    if spec.native:
        variables["PKG_CONFIG_PATH"] = f"{NATIVE}/lib/pkgconfig"
        variables["CPPFLAGS"] = f"-I{NATIVE}/include"
        variables["LDFLAGS"] = f"-fno-lto -L{NATIVE}/lib -Wl,-rpath,{NATIVE}/lib"
        # Python's own linker command would put its prefix, with other releases, before these.
        variables |= {"LDSHARED": "gcc -shared", "LDCXXSHARED": "g++ -shared"}
    exported = " ".join(f"{name}={shlex.quote(value)}" for name, value in variables.items())
    return f'(export {exported} PATH="$PATH:{BUILD_TOOLS}/bin"; {spec.install or "true"})'


class _Project:
    def __init__(self, task: Task, snapshot: Snapshot, spec: Spec, layers: list[Path], folder: Path) -> None:
        self.task, self.snapshot, self.spec, self.tree = task, snapshot, spec, folder / "tree"
        self.prefix = [Layers(layers, PREFIX, folder / "prefix")]
        # A spec that downloads sources itself belongs to a project whose build does.
        self.network = any(map(DOWNLOADS.search, spec.pre_install))

    def build(self, install: str) -> None:
        trees.checkout(self.snapshot, self.tree)
        # A build would try to fetch the submodules, and take their absence better than that failure.
        (self.tree / ".gitmodules").unlink(missing_ok=True)
        done = self._run("set -e\n" + "\n".join(self.spec.pre_install))
        if done.exit_code:
            raise BuildFailed("The spec's pre_install commands", done)
        if tools := self._build_requirements():
            _install("\n".join(tools), self.prefix, self.spec.before, "--target", BUILD_TOOLS)
        done = self._install_project(install)
        if ".gitmodules" in self.snapshot:
            (self.tree / ".gitmodules").write_bytes(self.snapshot.read_bytes(".gitmodules"))
        if installed := re.findall(r"Successfully installed (\S+?)(?:-\d\S*)?$", done.output, re.M):
            self._install_dependencies(installed[-1])

    def _run(self, script: str, *mounts: Mount) -> Execution:
        return sandbox.local().run(
            f"cd {TESTBED}\n{script}",
            [*self.prefix, Bind(self.tree, TESTBED, writable=True), *mounts],
            VARIABLES,
            limits=BUILD_LIMITS,
            network=self.network,
        )

    def _build_requirements(self) -> list[str]:
        path = self.tree / "pyproject.toml"
        if "--no-build-isolation" in self.spec.install or path.is_symlink() or not path.exists():
            return []
        try:
            return list(tomllib.loads(path.read_text("utf-8")).get("build-system", {}).get("requires", []))
        except ValueError:
            return []  # pip will say what is wrong with the file

    def _install_project(self, install: str) -> Execution:
        mounts: list[Mount] = []
        if any(path.endswith((".pyx", ".c", ".cpp")) for path in self.snapshot.entries):
            # Neighbouring commits share most compiled sources, and every build sees the same paths.
            mounts += [Bind(conda.ensure_prefix(["ccache"]), "/opt/ccache")]
            mounts += [Bind(cache_dir("downloads", "ccache"), "/opt/objects", writable=True)]
            links = "for c in cc c++ gcc g++; do ln -s /opt/ccache/bin/ccache /tmp/compilers/$c; done"
            settings = "CCACHE_DIR=/opt/objects CCACHE_SLOPPINESS=include_file_mtime,include_file_ctime"
            install = f"mkdir /tmp/compilers; {links}\nexport {settings} PATH=/tmp/compilers:$PATH\n{install}"
        added: list[str] = []
        while (done := self._run(install, *mounts)).exit_code:
            # setup.py names what else it needs only by failing to download it. It gets that of its day.
            missing = _MISSING.search(done.output)
            if not missing or missing[0] in added or len(added) == MOST_SETUP_REQUIREMENTS:
                raise BuildFailed(f"`{self.spec.install}`", done)
            added.append(missing[0])
            day = self.task.created_at[:10] or self.spec.before
            _install(missing[1], self.prefix, day, "--no-deps", "--target", BUILD_TOOLS)
        if any(re.search(r"setuptools[-_]scm", name) for name in added):
            # In a git checkout, as officially, such a project may depend on it to find its version.
            _install("setuptools_scm", self.prefix, self.spec.before)
        return done

    def _install_dependencies(self, project: str) -> None:
        extras = re.findall(r"[\w-]+", "".join(re.findall(r"\.\[(.*?)\]", self.spec.install)))
        done = self._run("cd /; " + shlex.join(["python", "-c", _DEPENDENCIES, project, *extras]))
        if done.exit_code:
            raise BuildFailed(f"Listing the dependencies of {project}", done)
        # The project is among them, so that no plugin's needs replace it with a release.
        needs = re.findall(r"^needs (.*)", done.output, re.M)
        if len(needs) > 1:
            _install("\n".join(needs), [*self.prefix, Bind(self.tree, TESTBED)], self.spec.before)
