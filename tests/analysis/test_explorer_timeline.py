"""Reading a long episode, as an import stores it."""

import json
import re

import pytest
from analysis.test_explorer_study import Page

import hunklab
from hunklab.analysis.explore.editor import Editor
from hunklab.analysis.explore.timeline import Loop
from hunklab.cli import main


def episode(tmp_path, steps):
    messages = [{"role": "system", "content": "Fix it."}, {"role": "user", "content": "The issue."}]
    for command, output in steps:
        messages += [
            {"role": "assistant", "content": f"THOUGHT: next.\n\n```bash\n{command}\n```"},
            {"role": "user", "content": f"<returncode>0</returncode>\n<output>\n{output}\n</output>"},
        ]
    messages.append({"role": "user", "content": ""})
    info = {"exit_status": "LimitsExceeded", "submission": "", "mini_version": "1.15.0"}
    path = tmp_path / "run" / "textkit-slug" / "textkit-slug.traj.json"
    path.parent.mkdir(parents=True)
    path.write_text(json.dumps({"info": info, "messages": messages, "trajectory_format": "mini-swe-agent-1"}))
    output = str(tmp_path / "study")
    assert not main(
        ["import", str(tmp_path / "run"), "--tasks", "demo", "--output", output, "--no-grade", "--no-report"]
    )
    return hunklab.explore(output)[0]


def work(first, last):
    return [(f"cat file{n}.py", f"line of {n}") for n in range(first, last + 1)]


def loops(trial):
    return [
        (one.turns[0].number, one.turns[-1].number, [turn.number for turn in one.repeated])
        for one in trial.timeline.stretches
        if isinstance(one, Loop)
    ]


def test_250_steps_that_end_in_a_loop(tmp_path):
    stuck = [step for n in range(110) for step in (("ls", "a.py"), ("pytest", f"1 failed in 0.{n}s"))]
    stuck[101] = ("pwd", "/testbed")
    trial = episode(tmp_path, [*work(1, 29), ("cat big.py", "word " * 1500 + "end"), *stuck])
    assert (trial.record.calls, trial.record.reason, trial.record.step) == (250, "action_loop", 31)
    assert loops(trial) == [(33, 131, [31, 32]), (133, 250, [31, 32])], "a new step is never folded away"

    page = Page(trial)
    assert re.search(r"Call 31\s*shows the cause\s*ls\s", page.text[: page.text.index("All 250 calls")])
    assert "word " * 1500 + "end" in page.text, "the loop took the room of the calls before it"
    assert "from its commands" in Editor(trial).children[0].value


@pytest.mark.parametrize(
    ("middle", "folded"),
    [
        ([("ls", "a.py")] * 6, [(7, 11, [6])]),
        ([("ls", "a.py")] * 3, []),
        ([("pytest", f"{n} failed") for n in range(6)], []),
    ],
)
def test_only_a_run_of_repeated_calls_is_folded(tmp_path, middle, folded):
    assert loops(episode(tmp_path, [*work(1, 5), *middle, *work(6, 10)])) == folded
