"""Every view counts the frame's `blame` and `reason`, and none decides anything."""

import io
import json
import re
from collections import Counter

import pandas as pd
import pytest
from analysis.study_records import trial, write
from analysis.test_explorer_study import Page
from matplotlib.colors import to_hex

import hunklab
from hunklab.analysis.report import Report
from hunklab.analysis.report.advice import advise
from hunklab.analysis.report.summary import summary_text
from hunklab.analysis.transcript import write_trial_files
from hunklab.reasons import Blame
from hunklab.records.call import Usage
from hunklab.records.record import Cell, Charge
from hunklab.views import colour

FAILS = {"f2p_passed": 0, "f2p_total": 1}
# blame, reason, and the stored evidence that leads there
LOSSES = [
    ("model", "not_fixed", "unresolved", FAILS),
    ("model", "empty_extraction", "empty_extraction", {}),
    ("budget", "output_truncated", "output_truncated", {}),
    ("budget", "not_fixed", "unresolved", FAILS | {"rounds": 9, "stop": "round_limit"}),
    ("server", "timeout", "timeout", {}),
    ("parser", "overlong_hunk", "overlong_hunk", {"lands_repaired": True}),
    ("retrieval", "not_fixed", "unresolved", FAILS | {"had_code": False}),
    ("environment", "workspace_failed", "workspace_failed", {}),
    ("environment", "workspace_failed", "not_graded", {"grade_cause": "no_environment: no Python"}),
    ("task", "broken_task", "not_graded", {"grade_cause": "gold_fails: 1 test"}),
    ("unknown", "empty_extraction", "empty_extraction", {"finishes_known": None}),
]
# Each loss occurs a different number of times, so that no two counts can be swapped unseen.
CASES = [loss for times, loss in enumerate(LOSSES, 1) for _ in range(times)]
BLAMES = Counter(blame for blame, *_ in CASES)
REASONS = Counter(reason for _, reason, *_ in CASES)


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    stored = [*((fate, fields) for *_, fate, fields in CASES), ("resolved", {}), ("not_graded", {})]
    rows = [
        trial(fate, task, condition="ab"[task % 2], **fields) for task, (fate, fields) in enumerate(stored)
    ]
    return Report([write(tmp_path_factory.mktemp("blames"), rows)])


def csv(report, name):
    return pd.read_csv(io.BytesIO(report.table_files(name)["csv"]))


def test_the_frame_has_every_blame(report):
    frame = hunklab.load(report.folder)
    assert set(BLAMES) == set(Blame)
    assert (Counter(frame.blame.dropna()), Counter(frame.reason.dropna())) == (BLAMES, REASONS)


def test_the_report_gives_the_same_counts(report):
    assert csv(report, "funnel").loc[:, "No answer":"Tests not passed"].sum().sum() == len(CASES)
    assert csv(report, "blame")[list(Blame)].sum().to_dict() == BLAMES
    assert csv(report, "reasons")[list(REASONS)].sum().to_dict() == REASONS
    advice = advise(report.studies[0])
    assert {blame: sum(item.trials for item in advice if item.blame == blame) for blame in Blame} == BLAMES
    shown = re.findall(r'blame=(\w+)[^"]*" data-count="(\d+)" title', report.headline().markup)
    assert {blame: sum(int(count) for name, count in shown if name == blame) for blame in Blame} == BLAMES
    assert f"{len(CASES)} of {len(CASES) + 2} trials were lost: 3 by the model;" in summary_text(
        report.folder
    )


def test_the_latex_numbers_give_the_same_counts(report):
    numbers, frame = report.numbers, hunklab.load(report.folder)
    for prefix, trials in (("", frame), ("m|", frame), ("m|a|", frame[frame.condition == "a"])):
        assert +Counter({b: int(numbers[f"{prefix}lost-{b}"]) for b in Blame}) == Counter(
            trials.blame.dropna()
        )
        assert int(numbers[f"{prefix}lost"]) == trials.blame.count()
    assert {reason: int(numbers[f"reason|{reason}"]) for reason in REASONS} == REASONS


def test_the_explorer_and_the_trial_files_give_the_same_counts(report):
    study = hunklab.explore(report.folder)
    page = Page(study).text
    assert {blame: int(re.search(rf"{blame} (\d+)", page)[1]) for blame in Blame} == BLAMES
    assert {label for label, _ in study.browse().menus["blame"].options[1:]} == {
        f"{blame} ({count})" for blame, count in BLAMES.items()
    }
    bars = sum(map(Counter, study.tallies().values()), Counter())
    assert bars == Counter([*(f"{blame}: {reason}" for blame, reason, *_ in CASES), "resolved", "not_graded"])
    files = [path for path in write_trial_files(report.folder) if path.name == "summary.json"]
    assert Counter(filter(None, (json.loads(path.read_text())["blame"] for path in files))) == BLAMES


@pytest.mark.parametrize(("blame", "reason", "fate", "fields"), LOSSES)
def test_a_loss_has_its_blames_colour_and_no_others(tmp_path, blame, reason, fate, fields):
    report = Report([write(tmp_path, [trial(fate, **fields)])])
    colours = {colour(name) for name in Blame}
    for name in ("funnel", "reasons"):
        fills = {to_hex(artist.get_facecolor()) for artist in report.draw(name).axes[0].patches}
        assert fills & colours == {colour(blame)}
    study = hunklab.explore(tmp_path)
    for view in (report.headline(), study, study[0]):
        assert set(re.findall("background:(#......)", view._repr_html_())) & colours == {colour(blame)}
    assert ("model's own" in report.numbers["advice"]) == ((blame, fate) == ("model", "unresolved"))


def test_a_total_counts_a_shared_call_once_and_marks_a_lower_bound(tmp_path):
    shared = Charge("shared", 0, (Usage(prompt=2_000_000, completion=0),))
    cut = Charge("cut", 0, (Usage(prompt=1_000_000, completion=0, lower_bound=True),))
    rows = [
        trial("resolved", condition="a", charges=(shared,)),
        trial("resolved", condition="b", charges=(shared, cut)),
    ]
    report = Report(
        [write(tmp_path, rows, cells=[Cell("m", name, "s", prices=[(1, 1, 1)]) for name in "ab"])]
    )
    assert [report.numbers[f"{key}cost"] for key in ("m|a|", "m|b|", "m|", "")] == ["2.00", *["≥3.00"] * 3]
    assert csv(report, "tokens")["Cost: lower bound"].notna().tolist() == [False, True]
    assert rb"$\geq$3.00" in report.table_files("tokens")["tex"]


def test_outdated_trials_are_named_on_every_export(tmp_path):
    rows = [trial("resolved", task, code=code) for task, code in enumerate(["old", "new"])]
    report = Report([write(tmp_path, rows, cells=[Cell("m", "c", "s", code="new")])])
    tables = [name for name, table in report.tables.items() if table.rows]
    texts = [data.decode() for name in tables for data in report.table_files(name).values()]
    texts += [" ".join(text.get_text() for text in report.draw(name).texts) for name in report.figures]
    texts += [report.numbers["notices"], summary_text(tmp_path), Page(hunklab.explore(tmp_path)).text]
    assert all("Outdated: 1 of 2 trials" in text for text in texts)
