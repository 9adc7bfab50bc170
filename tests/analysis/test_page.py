"""report.html, from the command to a trial's evidence, on disk in Chromium."""

import re
import shlex
import shutil
from itertools import product

import nbformat
import pytest
from analysis.study_records import trial, trials, write
from analysis.test_explorer_lab import CHROMIUM, OFFLINE
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

from hunklab.analysis.flags import FLAGS
from hunklab.analysis.report import Report, trial_lists
from hunklab.analysis.report.advice import advise
from hunklab.analysis.report.table import Table
from hunklab.analysis.report.table_links import glosses, links
from hunklab.analysis.report.tags import Tags
from hunklab.analysis.study import Study
from hunklab.cli import main
from hunklab.records.call import Call
from hunklab.records.findings import Finding, result_key
from hunklab.records.record import Sign, TrialDetails
from hunklab.records.store import Store
from hunklab.views.notebook import write_html

HOSTILE = "</script><img src=x onerror=document.title='ran'> a&b=c #%41 $x$"
REPLY = f"The whole reply. {HOSTILE}"
FATES = ["resolved", "not_graded", "not_fixed", "no_change", "no_change", "timeout", "output_truncated"]


@pytest.fixture(scope="module")
def output(tmp_path_factory):
    folder = tmp_path_factory.mktemp("page") / "a b#c"
    rows = [
        trial(FATES[task % len(FATES)], task, model, condition, detail=f"Seen in t{task}: {HOSTILE}")
        for model, condition, tasks in (("m", "c", 60), ("m", "d", 5), (HOSTILE, "c", 4))
        for task in range(tasks)
    ]
    write(folder, [*rows, trial("resolved", 5, condition="d", repairs=("other_protocol",))], name=HOSTILE)
    store, key = Store(folder), "ab" * 16
    store.add_call(Call(key, "m", {"messages": [{"role": "user", "content": "Fix it."}]}, text=REPLY))
    store.add_trial(rows[6], TrialDetails(calls=[{"key": key, "stage": "edit", "reused": False}]))
    assert main(["report", str(folder)]) == 0
    return folder


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not CHROMIUM:
        pytest.skip("there is no chromium on the PATH")
    playwright.expect.set_options(timeout=60_000)
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=CHROMIUM, args=OFFLINE), playwright.expect


@pytest.fixture
def visit(browser):
    errors, pages = [], []

    def open_page(folder, **options):
        pages.append(page := browser[0].new_page(**options))
        page.on("pageerror", errors.append)
        page.goto((folder / "report.html").as_uri())
        return page, browser[1]

    yield open_page
    assert not errors and all(page.title() != "ran" for page in pages)
    for page in pages:
        page.close()


def test_a_count_opens_its_trials_and_a_trial_its_evidence(output, visit):
    page, expect = visit(output)
    assert page.locator("script[src]").count() == 0  # nothing is loaded before it is asked for
    page.locator(".hl-score").get_by_role("link", name="13% budget's fault").click()
    tasks = page.locator("dialog .task")
    expect(tasks).to_have_text([f"t{task}" for task in range(6, 60, 7)])
    expect(page.locator("dialog li").first).to_contain_text(f"Seen in t6: {HOSTILE}")
    tasks.first.click()
    expect(page.get_by_text(REPLY).last).to_be_visible()
    assert page.locator("script, img").count() == 0
    page.go_back()
    expect(tasks).to_have_count(8)
    page.keyboard.press("Escape")
    expect(page.locator("dialog")).to_be_hidden()
    page.locator(".hl-doubt a").click()
    expect(tasks).to_have_text(["t5"])


def test_every_count_opens_as_many_trials(output, visit):
    page, _ = visit(output)
    counts = page.evaluate("""async () => {
        const study = await openStudy(1);
        return [...document.querySelectorAll("a[data-trials]")].map((a) => {
            const query = new URLSearchParams(new URL(a.href).hash.slice(PREFIX.length));
            return [a.dataset.trials, Number(a.dataset.count), select(study, query).length];
        });
    }""")
    assert len(counts) > 30 and [count for count in counts if count[1] != count[2]] == []


