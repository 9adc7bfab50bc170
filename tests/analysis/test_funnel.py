from analysis.study_records import trial, trials, write

from hunklab.analysis.report.funnel import STAGES, lost_at
from hunklab.analysis.study import Study


def stages(folder, rows):
    return [(*STAGES, None)[stage] for stage in lost_at(Study(write(folder, rows)).trials)]


def test_each_loss_falls_at_its_stage(tmp_path):
    fates = ["timeout", "context_overflow", "output_truncated", "empty_extraction", "context_mismatch"]
    rows = trials([*fates, "unresolved", "not_graded", "resolved"])
    assert stages(tmp_path, rows) == [*STAGES[1:], None, None]


def test_an_edit_that_only_repair_finds_is_found(tmp_path):
    rows = [
        trial("empty_extraction", task, edit_found=found) for task, found in enumerate([True, False, None])
    ]
    assert stages(tmp_path, rows) == ["patch lands", "edit found", "edit found"]
