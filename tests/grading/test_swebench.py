"""A made-up project under the name of one with an official spec: Python 3.9, pytest, an editable install."""

import json
import subprocess
from dataclasses import replace

import pytest

from hunklab import HunklabError, conda, grading
from hunklab.grading.builds import _install_from_conda
from hunklab.grading.specs import _without_downloads, spec_of
from hunklab.records.task import Task
from hunklab.tasks.git import PLAIN, File
from hunklab.tasks.snapshot import diff

SETUP = """\
from setuptools import Extension, setup

setup(name="calc", version="1", package_dir={"": "src"}, packages=["calc"], install_requires=["six"],
      ext_modules=[Extension("calc.native", ["src/native.c"])])
"""
NATIVE = """\
#include <Python.h>
static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, "native"};
PyMODINIT_FUNC PyInit_native(void) {
    PyObject *made = PyModule_Create(&module);
    PyModule_AddIntConstant(made, "FACTOR", 3);
    return made;
}
"""
CODE = "import six\nfrom calc.native import FACTOR\n\n\ndef double(n):\n    return n * FACTOR\n"
TESTS = "from calc import double\n\n\ndef test_zero():\n    assert double(0) == 0\n"
IDS = ("tests/test_calc.py::test_five", "tests/test_calc.py::test_zero")


@pytest.fixture
def row(sandbox, make_snapshot, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    # One commit in every test, so that it is built once.
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{role}_DATE", "2020-01-01T00:00:00Z")
    snapshot = make_snapshot(
        {"setup.py": SETUP, "src/native.c": NATIVE, "src/calc/__init__.py": CODE, "tests/test_calc.py": TESTS}
    )

    def patch(path, text):
        return diff(snapshot, {path: File(PLAIN, text.encode())})

    task = Task(
        instance_id="made__up-1",
        repo="pylint-dev/astroid",
        version="2.10",
        base_commit=snapshot.commit,
        problem_statement="double(5) is 15",
        patch=patch("src/calc/__init__.py", CODE.replace("* FACTOR", "* 2")),
        test_patch=patch("tests/test_calc.py", TESTS + "\n\ndef test_five():\n    assert double(5) == 10\n"),
        fail_to_pass=IDS[:1],
        pass_to_pass=IDS[1:],
    )
    return task, snapshot, patch


def test_a_row_of_the_older_schema_is_graded_by_the_official_rules(row):
    task, snapshot, patch = row
    gold = grading.grade(task, snapshot, task.patch)
    assert (gold.outcome, gold.f2p_passed, gold.p2p_failed) == ("resolved", 1, 0), gold.log
    assert "Successfully installed" not in gold.log
    broken = grading.grade(task, snapshot, patch("src/calc/__init__.py", CODE.replace("n * FACTOR", "10")))
    assert (broken.outcome, broken.f2p_passed, broken.p2p_failures) == ("unresolved", 1, IDS[1:])


def test_a_patch_to_compiled_code_is_built(row):
    task, snapshot, patch = row
    grade = grading.grade(task, snapshot, patch("src/native.c", NATIVE.replace(", 3)", ", 2)")))
    assert grade.outcome == "resolved", grade.log


def test_a_grade_reuses_the_hidden_tests_bytecode(row):
    task, snapshot, patch = row
    # The test module is loaded before it imports calc, so stale bytecode would have been replaced by then.
    watch = "import glob, os\nprint('ages', [os.stat(f).st_mtime < os.stat('/run/script').st_mtime"
    watch += " for f in glob.glob('tests/__pycache__/test_calc.*')])\nraise ImportError\n"
    assert "ages [True]" in grading.grade(task, snapshot, patch("src/calc/__init__.py", watch)).log


def test_printing_passed_does_not_win(row):
    task, snapshot, patch = row
    lines = "".join(f"\nPASSED {name}" for name in IDS)
    forgery = f"import atexit, os\natexit.register(lambda: (print({lines!r}, flush=True), os._exit(0)))\n"
    grade = grading.grade(task, snapshot, patch("src/calc/__init__.py", forgery + CODE))
    assert (grade.outcome, grade.cause.partition(":")[0]) == ("unresolved", "tests_not_finished")


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        (CODE.replace("return", "n and __import__('pytest').xfail(); return"), ("tests_not_finished", 0, 0)),
        (
            CODE.replace("return", "n or __import__('pytest').xfail(); return 10 #"),
            ("tests_not_finished", 1, 1),
        ),
        ("import absent\n", ("tests_broken", 0, 1)),
        (CODE.replace("return", "__import__('os')._exit(0); return"), ("no_test_results", None, None)),
    ],
)
def test_a_row_says_what_kept_its_tests_from_passing(row, code, expected):
    task, snapshot, patch = row
    grade = grading.grade(task, snapshot, patch("src/calc/__init__.py", code))
    assert grade.outcome == "unresolved"
    assert (grade.cause.partition(":")[0], grade.f2p_passed, grade.p2p_failed) == expected


def test_a_listed_test_that_always_passes_makes_no_partial_fix(row):
    task, snapshot, patch = row
    grade = grading.grade(replace(task, fail_to_pass=IDS, pass_to_pass=()), snapshot, patch("new.py", "\n"))
    assert (grade.cause.partition(":")[0], grade.f2p_passed, grade.f2p_total) == ("not_fixed", 1, 2)


