import json
import os
import subprocess
import sys
import threading
from importlib.util import find_spec

import pytest
from containers import use
from scripted import Raw, Say, ScriptedServer

import hunklab

pytestmark = [
    pytest.mark.usefixtures("sandbox"),
    pytest.mark.skipif(not find_spec("minisweagent"), reason="needs the mini extra"),
]

FIX = "sed -i s/Helo/Hello/ textkit/greeting.py"
SUBMIT = "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT && git diff"
ALONE = """
import sys, yaml
from minisweagent import package_dir
from minisweagent.agents.default import DefaultAgent
from minisweagent.environments.local import LocalEnvironment
from minisweagent.models import get_model
name, url, issue = sys.argv[1:]
config = yaml.safe_load((package_dir / f"config/benchmarks/{name}.yaml").read_text())
config["model"]["model_kwargs"] |= {"api_base": url, "api_key": "none"}
config["model"] |= {"model_class": "litellm" if name == "swebench" else "litellm_textbased"}
model = get_model("openai/m", config["model"] | {"cost_tracking": "ignore_errors"})
environment = LocalEnvironment(env=config["environment"]["env"])
print(DefaultAgent(model, environment, **config["agent"]).run(issue)["submission"], end="")
"""


def call(*commands, text="", **more):
    calls = [
        {"id": f"c{n}", "type": "function", "function": {"name": "bash", "arguments": json.dumps(arguments)}}
        for n, arguments in enumerate({"command": command} for command in commands)
    ]
    return Say(text, tool_calls=calls, finish_reason="tool_calls", **more)


def fenced(*commands, text="", **more):
    return Say(text + "".join(f"\n```mswea_bash_command\n{command}\n```" for command in commands), **more)


def unstreamed(say):
    """As llama-server writes a reply."""
    extra = {"reasoning_content": say.thoughts, "tool_calls": say.tool_calls}
    message = {"role": "assistant", "content": say.text} | {name: v for name, v in extra.items() if v}
    usage = {"prompt_tokens": 9000, "completion_tokens": 9, "total_tokens": 9009}
    choice = {"index": 0, "message": message, "finish_reason": say.finish_reason}
    return Raw(
        200, {"id": "c", "object": "chat.completion", "model": "m", "choices": [choice], "usage": usage}
    )


@pytest.fixture
def mini(play):
    return lambda replies, **settings: play(replies, kind="mini_swe_agent", **settings)


