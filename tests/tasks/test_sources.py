import hashlib
import json
import os
import random
import subprocess
import sys
import threading
from collections import Counter
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pyarrow
import pyarrow.parquet
import pytest

from hunklab import HunklabError, load_tasks
from hunklab.files import validate
from hunklab.tasks import sources
from hunklab.tasks.sources import TaskSelection


def row(name="a", repo="o/r", **more):
    return {"instance_id": name, "repo": repo, "base_commit": "0" * 40, "problem_statement": "Bug.", **more}


@pytest.fixture
def save(tmp_path):
    def write(rows, name="rows.jsonl"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("\n".join(map(json.dumps, rows)))
        return tmp_path / name

    return write


def names(tasks):
    return [task.instance_id for task in tasks]


def test_exports_of_one_row_give_one_task(save, tmp_path):
    published = row(
        FAIL_TO_PASS='["t"]', PASS_TO_PASS="[]", version="3.10", created_at="2022-03-03T15:14:54Z"
    )
    (task,) = load_tasks(save([published | {"hints_text": "a hint"}]))
    assert (task.fail_to_pass, task.version, task.created_at) == (("t",), "3.10", "2022-03-03T15:14:54Z")
    assert "a hint" not in repr(task)

    exported = {
        "FAIL_TO_PASS": ["t"],
        "PASS_TO_PASS": None,
        "patch": float("nan"),
        "created_at": 1646320494000,
    }
    assert load_tasks(save([published | exported])) == [task]
    typed = published | {"FAIL_TO_PASS": ["t"], "created_at": datetime(2022, 3, 3, 15, 14, 54, tzinfo=UTC)}
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist([typed]), tmp_path / "rows.parquet")
    assert load_tasks(tmp_path / "rows.parquet") == [task]


def test_lite_loads_whole(shared_data):
    tasks = load_tasks(shared_data / "swebench-lite.parquet")
    assert len(tasks) == 300
    assert all(task.fail_to_pass and task.eval_script and task.patch for task in tasks)


@pytest.mark.parametrize(
    ("rows", "choice", "message"),
    [
        ([row(version=3.10)], {}, "row 1: version: 3.1 is a number"),
        ([row(), {"instance_id": "b"}], {}, "row 2:\n  'repo' is missing"),
        ([row(problem_statement=" ")], {}, "problem_statement"),
        ([row(FAIL_TO_PASS="t1, t2")], {}, "FAIL_TO_PASS: expected a list"),
        ([row(created_at="last week")], {}, "created_at: expected a date"),
        ([row(), row()], {}, "more than one task named 'a'"),
        ([], {}, "has no tasks"),
        ([row("flask-1")], {"ids": ["flask-2", "x"]}, "no task 'flask-2', 'x'. Did you mean 'flask-1'"),
        ([row()], {"ids": ["a", "a"]}, "'a' more than once"),
        ([row()], {"ids": []}, "ids"),
        ([row()], {"first": 0}, "first"),
        ([row()], {"first": 1, "sample": 1}, "only one of first and sample"),
        ([row()], {"sample": 2}, "Cannot sample 2"),
    ],
)
def test_bad_rows_and_choices_are_named(save, rows, choice, message):
    with pytest.raises(HunklabError, match=message):
        load_tasks(save(rows), **choice)


def test_ids_and_first(save):
    file = save(map(row, "cab"))
    assert names(load_tasks(file, ids=["b", "c"])) == ["b", "c"]
    assert names(load_tasks(file, first=2)) == ["c", "a"]


def test_short_forms_of_a_selection():
    assert validate(TaskSelection, "demo", "tasks") == TaskSelection(source="demo")
    assert validate(TaskSelection, {"source": "demo", "ids": "a"}, "tasks").ids == ("a",)


UNEVEN = [
    row(f"{repo}{n}", repo) for repo, size in {"a": 25, "b": 10, "c": 4, "d": 1}.items() for n in range(size)
]


def test_a_sample_is_fixed_by_its_seed_and_not_by_the_order_of_rows(save):
    shuffled = random.Random(1).sample(UNEVEN, len(UNEVEN))
    for rows in (UNEVEN, shuffled):
        assert names(load_tasks(save(rows), sample=5, seed=7)) == ["a2", "a21", "a22", "b8", "c2"]


def test_a_sample_keeps_shares_and_gives_every_task_the_same_chance(save):
    file = save(UNEVEN)
    drawn = Counter()
    for seed in range(400):
        tasks = load_tasks(file, sample=10, seed=seed)
        repos = Counter(task.repo for task in tasks)
        assert len(tasks) == 10
        assert all(
            abs(repos[repo] - share) < 1 for repo, share in zip("abcd", [6.25, 2.5, 1, 0.25], strict=True)
        )
        drawn.update(names(tasks))
    assert len(drawn) == 40 and all(70 < count < 130 for count in drawn.values())


