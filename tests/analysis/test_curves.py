import asyncio
import json

import numpy as np
import pytest
from analysis.study_records import trial, write
from scripted import Say, ScriptedServer
from tool_runs import FIX, mini, ran, task_report

import hunklab
from hunklab import cli
from hunklab.analysis.report import Report


def study(folder, fates, settings=None, **columns):
    rows = [
        trial(fate, task, **{name: values[task] for name, values in columns.items()})
        for task, fate in enumerate(fates)
    ]
    conditions = [{"name": "c", "kind": "single", **(settings or {})}]
    return write(folder, rows, params={"grade": True, "conditions": conditions})


def scores(folder, limit, at=()):
    found = hunklab.curves(folder, limit, np.array(at))
    return dict(zip(found[limit], found["resolved"], strict=True))


def test_a_reply_counts_up_to_its_length_and_nothing_is_known_above_the_cap(tmp_path):
    fates, lengths = ["resolved", "resolved", "not_fixed", "output_truncated"], [512, 513, 300, 3000]
    study(tmp_path, fates, longest_reply_tokens=lengths, sampling=[json.dumps({"max_tokens": 3000})] * 4)
    assert scores(tmp_path, "max_tokens") == {256: 0, 512: 1, 1024: 2, 2048: 2, 3000: 2}
    (row,) = hunklab.curves(tmp_path, "max_tokens", [512, 3001]).itertuples()
    assert (row.trials, row.over, row.lower_bound) == (4, 2, False)
    assert (row.low, row.high) == pytest.approx((0.0456, 0.6994), abs=1e-4)


def test_a_win_of_unknown_length_leaves_no_curve_and_a_loss_only_no_count(tmp_path):
    study(tmp_path / "a", ["resolved", "resolved"], longest_reply_tokens=[10, None])
    assert scores(tmp_path / "a", "max_tokens") == {}
    study(tmp_path / "b", ["resolved", "timeout"], completion_tokens=[10, None])
    found = hunklab.curves(tmp_path / "b", "max_tokens", [10])
    assert (found["rate"][0], found["over"].count()) == (0.5, 0)


@pytest.mark.parametrize(("fate", "samples"), [("not_graded", None), ("resolved", 3)])
def test_ungraded_and_voted_trials_have_no_curve(tmp_path, fate, samples):
    study(tmp_path, [fate], longest_reply_tokens=[10], samples=[samples])
    assert scores(tmp_path, "max_tokens") == {}


def test_a_lower_bound_is_marked_and_cannot_be_cited_as_the_score(tmp_path):
    columns = {"rounds": [3, 12, 40], "cost": [0.1, 0.6, 2.5], "longest_reply_tokens": [90, 200, 70]}
    study(tmp_path, ["resolved", "resolved", "round_limit"], {"kind": "agent", "max_rounds": 40}, **columns)
    assert scores(tmp_path, "max_rounds") == {1: 0, 2: 0, 5: 1, 10: 1, 20: 2, 40: 2}
    assert scores(tmp_path, "cost", [0.5, 3]) == {0.5: 1, 3: 2}
    assert list(hunklab.curves(tmp_path, "max_rounds", [20, 40])["lower_bound"]) == [True, False]
    report = Report([tmp_path])
    assert report.numbers["m|c|max_rounds|20|at-least"] == "2"
    assert "m|c|max_rounds|20|resolved" not in report.numbers
    assert {name for name in report.figures if "curve" in name} == {
        f"curve_{limit}" for limit in ("max_tokens", "max_rounds", "cost")
    }
    assert "lower bound" in [text.get_text() for text in report.draw("curve_cost").legends[0].texts]


def test_an_imported_run_has_curves(tmp_path):
    for task, steps in (("o__r-1", 1), ("o__r-2", 6)):
        mini(tmp_path / "run/trajs", task, *(ran(f"ls {n}", "shop\n") for n in range(steps)), patch=FIX)
        task_report(tmp_path / "run/logs", task, True)
    assert cli.main(["import", str(tmp_path / "run"), "--output", str(tmp_path / "out"), "--no-report"]) == 0
    assert scores(tmp_path / "out", "max_rounds", [1, 2, 6, 7, 8]) == {1: 0, 2: 1, 6: 1, 7: 2}
    assert scores(tmp_path / "out", "max_tokens", [19, 20]) == {19: 0, 20: 2}


def test_an_unknown_limit_names_the_nearest(tmp_path):
    with pytest.raises(hunklab.HunklabError, match="Did you mean 'max_rounds'"):
        hunklab.curves(tmp_path, "rounds")


def test_the_curves_equal_real_runs_under_the_lower_limits(tmp_path, sandbox):
    tasks = hunklab.load_tasks("demo", ids=["textkit-greeting", "textkit-slug"])

    def script(request):
        """The second task takes longer thoughts, and a retry unless it is told to be careful."""
        prompt = request["messages"][3]["content"]
        number, task = next((n, t) for n, t in enumerate(tasks) if t.problem_statement.strip() in prompt)
        if request["max_tokens"] < 300 + 600 * number:
            return Say(thoughts="Hm", finish_reason="length")
        if number and len(request["messages"]) == 4 and "Be careful" not in prompt:
            return "No idea."
        usage = {"prompt_tokens": 2000, "completion_tokens": 300 + 600 * number}
        return Say(f"```diff\n{task.patch}```", extra={"usage": usage})

    with ScriptedServer(script) as server:
        params = {
            "name": "s",
            "tasks": {"source": "demo", "ids": [task.instance_id for task in tasks]},
            "models": [{"name": "m", "base_url": server.base_url}],
            "conditions": [
                {
                    "name": "a",
                    "kind": "single",
                    "directive": "Be careful",
                    "vary": {"max_tokens": [512, 1024]},
                },
                {"name": "b", "kind": "single", "vary": {"retries": [0, 1]}},
            ],
        }
        for name in ("a max_tokens=512", "a max_tokens=1024", "b retries=0", "b retries=1"):
            asyncio.run(hunklab.open_cell(params, "m", name, tmp_path).run())
    real = hunklab.load(tmp_path).query("outcome == 'resolved'")["condition"].value_counts()
    for name, limit, low, high in (("a", "max_tokens", 512, 1024), ("b", "retries", 0, 1)):
        free = hunklab.curves(tmp_path, limit, [low, high]).query(f"condition == '{name} {limit}={high}'")
        assert list(free["resolved"]) == [real[f"{name} {limit}={at}"] for at in (low, high)] == [1, 2]
        assert not free["lower_bound"].any()
