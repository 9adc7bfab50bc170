import pandas as pd
import pytest
from analysis.study_records import trial, trials, write
from matplotlib.figure import Figure

import hunklab
from hunklab.analysis.comparisons import compare, differences
from hunklab.analysis.report import Report
from hunklab.analysis.report.questions.differences import conclusions
from hunklab.analysis.study import Study
from hunklab.records.record import Cell


def resolved_test(tmp_path, rows):
    found = compare(Study(write(tmp_path, rows)), "conditions")
    return next(c for c in found if c.measure == "resolved")


def against(tmp_path, first, second):
    return resolved_test(tmp_path, trials(first, condition="a") + trials(second, condition="b"))


def test_a_clear_gap_has_a_winner(tmp_path):
    test = against(tmp_path, ["resolved"] * 8 + ["unresolved"] * 2, ["unresolved"] * 10)
    assert (test.first_better, test.second_better, test.gap, test.smallest_gap) == (8, 0, 0.8, 0.7)
    assert (test.p, test.p_holm) == pytest.approx((2 / 256, 4 / 256))
    assert test.verdict == "a is ahead"
    assert (
        "a resolves a task more often than b, by 80.0 points [20.4, 97.5]"
        in conclusions([test], "conditions")[0]
    )


def test_holm_takes_away_a_marginal_winner(tmp_path):
    test = against(tmp_path, ["resolved"] * 6, ["unresolved"] * 6)
    assert test.p < 0.05 < test.p_holm and (test.verdict, test.smallest_gap) == ("too few tasks", None)


@pytest.mark.parametrize("undecided", ["timeout", "not_graded"])
def test_errors_and_ungraded_trials_make_no_winner(tmp_path, undecided):
    test = against(tmp_path, ["resolved"] * 12, [undecided] * 9 + ["unresolved"] * 3)
    assert test.p_holm < 0.05 and test.verdict == "rests on errors or ungraded trials"


def test_repeats_do_not_stand_in_for_tasks(tmp_path):
    arms = {"a": "resolved", "b": "unresolved"}
    rows = [trial(arms[c], task, condition=c, repeat=r) for c in arms for task in range(3) for r in range(20)]
    test = resolved_test(tmp_path, rows)
    assert (test.tasks, test.p, test.verdict) == (3, 0.25, "too few tasks")


def test_only_shared_tasks_are_paired(tmp_path):
    test = against(tmp_path, ["unresolved"] * 2 + ["resolved"] * 20, ["unresolved"] * 2)
    assert (test.tasks, test.gap, test.won) == (2, 0, False)


def test_models_are_compared_under_each_condition(tmp_path):
    rows = trials(["no_change"] * 10, model="small") + trials(["not_graded"] * 10, model="large")
    (test,) = compare(Study(write(tmp_path, rows)), "models")
    assert (test.measure, test.names[0], test.verdict, test.gap) == ("patch lands", "c", "large is ahead", -1)


@pytest.mark.parametrize(("cut", "verdict"), [(2, "a is ahead"), (9, "a is ahead under these limits")])
def test_a_win_over_replies_that_were_cut_off_says_so(tmp_path, cut, verdict):
    test = against(tmp_path, ["resolved"] * 12, ["output_truncated"] * cut + ["unresolved"] * (12 - cut))
    assert test.verdict == verdict
    assert ("b met a token" in conclusions([test], "conditions")[0]) == (cut == 9)


@pytest.mark.parametrize(("also", "pairs"), [([], ["m (a)", "n (b)"]), (["a"], ["m", "n"])])
def test_models_that_share_no_condition_are_compared_under_their_own(tmp_path, also, pairs):
    rows = trials(["not_graded"] * 8, condition="a")
    for condition in ("b", *also):
        rows += trials(["no_change"] * 8, model="n", condition=condition)
    (test,) = compare(Study(write(tmp_path, rows)), "models")
    assert (list(test.names[1:]), test.verdict) == (pairs, f"{pairs[0]} is ahead")


def grid(wins, tasks=20):
    """Each cell, named by two letters for its model and condition, resolves its first so many tasks."""
    return [
        trial("resolved" if task < count else "unresolved", task, *cell)
        for cell, count in wins.items()
        for task in range(tasks)
    ]


GRID = {"ma": 2, "mb": 9, "mc": 3, "na": 4, "nb": 5, "nc": 4}


def compared(found):
    return [" ".join(map("".join, c.cells)) for c in found]


@pytest.mark.parametrize(
    ("plan", "pairs"),
    [
        ({"baseline": "b"}, ["ma mb", "mc mb", "na nb", "nc nb"]),
        ({"baseline": "m"}, ["na ma", "nb mb", "nc mc"]),
        ({"baseline": "n|c"}, ["ma nc", "mb nc", "mc nc", "na nc", "nb nc"]),
        ({"comparisons": [["b", "a"], ["a", "b"], ["n|a", "m|b"]]}, ["mb ma", "nb na", "na mb"]),
    ],
)
def test_a_plan_names_its_pairs_and_holm_counts_only_those(tmp_path, plan, pairs):
    found = differences(Study(write(tmp_path, grid(GRID))), **plan)
    assert compared(found) == pairs and {c.tests for c in found} == {len(pairs)}
    assert compared(differences(Report(tmp_path, **plan).results)) == pairs


