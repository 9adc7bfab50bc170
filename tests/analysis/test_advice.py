"""The first screen's words: the rows, what to change, and the same in the terminal."""

import re
import shlex

import pytest
from analysis.study_records import trial, trials, write

from hunklab.analysis.report import Report, words
from hunklab.analysis.report.advice import advise, verdict
from hunklab.analysis.report.scores import scoreboard
from hunklab.analysis.report.summary import summary_text
from hunklab.analysis.study import Study
from hunklab.cli import _parser
from hunklab.reasons import Blame, Outcome, Reason
from hunklab.records.record import Cell, Sign


def test_advice_names_the_cap(tmp_path):
    rows = trials(["output_truncated"] * 21 + ["resolved"] * 9, cut_while_thinking=True)
    study = Study(write(tmp_path, rows, params={"models": [{"name": "m", "max_tokens": 4096}]}))
    assert [advice.text for advice in advise(study)] == [
        "21 of 30 trials of m hit the token cap while thinking: raise `max_tokens` from 4096 before you "
        "conclude anything about this model."
    ]


@pytest.mark.parametrize("fired", [0, 1])
def test_advice_on_a_gate_that_never_fired(tmp_path, fired):
    params = {"conditions": [{"name": "c", "gate": True}]}
    study = Study(write(tmp_path, [trial("resolved", gate_fired=fired)], params=params))
    assert any("never fired" in advice.text for advice in advise(study)) == (not fired)


def test_a_wrong_patch_at_the_round_limit_gets_the_limits_advice(tmp_path):
    study = Study(write(tmp_path, [trial("not_fixed", rounds=40, stop="round_limit")]))
    assert [advice.text for advice in advise(study)] == [
        "1 of 1 trial of m ran out of rounds: raise `max_rounds` before you conclude anything about this "
        "model."
    ]


@pytest.mark.parametrize(
    ("obstacle", "how"),
    [
        ("output_truncated", "hit the token cap"),
        ("context_overflow", "overflowed the window"),
        ("unread_action", "had an action go unread"),
    ],
)
@pytest.mark.parametrize("stop", [None, "round_limit"])
def test_a_wrong_patch_after_an_obstacle_is_named_for_it(tmp_path, obstacle, how, stop):
    hindered = trial(
        "not_fixed", 2, signs=(Sign("any", 1, "Seen.", obstacle),), stop=stop, grounding="oracle"
    )
    report = Report([write(tmp_path, [*trials(["resolved"] * 2), hindered])], leave_out=["t0"])
    assert [advice.fact for advice in advise(report.studies[0])] == [how]
    assert how in scoreboard(report.studies[0])[0].scores[0].losses[0].kind.how


@pytest.mark.parametrize("reason", list(Reason))
def test_every_reason_gets_advice(tmp_path, reason):
    study = Study(write(tmp_path, trials([reason])))
    assert [advice.blame for advice in advise(study) if "1 of 1 trial" in advice.text] == [reason.blame]


@pytest.mark.parametrize("origin", ["run", "import", "score"])
def test_every_point_has_a_command_and_names_our_settings_only_for_our_runs(tmp_path, origin):
    rows = trials([*Reason, "not_graded"], origin=origin, actions=3)
    rows += [trial("not_fixed", 90, origin=origin, had_code=False)]
    rows += [trial("overlong_hunk", 91, origin=origin, lands_repaired=True)]
    advice = advise(Study(write(tmp_path / "-a b", rows, origin=origin)))
    commands = {_parser().parse_args(shlex.split(item.command)[1:]).command for item in advice}
    assert bool(commands & {"run", "why"}) == any("`" in item.text for item in advice) == (origin == "run")
    assert ("import" in commands) == (origin == "import")


def test_a_cap_is_named_only_where_the_models_share_it(tmp_path):
    rows = [trial("output_truncated", model=model) for model in "ab"]
    models = [{"name": "a", "max_tokens": 100}, {"name": "b", "max_tokens": 200}]
    (advice,) = advise(Study(write(tmp_path, rows, params={"models": models})))
    assert "from" not in advice.remedy


