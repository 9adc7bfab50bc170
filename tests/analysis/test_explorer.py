import pandas as pd
import pytest
from analysis.test_explorer_study import (  # noqa: F401
    GREETING,
    INVENTED,
    SLUG,
    Page,
    imported,
    output,
    run_study,
)
from msgspec.structs import replace
from scripted import Say

import hunklab
from hunklab import HunklabError
from hunklab.analysis.explore.browser import PAGE
from hunklab.analysis.explore.columns import Column
from hunklab.analysis.explore.editor import Editor
from hunklab.records.record import Pin
from hunklab.records.store import Store


@pytest.fixture
def study(output):  # noqa: F811
    return hunklab.explore(output)


def slots(trials):
    return [(trial.record.condition, trial.record.instance_id) for trial in trials]


def test_a_folder_of_studies_opens_the_one_run_last(tmp_path):
    for name in ("b", "c", "a"):
        imported(tmp_path / name)
    assert hunklab.explore(tmp_path).name == "a"
    assert hunklab.explore(tmp_path / "b").name == "b"
    with pytest.raises(HunklabError, match="no study in"):
        hunklab.explore(tmp_path / "absent")


def test_filters(study):
    assert slots(study.filter(reason="context_mismatch")) == [("strict", "textkit-slug")]
    assert len(study.filter(reason=None)) == 3
    assert len(study.filter(reason=[None, "server_error"]).filter(condition="retry")) == 3
    assert slots(study.filter(lands_strict=False, lands_repaired=True)) == [("retry", "textkit-slug")]
    assert len(study.filter(study.frame["first_reason"] == "context_mismatch")) == 2
    assert "No trial matches" in Page(study.filter(reason="deadline")).text


def test_a_filter_takes_the_frames_own_missing_values(study):
    for column in ("reason", "f2p_passed"):
        assert study.frame[column].isna().any()
        assert len(study.filter(**{column: study.frame[column].unique()})) == len(study)


def test_a_column_of_lists_matches_what_it_holds(study):
    assert slots(study.filter(repairs="hunk_counts")) == [("retry", "textkit-slug")]
    assert len(study.filter(repairs=["hunk_counts", "indentation"])) == 1
    assert len(study.filter(repairs=None)) == len(study.filter(repairs=())) == 9
    assert len(study.filter(answered_by="small:1b")) == 8
    assert len(study.filter(study.frame.index > 5).filter(repairs="hunk_counts")) == 1


@pytest.mark.parametrize(
    ("values", "wanted", "held"),
    [
        (pd.Series([["a", "b"], [], None, ("b",)]), ["b"], [0, 3]),
        (pd.Series([["a", "b"], [], None, ("b",)]), [None, "a"], [0, 1, 2]),
        (pd.Series([True, None, False], dtype="boolean"), [False, None], [1, 2]),
        (pd.Series([1024, None], dtype="Int64"), [1024], [0]),
        (pd.Series([None, None], dtype="str"), ["a"], []),
        (pd.Series([], dtype=object), [None], []),
    ],
)
def test_a_column_of_any_type(values, wanted, held):
    assert Column(values).holding(wanted).nonzero()[0].tolist() == held


@pytest.mark.parametrize(
    ("wanted", "meant"),
    [
        ({"repairs": "hunk_count"}, "hunk_counts"),
        ({"flags": "reply_cutt"}, "reply_cut"),
        ({"resaon": "x"}, "reason"),
        ({"reason": "time_out"}, "timeout"),
        ({"model": "smal"}, "small:1b"),
    ],
)
def test_a_misspelt_filter_names_the_nearest(study, wanted, meant):
    with pytest.raises(HunklabError, match=f"Did you mean '{meant}'"):
        study.filter(**wanted)


def test_an_absent_trial_says_what_is_wrong(study):
    with pytest.raises(HunklabError, match="'textkit-slug'"):
        study.trial("small:1b", "retry", "textkit-slog")
    with pytest.raises(HunklabError, match="count from 0"):
        study.trial("small:1b", "retry", "textkit-slug", 1)