def test_a_gap_that_all_pairs_lose_is_shown_by_a_plan(tmp_path):
    every = Report(write(tmp_path, grid(GRID), params={"grade": True}))
    row = every.tables["differences"].rows[0]
    assert (row["A"], row["B"], str(row["Gap"]), row["Verdict"]) == ("b", "a", "35.0*", "not shown to differ")
    assert (
        row["From"].value > 0
        and "after Holm's correction" in every.table_files("differences")["csv"].decode()
    )

    write(tmp_path, grid(GRID), params={"grade": True, "comparisons": [["b", "a"]]})
    planned = Report(tmp_path)
    row = planned.tables["differences"].rows[0]
    assert (str(row["Gap"]), row["Holm's p"].value, row["Verdict"]) == ("35.0", 4 / 2**7, "b is ahead")
    assert not planned.tables["condition_tests"].rows and not planned.tables["differences"].notices
    assert planned.numbers["m|b|vs|m|a|gap"] == "35.0"
    assert planned.numbers["m|b|vs|m|a|gap-interval"] == f"[{row['From']}, {row['To']}]"
    assert compared(differences(Report(tmp_path, baseline="n").results)) == ["ma na", "mb nb", "mc nc"]


def test_a_plan_outlasts_labels_and_cells_that_have_not_run(tmp_path):
    rows = grid({"mb": 9, "na": 1, "nb": 7}) + trials(["resolved"] * 20, model="n", grounding="oracle")
    cells = [Cell(model, condition, "s") for model in "mn" for condition in "abc"]
    report = Report(write(tmp_path, rows, cells=cells, params={"grade": True, "baseline": "a"}))
    assert [(c.names, c.gap) for c in differences(report.results)] == [
        (("n", "b", "a"), 0.3),
        (("n", "c (oracle)", "a"), 0.95),
    ]
    table = hunklab.tables.differences(hunklab.load(tmp_path), baseline="c")
    assert {row["B"] for row in table.rows} == {"c (oracle)"}


def test_small_steady_gains_say_why_their_interval_holds_zero(tmp_path):
    rows = [
        trial("resolved" if condition == "a" and not repeat else "unresolved", task, "m", condition, repeat)
        for condition in "ab"
        for task in range(10)
        for repeat in range(5)
    ]
    test = resolved_test(tmp_path, rows)
    assert test.verdict == "a is ahead" and test.interval[0] < 0 < test.gap
    assert "on these tasks only" in conclusions([test], "conditions")[0]
    assert "on these tasks only" in hunklab.tables.condition_tests(hunklab.load(tmp_path)).notices[0]


@pytest.mark.parametrize("others", [{}, {"mc": 2, "md": 3}, {"mc": 20, "md": 20, "na": 0, "nb": 20}])
def test_the_smallest_gap_is_the_first_that_holm_lets_through(tmp_path, others):
    def gap_of(count):
        study = Study(write(tmp_path / str(count), grid({"ma": 0, "mb": count} | others)))
        return differences(study, baseline="a")[0]

    least = round(20 * gap_of(0).smallest_gap)
    assert gap_of(least).verdict == "b is ahead" and not gap_of(least - 1).won


def test_each_sentence_names_its_measure(tmp_path):
    said = Report(write(tmp_path / "a", grid({"ma": 2, "mb": 4}))).sentences
    assert "b is not shown to resolve a task more or less often than a: the gap is 10.0 points" in said[1]
    assert "is not shown to land a patch" in said[2]
    rows = trials(["unresolved"] * 12, condition="a") + trials(["no_change"] * 12, condition="b")
    said = Report(write(tmp_path / "b", rows)).sentences
    assert "no winner between conditions in the tasks that they resolve" in said[0]


def test_latex_counts_the_wins_where_the_pairs_are_too_many_to_read(tmp_path):
    report = Report(write(tmp_path, grid({f"{m}a": 0 for m in "mnopqr"} | {"sa": 20, "ta": 19})))
    table, files = report.tables["model_tests"], report.table_files("model_tests")
    counts = [[row[f"Resolved: {name}"] for name in ("ahead", "behind", "of")] for row in table.digest.rows]
    assert counts == [[0, 2, 7]] * 6 + [[6, 0, 7]] * 2
    assert b"Verdict" not in files["tex"] and files["csv"].count(b"\n") == 1 + 56
    assert report.numbers["caption-model_tests"].startswith("How many other models")
    assert "Verdict" in table.select("all").latex()


def test_a_named_pair_is_drawn_where_no_pair_is_by_default(tmp_path):
    both = pd.concat(hunklab.load(write(tmp_path / m, grid({m + "a": n}))) for m, n in (("m", 2), ("n", 9)))
    ax = hunklab.figures.differences(both, Figure().subplots(), baseline="m")
    assert "+35.0" in [text.get_text() for text in ax.texts]


def test_conclusions_count_the_gaps_that_rest_on_errors(tmp_path):
    rows = grid({"ma": 20, "mb": 20}) + trials(["timeout"] * 20)
    said = Report(write(tmp_path, rows)).sentences
    assert "no winner" in said[0] and said[1].startswith(
        "In 4 of the 6 comparisons, a gap is significant only"
    )
