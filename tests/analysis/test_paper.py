import shutil
import subprocess
from dataclasses import replace

import pytest
from analysis.study_records import trials, write

from hunklab import HunklabError
from hunklab.analysis.report import Report, latex
from hunklab.analysis.report.paper import build_paper
from hunklab.analysis.report.table import Table
from hunklab.paths import starter_dir

needs_tex = pytest.mark.skipif(
    not (shutil.which("pdflatex") and shutil.which("pdftotext")), reason="TeX or poppler is absent"
)
TEMPLATE = starter_dir() / "paper"
NAMES = ["odd_50%&#model", "a_b^{c}$", "通义 Модель é", "[x]--y~\\z"]


def text_of(pdf):
    return subprocess.run(["pdftotext", pdf, "-"], capture_output=True, text=True, check=True).stdout


def document(folder, body):
    folder.mkdir()
    (folder / "main.tex").write_text(
        f"\\documentclass{{article}}\\usepackage{{booktabs}}\\begin{{document}}{body}\\end{{document}}"
    )
    return folder


@needs_tex
def test_the_template_sets_odd_names_from_two_studies(tmp_path):
    rows = [row for name in NAMES for row in trials(["resolved", "timeout"], model=name, condition=name)]
    first = write(tmp_path / "50% #1: a", rows, name=NAMES[0])
    second = write(tmp_path / "b", trials(["not_graded"], latency_s=1.0), name=NAMES[1])
    Report([first, second], first).write()
    text = text_of(build_paper(first, TEMPLATE))
    assert all(name in text for name in (NAMES[0], NAMES[1], NAMES[3], "<U+901A>", "6.3"))
    assert "no resolved rate was measured" in " ".join(text.split()) and "??" not in text


@needs_tex
def test_the_template_builds_for_an_empty_study(tmp_path):
    Report([write(tmp_path, [])]).write()
    assert "no trials yet" in text_of(build_paper(tmp_path, TEMPLATE))


@needs_tex
def test_any_text_compiles_with_booktabs_alone(tmp_path):
    characters = "".join(map(chr, range(0x180))) + "😀\ud800–→"
    words = [characters[start : start + 8] for start in range(0, len(characters), 8)] + ["[a]", "*b"]
    table = Table("A\ncaption", [{"Group": word, word: 1, "Name": word} for word in words[::7]], keys=1)
    table = replace(table, credits=words, notices=words[-2:])
    (tmp_path / "table.tex").write_text(table.latex(), encoding="utf-8")
    numbers = {latex.key(word, "n"): word for word in words[:-3]}
    assert len(numbers) == len(words[:-3])
    (tmp_path / "numbers.tex").write_text(latex.numbers_file(numbers, words), encoding="utf-8")
    uses = " ".join(f"\\hunk{{{name}}}" for name in numbers)
    source = document(tmp_path / "paper", f"\\input{{study/numbers}}{uses}\n\n\\input{{study/table}}")
    assert "ABCDEFG" in text_of(build_paper(tmp_path, source))


@needs_tex
def test_studies_coexist_and_an_unknown_number_stops_the_build(tmp_path):
    for name, value in (("numbers", "eleven"), ("other", "twelve")):
        (tmp_path / f"{name}.tex").write_text(latex.numbers_file({"a_b|n": value}, []))
    load = r"\def\hunkstudy{a}\input{study/numbers}\def\hunkstudy{b}\input{study/other}"
    good = document(tmp_path / "good", load + r"\hunk[a]{a_b|n} \hunk[b]{a_b|n}")
    assert "eleven twelve" in text_of(build_paper(tmp_path, good))
    with pytest.raises(HunklabError, match="wrote no number `cost'"):
        build_paper(tmp_path, document(tmp_path / "bad", load + r"\hunk{cost}"))


@needs_tex
def test_the_findings_build_from_committed_files(tmp_path):
    shutil.copytree(TEMPLATE, tmp_path / "paper", ignore=shutil.ignore_patterns("build"))
    subprocess.run(["make", "-C", tmp_path / "paper/findings"], check=True, capture_output=True)
    text = " ".join(text_of(tmp_path / "paper/build/findings.pdf").split())
    assert "25.8 minutes on astropy" in text and "??" not in text


def test_what_is_missing_is_named(tmp_path, monkeypatch):
    with pytest.raises(HunklabError, match="hunklab report"):
        build_paper(tmp_path, TEMPLATE)
    (tmp_path / "numbers.tex").touch()
    with pytest.raises(HunklabError, match="has no main.tex"):
        build_paper(tmp_path, tmp_path)
    monkeypatch.setenv("PATH", "")
    with pytest.raises(HunklabError, match="pdflatex is not installed"):
        build_paper(tmp_path, TEMPLATE)
