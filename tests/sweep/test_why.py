"""On known causes, `why` names each, credits chance to chance, and pays for nothing twice."""

import asyncio
import io
import json
import random
from collections import Counter

import pytest
from scripted import Raw, Say, prompt_of

import hunklab
from hunklab import cli, grading
from hunklab.reasons import Outcome
from hunklab.records.store import Store
from hunklab.sweep import grid
from hunklab.sweep.why import ladder, why

CUT = Say("Let me think", finish_reason="length")
THOUGHTS = " ".join(f"step {n * n}" for n in range(200))  # some 500 tokens
LLAMA = {"model_path": "a.gguf", "default_generation_settings": {"n_ctx": 4096}}


@pytest.fixture
def study(study, graded):
    study.params |= {"models": [study.model("m", max_tokens=256, max_retries=0)]}
    study.wrong = study.fix.replace("a + b", "a * b")
    study.loose = study.fix.replace("-1,2 +1,2", "-XX +XX")

    def play(*scripts, **condition):
        """One task for each script."""
        study.first(len(scripts))
        study.script = lambda number, request: scripts[number](request)
        study.params["conditions"] = [{"name": "c", **condition}]
        return study.run_here()

    def examine(agrees=True):
        study.said = []
        study.result = why(study.output, lambda cost: study.said.append(cost) or agrees)
        return [row.why_finding for row in study.rows()]

    study.play, study.examine = play, examine
    return study


def needs_cap(answer, thoughts=THOUGHTS):
    return lambda request: CUT if request["max_tokens"] < 1000 else Say(answer, thoughts)


def test_each_cause_is_named_and_a_second_run_makes_no_call(study):
    study.play(
        lambda request: study.loose,
        needs_cap(study.fix),
        needs_cap(study.fix, thoughts=""),  # its counts do not show that it needed the room
        needs_cap(study.loose),
        needs_cap(study.wrong),
        lambda request: study.fix if request["seed"] else study.wrong,
        lambda request: study.fix if request["seed"] else CUT,
        lambda request: study.wrong,
        lambda request: study.fix,
        repair=False,
    )
    before, paid = hunklab.load(study.output), len(study.server.requests)
    causes = ["repair", "max_tokens", "max_tokens", "repair", "model", "chance", "chance", "model", None]
    assert study.examine() == causes
    calls = Counter(map(study.number, study.server.requests[paid:]))
    assert [calls[n] for n in range(9)] == [0, 1, 6, 1, 2, 1, 2, 1, 0]
    assert study.result.paid_calls == calls.total() and "at most" in study.said[0]

    after = hunklab.load(study.output)
    assert after.recovered_by.fillna("").tolist() == [c if c not in ("model", None) else "" for c in causes]
    assert after.blame_held[:8].tolist() == [True] * 4 + [False] * 3 + [True]
    told = ["recovered_by", "why_finding", "why_detail", "blame_held", "cell_facts"]  # has the records' key
    assert after.drop(columns=told).equals(before.drop(columns=told))
    study.server.close()
    assert study.examine() == causes and not study.said and not study.result.new_findings


def test_the_oracle_is_tried_only_without_the_lines_and_keeps_the_larger_cap(study):
    def with_code(script):
        return lambda request: script(request) if "return a - b" in prompt_of(request) else "I cannot see it."

    def cut_first(request):
        return with_code(lambda request: study.fix)(request) if request["max_tokens"] > 1000 else CUT

    study.play(with_code(lambda r: study.fix), cut_first, lambda r: study.wrong, grounding="none")
    assert study.examine() == ["oracle", "oracle", "model"]
    assert [row.blame_held for row in study.rows()] == [True, True, False]
    assert "max_tokens and oracle" in study.rows()[1].why_detail
    assert [row.grounding for row in study.rows()] == ["none"] * 3


def test_a_server_that_ignores_seeds_and_wins_at_random_is_not_credited_to_the_cap(study):
    dice = random.Random(1)
    study.play(*[lambda request: CUT] * 40)
    study.script = lambda number, request: study.fix if dice.random() < 0.6 else CUT
    found = Counter(study.examine())
    assert found["chance"] > 20 and found["max_tokens"] <= 4 and not found["model"]


