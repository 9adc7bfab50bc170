import pytest
from analysis.study_records import trial, write

import hunklab
from hunklab.analysis.comparisons import compare
from hunklab.analysis.report import Report
from hunklab.analysis.report.summary import summary_text
from hunklab.analysis.study import Study
from hunklab.records.record import Pin
from hunklab.records.store import Store

LEVERS = {"plain": {}, "careful": {"directive": "Be careful."}}


def arms(folder, identity=None, **careful):
    """`careful` resolves every task and `plain` none. Keywords change the evidence of `careful`."""
    rows = []
    for task in range(10):
        shared = {"task": task, "answered_by": ("m",), "identity": identity, "requests": "plain"}
        rows.append(trial("unresolved", condition="plain", **shared))
        evidence = shared | {"requests": "careful", "levers_sent": ("directive",)} | careful
        rows.append(trial("resolved", condition="careful", **evidence))
    return write(folder, rows, levers=LEVERS)


def test_a_lever_that_arrived_passes(tmp_path):
    report = Report([arms(tmp_path)])
    rows = report.tables["mechanisms"].rows
    assert [(row["Check"], row["Directive"]) for row in rows] == [
        ("passed", "absent"),
        ("passed", "in 10 of 10"),
    ]
    assert compare(report.results, "conditions")[0].verdict == "careful is ahead" and not report.notices


@pytest.mark.parametrize(
    ("evidence", "cause"),
    [
        ({"requests": "plain"}, "requests were identical on 10"),
        ({"levers_sent": ()}, "directive lever is in no request of 10 of 10"),
        ({"answered_by": ("other",)}, "several models answered (m, other)"),
    ],
)
def test_a_failed_check_leaves_no_winner(tmp_path, evidence, cause):
    report = Report([arms(tmp_path, **evidence)])
    assert {(c.verdict, c.p) for c in compare(report.results, "conditions")} == {("invalid", None)}
    assert cause in report.numbers["invalid"] and cause in report.headline().markup


def test_every_output_is_marked(tmp_path):
    report = Report([arms(tmp_path, requests="plain")])
    for name in (name for name, table in report.tables.items() if table.rows):
        assert all(b"Invalid comparison" in data for data in report.table_files(name).values())
    for name in report.figures:
        assert any("Invalid comparison" in text.get_text() for text in report.draw(name).texts)
    assert "Invalid comparison" in summary_text(tmp_path)


def test_only_a_change_to_the_current_identity_counts(tmp_path):
    store = Store(arms(tmp_path, identity="new"))
    for pin in (Pin(model="m", identity="old", changed=True), Pin(model="m", identity="new")):
        store.add_pin(pin)
    assert not Study(tmp_path).problems
    store.add_pin(Pin(model="m", identity="new", changed=True))
    store.add_pin(Pin(model="m", identity="new"))
    assert [problem.cause for problem in Study(tmp_path).problems] == ["the model changed during the run"]


def test_cascades_and_early_errors_are_no_fault(tmp_path):
    params = {"models": [{"name": "m", "tiers": [{"name": "small"}, {"name": "large"}]}]}
    rows = [trial("resolved", answered_by=("small", "large"), tier="large")]
    assert not Study(write(tmp_path / "cascade", rows, params=params)).problems
    rows.append(trial("resolved", 1, answered_by=("small", "other"), tier="large"))
    (problem,) = Study(write(tmp_path / "changed", rows, params=params)).problems
    assert problem.cause == "several models answered (large, other, small)"
    rows = [trial("timeout", condition=name, requests="localize") for name in LEVERS]
    assert not Study(write(tmp_path / "errors", rows, levers=LEVERS)).problems


def test_an_agent_whose_deadline_came_before_its_first_round_is_no_fault(tmp_path):
    levers = {"plain": {"reproduce": "Test."}, "checked": {"reproduce": "Test.", "verify": "Check."}}
    evidence = {"rounds": 0, "requests": "reproduce", "levers_sent": ("reproduce",)}
    rows = [trial("deadline", condition=name, **evidence) for name in levers]
    assert not Study(write(tmp_path, rows, levers=levers)).problems


def test_a_lever_in_the_control_does_not_pass(tmp_path):
    rows = [trial("resolved", condition=name, requests=name, levers_sent=("directive",)) for name in LEVERS]
    found = Report([write(tmp_path, rows, levers=LEVERS)]).tables["mechanisms"].rows
    assert [row["Check"] for row in found] == ["holds a lever that it does not set: directive", "passed"]


@pytest.mark.parametrize(
    ("second", "invalid"), [({}, ["a", "b"]), ({"temperature": 1}, []), ({"model": "a"}, [])]
)
def test_one_model_under_two_names(tmp_path, second, invalid):
    rows = [trial("resolved", model=name, identity="same") for name in "ab"]
    store = Store(write(tmp_path, rows, params={"models": [{"name": "a"}, {"name": "b", **second}]}))
    for name in "ab":
        store.add_pin(Pin(model=name, identity="same"))
    assert [problem.model for problem in Study(tmp_path).problems] == invalid


def test_the_explorer_checks_the_trials_that_it_opened(tmp_path):
    opened = hunklab.explore(arms(tmp_path))
    Store(tmp_path).add_trial(trial("resolved", condition="careful"))
    assert Study(tmp_path).problems and "Invalid" not in opened._repr_html_()