@pytest.mark.skipif(not find_spec("litellm"), reason="alone, the package needs litellm")
@pytest.mark.parametrize(("config", "act"), [("swebench", call), ("swebench_backticks", fenced)])
def test_its_requests_equal_those_that_the_package_sends_alone(mini, tmp_path, config, act):
    replies = [
        act("cat textkit/greeting.py", text="THOUGHT: ünïcode {{ first }}", thoughts="Let me look."),
        Say("No action."),
        act("echo $PAGER; echo wrong >&2; exit 3", r"printf 'a\r\nb'"),
        act("seq 30000", text="<think>Is it long?</think>\nA long one."),
        Say("The cap cuts th", finish_reason="length"),
        act(r"printf 'a\r\nb'"),
        act(FIX),
        act(SUBMIT),
    ]
    replies = list(map(unstreamed, replies))
    ours = mini(replies, config=config, params={"model": {"stream": False}})

    (task,) = hunklab.load_tasks("demo", ids=["textkit-greeting"])
    subprocess.run(
        ["git", "clone", "-q", task.local_repo, tmp_path / "repo"], check=True, capture_output=True
    )
    subprocess.run(["git", "-C", tmp_path / "repo", "checkout", "-q", task.base_commit], check=True)
    env = {name: os.environ[name] for name in ("PATH", "PYTHONPATH") if name in os.environ}
    env |= {"HOME": str(tmp_path), "MSWEA_SILENT_STARTUP": "1", "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
    with ScriptedServer(lambda request: replies[len(server.requests) - 1]) as server:
        command = [sys.executable, "-c", ALONE, config, server.base_url, task.problem_statement]
        submission = subprocess.check_output(command, cwd=tmp_path / "repo", env=env, text=True)

    own = ("max_tokens", "seed")  # which every call of ours has
    sent = [{name: value for name, value in request.items() if name not in own} for request in ours.requests]
    assert len(sent) == len(replies)
    assert sent == server.requests
    assert ours.patch == submission


def test_it_resolves_a_demo_task_with_only_what_it_submits(mini):
    replies = [call(f"{FIX}; echo 1 > scratch.py"), call(SUBMIT)]
    done = mini(replies, params={"grade": True})
    assert (done.row.outcome, done.row.stop, done.row.rounds, done.row.actions) == (
        "resolved",
        "finished",
        2,
        2,
    )
    assert "scratch" not in done.patch


def test_the_xml_config_reads_its_own_tags(mini):
    replies = [f"<mswea_bash_command>{command}</mswea_bash_command>" for command in (FIX, SUBMIT)]
    assert "Hello" in mini(replies, config="swebench_xml").patch


def test_an_episode_resumes_with_the_outputs_that_it_saw(mini, study):
    failed = mini([call(f"date +%N; {FIX}"), Raw(500, "down")])
    assert (failed.row.outcome, failed.row.blame) == ("error", "server")
    assert not [thread for thread in threading.enumerate() if "play" in stack_of(thread)]
    resumed = mini([call(SUBMIT)])
    assert resumed.requests == failed.requests[1:]
    assert "+    return" in resumed.patch
    assert mini([Raw(500, "down")], max_rounds=3).requests == []


def stack_of(thread):
    frame, names = sys._current_frames().get(thread.ident), []
    while frame:
        frame, names = frame.f_back, [*names, frame.f_code.co_name]
    return names


@pytest.mark.parametrize(
    ("replies", "reason", "blame"),
    [
        ([Say("I would rather talk.")], "no_action", "model"),
        ([Say(thoughts="Hm, well", finish_reason="length")], "output_truncated", "budget"),
        (
            [Say('<tool_call>{"name": "bash", "arguments": {"command": "ls"}}</tool_call>')],
            "unread_action",
            "parser",
        ),
        ([call("ls")], "action_loop", "model"),
        ([call(FIX), *(call(f"echo {word}") for word in "abcdefghijk")], "round_limit", "budget"),
        ([call(["ls"]), call(SUBMIT)], "no_change", "model"),
        ([call("echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT; echo done")], "empty_extraction", "model"),
    ],
)
def test_each_loss_has_its_blame(mini, replies, reason, blame):
    row = mini(replies, max_rounds=12).row
    assert (row.reason, row.blame) == (reason, blame)


def test_what_nothing_applies_is_rejected_in_a_container_too(mini, podman, monkeypatch):
    use("podman", podman, monkeypatch)
    row = mini([call(FIX), call(f"{SUBMIT} | sed s/Helo/Other/")]).row
    assert row.reason == "patch_not_applied"


def test_it_refuses_settings_that_would_not_reach_the_model(mini):
    with pytest.raises(hunklab.HunklabError, match="takes no directive"):
        mini([call(SUBMIT)], directive="Be brief.")


def test_loading_it_is_silent_and_leaves_the_home_alone(tmp_path):
    script = (
        "import os, sys; from hunklab.conditions import mini_swe_agent as kind\n"
        "assert 'minisweagent' not in sys.modules; before = dict(os.environ); kind._package()\n"
        "assert 'litellm' not in sys.modules and os.environ == before"
    )
    env = os.environ | {"HOME": str(tmp_path), "XDG_CONFIG_HOME": str(tmp_path)}
    assert subprocess.check_output([sys.executable, "-c", script], env=env) == b""
    assert list(tmp_path.iterdir()) == []