@pytest.mark.parametrize("odds", [0.1, 0.3, 0.45, 0.7])
def test_an_idle_intervention_is_credited_for_at_most_one_loss_in_thirty(study, odds):
    """Exactly, over every way that the draws can fall."""
    lost, won = study.play(lambda request: study.wrong, lambda request: study.fix, grounding="none")

    def credited(wins):
        made = {}

        async def attempt(removed, draw):
            made.setdefault((removed, draw), len(made))
            return ladder.Tried(won if wins >> made[removed, draw] & 1 else lost)

        return asyncio.run(ladder.examine(lost, ["oracle"], attempt)).finding == "oracle"

    most = ladder.draws_needed(lost, ["oracle"])[1]
    ways = [wins.bit_count() for wins in range(2**most) if credited(wins)]
    assert 0 < sum(odds**n * (1 - odds) ** (most - n) for n in ways) < 1 / 30


def test_without_consent_only_free_interventions_run_and_no_server_is_asked(study, monkeypatch, capsys):
    study.params["models"][0]["price"] = {"input": 0, "output": 1}
    study.play(lambda request: study.loose, needs_cap(study.fix), repair=False)
    study.server.routes["/v1/models"] = lambda body: pytest.fail("asked")
    monkeypatch.setattr("sys.stdin", io.StringIO("yes\n"))
    assert cli.main(["why", str(study.output)]) == 0
    said = capsys.readouterr().out
    assert "about 2 calls, and at most 11, for at most 0.18" in said and "--yes" in said
    assert "Of 2 losses, 1 was the strict parser (50% [9, 91]) and 1 is not known" in said
    assert len(study.server.requests) == 2

    del study.server.routes["/v1/models"]
    for answer, requests in (("\n", 2), ("y\n", 3)):
        monkeypatch.setattr("sys.stdin", type("Terminal", (io.StringIO,), {"isatty": lambda _: True})(answer))
        assert cli.main(["why", str(study.output)]) == 0 and len(study.server.requests) == requests


def test_a_cap_study_answers_for_its_smaller_caps_with_no_call(study):
    study.play(needs_cap(study.fix), vary={"max_tokens": [256, 4096]})
    assert study.examine(agrees=False) == ["max_tokens", None] and not study.said


def test_errors_and_ungraded_patches_are_not_known_and_are_taken_up_again(study):
    study.play(*[lambda request: CUT] * 2, lambda request: study.wrong, lambda request: Raw(500))
    study.script = lambda number, request: study.fix.replace("a + b", "a % b") if number == 1 else Raw(500)
    assert study.examine() == ["unknown"] * 4
    assert [row.blame_held for row in study.rows()] == [None] * 4
    study.script = lambda number, request: study.wrong
    assert study.examine() == ["model", "unknown", "model", "unknown"]


def test_a_verdict_that_a_flaky_task_withdrew_is_no_loss_to_pay_for(study, monkeypatch):
    study.play(lambda request: study.wrong)
    flaky = grading.Grade("k", Outcome.NOT_GRADED, "flaky: with the gold patch")
    monkeypatch.setattr(grading, "grade", lambda task, snapshot, patch: flaky)
    study.params["conditions"] += [{"name": "d", "directive": "Be brief."}]
    assert [row.outcome for row in study.run_here()] == ["not_graded"] * 2
    assert study.examine() == [None] * 2 and not study.said


def test_the_larger_cap_sends_the_same_prompt_and_says_when_the_window_holds_it_back(study):
    study.server.routes["/props"] = LLAMA
    study.play(lambda request: CUT)
    assert study.examine() == ["unknown"]
    first, larger = study.server.requests[:2]
    assert 3000 < larger["max_tokens"] < 4096 - len(prompt_of(first)) // 4
    assert larger | {"max_tokens": 256} == first and "the window or the server" in study.rows()[0].why_detail
    assert study.examine() == ["unknown"] and not study.said

    study.server.routes["/props"] = LLAMA | {"default_generation_settings": {"n_ctx": 32768}}
    study.play(lambda request: CUT if request["max_tokens"] < 5000 else study.fix)
    assert study.examine() == ["max_tokens"]


def test_a_larger_cap_that_the_server_refuses_is_lowered(study):
    refusal = Raw(400, {"error": {"message": "max_tokens must be less than or equal to 8192"}})
    study.play(lambda request: refusal if request["max_tokens"] > 8192 else needs_cap(study.fix)(request))
    assert study.examine() == ["max_tokens"]


