"""Names, prices, addresses, probes and clocks change no trial, and cost no call."""

import json
import time

import pytest
from scripted import Raw, Say, ScriptedServer

from hunklab import HunklabError
from hunklab.analysis.report import Report
from hunklab.outside.official import export, read_reports

LLAMA = {"model_path": "a.gguf", "default_generation_settings": {"n_ctx": 8192}}
PRICE = {"input": 1000, "output": 0}


@pytest.mark.parametrize("status", [404, 500])
@pytest.mark.parametrize("fails_first", [False, True])
def test_a_probe_that_fails_has_told_us_nothing(study, status, fails_first):
    answers = [{"model_path": "a.gguf"}, Raw(status)]
    for count, answer in enumerate([*(answers[::-1] if fails_first else answers), answers[0]], 2):
        study.server.routes["/props"] = answer
        study.first(count)
        assert len(study.run_here()) == len(study.server.requests) == count
    study.server.routes["/props"] = {"model_path": "b.gguf"}
    assert len(study.run_here()) == 4 and len(study.server.requests) == 8


def test_a_probe_that_fails_after_the_run_is_no_change_of_model(study):
    study.server.routes["/props"] = LLAMA
    study.script = lambda number, request: study.server.routes.update({"/props": Raw(500)}) or study.fix
    assert len(study.run_here()) == len(study.run_here()) == len(study.server.requests) == 2


@pytest.mark.parametrize("reuse_calls", [True, False])
@pytest.mark.parametrize("server_gone", [True, False])
def test_names_and_prices_are_labels(study, monkeypatch, server_gone, reuse_calls):
    monkeypatch.setenv("KEY", "x")
    study.script = lambda number, request: Say(study.fix, prompt_tokens=1000)
    study.params |= {"models": [study.model("m", api_key_env="KEY")], "reuse_calls": reuse_calls}
    study.run_here()
    study.official(["t000"])
    if server_gone:
        study.server.close()
        monkeypatch.delenv("KEY")
    study.params["models"] = [study.model("Model 8B", model="m", price=PRICE, api_key_env="KEY")]
    study.params["conditions"] = [{"name": "baseline"}]
    assert [(r.model, r.condition, r.outcome, r.cost, r.outdated) for r in study.run_here()] == [
        ("Model 8B", "baseline", "resolved", 1, False),
        ("Model 8B", "baseline", "not_graded", 1, False),
    ]
    assert len(study.server.requests) == 2


def test_a_new_cell_may_take_the_name_that_another_gave_up(study):
    study.params["reuse_calls"] = False
    study.run_here()
    study.official(["t000"])
    study.params["conditions"] = [{"name": "d"}]
    study.run_here()
    study.params["conditions"] = [{"name": "c"}, {"name": "d"}]
    assert [row.outcome for row in study.run_here()] == ["not_graded", "not_graded", "resolved", "not_graded"]
    assert len(study.server.requests) == 4


def test_llama_server_answers_to_any_name_so_there_the_name_alone_may_change(study):
    study.server.routes["/props"] = LLAMA
    study.run_here()
    study.params["models"] = [study.model("n")]
    assert [row.model for row in study.run_here()] == ["n", "n"] and len(study.server.requests) == 2


def test_a_name_that_is_also_the_servers_is_not_taken_for_a_label(study):
    study.run_here()
    study.server.close()
    study.params["models"] = [study.model("n")]
    with pytest.raises(HunklabError, match="add `model: m`"):
        study.run_here()
    assert [row.model for row in study.rows()] == ["m", "m"]


def test_a_report_finds_its_trials_after_a_rename(study):
    study.run_here()
    name = json.loads(export(study.output)[0].read_text().splitlines()[0])["model_name_or_path"]
    report = study.folder / f"{name}.run.json"
    report.write_text(json.dumps({"resolved_ids": ["t000"], "unresolved_ids": []}))
    study.params["conditions"] = [{"name": "d"}]
    study.run_here()
    assert read_reports(study.output, [report]) == 1


def test_a_new_address_is_the_same_model_only_where_the_params_say_so(study, capsys):
    study.run_here()
    with (
        ScriptedServer(lambda request: study.fix) as node,
        ScriptedServer(lambda request: study.fix) as other,
    ):
        study.first(3)
        study.params["models"] = [{"name": "m", "base_url": node.base_url, "same_as": study.server.base_url}]
        assert len(study.run_here()) == 3 and len(node.requests) == 1
        study.params["models"] = [{"name": "m", "base_url": other.base_url}]
        assert len(study.run_here()) == len(other.requests) == 3
    assert f"add `same_as: {study.server.base_url}`" in capsys.readouterr().out


def test_a_clock_that_is_set_back_changes_nothing(study, monkeypatch):
    study.params["models"] = [study.model("m", max_retries=0)]
    study.script = lambda number, request: Raw(500)
    study.run_here()
    monkeypatch.setattr(time, "time_ns", lambda: 10**18)
    monkeypatch.setattr(time, "time", lambda: 10**9)
    study.script = lambda number, request: study.fix
    study.first(3)
    for _ in range(2):
        assert [row.outcome for row in study.run_here()] == ["not_graded"] * 3
    assert len(study.server.requests) == 2 + 3


def test_a_shared_call_is_in_each_cost_and_in_one_total(study):
    study.script = lambda number, request: Say("no idea", prompt_tokens=1000)
    study.params["models"] = [study.model("m", price=PRICE)]
    study.params["conditions"] = [{"name": "a"}, {"name": "b", "retries": 1}]
    rows = study.run_here()
    assert [row.cost for row in rows] == [1, 1, 2, 2]
    assert sum(row.spent for row in rows) == len(study.server.requests) == 4


def test_a_new_name_is_no_rename_until_llama_server_shows_the_same_file(study):
    study.server.routes["/props"] = LLAMA
    study.run_here()
    study.params["models"] = [study.model("n")]
    study.server.routes["/v1/models"] = Raw(503)
    with pytest.raises(HunklabError, match="not ready"):
        study.run_here()
    assert {row.model for row in study.rows()} == {"m"}
    del study.server.routes["/v1/models"]
    study.run_here()
    study.server.close()
    assert [row.model for row in study.run_here()] == ["n", "n"] and len(study.server.requests) == 2


def test_each_billed_try_is_in_the_total_once(study):
    study.first(1)
    study.params["models"] = [study.model("m", price=PRICE, max_retries=0)]
    study.params["conditions"] = [{"name": "a"}, {"name": "b", "repair": False}]
    filtered = Say("I", finish_reason="content_filter", prompt_tokens=1000)
    answers = [Raw(500), filtered, filtered, Say(study.fix, prompt_tokens=1000)]
    study.script = lambda number, request: answers.pop(0)
    assert [sum(row.spent for row in study.run_here()) for _ in range(3)] == [1, 3, 3]


def test_the_plan_of_the_analysis_changes_no_trial(study):
    study.params["conditions"] = [{"name": "a"}, {"name": "b", "directive": "Be brief."}]
    before, calls = study.run_here(), len(study.server.requests)
    study.params |= {"baseline": "a", "comparisons": [["a", "b"]], "leave_out": ["t000"]}
    assert study.run_here() == before and len(study.server.requests) == calls
    report = Report(study.output)
    assert [(row["A"], row["B"], row["Tasks"]) for row in report.tables["differences"].rows] == [
        ("b", "a", 1)
    ]