def test_a_list_can_be_narrowed_widened_and_read_to_its_end(output, visit):
    page, expect = visit(output)
    page.locator("header").get_by_role("link", name="70").click()
    items = page.locator("dialog li")
    expect(items).to_have_count(50)
    page.get_by_role("button", name="Show more").click()
    expect(items).to_have_count(70)
    page.get_by_text("Narrow down").click()
    page.locator(".facets").get_by_role("link", name=HOSTILE).click()
    expect(items).to_have_count(4)
    page.get_by_title("Drop this filter").click()
    expect(page.locator("dialog h2")).to_have_text("70 trials")


def test_a_trial_beyond_the_room_gives_the_command_that_shows_it(output, visit, tmp_path, monkeypatch):
    monkeypatch.setattr(trial_lists, "DETAILS_IN_A_FILE", 7)
    monkeypatch.setattr(Report, "figures", {})
    Report([output], tmp_path).write(evidence_mb=0)
    shutil.copy(output / "report.html", tmp_path)
    page, expect = visit(tmp_path)
    page.locator(".hl-model").last.locator(".hl-rate b a").click()
    item = page.locator("dialog li")
    expect(item).to_have_count(1)
    expect(page.locator("dialog")).to_contain_text("0 of these can be opened here")
    command = shlex.split(item.locator("code").inner_text())
    assert main(command[1:]) == 0 and len(list((output / "trials").rglob("transcript.md"))) == 1


def test_lists_that_were_written_again_for_other_trials_are_refused(output, visit, tmp_path, monkeypatch):
    monkeypatch.setattr(Report, "figures", {})
    Report([output], tmp_path, leave_out=["t0"]).write(evidence_mb=0)
    shutil.copy(output / "report.html", tmp_path)
    page, expect = visit(tmp_path)
    page.locator("header a").click()
    expect(page.get_by_role("alert")).to_contain_text("Run hunklab report again")


def test_counts_and_their_parts_open_as_many_trials_in_two_unlike_folders(visit, tmp_path):
    signs = [Sign(kind, 9, "Seen.") for kind in list(FLAGS)[:2]]
    rows = [
        trial(fate, task, "m", condition, repeat, signs=(signs[:1], signs[1:], signs)[task % 3])
        for (task, fate), condition, repeat in product(enumerate(FATES), "cd", range(2))
    ]
    scored = [
        trial(
            fate, task, "m", arm, origin="score", repairs=("markup",), lands_strict=False, lands_repaired=True
        )
        for arm, fates in (("strict", ["overlong_hunk"] * 3), ("repaired", FATES[:3]))
        for task, fate in enumerate(fates)
    ]
    folders = [write(tmp_path / "swept", rows), write(tmp_path / "scored", scored, origin="score")]
    (out := tmp_path / "out.txt").write_text("t1", encoding="utf-8")
    options = ["--output", tmp_path, "--leave-out", out, "--evidence-mb", 0]
    assert main(["report", *map(str, [*folders, *options])]) == 0
    assert not list(tmp_path.rglob("trial-*.html"))
    page, _ = visit(tmp_path)
    counts = page.evaluate("""async () => {
        const found = [], queryOf = (a) => new URLSearchParams(new URL(a.href).hash.slice(PREFIX.length));
        for (const count of document.querySelectorAll("a[data-trials]")) {
            const query = queryOf(count), study = await openStudy(Number(query.get("study")));
            const rows = select(study, query), parts = facets(study, query, rows);
            found.push([count.href, Number(count.dataset.count), rows.length]);
            for (const a of parts ? parts.querySelectorAll("a") : [])
                found.push([a.href, Number(a.firstChild.textContent), select(study, queryOf(a)).length]);
        }
        return found;
    }""")
    assert all(any(part in link for link, *_ in counts) for part in ("study=2", "flags=", "reply=once"))
    assert [count for count in counts if count[1] != count[2]] == []


