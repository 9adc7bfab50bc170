import pytest
from analysis.study_records import trial, trials, write

import hunklab
from hunklab.analysis.frames import COLUMNS, to_frame


def test_columns_behave_as_pandas_users_expect(tmp_path):
    rows = [
        trial("resolved", 0, latency_s=2.0, prompt_tokens=10, retry_attempted=True, repairs=("a", "b")),
        trial("timeout", 1),
        trial("empty_extraction", 2, latency_s=4.0, prompt_tokens=30, retry_attempted=False),
    ]
    frame = hunklab.load(write(tmp_path, rows))
    assert frame.reason.value_counts().to_dict() == {"timeout": 1, "empty_extraction": 1}
    assert (frame.reason == "timeout").tolist() == [False, True, False]
    assert frame.latency_s.isna().tolist() == frame.prompt_tokens.isna().tolist() == [False, True, False]
    assert (frame.latency_s.mean(), frame.prompt_tokens.mean(), frame.retry_attempted.mean()) == (3, 20, 0.5)
    assert frame[frame.retry_attempted].repairs.tolist() == [("a", "b")]


def test_rows_follow_the_plan_and_can_be_edited(tmp_path):
    rows = [*trials(["resolved"] * 2, model="z"), *trials(["resolved"] * 2, model="a")]
    write(tmp_path / "forward", rows)
    frame = hunklab.load(write(tmp_path / "forward", rows, tasks={"t1": "k", "t0": "k"}))
    assert list(frame.model + frame.instance_id) == ["zt1", "zt0", "at1", "at0"]
    frame = hunklab.load(write(tmp_path / "one", rows[:1]))
    frame.loc[0, ["latency_s", "repeat", "calls"]] = [1.5, 2, 3]
    assert frame.latency_s[0] == 1.5


def test_rows_are_sorted_with_their_values():
    rows = [trial("resolved", 0, repeat=n, cost=1.0 * n if n > 2500 else None) for n in range(4500)]
    frame = to_frame(rows[::-1])
    assert frame["repeat"].tolist() == list(range(4500))
    assert frame.cost.dropna().tolist() == list(range(2501, 4500))


def test_an_empty_study_has_every_column(tmp_path):
    frame = hunklab.load(write(tmp_path, []))
    assert (
        frame.empty
        and tuple(frame.columns) == (*COLUMNS, "study", "cell_facts")
        and frame.latency_s.dtype == float
    )


def test_a_folder_without_records_is_named(tmp_path):
    with pytest.raises(hunklab.HunklabError, match="no records"):
        hunklab.load(tmp_path)


def test_a_users_own_fields_are_columns(tmp_path):
    own = [{"votes": 3, "picked": True, "path": [1, 2]}, {}, {"votes": 4, "picked": False, "path": "far"}]
    frame = hunklab.load(write(tmp_path, [trial("resolved", n, extra=extra) for n, extra in enumerate(own)]))
    assert (frame.votes.mean(), frame.votes.dtype, frame[frame.picked].path.tolist()) == (
        3.5,
        "Int64",
        [[1, 2]],
    )
