"""What a run says while it runs, and what `hunklab status` reads from its folder."""

import subprocess
import sys
import threading

import pytest
from scripted import Raw, Say

from hunklab import grading
from hunklab.analysis.report.advice import advise
from hunklab.analysis.study import Study
from hunklab.cli import main
from hunklab.locks import using
from hunklab.records.record import Sign, TrialRecord
from hunklab.records.remedies import early_warning
from hunklab.sweep import progress
from hunklab.sweep.standing import standing

CUT = Say("Let me think about", finish_reason="length")


def row(outcome, **fields):
    names = {"model": "m", "condition": "c", "instance_id": "t", "repo": "r", "repeat": 0, "origin": "run"}
    return TrialRecord(**names, outcome=outcome, **fields)


def test_status_and_the_warning_come_while_the_run_waits(study):
    release = threading.Event()
    study.script = lambda number, request: CUT if number < 6 else release.wait(120) and study.fix
    model = study.model("m", price={"input": 1e3, "output": 0}, concurrency=12)
    study.params |= {"max_cost": 50, "models": [model]}
    study.first(12)
    run = study.start()
    said = next(line for line in run.stdout if "Warning" in line)
    assert (
        "m × c: 5 of 5 first trials of this run were lost to the harness" in said and "`max_tokens`" in said
    )
    study.wait_for(lambda: "pace of the last 6 done" in standing(study.output))
    text = standing(study.output)
    assert "s: running. 6 of 12 trials are done." in text and "Time left: about 0:0" in text
    assert f"Spent: {sum(row.cost for row in study.rows()):.2f} (max_cost: 50)" in text
    assert "6 lost, budget: output_truncated 6" in text and "Raise `max_tokens`" in text

    run.kill()
    run.wait()
    text = standing(study.output)
    assert "not running. 6 of 12" in text and "Time left" not in text and "same command goes on" in text
    with using(study.output):  # as `why` does, beside the files that the killed run left
        text = standing(study.output)
        (study.output / ".lock").chmod(0o444)
        asked = subprocess.run([sys.executable, "-m", "hunklab", "status", study.output], capture_output=True)
        (study.output / ".lock").chmod(0o644)
    assert "s: running" in text and "Time left" not in text and b"s: running" in asked.stdout
    release.set()
    study.run_here()
    text = standing(study.output)
    assert "finished. 12 of 12" in text and "6 not graded" in text and "harness" not in text


def test_status_of_a_study_without_prices_and_of_no_study(study, graded, capsys):
    study.script = lambda number, request: study.fix if number else Raw(500)
    study.params["models"][0]["max_retries"] = 0
    study.run_here()
    assert main(["status", str(study.output)]) == 0
    text = capsys.readouterr().out
    assert "Spent: not known" in text and "2 of 2 done, 1 resolved" in text and "tries errors again" in text
    assert main(["status", str(study.folder)]) == 2
    assert "has no records/" in capsys.readouterr().err


def test_the_models_own_losses_raise_no_warning(study, capsys):
    study.script = lambda number, request: "no idea"
    study.first(6)
    assert {row.blame for row in study.run_here()} == {"model"}
    assert "harness" not in capsys.readouterr().err + standing(study.output)


@pytest.mark.parametrize(
    ("lost", "others", "warns"), [(4, 0, False), (5, 1, True), (7, 3, False), (8, 2, True)]
)
def test_nearly_all_is_five_or_more_and_four_in_five(lost, others, warns):
    rows = [row("unresolved", stop="round_limit")] * lost + [row("resolved")] * others
    assert ("`max_rounds`" in early_warning("m", rows)) == warns


@pytest.mark.parametrize(
    ("reason", "remedy"), [("output_truncated", "`max_tokens`"), ("context_overflow", "context window")]
)
def test_the_remedy_for_a_wrong_patch_is_that_of_its_obstacle(reason, remedy):
    cut = row("unresolved", stop="round_limit", signs=(Sign("cut", 1, "It was \x1b[2Jcut.", reason),))
    warning = early_warning("m", [cut] * 5)
    assert remedy in warning and "\x1b" not in warning


def test_errors_that_are_tried_again_are_not_done(study):
    study.script = lambda number, request: (
        Raw(400, {"error": {"message": "No."}}) if number < 5 else study.fix
    )
    study.first(6)
    study.run_here()
    assert "5 of 6 trials so far were lost" in standing(study.output)
    release = threading.Event()
    study.script = lambda number, request: release.wait(120) and study.fix
    run = study.start()
    study.wait_for(lambda: "Time left" in standing(study.output))
    text = standing(study.output)
    release.set()
    assert "running. 1 of 6 trials" in text and "yet to try again: 5" in text and "lost" not in text
    assert run.wait() == 0 and "finished. 6 of 6" in standing(study.output)


def test_the_few_errors_of_a_sound_cell_raise_no_warning_when_they_fail_again(study, capsys):
    refused = Raw(400, {"error": {"message": "No."}})
    study.script = lambda number, request: refused if number % 2 else study.fix
    study.first(12)
    study.run_here()
    capsys.readouterr()
    assert sum(row.outcome == "error" for row in study.run_here()) == 6
    assert "harness" not in capsys.readouterr().err


def test_patches_from_a_run_without_grading_wait_once_it_is_on(study, graded, monkeypatch):
    study.params["grade"] = False
    study.run_here()
    seen, grade = [], grading.grade
    monkeypatch.setattr(grading, "grade", lambda *given: seen.append(standing(study.output)) or grade(*given))
    study.params["grade"] = True
    study.run_here()
    assert "running. 0 of 2" in seen[0] and "wait for their tests: 2" in seen[0]


def test_a_slow_first_item_hides_no_progress(monkeypatch, capfd, study):
    monkeypatch.setattr(progress, "LOG_EVERY_S", 0.01)
    monkeypatch.setattr(progress.os, "cpu_count", lambda: 2)
    shown = []

    def grade(number):
        if number == 0:
            study.wait_for(lambda: shown.append(capfd.readouterr().err) or "22/23" in "".join(shown))

    progress.do_each(grade, range(23), 23, "patches graded")
    assert "23/23 patches graded" in capfd.readouterr().err


def test_a_log_gets_plain_lines_and_none_twice(capfd):
    with progress.bar(3, "trials") as bar:
        bar.n = 3
    assert [line.partition(",")[0] for line in capfd.readouterr().err.split("\n")] == [
        "0/3 trials",
        "3/3 trials",
        "",
    ]


def test_the_reports_advice_names_the_params_file(study, monkeypatch):
    study.script = lambda number, request: "no idea"
    study.run_here()
    monkeypatch.chdir(study.folder)
    assert advise(Study(study.output))[0].command == "hunklab run study.yaml --output out --repos REPOS.yaml"
