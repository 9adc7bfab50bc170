"""`vary` changes one thing, and `samples` chooses with no look at the hidden tests."""

import asyncio
import re

import pytest
import yaml
from scripted import Raw, Say, prompt_of

import hunklab
from hunklab import HunklabError
from hunklab.analysis.comparisons import compare
from hunklab.analysis.report import Report
from hunklab.conditions.single import Single
from hunklab.paths import starter_dir
from hunklab.sweep.dry_run import describe
from hunklab.sweep.rescore import rescore
from hunklab.sweep.why import why

CAPS = {"name": "cap", "vary": {"max_tokens": [256, 4096]}}
CUT = Say("--- a/calc.py", finish_reason="length")


def large_file(study, make_snapshot):
    """More code than a window of 8,192 tokens holds."""
    source = "".join(f"def add_{n}(a, b):\n    return a - b  # add is wrong\n\n\n" for n in range(600))
    snapshot = make_snapshot({"calc.py": source, "small.py": "def add():\n    pass\n"})
    study.repos.write_text(f"me/calc: {snapshot.repo_path}\n")
    study.tasks.write_text(study.tasks.read_text().replace(study.commit, snapshot.commit))
    study.first(1)


def test_each_combination_is_a_cell_and_each_factor_a_column(study):
    vary = {"temperature": [0, 0.5], "reasoning_effort": ["low", None], "extra_body.kwargs.think": [True]}
    study.params["conditions"] = [{"name": "v", "vary": vary | {"retries": [1]}}]
    study.params["models"] = [study.model("m", extra_body={"kwargs": {"other": 1}})]
    study.first(1)
    assert study.run().paid_calls == 4
    frame = hunklab.load(study.output)
    assert frame.temperature.tolist() == [0, 0, 0.5, 0.5] and set(frame.experiment) == {"v"}
    assert frame.reasoning_effort.isna().tolist() == [False, True] * 2 and frame.confounded.isna().all()
    sent = {(r["temperature"], r.get("reasoning_effort")) for r in study.server.requests}
    assert sent == {(0, "low"), (0, None), (0.5, "low"), (0.5, None)}
    assert all(r["kwargs"] == {"other": 1, "think": True} for r in study.server.requests)
    assert len({prompt_of(request) for request in study.server.requests}) == 1


def test_a_varied_setting_is_sent_also_where_the_models_extra_body_has_it(study):
    study.params["models"] = [study.model("m", extra_body={"temperature": 0.3})]
    study.params["conditions"] = [{"name": "v", "vary": {"temperature": [0, 1, None]}}]
    study.first(1)
    study.run_here()
    assert [request["temperature"] for request in study.server.requests] == [0, 1, 0.3]


def test_a_cap_changes_no_code_and_a_larger_one_is_the_users_own_change(study, make_snapshot):
    large_file(study, make_snapshot)
    study.params |= {"models": [study.model("m", window=8192)], "conditions": [CAPS]}
    study.run_here()
    small, large = study.server.requests
    assert small | {"max_tokens": 4096} == large and 5_000 < len(prompt_of(small)) < 4096 * 3
    study.params["conditions"] = [CAPS | {"vary": {"max_tokens": [256, 4096, 5000]}}]
    assert not any(row.outdated or row.confounded for row in study.run_here())
    assert len(study.server.requests) == 5 and len(set(map(prompt_of, study.server.requests[2:]))) == 1
    study.params["conditions"] = [CAPS | {"vary": {"max_tokens": [256, 8000]}}]
    with pytest.raises(HunklabError, match=r"max_tokens \(8,000\).* the largest leaves"):
        study.run_here()


