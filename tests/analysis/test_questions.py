"""Power, cost, tasks, tasks that are left out, and two folders."""

import subprocess

import matplotlib.pyplot as plt
import pandas as pd
import pytest
from analysis.study_records import trial, trials, write

import hunklab
from hunklab import HunklabError, cli, figures, tables
from hunklab.analysis.report import Report
from hunklab.power import power

W, L = "resolved", "not_fixed"


@pytest.fixture(autouse=True)
def no_open_figures():
    yield
    plt.close("all")


def legend(ax):
    return [text.get_text() for text in ax.figure.legends[0].get_texts()]


def test_power_takes_the_split_from_the_study_once_enough_tasks_differ(tmp_path):
    rows = trials([W] * 20 + [L] * 30, condition="a") + trials([L] * 5 + [W] * 25 + [L] * 20, condition="b")
    frame = hunklab.load(write(tmp_path, rows))
    table = tables.power(frame, gaps=[0.1], tests=1)
    assert "30% of the tasks, or on as many as a larger gap takes (as seen here)" in table.caption
    assert table.rows[0]["Power % with 50 tasks"].value == pytest.approx(100 * power(50, 0.1, 0.3))
    assert table.rows[0]["Tasks for 80%"] == hunklab.tasks_needed(0.1, 0.3)
    few = tables.power(frame[frame.instance_id < "t2"]).caption
    assert "20% of the tasks" in few and "(assumed)" in few
    assert "as many repeats as here" in tables.power(pd.concat([frame, frame.assign(repeat=1)])).caption


def test_a_cost_that_is_not_known_is_never_nothing(tmp_path):
    fates = [W, L, L, L]
    rows = trials(fates, condition="priced", cost=0.5, latency_s=10.0) + trials(fates, condition="unpriced")
    rows += [trial(W, 0, condition="partly", cost=0.1), trial(W, 1, condition="partly")]
    rows += [trial(W, 0, condition="crashed", cost=3.0), trial("timeout", 1, condition="crashed")]
    rows += trials([L] * 4, condition="hopeless", cost=0.1)
    frame = hunklab.load(write(tmp_path, rows))
    found = {row["Condition"]: [str(v) for v in list(row.values())[3:]] for row in tables.cost(frame).rows}
    assert found == {
        "priced": ["0.500", "2.00", "0.0800", "10.0", "40.0"],
        "unpriced": ["None"] * 5,
        "partly": ["None"] * 5,
        "crashed": ["≥1.50", "≥3.00", "≥0.0600", "None", "None"],
        "hopeless": ["0.100", *["None"] * 4],
    }
    assert {"not shown: 2 of unknown cost", "hollow: cost is a lower bound"} < set(
        legend(figures.cost(frame))
    )
    assert Report(tmp_path).answers["cost"][:2] == [
        "The least known cost for a resolved task is 2.00: m under priced, at 25%.",
        "The cost is not known for 2 of 5 cells.",
    ]
    assert str(tables.tokens(frame).rows[3]["Cost per resolved"]) == "≥3.00"
    assert Report(tmp_path).numbers["m|crashed|cost"] == "≥3.00"
    assert not tables.cost(frame[frame.condition == "unpriced"]).rows


LEVELS = ["1-4 hours", "<15 min fix", ">4 hours", "15 min - 1 hour"]


@pytest.fixture
def study(tmp_path):
    fates = {"a": [L, W, L, W, "timeout", L], "b": [L, W, L, L, "not_graded", W]}
    rows = [
        trial(fate, task, condition=condition, repo=f"o/r{task // 3}")
        for condition, each in fates.items()
        for task, fate in enumerate(each)
    ]
    return write(tmp_path / "study", rows, difficulty={f"t{i}": level for i, level in enumerate(LEVELS)})


def test_scores_by_repository_and_difficulty(study):
    frame = hunklab.load(study).query("condition == 'a'")
    scores = [(row["Repository"], str(row["Resolved"])) for row in tables.repositories(frame).rows]
    assert scores == [("o/r0", "1/3 33% [6, 79]"), ("o/r1", "1/3 33% [6, 79]")]
    assert [(row["Difficulty"], row["Resolved"].count) for row in tables.difficulties(frame).rows] == [
        ("<15 min fix", 1),
        ("15 min - 1 hour", 1),
        ("1-4 hours", 0),
        (">4 hours", 0),
        ("not recorded", 0),
    ]


def test_a_repository_that_could_not_be_graded_has_no_score(tmp_path):
    fates = {"o/a": [W, "not_graded"], "o/b": ["no_change", "timeout"], "o/c": ["not_graded", "no_change"]}
    rows = [trial(f, f"{repo}{n}", repo=repo) for repo, each in fates.items() for n, f in enumerate(each)]
    scores = [row["Resolved"] for row in tables.repositories(hunklab.load(write(tmp_path, rows))).rows]
    assert [score and score.count for score in scores] == [1, 0, None]


