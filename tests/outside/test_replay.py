import pytest
from containers import use
from tool_runs import FIX, SCRATCH, mini, openhands, ran, swe_agent, write

import hunklab

pytestmark = pytest.mark.usefixtures("sandbox")

TASK = "shop-shipping"
EDIT = ran("sed -i s/4/5/ shop/shipping.py")
LIMIT = {"status": "LimitsExceeded"}


def results(imported):
    return {row.condition: (row.outcome, row.extra.get("replay"), row.recovered_by) for row in imported.rows}


def test_patches_with_no_verdict_are_graded(runs, imported):
    for name, patch in {"right": FIX, "scratch": SCRATCH, "torn": FIX.replace("FEE = 4", "OTHER")}.items():
        mini(runs / name, TASK, patch=patch)
    mini(runs / "right", "no-such-task", patch=FIX)
    imported(runs, "demo", grade=False)
    assert {row.outcome for row in imported.rows} == {"not_graded"}
    for _ in range(2):
        imported(runs, "demo")
        assert [(row.outcome, row.reason) for row in imported.rows if row.instance_id == TASK] == [
            ("resolved", None),
            ("unresolved", "not_fixed"),
            ("rejected", "patch_not_applied"),
        ]
    assert "no-such-task" in imported.done.problems[0]


def test_a_fix_that_was_never_submitted_is_recovered_and_is_not_in_the_score(runs, imported, monkeypatch):
    mini(runs / "fixed", TASK, EDIT, ran("head -1 shop/shipping.py", "FLAT_FEE = 5\n"), **LIMIT)
    mini(runs / "wrong", TASK, ran("sed -i s/4/6/ shop/shipping.py"), **LIMIT)
    mini(runs / "idle", TASK, ran("echo 1 > try.py"), **LIMIT)
    imported(runs, "demo", replay=True)
    assert results(imported) == {
        "fixed": ("rejected", "recovered", "workspace"),
        "wrong": ("rejected", "unresolved", None),
        "idle": ("rejected", "no_change", None),
    }
    rows = len(imported.store.all_trials())
    imported(runs, "demo", replay=True)
    assert len(imported.store.all_trials()) == rows
    monkeypatch.setattr("hunklab.outside.importing.RULES", -1)  # as after an upgrade
    imported()
    assert imported.done.new == 3
    frame = hunklab.load(imported.store.output)
    assert frame.recovered_by.dropna().tolist() == ["workspace"] and set(frame.blame) == {"budget"}


def test_a_replay_that_has_drifted_is_not_trusted(runs, imported):
    mini(runs / "shown", TASK, EDIT, ran("head -1 shop/shipping.py", "FLAT_FEE = 7\n"), **LIMIT)
    mini(runs / "failed then", TASK, ran("sed -i s/4/5/ shop/shipping.py", "sed: not found", 127), **LIMIT)
    mini(runs / "fails now", TASK, EDIT, ran("git checkout v2.0 shop/shipping.py"), **LIMIT)
    write(runs / "tool/output.jsonl", [openhands(TASK, ("edit", {"path": "a.py", "content": "1"}, "Done."))])
    mini(runs / "submitted", TASK, EDIT, patch=FIX.replace("= 5\n", "= 6\n"))
    imported(runs, "demo", replay=True, grade=False)
    assert {row.extra["replay"] for row in imported.rows} == {"drifted"}
    steps = {row.condition: imported.store.details_of(row).events[-1]["step"] for row in imported.rows}
    assert steps == {"shown": 2, "failed then": 1, "fails now": 2, "tool": 1, "submitted": None}


def test_the_editors_and_the_shell_of_other_tools(runs, imported):
    file, shown = "/shop/shop/shipping.py", "The file has been edited.\n     1\tFLAT_FEE = {}\n"
    editor = f"str_replace_editor {{}} {file}"
    steps = {
        "editor": [
            ("", editor.format("str_replace") + " --old_str 'E = 4' --new_str 'E = 5'", shown.format(5)),
            ("", editor.format("insert") + " --insert_line 0 --new_str 'FLAT_FEE = 9'", shown.format(9)),
            ("", editor.format("undo_edit"), shown.format(5)),
            ("", editor.format("str_replace") + " --old_str 5 --new_str 6", "No replacement was performed."),
        ],
        "window": [
            ("", "edit 1:1\nFLAT_FEE = 3\nend_of_edit", "1:FLAT_FEE = 3\n2:FREE_FROM = 50", file),
            ("", "edit 'E = 3' 'E = 5'", "1:FLAT_FEE = 5", file),
            ("", "edit 1:1\n(\nend_of_edit", "Your proposed edit has introduced new syntax error(s).", file),
        ],
        "shell": [("", "cd /shop/shop", ""), ("", "export N=5", ""), ("", "sed -i s/4/$N/ shipping.py", "")],
    }
    for name, run in steps.items():
        swe_agent(runs / name, TASK, *run, status="exit_environment_error")
    edit = {
        "command": "str_replace",
        "path": "/workspace/shop__1.0/shop/shipping.py",
        "old_str": "4",
        "new_str": "5",
    }
    write(
        runs / "hands/output.jsonl",
        [openhands(TASK, ("edit", edit, shown.format(5) + "     2\t\n"), error="KeyError: 1")],
    )
    imported(runs, "demo", replay=True)
    assert results(imported) == dict.fromkeys([*steps, "hands"], ("error", "recovered", "workspace"))


def test_replayed_actions_stay_in_the_sandbox(runs, imported, tmp_path):
    target = tmp_path / "outside.txt"
    create = f"str_replace_editor create {target} --file_text x"
    swe_agent(runs, TASK, ("", f"touch {target}", ""), ("", create, "File created"), status="exit_cost")
    assert imported(runs, "demo", replay=True)[TASK].extra["replay"] == "no_change" and not target.exists()


def test_lines_that_only_moved_are_a_change(runs, imported):
    mini(runs, TASK, ran("sed -i '1{h;d};2G' shop/shipping.py"), **LIMIT)
    assert imported(runs, "demo", replay=True, grade=False)[TASK].extra["replay"] == "not_graded"


def test_a_replay_runs_in_a_container(runs, imported, podman, monkeypatch):
    use("podman", podman, monkeypatch)
    mini(runs / "fixed", TASK, EDIT, ran("head -1 shop/shipping.py", "FLAT_FEE = 5\n"), **LIMIT)
    imported(runs, "demo", replay=True, grade=False)
    assert "+FLAT_FEE = 5" in imported.store.details_of(imported.rows[0]).events[-1]["patch"]