def test_an_agent_is_not_told_to_retry(tmp_path):
    (advice,) = advise(Study(write(tmp_path, [trial("no_change", rounds=3)])))
    assert "retries" not in advice.text


def test_what_distorts_a_score_comes_first_unless_it_is_slight(tmp_path):
    fates = ["not_fixed"] * 150 + ["output_truncated"] * 9 + ["timeout"]
    advice = advise(Study(write(tmp_path, trials(fates))))
    assert [item.blame for item in advice] == ["budget", "model", "server"]


def test_a_row_names_its_largest_blame_and_that_blames_commonest_loss(tmp_path):
    fates = ["no_change"] * 2 + ["not_fixed", "empty_extraction"] + ["timeout"] * 3 + ["resolved"] * 3
    ((score,),) = (model.scores for model in scoreboard(Study(write(tmp_path, trials(fates)))))
    assert list(map(str, score.losses)) == [
        "40% model's fault: 20% changed nothing",
        "30% server's fault: timed out",
    ]
    assert re.search(r"3/10 30% \[11, 60\] +40% model's fault: 20% changed nothing", summary_text(tmp_path))


def test_a_share_is_never_rounded_to_none_or_all(tmp_path):
    (model,) = scoreboard(Study(write(tmp_path, trials(["no_change"] * 300 + ["timeout"]))))
    assert [loss.share(loss.count) for loss in model.losses] == [">99%", "<1%"]


def test_only_a_win_in_another_protocol_is_flagged(tmp_path):
    write(tmp_path, [*trials(["resolved", "not_fixed"], repairs=("other_protocol",)), trial("resolved", 2)])
    report = Report([tmp_path])
    assert scoreboard(report.studies[0])[0].scores[0].doubts == {"other_protocol": 1}
    assert all("not asked for" in text for text in (report.headline().markup, summary_text(tmp_path)))


def test_a_study_that_graded_nothing_shows_what_applies_and_how_to_grade(tmp_path):
    write(tmp_path, trials(["not_graded", "no_change"]), params={"grade": False})
    text = summary_text(tmp_path)
    assert "Patch applies" in text and "1/2 50%" in text and "`grade: true`" in text


def test_a_score_with_ungraded_patches_is_a_lower_bound(tmp_path):
    assert "≥50%" in Report([write(tmp_path, trials(["resolved", "not_graded"]))]).headline().markup


def test_every_term_has_its_meaning():
    assert (set(words.OUTCOMES), set(words.BLAMES), set(words.REASONS)) == (
        set(Outcome),
        set(Blame),
        set(Reason),
    )


def test_the_verdict_names_each_blame(tmp_path):
    rows = [trial("unresolved", task, had_code=shown) for task, shown in enumerate([True, False, None])]
    assert verdict(Study(write(tmp_path, rows))) == (
        "3 of 3 trials were lost: 1 by the model; 1 to retrieval; 1 for a cause that the records cannot tell."
    )


def test_a_scored_reply_counts_once(tmp_path):
    rows = [trial("no_change", condition=name, origin="score") for name in ("strict", "repaired")]
    study = Study(write(tmp_path, rows, origin="score"))
    assert verdict(study).startswith("1 of 1 reply was lost") and {a.trials for a in advise(study)} == {1}


def test_a_command_spells_names_as_the_records_do(tmp_path):
    rows = [trial("resolved", model="a", condition="y"), trial("resolved", model="b", condition="y")]
    rows.append(trial("not_fixed", 7, model="b", condition="x", grounding="oracle"))
    cells = [Cell(model, condition, "s") for model in "ab" for condition in "xy"]
    report = Report([write(tmp_path / name, rows, cells=cells) for name in ("one", "two")])
    (advice,) = advise(report.studies[1])
    assert advice.command.endswith("two --model=b --condition=x --task=t7")
