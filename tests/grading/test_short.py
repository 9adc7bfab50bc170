"""FAIL_TO_PASS first: where a short run ends a grade, and where the full run must decide."""

import pytest

from hunklab import grading
from hunklab.grading import controls, order
from hunklab.grading.instrumentation import keep_only
from hunklab.reasons import Outcome
from hunklab.records.grade import Grade
from hunklab.records.record import TrialRecord
from hunklab.records.store import Store
from hunklab.records.task import Task
from hunklab.sweep.grades import wants_grade, with_grade
from hunklab.tasks.git import PLAIN, File
from hunklab.tasks.snapshot import diff

CODE = "SEEN = []\n\n\ndef double(n):\n    return n + 2\n\n\ndef one():\n    return 1\n"
TESTS = """\
import calc


def test_long():
    import calc.extra
    print("the long test ran")
    assert calc.double(2) == 4


def test_one():
    assert calc.one() == 1


def test_one_again():
    assert calc.one() == 1


def test_five():
    assert calc.double(5) == 10


def test_six():
    assert calc.double(6) == 12
"""


def ids(*names):
    return tuple(f"tests/test_calc.py::test_{name}" for name in names)


@pytest.fixture
def grade(sandbox, make_snapshot, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{role}_DATE", "2020-01-01T00:00:00Z")
    # However quick these tests are.
    monkeypatch.setattr(controls, "LONG_CPU_S", 0)
    monkeypatch.setattr(controls, "SHORT_SHARE", float("inf"))
    monkeypatch.setattr(controls.flakiness, "BUDGET_CPU_S", 0)
    setup = "from setuptools import setup\n\nsetup(name='calc', version='1', packages=['calc'])\n"
    snapshot = make_snapshot({"setup.py": setup, "calc/__init__.py": CODE, "calc/extra.py": "TWO = 2\n"})

    def patch(path, text):
        return diff(snapshot, {path: File(PLAIN, text.encode())})

    def grade(body, *, code=CODE, gold="return n * 2"):
        task = Task(
            instance_id="made__up-2",
            repo="pylint-dev/astroid",
            version="2.10",
            base_commit=snapshot.commit,
            problem_statement="double(5) is 7",
            patch=patch("calc/__init__.py", CODE.replace("return n + 2", gold)),
            test_patch=patch("tests/test_calc.py", TESTS),
            fail_to_pass=ids("five", "six"),
            pass_to_pass=ids("long", "one", "one_again"),
        )
        return grading.grade(task, snapshot, patch("calc/__init__.py", code.replace("return n + 2", body)))

    return grade


@pytest.mark.parametrize(("body", "fixed"), [("return n", 0), ("return 10", 1)])
def test_a_wrong_patch_is_spared_the_other_tests_whose_results_stay_unknown(grade, body, fixed):
    found = grade(body)
    assert found.short and "the long test ran" not in found.log
    assert (found.outcome, found.cause, found.f2p_passed, found.f2p_total) == ("unresolved", None, fixed, 2)
    assert (found.p2p_failed, found.p2p_total) == (None, 3)


def test_a_user_can_ask_for_every_count(grade, monkeypatch):
    monkeypatch.setenv("HUNKLAB_GRADE_FULL", "1")
    found = grade("return n")
    assert (found.short, found.p2p_failures) == (False, ids("long"))


def test_counts_that_were_asked_for_once_are_kept(tmp_path, monkeypatch):
    store = Store(tmp_path)
    row = TrialRecord(**dict.fromkeys(TrialRecord.__struct_fields__))
    short = with_grade(store, row, Grade("a", Outcome.UNRESOLVED, short=True), "hunklab")
    monkeypatch.setenv("HUNKLAB_GRADE_FULL", "1")
    full = with_grade(store, row, Grade("b", Outcome.UNRESOLVED, p2p_failed=2), "hunklab")
    assert (wants_grade(short), wants_grade(full)) == (True, False)
    monkeypatch.delenv("HUNKLAB_GRADE_FULL")
    assert (wants_grade(short), wants_grade(full)) == (False, False)


def test_only_the_full_run_resolves_or_finds_a_regression(grade):
    right, broken = grade("return 2 * n"), grade("return 2 * n * (n != 2)")
    assert (right.outcome, right.p2p_failed, right.short) == ("resolved", 0, False)
    assert (broken.outcome, broken.f2p_passed, broken.p2p_failures) == ("unresolved", 2, ids("long"))


def test_a_patch_that_fails_every_test_gets_its_full_counts(grade):
    found = grade("return n", code=CODE.replace("return 1", "return 0"))
    assert (found.short, found.f2p_passed, found.p2p_failed) == (False, 0, 3)


@pytest.mark.parametrize(
    "body", ["return n * __import__('calc').extra.TWO", "SEEN.append(n); return n * SEEN[0]"]
)
def test_a_patch_that_needs_an_earlier_test_resolves_as_it_does_officially(grade, body):
    assert grade(body).outcome == "resolved"


def test_there_is_no_short_run_where_the_gold_patch_needs_an_earlier_test(grade):
    found = grade("return n", gold="return n * __import__('calc').extra.TWO")
    assert (found.outcome, found.short, found.p2p_failed) == ("unresolved", False, 1)


@pytest.mark.parametrize(
    ("code", "touches"),
    [
        ("def f(n):\n    global a\n    a = n\ndef g():\n    return a  # new", True),
        ("def f(n):\n    TABLE[n] = 1\ndef g(n):\n    return n in TABLE  # new", True),
        ("def f(n, seen=[]):\n    seen.append(n)  # new", True),
        ("def f():\n    f.calls += 1  # new", True),
        ("def f():\n    return next(COUNT)  # new", True),
        ("@lru_cache  # new\ndef f(n):\n    return n", True),
        ("class A:\n    seen = {}\n    def f(self, n):\n        self.seen[n] = 1  # new", True),
        ("class A:\n    def f(self):\n        type(self).last = 1  # new", True),
        ("class A:\n    @classmethod\n    def f(cls):\n        cls.last = 1  # new", True),
        ("class A:\n    last = 0\n    def f(self, n):\n        self.last = n  # new", False),
        ("def f(n):\n    found = []\n    found.append(n)  # new", False),
        ("def f(n):\n    TABLE[n] = 1\ndef g(n):\n    return n + 1  # new", False),
    ],
)
def test_a_line_touches_state_that_outlasts_a_call(make_snapshot, code, touches):
    snapshot = make_snapshot({"a.py": "\n".join(line for line in code.split("\n") if "# new" not in line)})
    assert order.touches_state(snapshot, {"a.py": File(PLAIN, code.encode())}) == touches


def test_other_tests_lose_only_their_names_and_bodies():
    source = (
        "SEEN = []\nclass T:\n    @SEEN.append\n    def test_a(\n        self,\n    ):\n        '''a\nb'''\n"
        "        assert 0\n    def test_b(self): assert 0\n    def test_c(self):\n        return 7\n"
        "    def test_d(self):\n        return self.test_c()\n"
    )
    kept = keep_only({"t.py": File(PLAIN, source.encode())}, lambda place: place.name == "test_d")[
        "t.py"
    ].data
    exec(kept, made := {})
    assert [name for name in vars(made["T"]) if name.startswith("test")] == ["test_c", "test_d"]
    assert (made["T"]().test_d(), len(made["SEEN"]), kept.count(b"\n")) == (7, 1, source.count("\n"))


def test_no_test_that_counts_becomes_the_last_of_its_file():
    """sympy's log gives no status to the last."""
    tests = {"t.py": File(PLAIN, b"def test_a():\n    pass\ndef test_b():\n    assert 0")}
    exec(keep_only(tests, lambda place: place.name == "test_a")["t.py"].data, made := {})
    assert [name for name in made if name.startswith("test")] == ["test_a", "test_end_of_file"]
