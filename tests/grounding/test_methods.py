import os
import subprocess
import sys
from dataclasses import replace

import pytest

from hunklab import HunklabError, Snapshot
from hunklab.grounding import Context, context_for, ground, ground_head, ground_oracle, search, stored
from hunklab.grounding.scoring import fitted
from hunklab.records.task import Task

FILES = {
    "calc.py": b"# caf\xe9\ndef add(a, b):\n    return a - b\n",
    "other.py": "def add_all():\n    pass\n",
}
GOLD = "--- a/other.py\n+++ b/other.py\n@@ -2 +2 @@\n-    pass\n+    return 1\n"
TASK = Task("t-1", "a/b", "", "add in calc.py subtracts", GOLD)

# Says whether it worked the context out, which takes long enough for the others to arrive.
CELL = """
import sys, time, hunklab
from hunklab.grounding import Context, stored
stored.WORTH_STORING_S = -1
def compute():
    print("worked")
    time.sleep(0.3)
    return Context("caf\\udce9", (("a.py", 1, 2),), ("a.py",))
print(ascii(stored.stored(hunklab.Snapshot(sys.argv[1]), "question", compute)))
"""


@pytest.fixture
def store_all(monkeypatch, tmp_path):
    monkeypatch.setattr(stored, "WORTH_STORING_S", -1)
    monkeypatch.setenv("HUNKLAB_CACHE", str(tmp_path))
    return tmp_path / "grounding" / "contexts"


def test_each_question_gets_its_own_answer_also_from_the_cache(make_snapshot, store_all):
    repo, issue = make_snapshot(FILES).repo_path, TASK.problem_statement
    for _ in range(2):
        snapshot = Snapshot(repo)
        assert context_for("none", TASK, snapshot, 999) == Context()
        assert context_for("oracle", TASK, snapshot, 999) == ground_oracle(GOLD, snapshot, 999)
        assert context_for("head", TASK, snapshot, 999) == ground_head(issue, snapshot, 999)
        for budget, options in (
            (999, {}),
            (70, {}),
            (70, {"whole_files": True}),
            (999, {"prefer": ["other.py"]}),
        ):
            expected = ground(issue, snapshot, budget, **options)
            assert context_for("default", TASK, snapshot, budget, **options) == expected
    assert len(list(store_all.glob("*.json"))) == 6


def test_a_task_is_ranked_by_weights_that_know_no_fix_of_its_repository(
    make_snapshot, store_all, monkeypatch
):
    used, snapshot = [], make_snapshot(FILES)
    monkeypatch.setattr(search, "fitted", lambda repo: used.append(fitted(repo)) or used[-1])
    for repo in ("django/django", "SymPy/sympy", "a/b"):
        context_for("default", replace(TASK, repo=repo), snapshot, 70)
    assert "django/django" in used[0].held_out and "sympy/sympy" in used[1].held_out
    assert used[2].held_out == [] and used[0].piece != used[1].piece != used[2].piece


def test_a_fork_is_held_out_with_its_origin():
    assert "valkey-io/valkey" in fitted("redis/redis").held_out


def test_the_oracle_needs_a_gold_patch(make_snapshot):
    with pytest.raises(HunklabError, match="t-2 has none"):
        context_for("oracle", Task("t-2", "a/b", "", "issue"), make_snapshot(FILES), 999)


def test_cells_that_start_together_work_a_context_out_once(make_snapshot, tmp_path):
    command = [sys.executable, "-c", CELL, make_snapshot(FILES).repo_path]
    env = os.environ | {"HUNKLAB_CACHE": str(tmp_path)}
    cells = [subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) for _ in range(3)]
    said = sorted(line for cell in cells for line in cell.communicate()[0].splitlines())
    assert said == [ascii(Context("caf\udce9", (("a.py", 1, 2),), ("a.py",)))] * 3 + ["worked"]


def test_a_half_written_context_is_worked_out_again(make_snapshot, store_all):
    repo = make_snapshot(FILES).repo_path
    expected = context_for("default", TASK, Snapshot(repo), 999)
    (entry,) = store_all.glob("*.json")
    entry.write_bytes(entry.read_bytes()[:-1])
    assert context_for("default", TASK, Snapshot(repo), 999) == expected


def test_a_clone_that_was_filled_in_gets_a_new_context(make_snapshot, store_all):
    snapshot = make_snapshot(FILES)
    repo, blob = snapshot.repo_path, snapshot.entries["calc.py"].blob
    loose = repo / ".git/objects" / blob[:2] / blob[2:]
    aside = loose.rename(repo / "aside")
    assert context_for("default", TASK, Snapshot(repo), 999).files == ("other.py",)
    aside.rename(loose)
    assert context_for("default", TASK, Snapshot(repo), 999).files[0] == "calc.py"
