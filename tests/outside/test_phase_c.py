import json

import pytest

import hunklab
from hunklab.analysis.report import Report
from hunklab.outside.formats.phase_c import import_results


def result_file(path, *changes, **top):
    row = {"repo": "o/r", "condition": "c", "patch_extracted": False, "eval_status": "empty_patch"}
    rows = [row | {"instance_id": f"t{i}", "latency_ms": 1500} | change for i, change in enumerate(changes)]
    text = json.dumps({"model": "m", "results": rows} | top, indent=1)
    path.write_text(text, encoding="utf-8-sig", newline="\r\n")
    return path


def stored(folder):
    return {path: path.read_bytes() for path in folder.rglob("*.jsonl")}


def test_the_published_files(shared_data, tmp_path):
    for name in ("deepseek-r1", "gemma4"):
        assert import_results(shared_data / "phase-c" / f"{name}.json", tmp_path) == 30
    frame = hunklab.load(tmp_path)
    deepseek, gemma = frame[frame.model == "deepseek-r1:8b"], frame[frame.model == "gemma4:latest"]
    counts = {"empty_extraction": 26, "overlong_hunk": 3, "truncated_hunk": 1}
    assert deepseek.reason.value_counts().to_dict() == counts
    assert set(deepseek.blame) == {"unknown"} and frame.calls.isna().all()
    means = frame.groupby(["model", "condition"], sort=False).latency_s.mean().round()
    assert means.tolist() == [1084, 1073, 1130, 131, 170, 172]
    errors = gemma[gemma.outcome == "error"]
    assert errors.reason.tolist() == ["timeout"] * 2 and errors.latency_s.isna().all()
    assert (gemma.reason == "unrecorded").sum() == 27

    numbers = Report([tmp_path]).numbers
    assert numbers["deepseek-r1:8b|repo|astropy/astropy|median-minutes"] == "25.8"
    assert numbers["deepseek-r1:8b|repo|django/django|median-minutes"] == "8.5"
    assert numbers["lost-model"] == "0" and "6995872bfe4c" in numbers["digests"]
    assert "58 of 60 trials left too little evidence" in numbers["advice"]


def test_nothing_is_invented(tmp_path):
    path = result_file(
        tmp_path / "r.json",
        {"eval_status": "runtime_error", "error_reason": "KeyError: 'x'", "latency_ms": 0},
        {"eval_status": "not_evaluated"},
        {"eval_status": "not_evaluated", "patch_extracted": True},
        {"eval_status": "error", "patch_extracted": True},
    )
    import_results(path, tmp_path / "out")
    frame = hunklab.load(tmp_path / "out")
    assert frame.outcome.tolist() == ["error", "rejected", "not_graded", "not_graded"]
    assert frame.blame.dropna().tolist() == ["unknown"] * 2 and frame.retry_attempted.isna().all()
    assert frame.latency_s.fillna(-1).tolist() == [-1, 1.5, 1.5, 1.5]


def test_a_second_import_changes_nothing_and_another_run_is_refused(tmp_path):
    path, out = result_file(tmp_path / "r.json", {"sanitize_reason": "overlong_hunk"}), tmp_path / "out"
    import_results(path, out)
    before = stored(out)
    assert import_results(path, out) == 1
    with pytest.raises(hunklab.HunklabError, match="already holds another result"):
        import_results(result_file(tmp_path / "other.json", {"latency_ms": 7}), out)
    assert stored(out) == before


def test_a_model_that_changed_is_invalid(tmp_path):
    path = result_file(tmp_path / "r.json", {}, model_identity_post_run_check={"status": "mismatch"})
    import_results(path, tmp_path / "out")
    assert "changed during the run" in Report([tmp_path / "out"]).numbers["invalid"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ([], "results"),
        ([{"eval_status": "fine"}], "eval_status"),
        ([{"latency_ms": -1}], "latency_ms"),
        ([{"instance_id": "a"}, {"instance_id": "a"}], "several results"),
    ],
)
def test_a_bad_file_is_refused_whole(tmp_path, changes, message):
    with pytest.raises(hunklab.HunklabError, match=message):
        import_results(result_file(tmp_path / "r.json", *changes), tmp_path / "out")
    assert not (tmp_path / "out").exists()