def test_a_report_replaces_only_its_own_lists(tmp_path, monkeypatch):
    monkeypatch.setattr(Report, "figures", {})
    theirs, old = ("mine.png", "libs/index.js", "1/notes.txt"), ("1/trial-7.html", "2/index.js")
    for name in theirs + old:
        (path := tmp_path / "report_files" / name).parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    Report([write(tmp_path, trials(["resolved"]))]).write()
    assert tuple(name for name in theirs + old if (tmp_path / "report_files" / name).exists()) == theirs


def test_a_page_without_its_folder_says_so(output, visit, tmp_path):
    shutil.copy(output / "report.html", tmp_path)
    page, expect = visit(tmp_path)
    page.locator("header a").click()
    expect(page.get_by_role("alert")).to_contain_text("Keep the folder report_files")


@pytest.mark.parametrize("width", [390, 1366])
def test_the_page_fits_the_screen_and_follows_the_theme(output, visit, width):
    page, _ = visit(output, viewport={"width": width, "height": 800}, color_scheme="dark")
    page.evaluate("document.querySelectorAll('details').forEach((part) => part.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") == width
    colours = [
        page.evaluate(f"getComputedStyle(document.body).{name}") for name in ("color", "backgroundColor")
    ]
    ink, ground = (sum(map(int, re.findall(r"\d+", colour))) for colour in colours)
    assert ink > 600 and ground < 150


def test_a_phone_gives_each_of_many_models_a_line_that_opens(visit, tmp_path):
    rows = [trial("no_change", 0, f"m{model}", f"c{way}") for model in range(8) for way in range(4)]
    rows += [trial("resolved", 0, f"m{model}", "gold", grounding="oracle") for model in range(8)]
    shown = new_output(
        "display_data", {"text/html": Report([write(tmp_path, rows)]).headline()._repr_html_()}
    )
    nbformat.write(new_notebook(cells=[new_code_cell(outputs=[shown])]), tmp_path / "report.ipynb")
    write_html(tmp_path / "report.ipynb", tmp_path / "report.html")
    page, expect = visit(tmp_path, viewport={"width": 390, "height": 844})
    last = page.locator(".hl-model").last
    expect(last.locator(".hl-gist")).to_have_text(
        "0% resolved. Largest loss: 80% model's fault: changed nothing."
    )
    expect(last).to_be_in_viewport()
    last.locator("summary").click()
    expect(last.locator(".hl-score:visible")).to_have_count(5)


def test_the_page_has_only_the_sections_that_apply_and_needs_no_network(output):
    page = (output / "report.html").read_text(encoding="utf-8")
    assert "How were the trials lost?" in page and "What would win" not in page
    assert page.count("<script") == 1 and "<img src=x" not in page and "import " not in page
    assert all(link.startswith(("data:", "#")) for link in re.findall(r'(?:src|href)="([^"]*)', page))


def test_a_tables_count_is_linked_only_where_its_tags_find_that_many(tmp_path):
    tags = Tags(1, Study(write(tmp_path, trials(["resolved", "resolved", "timeout"]))), [])
    rows = [{"Model": "m", "Resolved": 2, "Patch lands": 1, "Calls": 3}, {"Model": "other", "Resolved": 2}]
    table = Table("", rows)
    assert links("any", table, [tags]) == [
        {"Model": ("study=1&model=m", 3), "Resolved": ("study=1&model=m&outcome=resolved", 2)},
        {},
    ]
    assert list(glosses(table)) == ["lands"]


def test_what_why_found_is_linked_and_not_proposed_again(tmp_path):
    store = Store(write(tmp_path, trials(["output_truncated", "output_truncated", "no_change"])))
    assert "hunklab why" in Report([tmp_path]).headline().markup
    store.add_finding(result_key(store.stored_trials()[0]), Finding(finding="max_tokens", detail=""))
    report = Report([tmp_path])
    assert "hunklab why" not in report.headline().markup and "1 was the cap" in report.why().markup
    markup = report.table("why", "why_blame").markup
    assert markup.count('why=max_tokens" data-count="1"') == 2 and 'why=unknown" data-count="2"' in markup