def test_differences_are_pairs(study):
    assert slots(study.differences("strict", "retry")) == [
        ("strict", "textkit-slug"),
        ("retry", "textkit-slug"),
    ]


def test_a_retry_shows_only_what_is_new(study):
    first, second = study.trial("small:1b", "retry", "textkit-slug").turns
    assert (first.thoughts, first.answer_line) == ("It needs lower().", 4)
    assert [passage.role for passage in first.prompt] == ["system", "user", "assistant", "user"]
    assert [passage.role for passage in second.prompt] == ["", "user"]
    assert "context_mismatch" in second.prompt[-1].text


def test_events_follow_their_calls_up_a_cascade(tmp_path):
    conditions = [{"name": "retry", "kind": "single", "retries": 3}]
    run_study(tmp_path, conditions, ["shop-prices"], model={"tiers": ["cheap", "dear"]})
    turns = hunklab.explore(tmp_path)[0].turns
    assert [(turn.call.model, [event["kind"] for event in turn.events]) for turn in turns] == [
        ("cheap", []),
        ("cheap", ["identical_reply", "escalation"]),
        ("dear", []),
        ("dear", ["identical_reply"]),
    ]


def test_judging_again_writes_nothing(study):
    def contents():
        return {path: path.read_bytes() for path in study.output.rglob("*") if path.is_file()}

    before = contents()
    trial = study.trial("small:1b", "strict", "textkit-slug")
    assert trial.reply == INVENTED
    assert trial.judge().strict.reason == "context_mismatch"
    assert '+    return "Hello, "' in trial.judge(GREETING).strict.patch
    assert trial.judge("").repaired.reason == "empty_extraction"
    assert contents() == before


def test_side_by_side(study):
    trial = study.trial("small:1b", "strict", "textkit-slug")
    assert trial.beside().right.record == trial.beside("retry").right.record
    text = Page(trial.beside()).text
    assert text.index("context_mismatch") < text.index("title.upper()") < text.index("title.lower()")
    assert "Invalid" not in text


def test_beside_differs_in_one_thing_where_it_can(tmp_path):
    conditions = [
        {"name": "plain", "kind": "single"},
        {"name": "far", "kind": "single", "repair": False, "retries": 1},
        {"name": "near", "kind": "single", "retries": 1},
    ]
    pair = hunklab.explore(run_study(tmp_path, conditions, ["textkit-greeting"]))[0].beside()
    assert pair.right.record.condition == "near"
    assert "These differ in retries." in Page(pair).text


def test_the_browser_keeps_the_difference_and_not_the_other_cell(tmp_path):
    for model in "mn":
        for condition in "abc":
            imported(tmp_path, model=model, condition=condition)
    browser = hunklab.explore(tmp_path).browse()
    browser.trials.index = 5
    assert browser.other.value == ("a", "n")
    browser.other.value = ("b", "n")
    browser.trials.index = 0
    assert browser.other.value == ("b", "m")


def test_a_cut_reply_has_no_marked_line(tmp_path):
    cut = Say(GREETING[: GREETING.index("+    return")], finish_reason="length")
    run_study(tmp_path, [{"name": "a", "kind": "single"}], ["textkit-greeting"], lambda _: cut)
    trial = hunklab.explore(tmp_path)[0]
    assert trial.turns[0].attempt["reply_lines"]
    assert Page(trial).marked == Page(trial.judge()).marked == []
    assert "cut this reply off" in Page(trial).text
    assert Page(trial.judge(INVENTED)).marked


def test_with_samples_the_reply_is_the_chosen_draws(tmp_path):
    replies = iter(["no", "no", INVENTED, SLUG, "none", "none"])
    conditions = [{"name": "best", "kind": "single", "samples": 3, "retries": 2}]
    run_study(tmp_path, conditions, ["textkit-slug"], lambda _: next(replies))
    trial = hunklab.explore(tmp_path)[0]
    assert [turn.draw for turn in trial.turns] == [1, 1, 2, 2, 3, 3]
    assert [turn.number for turn in trial.turns if turn.events] == [2, 6]
    assert trial.reply == SLUG
    trial.record = replace(trial.record, chosen_calls=None)  # as older records have it
    assert trial.reply == SLUG