def test_tasks_that_nobody_solves_are_told_from_those_never_tested(study):
    found = [(row["Task"], row["Errors, ungraded"]) for row in tables.unsolved(hunklab.load(study)).rows]
    assert found == [("t0", 0), ("t2", 0), ("t4", 2)]
    assert Report(study).answers["tasks"][0].startswith("Of the 6 tasks, 3 were never resolved, and 1 was")
    assert "1 had only errors" in Report(study).answers["tasks"][1]


def test_the_matrix_has_each_task_under_its_name(study):
    ax = figures.tasks(hunklab.load(study))
    names = [text.get_text() for text in ax.texts if text.get_rotation()]
    green = ax.images[0].get_array()[..., 0] == 0
    assert [[name for name, won in zip(names, row, strict=True) if won] for row in green] == [
        ["t1", "t3"],
        ["t1", "t5"],
    ]
    assert legend(ax) == ["resolved", "not resolved", "error or not graded"]


def test_a_large_matrix_has_columns_that_can_be_seen(tmp_path):
    ax = figures.tasks(hunklab.load(write(tmp_path, trials([W, L] * 1147))))
    assert ax.images[0].get_array().shape[1] == 144 and "16 a column" in ax.get_xlabel()


def test_tasks_that_are_left_out_are_stated_on_every_export(study, tmp_path):
    (tmp_path / "ids.txt").write_text("t0\nt4\nelsewhere\n")
    assert cli.main(["report", str(study), "--leave-out", str(tmp_path / "ids.txt"), "--baseline", "a"]) == 0
    texts = [
        path.read_text() for path in (*study.glob("tables/*"), study / "numbers.tex", study / "report.html")
    ]
    texts += [
        subprocess.check_output(["pdftotext", pdf, "-"], text=True) for pdf in study.glob("figures/*.pdf")
    ]
    assert len(texts) > 30
    for text in texts:
        assert "2 of 6 tasks" in text and "Left out: t0, t4." in text
    assert pd.read_csv(study / "tables/outcomes.csv")["Resolved: of"].tolist() == [4, 4]
    assert pd.read_csv(study / "tables/left_out.csv")["Task"].tolist() == ["t0", "t4"]
    assert len(hunklab.load(study)) == 12


def test_the_params_leave_tasks_out_until_told_otherwise(tmp_path):
    write(tmp_path, trials([W, L, L]), params={"grade": True, "leave_out": ["t1"]})
    assert Report(tmp_path).numbers["trials"] == "2" and not Report(tmp_path, leave_out=[]).notices
    with pytest.raises(HunklabError, match="Did you mean 't1'"):
        Report(tmp_path, leave_out=["t-1"])
    with pytest.raises(HunklabError, match="every task"):
        Report(tmp_path, leave_out=["t0", "t1", "t2"])


def test_a_folder_without_the_tasks_to_leave_out_is_named(tmp_path):
    folders = [write(tmp_path / name, trials([W] * n), name=name) for name, n in (("old", 2), ("new", 1))]
    said = Report(folders, leave_out=["t1"]).notices
    assert said[-2:] == ["Left out: t1.", "Tasks to leave out that new does not have: 1."]


def test_two_folders_are_paired_by_task(tmp_path, capsys):
    before, after = [W] + [L] * 11, [L] + [W] * 10 + [L, W]
    old = write(tmp_path / "old", trials(before, first_request="x") + trials(before, condition="gone"))
    new = write(tmp_path / "new", trials(after, first_request="y")[::-1])
    both = pd.concat([hunklab.load(old), hunklab.load(new)])
    table = tables.changes(both)
    ((*counts, gap, _, _, _, p, _, verdict, also),) = (row.values() for row in table.rows)
    assert (counts, gap.value, p.value) == (["m", "c", 12, 10, 1], 75, pytest.approx(24 / 2**11))
    assert (verdict, also) == ("new is ahead", "the prompt (12)")
    assert "1 of 3 cells" in table.notices[-2] and "only one folder" in table.notices[-1]
    assert list(tables.changed_tasks(both).rows[0].values())[2:] == ["t0", "resolved", "model: not_fixed"]
    assert Report([old, new]).tables["changes"].rows == table.rows
    assert [text.get_text() for text in figures.changes(both).texts] == ["m", "+75.0"]
    named = both.assign(study=["may"] * 24 + ["june"] * 13)
    assert "june less may" in figures.changes(named).get_xlabel()
    assert cli.main(["changes", str(new), str(old)]) == 0
    assert "moved by -75.0 points" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("old", "new", "names"),
    [
        (["ma", "na"], ["nb", "mb"], [("m", "a → b"), ("n", "a → b")]),
        (["ma"], ["nb"], [("m → n", "a → b")]),
        (["ma", "mb"], ["mc", "mb"], [("m", "b")]),
    ],
)
def test_cells_with_other_names_are_paired_only_where_there_is_no_choice(tmp_path, old, new, names):
    folders = [
        write(tmp_path / name, [trial(W, 0, *cell) for cell in cells])
        for name, cells in (("old", old), ("new", new))
    ]
    assert [(row["Model"], row["Condition"]) for row in Report(folders).tables["changes"].rows] == names


def test_folders_with_nothing_in_common_are_refused(study, capsys):
    assert cli.main(["changes", str(study), str(study)]) == 2
    assert "no cell to compare" in capsys.readouterr().err