def test_a_factor_that_must_change_the_code_is_marked(study, make_snapshot):
    large_file(study, make_snapshot)
    vary = {"protocol": ["udiff", "whole_file"], "budget_chars": [2000, 4000]}
    study.params["conditions"] = [
        {"name": "p", "vary": vary},
        {"name": "q", "vary": {"protocol": ["udiff", "search_replace"]}},
    ]
    assert [row.confounded for row in study.run_here()] == ["protocol"] * 4 + [None] * 2
    report = Report([study.output])
    assert report.notices == ["Confounded: in p, protocol also changed the code that was shown."]
    marked = [c.names[1:] for c in compare(report.results, "conditions") if "confounded" in c.verdict]
    assert len(marked) == 2 and all("=udiff" in first and "=whole_file" in second for first, second in marked)
    assert any("confounded" in text.get_text() for text in report.draw("factors").legends[0].texts)


def test_a_value_that_a_plain_condition_has_shares_its_calls_and_takes_over_its_trials(study):
    study.params["models"] = [study.model("m", max_tokens=256)]
    study.run_here()
    study.official(["t000"])
    study.params["conditions"] = [CAPS]
    assert [row.outcome for row in study.run_here()] == ["resolved"] + ["not_graded"] * 3
    study.params["conditions"] = [{"name": "c"}, CAPS]
    assert len(study.run_here()) == 6 and len(study.server.requests) == 4


def test_conditions_from_python_stay_current_beside_varied_caps(study):
    mine = [Single(name="x"), Single(name="y", vary={"max_tokens": [100]})]
    study.params["conditions"] = [CAPS]
    for name in ("x", "y max_tokens=100"):
        asyncio.run(
            hunklab.open_cell(study.params, "m", name, study.output, study.repos, conditions=mine).run()
        )
    assert [row.outdated for row in study.run_here()] == [False] * 8


def test_the_dry_run_counts_caps_and_samples(study):
    study.params["conditions"] = [CAPS | {"samples": 3, "retries": 1}]
    said = describe(hunklab.read_params(study.params))
    assert "12 to 24 calls" in said and f"≤ {256 * 12:,} " in said and f"≤ {4096 * 12:,} " in said


@pytest.mark.parametrize(
    ("vary", "words"),
    [
        ({"max_token": [1]}, "Did you mean 'max_tokens'"),
        ({"max_tokens": 5}, "needs a list"),
        ({"max_tokens": []}, "needs a list"),
        ({"max_tokens": ["5", 5]}, "a value twice"),
        ({"max_tokens": [0]}, "vary: max_tokens: input should be greater"),
        ({"max_tokens.x": [1]}, "has no parts"),
        ({"protocol": ["udif"]}, "Did you mean 'udiff'"),
        ({"max_rounds": [1]}, "cannot be varied"),
        ({"extra_body.seed": [1]}, "sets 'seed' itself"),
        ({"name": ["a"]}, "cannot be varied"),
        ({"max_tokens": list(range(1, 100)), "retries": list(range(99))}, "1,000 combinations"),
        (["max_tokens"], "takes settings and values"),
    ],
)
def test_a_bad_factor_is_named(study, vary, words):
    with pytest.raises(HunklabError, match=words):
        hunklab.read_params(study.params | {"conditions": [{"name": "c", "vary": vary}]})


def drawn(study, *replies):
    """A reply is the operator that its patch puts in, or what the server says."""
    queue = [study.fix.replace("a + b", f"a {r} b") if isinstance(r, str) else r for r in replies]
    study.script = lambda number, request: queue.pop(0)
    study.params |= {"conditions": [{"name": "c", "samples": len(replies)}]}
    study.params["models"][0]["max_retries"] = 0
    study.first(1)
    return study.run_here()[0]


@pytest.mark.parametrize(
    ("replies", "expected"),
    [
        (["*", "+", "+"], ("resolved", 2, 2, False, True, None, ())),
        (["+", "*", "*"], ("unresolved", 2, 2, True, True, "model", ())),
        (["*", "/", Say("no idea")], ("unresolved", 1, 1, False, False, "model", ())),
        ([CUT, "*", "/"], ("unresolved", 2, 1, False, False, "model", ("reply_cut",))),
        ([CUT, "*", CUT], ("unresolved", 2, 1, False, False, "budget", ())),
        ([Say("no idea"), CUT], ("rejected", 1, 0, False, False, "budget", ())),
    ],
)
def test_the_vote_and_what_it_leaves_to_blame(study, graded, replies, expected):
    row = drawn(study, *replies)
    found = (
        row.outcome,
        row.chosen_sample,
        row.sample_votes,
        row.first_resolved,
        row.any_resolved,
        row.blame,
    )
    assert (*found, row.flags) == expected
    assert row.calls == len({request["seed"] for request in study.server.requests}) == len(replies)
    assert rescore(study.output) == (0, 0)