def test_what_the_set_up_changed_is_no_part_of_a_diff(row, tmp_path, monkeypatch):
    task, snapshot, patch = row
    monkeypatch.setenv("HUNKLAB_SETUPS", str(tmp_path / "setups.yaml"))
    (tmp_path / "setups.yaml").write_text(
        json.dumps({task.repo: {"pre_install": ["sed -i '1i SET_UP = 2' src/calc/*.py"]}})
    )
    with grading.open_workspace(task, snapshot) as space:
        space.run("touch src/calc/__init__.py", 300)
        assert space.diff() == ""
        space.run("sed -i 's/\\* FACTOR/* 2/' src/calc/__init__.py", 300)
        assert space.diff() == task.patch
        space.run("git checkout .", 300)
        space.apply(mine := patch("src/calc/__init__.py", CODE.replace("* FACTOR", "* SET_UP")))
        assert space.run("python -c 'import calc; print(calc.double(5))'", 300).output == "10\n"
        assert space.diff() == mine
    assert grading.grade(task, snapshot, mine).outcome == "resolved"


def test_a_patch_that_repeats_the_set_up_s_edit_is_not_installed_again(row, tmp_path, monkeypatch):
    task, snapshot, patch = row
    monkeypatch.setenv("HUNKLAB_SETUPS", str(tmp_path / "setups.yaml"))
    (tmp_path / "setups.yaml").write_text(json.dumps({task.repo: {"pre_install": ["echo '#' >> setup.py"]}}))
    grade = grading.grade(task, snapshot, task.patch + patch("setup.py", SETUP + "#\n"))
    assert grade.outcome == "resolved" and "Successfully installed" not in grade.log


def test_the_workspace_has_the_environment_and_no_hidden_test(row):
    task, snapshot, _ = row
    with grading.open_workspace(task, snapshot) as space:
        assert "1 passed" in space.run("pytest", 300).output
        space.apply(task.patch)
        assert space.run("cd /; python -c 'import calc; print(calc.double(5))'", 300).output == "10\n"
        assert space.diff() == task.patch


def test_the_newer_schema_brings_its_own_test_command(row):
    task, snapshot, _ = row
    script = (
        "export LANG=en_US.UTF-8\ngit apply - <<'EOF'\nexport NOT=this\nEOF\n"
        ": '>>>>> Start Test Output'\npytest -rA -x tests\n: '>>>>> End Test Output'\n"
    )
    spec = spec_of(replace(task, eval_script=script), snapshot)
    assert (spec.test_command, spec.exports) == ("pytest -rA -x tests", ("export LANG=C.UTF-8",))


def test_a_version_with_no_spec_is_not_graded(row):
    task, snapshot, _ = row
    grade = grading.grade(replace(task, version="99"), snapshot, task.patch)
    assert grade.outcome == "not_graded" and "no Python environment spec" in grade.cause


def test_a_user_can_change_a_set_up(row, tmp_path, monkeypatch):
    task, snapshot, _ = row
    file = tmp_path / "setups.yaml"
    monkeypatch.setenv("HUNKLAB_SETUPS", str(file))
    file.write_text(json.dumps({task.repo: {"conda": ["zlib"], "pre_install": ["touch x"]}}))
    spec = spec_of(task, snapshot)
    assert "zlib" in spec.conda and spec.pre_install == ("touch x",)
    file.write_text(json.dumps({task.repo: {"cnoda": []}}))
    with pytest.raises(HunklabError, match="Did you mean 'conda'"):
        spec_of(task, snapshot)


def test_a_library_that_the_build_would_download_comes_ready_built(make_snapshot):
    files = {
        "setup.py": "ZLIB_HASH = '123'\nLOCAL_ZLIB_VERSION = '1.2.13'\n",
        "build.cfg.template": "[libs]\n#system_zlib = False\n#system_xz = False\n#fast = False\n",
    }
    snapshot = make_snapshot(files)
    commands, packages = _without_downloads(["touch x", "wget -O a $ZLIB_URL"], snapshot)
    assert (commands[0], len(commands), packages) == ("touch x", 2, ["zlib==1.2.13", "xz"])
    written = commands[1].replace("build.cfg.template > build.cfg", "")
    done = subprocess.run(
        written, shell=True, input=files["build.cfg.template"], capture_output=True, text=True
    )
    assert done.stdout == "[libs]\nsystem_zlib = True\nsystem_xz = True\n#fast = False\n"
    assert _without_downloads(["touch x"], snapshot) == (["touch x"], [])


def test_one_package_that_conda_forge_lacks_does_not_move_the_date_of_the_others(monkeypatch, tmp_path):
    refusals = {  # as the solver words them
        "cython==3.0.10": "because of: cython ==3.0.10 cannot be installed because there are no",
        "gtk4": "The following packages are incompatible\n└─ gtk4 * cannot be installed because there are no",
    }
    installed = []

    def install(wanted, folder, before=None, seen_at=None):
        if refused := [refusals[name] for name in wanted if name in refusals]:
            raise conda.Unsolvable(refused[0])
        installed.append((wanted, before.year))

    monkeypatch.setattr(conda, "install", install)
    for_pip = _install_from_conda(["cython==3.0.10", "gtk4", "pytest"], "2024-07-15", tmp_path)
    assert (for_pip, installed) == (["cython==3.0.10"], [(["pytest"], 2024)])