def test_a_relative_path_is_tried_beside_the_params_first(save, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save([row("here")])
    assert names(load_tasks("rows.jsonl", base=tmp_path / "params")) == ["here"]
    save([row("beside")], "params/rows.jsonl")
    assert names(load_tasks("rows.jsonl", base=tmp_path / "params")) == ["beside"]


@pytest.mark.parametrize(
    ("typed", "meant"), [("data/row.jsonl", "rows.jsonl"), ("data/rows.jsnl", "rows.jsonl"), ("dmeo", "demo")]
)
def test_a_mistyped_name_is_not_taken_to_the_hub(save, tmp_path, monkeypatch, typed, meant):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delattr(sources, "_hub_files")
    save([row()], "data/rows.jsonl")
    with pytest.raises(HunklabError, match=f"no task file or folder at .*Did you mean '{meant}'\\?$"):
        load_tasks(typed)


@pytest.fixture
def hub():
    """The few routes of the Hub that a download takes, for the data set lab/bugs."""
    files = {"README.md": b"bugs", "data/dev-00000-of-00001.jsonl": json.dumps(row("dev")).encode()}
    for shard in range(2):
        sink = pyarrow.BufferOutputStream()
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist([row(f"test{shard}")]), sink)
        files[f"data/test-0000{shard}-of-00002.parquet"] = sink.getvalue().to_pybytes()
    commit = "1" * 40

    class Hub(BaseHTTPRequestHandler):
        def do_GET(self):
            if "/lab/bugs" not in self.path:
                body = b""
            elif "/resolve/" in self.path:
                body = files[self.path.split(f"{commit}/")[1]]
            elif "/tree/" in self.path:
                tree = [
                    {"type": "file", "path": path, "size": len(data), "oid": hashlib.sha1(data).hexdigest()}
                    for path, data in files.items()
                ]
                body = json.dumps(tree).encode()
            else:
                siblings = [{"rfilename": path} for path in files]
                body = json.dumps({"id": "lab/bugs", "sha": commit, "siblings": siblings}).encode()
            self.send_response(200 if body else 404)
            self.send_header("X-Repo-Commit", commit)
            self.send_header("ETag", f'"{hashlib.sha1(body).hexdigest()}"')
            self.send_header("Content-Length", str(len(body)))
            if not body:
                self.send_header("X-Error-Code", "RepoNotFound")
            self.end_headers()
            self.wfile.write(body if self.command == "GET" else b"")

        do_HEAD = do_GET

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


LOAD_EACH = """
import sys, hunklab
for source in sys.argv[1:]:
    try:
        print(*(task.instance_id for task in hunklab.load_tasks(source)))
    except hunklab.HunklabError as error:
        print(error)
"""


def test_hub_splits_errors_and_the_offline_cache(hub, tmp_path):
    def load(*typed, offline="0"):  # in a process of its own: the client reads its settings on import
        env = {"HF_ENDPOINT": hub, "HF_HOME": str(tmp_path), "HF_HUB_OFFLINE": offline, "NO_PROXY": "*"}
        command = [sys.executable, "-c", LOAD_EACH, *typed]
        output = subprocess.check_output(command, env=os.environ | env, cwd=tmp_path, text=True)
        return output.splitlines()

    dev, test, no_split, no_set = load("lab/bugs:dev", "lab/bugs", "lab/bugs:train", "lab/other")
    assert (dev, test) == ("dev", "test0 test1")
    assert "has no split 'train'" in no_split
    assert "no task file or folder" in no_set and "The Hub gave no data set lab/other" in no_set
    assert load("lab/bugs", offline="1") == ["test0 test1"]

    next(tmp_path.rglob("test-00001-of-00002.parquet")).unlink()  # as an interrupted download leaves it
    assert "test0" not in load("lab/bugs", offline="1")


def test_swe_bench_pro_rows_load_with_their_requirements_and_interface(save):
    more = {"requirements": "It must add.", "interface": "add(a, b)", "pass_to_pass": '["t"]'}
    rows = [row("a", fail_to_pass='["t"]', **more), row("b", fail_to_pass='[\'a | "b"\', "it\'s"]', **more)]
    first, second = sources.load_tasks(save(rows))
    assert second.fail_to_pass == ('a | "b"', "it's")
    assert first.problem_statement == second.problem_statement
    assert "It must add." in first.problem_statement and first.problem_statement.endswith("add(a, b)")
    assert sources.load_tasks(save(rows[:1]))[0].problem_statement == "Bug."


def test_swe_smith_rows_are_refused_with_the_reason(save):
    with pytest.raises(HunklabError, match="SWE-smith.*makes the bug"):
        sources.load_tasks(save([row(repo="swesmith/o__r.1234", base_commit=None)]))


def test_a_difficulty_is_a_label_and_changes_no_key(save):
    (plain,), (labelled,) = load_tasks(save([row()])), load_tasks(save([row(difficulty="1-4 hours")]))
    assert (labelled.difficulty, labelled.key) == ("1-4 hours", plain.key)