def test_the_step_is_in_the_chosen_draw(study, graded):
    row = drawn(study, Say("no idea"), Say("none"), Say("not one"))
    assert (row.chosen_sample, row.step, row.calls) == (1, 1, 3)


def test_an_error_holds_no_vote_and_its_rerun_pays_only_for_the_rest(study, graded):
    assert drawn(study, "*", Raw(500), "+").outcome == "error"
    study.script = lambda number, request: study.fix
    assert study.run_here()[0].sample_votes == 2 and len(study.server.requests) == 4


def test_a_visible_check_outweighs_the_vote(study):
    class Checking(hunklab.Condition):
        async def solve(self, trial):
            verdict = trial.judge(await trial.ask([{"role": "user", "content": trial.issue}]))
            trial.check_passed = "a * b" not in verdict.patch
            return verdict

    replies = [study.fix.replace("a + b", "a * b")] * 2 + [study.fix]
    study.script = lambda number, request: replies.pop(0)
    study.first(1)
    mine = Checking(name="x", samples=3)
    asyncio.run(hunklab.open_cell(study.params, "m", "x", study.output, study.repos, conditions=[mine]).run())
    assert [(row.chosen_sample, row.sample_votes) for row in study.rows()] == [(3, 1)]


def test_a_setting_that_a_users_class_declares_keeps_its_own_meaning(study):
    class Mine(hunklab.Condition):
        samples: int = 3
        example: str = "of my own"

        async def solve(self, trial):
            return trial.judge(await trial.ask([{"role": "user", "content": trial.issue}]))

    cell = hunklab.open_cell(study.params, "m", "x", study.output, study.repos, conditions=[Mine(name="x")])
    asyncio.run(cell.run())
    assert [(row.calls, row.samples) for row in study.rows()] == [(1, None)] * 2


def test_the_report_has_each_factor_the_selectors_loss_and_the_findings(study, graded):
    long = " ".join(map(str, range(400)))  # of more than 256 tokens

    def script(number, request):
        if request["max_tokens"] < 1000:
            return CUT if number else study.fix
        return study.fix.replace("a + b", "a * b") if request["seed"] else Say(study.fix, long)

    study.script = script
    study.params["conditions"] = [CAPS, {"name": "best", "samples": 3}]
    study.run_here()
    why(study.output, lambda cost: True)
    report = Report([study.output])
    assert [(r["max_tokens"].value, r["Resolved"].count) for r in report.tables["factors"].rows] == [
        (256, 1),
        (4096, 2),
    ]
    (row,) = report.tables["samples"].rows
    assert [row[name].count for name in ("First", "Chosen", "Best possible")] == [2, 0, 2]
    assert report.numbers["why"].startswith("Of 3 losses, 1 was the cap (33% [")
    assert [report.numbers[key] for key in ("m|best|samples|best", "why|model", "m|blame-held|all")] == [
        "2",
        "2",
        "3",
    ]
    assert [label.get_text() for label in report.draw("factors").axes[0].get_xticklabels()] == ["256", "4096"]
    assert "won by max_tokens" in [text.get_text() for text in report.draw("why", "column").legends[0].texts]


def test_the_manuals_cap_study_takes_under_fifteen_lines():
    text = re.search(r"```yaml\n(.*?)```", (starter_dir() / "docs/experiments.md").read_text(), re.S)[1]
    params = hunklab.read_params(yaml.safe_load(text))
    assert text.count("\n") < 15 and (len(params.models), len(params.conditions)) == (2, 6)
