import pandas as pd
import papermill
import pytest
from analysis.study_records import trial, trials, write

from hunklab import HunklabError
from hunklab.analysis.report import Report
from hunklab.analysis.report.summary import summary_text
from hunklab.paths import starter_dir
from hunklab.reasons import Reason

FATES = ["resolved", "unresolved", "not_graded", *Reason]


def grid(models, conditions, tasks):
    return [
        trial(
            FATES[(task + 5 * place) % len(FATES)],
            task,
            f"vendor/made-up-coder-{model}B-Instruct",
            f"condition-{place}",
            repo=f"owner/repository-{task % 12}",
            latency_s=1.7 ** (task % 12) + model,
            gold_lines_shown=(True, False, None)[task % 3],
        )
        for model in range(models)
        for place in range(conditions)
        for task in range(tasks)
    ]


def test_the_same_records_give_the_same_bytes(tmp_path):
    rows = grid(1, 2, 4)
    plan = {"tasks": {f"t{task}": "k" for task in range(4)}, "commit": "0123abc"}
    first = Report([write(tmp_path / "a", rows, **plan)])
    second = Report([write(tmp_path / "b", rows[3::-1] + rows[:3:-1], **plan)])
    files = first.figure_files("reasons") | first.table_files("outcomes")
    assert files == second.figure_files("reasons") | second.table_files("outcomes")
    assert first.numbers == second.numbers
    assert b"/Type3" not in files["pdf"] and b"/FontFile2" in files["pdf"]
    for data in files.values():
        assert first.numbers["records"].encode() in data and b"0123abc" in data


@pytest.mark.parametrize("fates", [["not_graded", "no_change"], ["no_change", "no_change"]])
def test_without_grading_there_is_no_resolved_rate(tmp_path, fates):
    report = Report([write(tmp_path, trials(fates), params={"grade": False})])
    assert not any(
        "resolved" in column.lower() for table in report.tables.values() for column in table.columns[2:]
    )
    assert "resolved" not in report.numbers and "Resolved" not in summary_text(tmp_path)


def test_errors_stay_in_the_rate_and_out_of_the_latency(tmp_path):
    rows = [trial("resolved", 0, latency_s=10.0), trial("timeout", 1), trial("not_graded", 2, latency_s=20.0)]
    tables = Report([write(tmp_path, rows)]).tables
    (outcome,), (latency,) = tables["outcomes"].rows, tables["latency"].rows
    assert (outcome["Resolved"].count, outcome["Resolved"].total) == (1, 3)
    assert (outcome["Error"], outcome["Not graded"], outcome["Unresolved"]) == (1, 1, 0)
    assert (latency["Mean s"].value, latency["Timeouts"]) == (15, 1)


def test_effort_tables(tmp_path):
    used = {"prompt_tokens": 100, "cached_tokens": 25, "cost": 3.0, "retry_attempted": True, "rounds": 4}
    used |= {"first_reason": "overlong_hunk", "tier": "small"}
    rows = [
        trial("resolved", 0, repairs=("counts", "counts"), **used),
        trial("no_change", 0, repeat=1, **used | {"tier": "large"}),
        trial("resolved", 0, condition="unpriced", cost=1.0),
        trial("resolved", 0, condition="unpriced", repeat=1),
    ]
    first = {name: table.rows for name, table in Report([write(tmp_path, rows)]).tables.items()}
    priced, unpriced = first["tokens"]
    assert (priced["Cached %"].value, priced["Cost per resolved"].value, unpriced["Cost"]) == (25, 6, None)
    assert (first["retries"][0]["Recovered"].count, first["retries"][0]["→ no_change"]) == (1, 1)
    assert [(row["Repair"], row["Replies"]) for row in first["repairs"]] == [("counts", 1)]
    assert [(row["Tier"], row["Resolved"].count) for row in first["tiers"]] == [("large", 0), ("small", 1)]
    assert (first["agents"][0]["Empty patch"], first["agents"][0]["Wrong patch"]) == (1, 0)
    assert [first["pass_at_k"][0][f"pass@{k} %"].value for k in (1, 2)] == pytest.approx([50, 100])
    assert first["pass_at_k"][0]["Errors, ungraded"] == "0, 0"


def test_every_empty_diff_is_counted_and_no_error_lowers_the_rounds(tmp_path):
    rows = trials(["context_mismatch", "output_truncated", "no_change"], rounds=4)
    (row,) = Report([write(tmp_path, [*rows, trial("server_error", 3, rounds=0)])]).tables["agents"].rows
    assert (row["Empty patch"], row["Error"], row["Rounds"].value) == (3, 1, 4)


def test_oracle_and_unfinished_studies_are_marked_in_every_table(tmp_path):
    rows = trials(["resolved"] * 2, condition="gold", grounding="oracle", latency_s=1.0) + trials(
        ["resolved"]
    )
    report = Report([write(tmp_path, rows)])
    assert report.tables["outcomes"].rows[0]["Condition"] == "gold (oracle)"
    for name in (name for name, table in report.tables.items() if table.rows):
        for data in report.table_files(name).values():
            assert b"gold (oracle)" in data and b"Unfinished: 1 of 4" in data


def test_several_studies_are_never_pooled(tmp_path):
    folders = [
        write(tmp_path / name, trials([fate] * 2)) for name, fate in (("a", "resolved"), ("b", "unresolved"))
    ]
    report = Report(folders)
    rows = report.tables["outcomes"].rows
    assert [(row["Model"], row["Resolved"].count) for row in rows] == [("a: m", 2), ("b: m", 0)]
    assert (report.numbers["1|resolved"], report.numbers["2|resolved"]) == ("2", "0")
    assert {"funnel", "funnel-2"} <= report.figures.keys() and report.folder not in folders


def test_a_misspelt_name_is_an_error(tmp_path):
    with pytest.raises(HunklabError, match="Did you mean 'outcomes'"):
        Report([write(tmp_path, [])]).table("outcome")


def test_the_notebook_writes_its_files(tmp_path):
    study = write(tmp_path / "out", trials(["resolved", "timeout"], model="=<script>$a$"), name="<b>x</b>")
    earlier = [study / name for name in ("tables/tiers.tex", "figures/funnel-2.pdf", "figures/mine.pdf")]
    for path in earlier:
        path.parent.mkdir(exist_ok=True)
        path.touch()
    executed = tmp_path / "report.ipynb"
    papermill.execute_notebook(starter_dir() / "notebooks/report.ipynb", executed, {"studies": [str(study)]})

    assert [path.exists() for path in earlier] == [False, False, True]
    for name in ("funnel.pdf", "reasons.png", "rates-column.pdf"):
        assert (study / "figures" / name).stat().st_size
    table = pd.read_csv(study / "tables/outcomes.csv")
    assert (table["Model"][0], table["Resolved: rate"][0]) == ("'=<script>$a$", 0.5)
