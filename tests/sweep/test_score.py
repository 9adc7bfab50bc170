import json
from dataclasses import replace

import msgspec
import pytest
from scripted import Raw, Say

import hunklab
from hunklab.records.store import Store
from hunklab.sweep.rescore import rescore


def score(study, rows, **options):
    path = study.folder / "replies.jsonl"
    path.write_text("\n".join(map(json.dumps, rows)))
    hunklab.score(path, study.tasks, study.output, study.repos, grade=False, **options)
    return study.rows()


def test_each_reply_is_one_trial_and_scoring_twice_adds_nothing(study):
    texts = [study.fix, study.fix.replace("-1,2", "-1,9"), "no idea"]
    replies = [{"instance_id": "t000", "model": "m", "text": text} for text in texts]
    rows = score(study, replies)
    assert [(row.repeat, row.reason, row.strict_reason, row.latency_s) for row in rows] == [
        (0, None, None, None),
        (1, None, "truncated_hunk", None),
        (2, "empty_extraction", "empty_extraction", None),
    ]
    assert score(study, replies) == rows
    assert [row.blame for row in score(study, replies, with_strict=True)[3:]] == [None, "parser", "unknown"]


def test_a_reply_from_elsewhere_is_blamed_only_as_far_as_its_row_tells(study):
    wrong = study.fix.replace("a - b", "a * b")
    known = {"finish_reason": "stop", "prompt_tokens": 20}
    replies = [
        {"text": "no idea"},
        {"text": "no idea", "finish_reason": "stop"},
        {"text": "no idea", "finish_reason": "length"},
        {"text": wrong, "finish_reason": "stop"},
        {"text": wrong, "prompt": "Fix add().", **known},
        {"text": wrong, "prompt": "Fix it:\ndef add(a, b):\n    return a - b\n", **known},
    ]
    rows = score(study, [{"instance_id": "t000", "model": None, **reply} for reply in replies])
    assert [row.blame for row in rows] == ["unknown", "model", "budget", "unknown", "retrieval", "model"]
    assert {row.model for row in rows} == {"unnamed"}


def test_a_prediction_is_taken_or_refused_as_the_official_harness_would(study, sandbox):
    scratch = "--- /dev/null\n+++ b/try.py\n@@ -0,0 +1 @@\n+def broken(:\n"
    patches = [study.fix + scratch, None, study.fix.replace("-1,2 +1,2", "-X,Y +X,Y")]
    row = {"model_name_or_path": "m", "text": None}
    rows = score(study, [row | {"instance_id": f"t00{n}", "model_patch": p} for n, p in enumerate(patches)])
    assert [(row.model, row.outcome, row.blame) for row in rows] == [
        ("m", "not_graded", None),
        ("m", "rejected", "unknown"),
        ("m", "rejected", "parser"),
    ]
    assert Store(study.output).patch_of(rows[0]) == patches[0]
    assert rescore(study.output) == (0, 0)


def test_the_protocol_is_that_of_the_replies(study):
    text = "calc.py\n```\n<<<<<<< SEARCH\n    return a - b\n=======\n    return a + b\n>>>>>>> REPLACE\n```\n"
    assert score(study, [{"instance_id": "t000", "text": text}])[0].lands_strict


def test_other_replies_never_replace_or_join_earlier_ones(study):
    rows = score(study, [{"instance_id": "t000", "text": study.fix}])
    with pytest.raises(hunklab.HunklabError, match="new --output"):
        score(study, [{"instance_id": "t000", "text": "other"}])
    with pytest.raises(hunklab.HunklabError, match="does not have, such as 'x000'"):
        score(study, [{"instance_id": "x000", "text": ""}])
    assert study.rows() == rows


def test_rescore_corrects_an_old_parser_with_no_server(study):
    right = study.run_here()
    study.server.close()
    store = Store(study.output)
    first = min(store.stored_trials(), key=lambda row: row.slot)
    details = store.details_of(first)
    wrong = {"reason": "overlong_hunk", "strict_reason": "overlong_hunk"}
    store.add_trial(
        msgspec.structs.replace(first, outcome="rejected", **wrong),
        replace(details, patch="", attempts=[details.attempts[0] | wrong]),
    )
    assert study.rows()[0].reason == "overlong_hunk"
    assert rescore(study.output) == (2, 1)
    where = {name: getattr(right[0], name) for name in ("key", "written", "line", "details_at")}
    assert msgspec.structs.replace(study.rows()[0], **where) == right[0]
    assert rescore(study.output) == (2, 0)


def test_rescore_keeps_a_cause_that_came_before_the_edit(study):
    study.params["conditions"] = [{"name": "c", "kind": "staged"}]
    study.first(1)
    answers = [Say("", "Let me see", finish_reason="length"), "no idea"]
    study.script = lambda number, request: answers.pop(0)
    study.run_here()
    store = Store(study.output)
    (row,) = store.stored_trials()
    details = store.details_of(row)
    store.add_trial(
        msgspec.structs.replace(row, signs=()),
        replace(details, attempts=[details.attempts[0] | {"detail": "older words"}]),
    )
    assert study.rows()[0].blame == "model"
    assert rescore(study.output) == (1, 1)
    assert [(row.reason, row.blame, row.step) for row in study.rows()] == [("output_truncated", "budget", 1)]


@pytest.mark.parametrize("origin", ["run", "score"])
def test_an_official_verdict_outlasts_an_upgrade_while_its_patch_does(study, origin):
    replies = [{"instance_id": name, "text": study.fix} for name in ("t000", "t001")]
    make = study.run_here if origin == "run" else lambda: score(study, replies)
    make()
    study.official(["t000", "t001"])
    store = Store(study.output)
    for row in store.stored_trials():
        details = store.details_of(row)
        more = "another patch" if row.instance_id == "t001" else ""
        store.add_trial(
            msgspec.structs.replace(row, code="older"), replace(details, patch=details.patch + more)
        )
    rows = make()
    assert [(row.outcome, row.graded_by) for row in rows] == [("resolved", "official"), ("not_graded", None)]
    assert "older" not in {row.code for row in rows}


def test_rescore_leaves_an_error_that_came_after_the_edit(study):
    study.params["conditions"] = [{"name": "c", "kind": "staged"}]
    study.script = lambda n, request: Raw(400) if "PASS" in request["messages"][-1]["content"] else study.fix
    study.run_here()
    assert rescore(study.output) == (2, 0) and {row.outcome for row in study.rows()} == {"error"}


def test_a_prompt_may_be_added_to_a_scored_reply_later(study):
    reply = {"instance_id": "t000", "text": study.fix.replace("a - b", "a * b"), "finish_reason": "stop"}
    assert score(study, [reply])[0].blame == "unknown"
    chat = [{"role": "user", "content": "Fix add()."}]
    assert [row.blame for row in score(study, [reply | {"prompt": chat}])] == ["retrieval"]