def test_a_reply_cut_at_a_lowered_cap_is_no_trial_of_the_cap_that_was_asked(study):
    refusal = Raw(400, {"error": {"message": "max_tokens must be less than or equal to 8192"}})
    study.play(lambda request: refusal if request["max_tokens"] > 8192 else CUT)
    study.examine()
    (row,) = study.play(lambda request: study.fix, vary={"max_tokens": [16384]})
    assert (row.outcome, json.loads(row.sampling)["max_tokens"]) == ("resolved", 16384)


def test_it_stops_at_max_cost_and_resumes(study):
    study.params["models"][0]["price"] = {"input": 1000, "output": 0}
    study.params["max_cost"] = 5.5
    study.play(*[lambda request: Say(study.wrong, prompt_tokens=1000)] * 4)
    assert sorted(study.examine()) == ["model", "model", "unknown", "unknown"]
    assert "max_cost" in study.result.problems[0] and study.result.waiting == 2
    study.params["max_cost"] = 100
    assert sum(row.spent for row in study.run_here()) == 4
    assert study.examine() == ["model"] * 4 and len(study.server.requests) == 8


def test_a_killed_run_pays_for_nothing_twice(study, monkeypatch):
    study.play(*[needs_cap(study.fix, thoughts="")] * 3)
    with monkeypatch.context() as patch:
        add = Store.add_finding
        patch.setattr(
            Store, "add_finding", lambda s, key, found: 1 / 0 if found.final else add(s, key, found)
        )
        with pytest.raises(ZeroDivisionError):
            study.examine()
    assert study.examine() == ["max_tokens"] * 3
    assert len({json.dumps(r) for r in study.server.requests}) == 21 >= len(study.server.requests) - 1


@pytest.mark.parametrize("meanwhile", [False, True])
def test_another_model_proves_nothing_and_leaves_the_study_valid(study, meanwhile):
    def swap():
        study.server.routes["/props"] = LLAMA | {"model_path": "b.gguf"}

    study.server.routes["/props"] = LLAMA
    study.play(lambda request: study.wrong)
    study.script = lambda number, request: swap() or study.fix
    if not meanwhile:
        swap()
    assert study.examine() == ["unknown"] and "changed" in study.result.problems[0]
    assert len(study.server.requests) == 1 + meanwhile
    assert not any(pin.changed for pin in Store(study.output).pins())


def test_a_finding_outlasts_a_rename_and_no_other_result(study):
    study.play(lambda request: study.fix if request["seed"] else study.wrong)
    assert study.examine() == ["chance"]
    study.params["conditions"] = [{"name": "d"}]
    assert study.run_here()[0].recovered_by == "chance"
    study.official(["t000"])
    assert study.rows()[0].recovered_by is None
    assert study.play(lambda request: study.wrong, directive="Be brief.")[0].why_finding is None


def test_a_trial_that_todays_code_would_not_make_is_not_asked(study, monkeypatch):
    study.play(lambda request: study.wrong)
    monkeypatch.setattr(grid, "build_key", lambda: "later")
    monkeypatch.setattr("hunklab.conditions.editing.render", lambda name: "Other words.")
    assert study.examine() == ["unknown"] and len(study.server.requests) == 1


def test_own_code_and_scored_replies_get_repair_alone(study):
    class Mine(hunklab.Condition):
        async def solve(self, trial):
            return trial.judge(await trial.ask([{"role": "user", "content": trial.issue}]))

    study.script = lambda number, request: study.wrong if number else study.loose
    mine = [Mine(name="mine", repair=False)]
    asyncio.run(
        hunklab.open_cell(study.params, "m", "mine", study.output, study.repos, conditions=mine).run()
    )
    replies = study.folder / "replies.jsonl"
    replies.write_text(json.dumps({"instance_id": "t000", "text": study.loose, "model": "z"}))
    hunklab.score(replies, str(study.tasks), study.output, study.repos, grade=False, with_strict=True)
    assert study.examine() == ["repair", "unknown", None, "repair"] and len(study.server.requests) == 2


def test_a_cascade_a_vote_and_a_template_are_asked_again_from_the_records_alone(study):
    (template := study.folder / "edit.jinja").write_text("Mend it.")
    study.params["models"] = [{"name": "m", "tiers": [study.model(name, max_tokens=256) for name in "ab"]}]
    study.play(needs_cap(study.fix), samples=2, prompts={"edit": "edit.jinja"})
    template.unlink()
    assert study.examine() == ["max_tokens"]
    assert all("Mend it." in prompt_of(request) for request in study.server.requests)
