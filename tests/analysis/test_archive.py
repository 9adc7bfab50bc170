import getpass
import os
import shutil
import socket
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from analysis.study_records import trial, trials, write
from msgspec.structs import replace

import hunklab
from hunklab import cli
from hunklab.analysis.archive.redaction import Redaction
from hunklab.analysis.report import Report
from hunklab.records.findings import Finding, result_key
from hunklab.records.record import Pin, Served, Sign, TrialDetails
from hunklab.records.store import Store

FIXTURES = Path(__file__).parents[1] / "fixtures"
COMMIT = "5be1f00d" * 5
PRIVATE = [
    *("zelda", "quixote", "gpu17", "wombat", "10.20.30.40", "fd12:3456", "org-Zq81", "hunter2", "octo-lab"),
    *("sk-live", "c0ffee00", "yorick", "/home/", "/scratch", "secret-paper", "acme", COMMIT[:8], "jdoe"),
]
LEAKY = (
    "Cannot connect to gpu17.wombat.edu:8000 ('10.20.30.40', 8000) or [fd12:3456::1] as Zelda, in org-Zq81x. "
    f'Key sk-live-abc {"c0ffee00" * 4}. File "/home/yorick/x.py", /scratch/jdoe; git@forge.example:octo-lab/x'
)


def members(file):
    with zipfile.ZipFile(file) as archive:
        return {entry.filename: archive.read(entry) for entry in archive.infolist()}


@pytest.fixture(scope="module")
def leaky(tmp_path_factory):
    """A study with something private wherever a record has text, and its archive."""
    project = tmp_path_factory.mktemp("project")
    for command in (
        ["init", "-q"],
        ["config", "user.name", "Zelda Quixote"],
        ["remote", "add", "origin", "git@forge.example:octo-lab/secret-paper.git"],
    ):
        subprocess.run(["git", "-C", project, *command], check=True)
    model, folder = "/home/yorick/weights/coder.gguf", project / "outputs" / "study"
    fields = {"model": model, "repo": "octo-lab/app", "identity": "ab" * 16, "cost": 0.25, "latency_s": 2.0}
    fields |= {"answered_by": ("ft:gpt:acme:v1",), "sampling": '{"max_tokens": 9, "user": "jdoe"}'}
    rows = trials(
        ["resolved"] * 9 + ["not_fixed"], condition="quixote-prompt", extra={"who": LEAKY}, **fields
    )
    fates = {
        "server_error": {"detail": LEAKY},
        "not_graded": {"grade_cause": f"no_environment: {LEAKY}"},
        "no_change": {"signs": (Sign("reply_cut", 1, LEAKY, "output_truncated"), Sign("output_cut", 2, "x"))},
        "unresolved": {"grade_cause": "Stopped after 5 s, as set by HUNKLAB_GRADE_TIMEOUT_S"},
    }
    rows += [
        trial(fate, n, condition="plain", **fields | more) for n, (fate, more) in enumerate(fates.items())
    ]
    rows += [trial("not_fixed", n, condition="plain", **fields) for n in range(4, 10)]
    settings = {
        "name": model,
        "base_url": "https://jdoe:hunter2@gpu17.wombat.edu/v1",
        "extra_body": {"a": LEAKY},
    }
    params = {
        "grade": True,
        "models": [settings],
        "tasks": {"source": "/scratch/jdoe/t"},
        "baseline": "plain",
    }
    write(folder, rows, name="secret-paper", params=params, repos={"a/b": "/scratch/b"}, commit=COMMIT)
    store = Store(folder)
    served = [Served("http://10.20.30.40/v1", model, {})]
    store.add_pin(Pin(model=model, identity="ab" * 16, facts={"weights": model}, served=served))
    store.add_trial(rows[0], TrialDetails(patch=LEAKY))
    store.add_finding(result_key(rows[9]), Finding(finding="chance", detail=LEAKY))
    (folder / "paper.log").write_text(LEAKY)
    (project / "out.txt").write_text("t8\n")
    assert cli.main(["archive", str(folder), "--leave-out", str(project / "out.txt")]) == 0
    return folder


def test_no_member_names_the_author(leaky):
    found = members(leaky / "archive.zip")
    text = b"\n".join([*map(str.encode, found), *found.values()]).decode("latin-1")
    for pdf in (data for name, data in found.items() if name.endswith(".pdf")):
        for command in (["pdftotext", "-", "-"], ["pdfinfo", "-"]):
            text += subprocess.check_output(command, input=pdf).decode()
    assert "Left out: t8" in text and "coder.gguf" in text
    assert [word for word in [*PRIVATE, str(leaky.parent)] if word.lower() in text.lower()] == []
    with zipfile.ZipFile(leaky / "archive.zip") as archive:
        marks = {(entry.date_time, entry.extra, entry.comment) for entry in archive.infolist()}
    assert marks == {((1980, 1, 1, 0, 0, 0), b"", b"")}


