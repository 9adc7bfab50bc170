import io
import re
import shutil
import subprocess

import pandas as pd
import pytest
from analysis.study_frames import FRAMES, MODELS, full
from analysis.study_records import trial, trials, write

import hunklab
from hunklab import HunklabError, tables
from hunklab.analysis.study import Results

needs_tex = pytest.mark.skipif(not shutil.which("pdflatex"), reason="TeX is absent")


def every_table(frame):
    results = Results(frame)
    return {name: getattr(tables, name)(results) for name in tables.__all__}


def overfull(folder, bodies, inches=5.5, preamble=""):
    """With no \\hunkfit to shrink anything."""
    page = f"\\setlength{{\\textwidth}}{{{inches}in}}\\setlength{{\\textheight}}{{9in}}{preamble}"
    body = "".join(f"\\typeout{{TABLE {name}}}\n{text}\\clearpage\n" for name, text in bodies.items())
    source = f"\\documentclass{{article}}\\usepackage{{booktabs}}{page}\\begin{{document}}x\n\n{body}"
    (folder / "main.tex").write_text(source + "\\end{document}", encoding="utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "main.tex"]
    log = subprocess.run(command, cwd=folder, capture_output=True, check=True).stdout.decode(errors="replace")
    assert log.count("TABLE ") == len(bodies)
    return [part[:300] for part in log.split("TABLE ")[1:] if "Overfull" in part]


@needs_tex
@pytest.mark.parametrize("study", FRAMES)
def test_no_table_is_overfull(tmp_path, study):
    found = every_table(FRAMES[study](tmp_path / "study"))
    bodies = {name: table.latex() for name, table in found.items()}
    assert set(re.findall(r"fontsize\{(.*?)\}", "".join(bodies.values()))) <= {"8"}
    bodies |= {f"all of {name}": table.select("all").latex() for name, table in found.items()}
    assert overfull(tmp_path, bodies) == []


@needs_tex
@pytest.mark.parametrize("preamble", ["", r"\usepackage[T1]{fontenc}\usepackage{times}"])
def test_tables_fit_a_column_too(tmp_path, preamble):
    found = every_table(FRAMES["long names"](tmp_path / "study"))
    assert (
        overfull(tmp_path, {name: one.latex(width=3.3) for name, one in found.items()}, 3.3, preamble) == []
    )


def test_the_main_tables_of_a_large_study_are_one_piece(tmp_path):
    found = every_table(full(tmp_path, MODELS, 3).assign(condition=lambda frame: frame.condition.str[-14:]))
    for name in (
        "outcomes",
        "blame",
        "reasons",
        "funnel",
        "tokens",
        "parser",
        "model_tests",
        "condition_tests",
    ):
        assert found[name].latex().count(r"\toprule") == 1, name


@pytest.fixture(scope="module")
def frame(tmp_path_factory):
    return full(tmp_path_factory.mktemp("study"), ["a", "b"], tasks=3)


def test_parquet_and_categoricals_change_no_table(frame):
    expected = {name: table.csv() for name, table in every_table(frame).items()}
    text = ["model", "condition", "repo", "outcome", "reason", "blame", "first_reason", "instance_id", "tier"]
    kinds = {name: pd.CategoricalDtype([*frame[name].dropna().unique(), "unused"]) for name in text}
    for changed in (frame, frame.astype(kinds).set_index(frame.index * 0)):
        again = pd.read_parquet(io.BytesIO(changed.to_parquet()))
        assert {name: table.csv() for name, table in every_table(again).items()} == expected


def test_the_user_renames_and_orders(frame):
    mine = frame[frame.condition.isin(["gold", "agent"])].replace({"model": {"a": "Zeta", "b": "Alpha"}})
    mine = mine.assign(
        model=pd.Categorical(mine.model, ["Alpha", "Zeta"]),
        condition=pd.Categorical(mine.condition.map({"gold": "Hint", "agent": "Loop"}), ["Loop", "Hint"]),
    )
    table = tables.outcomes(mine)
    assert [(row["Model"], row["Condition"]) for row in table.rows] == [
        (model, condition) for model in ("Alpha", "Zeta") for condition in ("Loop", "Hint (oracle)")
    ]
    wins = mine[mine.outcome == "resolved"].groupby(["model", "condition"], observed=False).size()
    assert table.frame()["Resolved: count"].tolist() == wins.tolist()
    assert table.notices == ["Includes trials that were shown the gold locations: Hint (oracle)."]


def test_studies_are_pooled_only_when_the_user_names_them_as_one(tmp_path):
    both = pd.concat(
        hunklab.load(write(tmp_path / fate, trials([fate] * 2))) for fate in ("resolved", "timeout")
    )
    apart, pooled = tables.outcomes(both), tables.outcomes(both.assign(study="both"))
    assert [(row["Model"], row["Resolved"].count) for row in apart.rows] == [
        ("study (1): m", 2),
        ("study (2): m", 0),
    ]
    assert [str(row["Resolved"]).split()[0] for row in pooled.rows] == ["2/4"]
    assert pooled.notices[0].startswith("Pooled") and len(pooled.credits) == 2


def test_an_ungraded_study_beside_a_graded_one_has_no_score(tmp_path):
    graded = write(tmp_path / "a", trials(["resolved"], model="a"))
    ungraded = write(tmp_path / "b", trials(["no_change"], model="b"), params={"grade": False})
    rows = tables.outcomes(pd.concat(map(hunklab.load, (graded, ungraded)))).rows
    assert (rows[0]["Resolved"].count, rows[1]["Resolved"]) == (1, None)


def test_every_export_has_the_notices(tmp_path):
    rows = [trial("resolved", task, grounding=("default", "head")[task % 2]) for task in range(3)]
    rows += trials(["resolved"] * 2, condition="gold", grounding="oracle")
    mine = (
        hunklab.load(write(tmp_path, rows))
        .query("instance_id != 't2'")
        .assign(model="Mine", notice="A pilot.")
    )
    table = tables.outcomes(pd.read_parquet(io.BytesIO(mine.to_parquet())), ["Resolved"])
    for export in (table.latex(), table.csv(), table.frame()["Note"][0], table._repr_html_(), repr(table)):
        for words in ("Unfinished: 1 of 6", "1 of 3 tasks", "gold (oracle)", "Mixed"):
            assert words in export
        assert "A pilot." in export


def test_the_user_chooses_columns(frame, tmp_path):
    assert tables.outcomes(frame, ["Error", "Resolved"]).columns == [
        "Model",
        "Condition",
        "Error",
        "Resolved",
    ]
    table = tables.outcomes(frame[frame.model == "a"], {"Condition": "Setup", "Trials": "n"})
    assert table.columns == ["Setup", "n"] and r"\textbf" not in table.latex()
    table.save(tmp_path / "mine.csv")
    assert pd.read_csv(tmp_path / "mine.csv")["n"].tolist() == [6] * 5
    for columns in (None, "all"):
        counts = tables.reasons(frame, columns).frame().select_dtypes("number")
        assert counts.sum().sum() == frame.reason.count()


def test_names_stay_text_in_a_notebook(frame):
    assert "<b>" not in tables.outcomes(frame.assign(model="<b>", notice="<b>"))._repr_html_()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda frame: tables.outcomes("outputs/demo"), "hunklab.load"),
        (lambda frame: tables.outcomes(frame.drop(columns="cell_facts")), "lacks .* cell_facts"),
        (lambda frame: tables.outcomes(frame.assign(cell_facts="{")), "cell_facts is not"),
        (lambda frame: tables.outcomes(frame.assign(model=frame.model.map({"a": "A"}))), "30 trials have no"),
        (lambda frame: tables.outcomes(frame, ["Score"]), "It has: Model, Condition, Trials"),
        (lambda frame: tables.outcomes(frame, {"Error": "n", "Trials": "n"}), "heading of its own"),
        (lambda frame: tables.outcomes(frame).latex(width=1), "width"),
        (lambda frame: tables.outcomes(frame).save("table.xlsx"), "neither"),
    ],
)
def test_bad_input_is_named(frame, call, message):
    with pytest.raises(HunklabError, match=message):
        call(frame)


def test_rates_on_other_tasks_and_rows_that_count_twice_say_so(tmp_path):
    old = hunklab.load(write(tmp_path / "old", trials(["resolved"] * 3), name="old"))
    new = hunklab.load(write(tmp_path / "new", trials(["resolved"] * 5)[2:], name="new"))
    assert tables.cost(old).notices == []
    assert "as few as 3 of the 5" in tables.models(pd.concat([old, new])).notices[0]
    assert "counts 6 trials of old, which has 3" in tables.models(pd.concat([old, old])).notices[0]