def test_an_import_shows_what_its_records_lack_in_place_of_the_checks(tmp_path):
    rows = trials(["not_fixed"] * 2, origin="import", prompt_intact=None, graded_by="source")
    report = Report([write(tmp_path, rows, origin="import")])
    assert not report.table("mechanisms").markup
    assert 'lacks=prompt_intact" data-count="2"' in report.evidence().markup


def test_a_long_table_is_cut_and_says_so(tmp_path):
    markup = Report([write(tmp_path, trials(["resolved"] + ["no_change"] * 501))]).table("unsolved").markup
    assert "the first 500 of 501 rows" in markup and markup.count("<tr>") == 501


@pytest.mark.parametrize("fates", [[], ["timeout"]])
def test_a_study_with_next_to_nothing_has_a_first_screen(tmp_path, monkeypatch, fates):
    monkeypatch.setattr(Report, "figures", {})
    report = Report([write(tmp_path, trials(fates))])
    report.write()
    assert ("server" if fates else "no trials yet") in report.headline().markup
    assert bool(report.losses().markup) == bool(report.evidence().markup) == bool(fates)


def test_tasks_that_are_left_out_are_stated_and_in_no_list(tmp_path):
    report = Report([write(tmp_path, trials(["timeout", "no_change", "resolved"]))], leave_out=["t0"])
    assert "out 1 of 3 tasks" in report.headline().markup and "server" not in report.headline().markup
    files = dict(trial_lists.list_files(study := report.studies[0], Tags(1, study, []), None))
    assert b"<title>t1<" in files["trial-0.html"] and b'"t0"' not in files["index.js"]


def test_a_users_own_cells_reach_the_page(tmp_path):
    picture = {"image/png": "AAAA"}
    outputs = [new_output("stream", text="<b>said</b>"), new_output("display_data", picture)]
    cells = [
        new_markdown_cell("## Mine & *more*\n![](attachment:a.png)", attachments={"a.png": picture}),
        new_code_cell("secret_code()", outputs=outputs),
        new_markdown_cell("## Silent"),
        new_code_cell("pass"),
    ]
    nbformat.write(new_notebook(cells=cells), tmp_path / "in.ipynb")
    write_html(tmp_path / "in.ipynb", tmp_path / "out.html")
    page = (tmp_path / "out.html").read_text(encoding="utf-8")
    assert '<a href="#section-1">Mine &amp; more</a>' in page and "&lt;b&gt;said" in page
    assert (
        page.count("data:image/png;base64,AAAA") == 2 and "Silent" not in page and "secret_code" not in page
    )


def test_a_sample_has_evidence_of_a_rare_win_that_is_in_doubt(tmp_path):
    study = Study(
        write(tmp_path, [*trials(["resolved"] * 9), trial("resolved", 9, repairs=("other_protocol",))])
    )
    assert "trial-9.html" in dict(trial_lists.list_files(study, Tags(1, study, advise(study)), 0.01))


def test_a_models_one_line_marks_a_lower_bound(tmp_path):
    markup = Report([write(tmp_path, trials(["resolved", "not_graded"]))]).headline().markup
    assert '"hl-gist"><b>≥50%' in markup


def test_a_sample_has_evidence_of_every_cell_and_fate(tmp_path):
    rows = trials(["no_change"] * 20 + ["timeout"]) + trials(["no_change"] * 20, model="n")
    study = Study(write(tmp_path, rows))
    pages = [
        name for name, _ in trial_lists.list_files(study, Tags(1, study, []), 0.06) if name.endswith(".html")
    ]
    assert sorted(pages) == ["trial-0.html", "trial-20.html", "trial-21.html"]
