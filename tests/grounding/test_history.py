import subprocess

import pytest

from hunklab import Snapshot
from hunklab.grounding import context_for, ground, stored
from hunklab.grounding.clues import read_clues
from hunklab.grounding.history import History
from hunklab.records.task import Task

ISSUE = "The frobnicator loses its value"
NAMES = ["a.py", "b.py", "odd [näme].py", "y.py", "z.py"]
SOURCE = "".join(f"def step_{n}(value):\n    return value + {n}\n\n\n" for n in range(60))


def git(repo, *arguments):
    subprocess.run(["git", "-C", repo, "-c", "user.name=t", "-c", "user.email=t@t", *arguments], check=True)


def commit(repo, subject, path, step):
    (repo / path).write_text((repo / path).read_text().replace(f"value + {step}\n", f"value - {step}\n"))
    git(repo, "commit", "--allow-empty-message", "-qam", subject)
    return Snapshot(repo)


@pytest.fixture
def base(make_snapshot):
    """Five equal files, which only the history tells apart."""
    repo = make_snapshot(dict.fromkeys(NAMES, SOURCE)).repo_path
    commit(repo, "Fix the frobnicator", NAMES[2], 31)
    commit(repo, "", "a.py", 5)
    return commit(repo, "Tidy up again", "b.py", 6)


def test_an_earlier_commit_like_the_issue_leads_to_its_file_and_lines(base):
    context = ground(ISSUE, base, 1500)
    assert context.files[0] == NAMES[2]
    assert "value - 31" in context.text


@pytest.mark.parametrize("cite", ["{id:.9}", "https://example.org/a/b/commit/{id}", "#4711", "a/b/pull/4711"])
def test_a_commit_that_the_issue_cites_leads_to_its_file_and_lines(base, cite):
    cited = commit(base.repo_path, "Tidy up (#4711)", "y.py", 44).commit
    commit(base.repo_path, "Tidy up (#47110)", "z.py", 9)
    context = ground(f"It broke in {cite.format(id=cited)}", commit(base.repo_path, "More", "a.py", 8), 1500)
    assert context.files[0] == "y.py"
    assert "value - 44" in context.text


def test_a_later_commit_that_the_issue_cites_is_not_read(base):
    later = commit(base.repo_path, "Mend it (#4711)", "z.py", 40).commit
    history = History(read_clues(f"See #4711 and {later}"), Snapshot(base.repo_path, base.commit))
    assert [(each.paths, each.cited) for each in history.commits] == [
        ([path], 0) for path in ("b.py", "a.py", NAMES[2])
    ]


def test_later_commits_and_other_branches_change_nothing(base):
    expected = ground(ISSUE, base, 1500)
    git(base.repo_path, "checkout", "-qb", "side", "HEAD~2")
    commit(base.repo_path, ISSUE, "y.py", 40)
    git(base.repo_path, "checkout", "-q", "-")
    later = commit(base.repo_path, ISSUE, "z.py", 40)
    assert ground(ISSUE, later, 1500).files[0] == "z.py"
    assert ground(ISSUE, Snapshot(base.repo_path, base.commit), 1500) == expected


def test_the_settings_of_git_change_nothing(base, monkeypatch):
    def read():
        history = History(read_clues(ISSUE), base)
        return history.commits, list(history.lines(NAMES))

    expected = read()
    assert [path for _, path, _ in expected[1]] == [NAMES[2], "b.py", "a.py"]
    for setting in ["core.quotePath=false", "color.ui=always", "diff.noprefix=true", "core.abbrev=5"]:
        git(base.repo_path, "config", *setting.split("="))
    git(base.repo_path, "config", "i18n.logOutputEncoding", "UTF-16")
    monkeypatch.setenv("GIT_DIFF_OPTS", "-u5")
    (base.repo_path / ".gitattributes").write_text("*.py -diff\n")
    monkeypatch.chdir(base.repo_path)
    assert read() == expected


def test_a_clone_that_was_deepened_gets_a_new_context(base, tmp_path, monkeypatch):
    monkeypatch.setattr(stored, "WORTH_STORING_S", -1)
    task, clone = Task("t", "a/b", "", ISSUE), tmp_path / "clone"
    git(tmp_path, "clone", "-q", "--depth=1", f"file://{base.repo_path}", clone)
    assert context_for("default", task, Snapshot(clone), 1500).files[0] != NAMES[2]
    git(clone, "fetch", "-q", "--unshallow")
    assert context_for("default", task, Snapshot(clone), 1500) == ground(ISSUE, base, 1500)


def test_a_clone_without_earlier_contents_still_has_their_subjects(base):
    blob = Snapshot(base.repo_path, "HEAD~3").entries["a.py"].blob
    for path in "y.py", "z.py":
        base = commit(base.repo_path, "More", path, 7)
    (base.repo_path / ".git/objects" / blob[:2] / blob[2:]).unlink()
    assert ground(ISSUE, base, 1500).files[0] == NAMES[2]


@pytest.mark.parametrize(("best", "log"), [("ice/src/a.py", "ice/CHANGELOG.md"), ("b.py", "CHANGELOG.md")])
@pytest.mark.parametrize("word", ["Note", "thaw"])  # the second puts it on the shortlist
def test_the_top_of_the_nearest_changelog_is_shown_where_fixes_edit_it(make_snapshot, best, log, word):
    notes = "".join(f"- {word} {n:02}\n" for n in range(90)) + SOURCE
    files = {f"{folder}CHANGELOG.md": notes for folder in ("", "ice/", "ic/")}
    code = SOURCE + "def thaw_glacier():\n    pass\n"
    repo = make_snapshot(files | {best: code, "tests/test_a.py": SOURCE}).repo_path

    def shown(snapshot):
        context = ground("`thaw_glacier` fails", snapshot, 300)
        assert len(context.text) <= 300 and len(set(context.files)) == len(context.files)
        return [span for span in context.spans if "CHANGELOG" in span[0]]

    commit(repo, "Release", log, 1)
    assert shown(commit(repo, "Mend it", "tests/test_a.py", 1)) == []
    (repo / "tests/test_a.py").write_text("assert True\n")
    assert shown(commit(repo, "Mend it again", log, 2)) == [(log, 1, 1)]