def test_a_reviewer_rebuilds_every_number_as_the_readme_says(leaky, tmp_path):
    zipfile.ZipFile(leaky / "archive.zip").extractall(tmp_path)
    folder = tmp_path / "archive"
    commands = [line for line in (folder / "README.txt").read_text().splitlines() if line.startswith("    ")]
    offline = ["unshare", "-rn"] if shutil.which("unshare") else []
    if offline and subprocess.run([*offline, "true"], capture_output=True).returncode:
        offline = []
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    subprocess.run([*offline, "sh", "-ec", "\n".join(commands)], cwd=folder, env=environment, check=True)
    assert len(commands) == 3 and len(list(folder.glob("rebuilt/tables/*.csv"))) > 10

    ours, theirs = Report(leaky, leave_out=["t8"]), Report(folder / "study")
    plain = [
        [value for value in r.numbers.values() if value.replace(".", "").isdigit()] for r in (ours, theirs)
    ]
    assert plain[0] == plain[1] and "1" in plain[0]
    (row,), (own,) = (report.tables["differences"].rows for report in (theirs, ours))
    assert (row["A"], row["Tasks"], row["From"], row["Holm's p"]) == (
        "anon3-prompt",
        9,
        own["From"],
        own["p"],
    )
    for column in ("blame", "reason", "flags", "recovered_by", "cost"):
        assert hunklab.load(leaky)[column].equals(hunklab.load(folder / "study")[column])


@pytest.mark.parametrize("name", ["format1", "format2"])
def test_with_nothing_to_hide_the_numbers_are_the_authors_own(name, tmp_path):
    (records,) = (FIXTURES / name).rglob("records")
    hunklab.write_archive(records.parent, tmp_path / "a.zip")
    zipfile.ZipFile(tmp_path / "a.zip").extractall(tmp_path)
    ours, theirs = Report(records.parent), Report(tmp_path / "archive/study")
    assert theirs.numbers == ours.numbers | {"commit": "not recorded"}


def test_two_folders_and_the_words_of_this_machine(tmp_path, monkeypatch):
    monkeypatch.setenv("LOGNAME", "ab")
    monkeypatch.setenv("SOME_API_KEY", "plainlongsecret")
    names = [f"{getpass.getuser()}-7b", f"on {socket.gethostname()}", "plainlongsecret", "MyLab-v2", "stable"]
    folders = [write(tmp_path / n, [trial("resolved", model=name) for name in names]) for n in ("old", "new")]
    done = hunklab.write_archive(folders, tmp_path / "a.zip", hide=["mylab"])
    assert (
        list(done.hidden.values()) == ["anon1-7b", "on anon2", "anon3", "anon4-v2"] and "stable" in done.kept
    )
    assert b"From old to new" in members(done.file)["archive/expected/numbers.tex"]


def test_an_archive_that_is_not_of_the_last_report_says_so(tmp_path):
    write(tmp_path, trials(["resolved", "not_fixed"]))
    Report(tmp_path, leave_out=["t1"]).write()
    assert "Warning" in str(hunklab.write_archive(tmp_path, tmp_path / "a.zip"))


def test_a_hidden_word_that_would_change_a_blame_is_refused(tmp_path):
    write(tmp_path, [trial("broken_task")])
    with pytest.raises(hunklab.HunklabError, match="other results"):
        hunklab.write_archive(tmp_path, tmp_path / "a.zip", hide=["gold_fails"])
    assert not (tmp_path / "a.zip").exists()


@pytest.mark.parametrize(
    "name",
    [
        *(
            "qwen2.5-coder:7b",
            "meta-llama/Llama-3.1-8B.Q4_K_M.gguf",
            "us.anthropic.claude-3-5-v1:0",
            "three.js",
        ),
        *("hf.co/a/b", "cap max_tokens=1024", "django__django-10097", "15 min - 1 hour", "mine.py:Retry"),
    ],
)
def test_public_names_stay(name):
    assert Redaction([name], ["zelda"]).names == {name: name}


def test_private_names_go_and_stay_apart():
    names = ["/a/m.gguf", "/b/m.gguf", "C:\\Users\\z\\m", "box.cs.uni.de:5000/m", "m@10.0.0.7", "m [fe80::1]"]
    names += ["~/w/m", "z@uni.edu", "accounts/z/models/m", "http://box/m"]
    assert list(Redaction(names, []).names.values()) == [
        *("anon1/m.gguf", "anon2/m.gguf", "anon3\\m", "anon4:5000/m", "m@anon5", "m [anon6]"),
        *("anon7/m", "anon8", "accounts/anon9/models/m", "anon10"),
    ]


def test_a_task_made_from_a_commit_does_not_show_its_hash(tmp_path):
    ids = ["app-5be1f00d", "app-73920155"]
    rows = [replace(trial("not_fixed", model="coder-20241022"), instance_id=name) for name in ids]
    done = hunklab.write_archive(write(tmp_path / "s", rows), tmp_path / "a.zip")
    assert not any(name[4:].encode() in data for name in ids for data in members(done.file).values())
    assert "coder-20241022" in done.kept and "tasks such as app-anon1, app-anon2" in str(done)


def test_an_authors_word_that_is_also_hunklabs_changes_no_setting():
    redaction = Redaction(["max_tokens", "cap max_tokens=9", "max_7b", "oracle"], ["Max", "oracle"])
    assert list(redaction.names.values()) == ["max_tokens", "cap max_tokens=9", "anon1_7b", "anon2"]
    row = {"condition": "oracle", "grounding": "oracle"}
    assert redaction.of(row) == row | {"condition": "anon2"}