def test_a_model_that_changed_marks_the_comparison_invalid(tmp_path):
    run_study(tmp_path, [{"name": name, "kind": "single"} for name in "ab"], ["textkit-greeting"])
    store = Store(tmp_path)
    store.add_pin(Pin(model="small:1b", identity=store.pins()[-1].identity, changed=True))
    study = hunklab.explore(tmp_path)
    for view in (study, study[0].beside()):
        assert "Invalid comparison" in Page(view).text


def test_imported_trials_say_what_they_lack(tmp_path):
    study = hunklab.explore(imported(tmp_path))
    trial = study.typical_loss()
    assert trial.reply is None
    assert "no prompts" in Page(study).text
    assert "unknown: unrecorded 1" in Page(study).text
    assert "no prompts" in Page(trial).text
    assert "no prompts" in Editor(trial).children[0].value
    assert "No other condition" in Page(trial.beside()).text
    with pytest.raises(HunklabError, match="imported"):
        trial.judge("a reply")


def test_an_empty_study(tmp_path):
    study = hunklab.explore(imported(tmp_path, 0))
    assert "no trials yet" in Page(study).text
    assert study.browse().trial is None


def test_the_browser_filters_counts_and_opens(study):
    browser = study.browse()
    assert browser.menus["reason"].label == "all"
    browser.menus["reason"].value = "empty_extraction"
    assert [label for label, _ in browser.menus["condition"].options] == ["all", "strict (1)", "retry (1)"]
    browser.menus["condition"].value = "retry"
    assert slots(browser.matches) == slots([browser.trial]) == [("retry", "shop-prices")]
    assert "<script>" in Page(browser.view.value).text

    browser.search.value = "SLUG"
    assert browser.trial is None
    assert "No trial matches" in browser.view.value
    browser.menus["reason"].value = None
    browser.tabs.selected_index = 1
    assert "Patch of strict" in Page(browser.pair.value).text


def test_clearing_the_filters_keeps_the_open_trial(study):
    browser = study.browse()
    assert browser.clear.disabled
    browser.menus["repairs"].value = "hunk_counts"
    browser.search.value = "slug"
    browser.clear.click()
    assert len(browser.matches) == 10
    assert {menu.label for menu in browser.menus.values()} == {"all"}
    assert slots([browser.trial]) == [("retry", "textkit-slug")]


def test_long_model_names_come_after_the_result_and_stay_apart(tmp_path):
    for model in ("gateway/" * 20 + "big", "one/small", "two/small"):
        imported(tmp_path, model=model)
    labels = [label.split() for label, _ in hunklab.explore(tmp_path).browse().trials.options]
    assert [words[1:5] for words in labels] == [
        ["rejected", "unknown", "unrecorded", name] for name in ("big", "one/small", "two/small")
    ]


def test_the_browser_reaches_every_trial_by_pages(tmp_path):
    browser = hunklab.explore(imported(tmp_path, PAGE + 1)).browse()
    assert len(browser.trials.options) == PAGE
    browser.forward.click()
    assert browser.trial.record.instance_id == f"t-{PAGE:04}"
    assert browser.forward.disabled
    browser.back.click()
    assert browser.trial.record.instance_id == f"t-{PAGE - 1:04}"


def test_the_editor(study):
    editor = Editor(study.trial("small:1b", "strict", "textkit-slug"))
    editor.text.value = GREETING
    editor.judge.click()
    assert editor.judged.strict.patch
    editor.protocol.value = "whole_file"
    assert editor.judged is None
    editor.restore.click()
    editor.judge.click()
    assert editor.judged.reply == INVENTED
    assert Page(editor.result.value).marked
