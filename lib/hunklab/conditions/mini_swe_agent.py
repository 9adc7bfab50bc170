"""mini-swe-agent's own loop, prompts and parsers, with our stored calls as its model and our sandbox."""

import asyncio
import os
import re
import shlex
import subprocess
from collections import Counter
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from queue import SimpleQueue
from types import SimpleNamespace
from typing import Any, Literal, TypeVar

import yaml
from pydantic import Field

from hunklab import grading
from hunklab.conditions.agent.actions import Action
from hunklab.conditions.agent.checks import classify
from hunklab.conditions.agent.untaken import untaken
from hunklab.conditions.agent.workspace import RecordedWorkspace, Result
from hunklab.conditions.base import Condition, last_tier
from hunklab.conditions.trial import Trial
from hunklab.edits import Verdict
from hunklab.errors import HunklabError
from hunklab.paths import cache_dir
from hunklab.reasons import Reason
from hunklab.records.call import Call, Message
from hunklab.text import shorten

VERSION = "2.4.6"  # another has other prompts, and stored episodes would be paid for again
KEPT_CHARS = 1_000_000  # of an output. The package counts what it elides, and submits what is printed.
SHOWN_CHARS = 10_000  # its templates show so much of one
_THOUGHTS = re.compile(r"<think(?:ing)?>(.*?)</think(?:ing)?>(.*)", re.S)
_T = TypeVar("_T")


class MiniSweAgent(Condition):
    kind: str = "mini_swe_agent"
    config: Literal["swebench", "swebench_backticks", "swebench_xml"] = "swebench"
    max_rounds: int = Field(250, ge=1, le=10_000)
    grounding: Literal["none"] = "none"

    def check(self) -> None:
        for key in ("protocol", "repair", "retries", "directive", "prompts", "example"):
            if getattr(self, key) != Condition.model_fields[key].default:
                raise HunklabError(f"Condition {self.name!r} has its package's prompts, and takes no {key}.")
        _package()
        if why := grading.unavailable():
            raise HunklabError(f"Condition {self.name!r} cannot act without a sandbox. {why}")

    def request_fields(self) -> dict[str, Any]:
        return {"parallel_tool_calls": True} if self.config == "swebench" else {}

    def call_range(self) -> tuple[int, int]:
        return 1, self.max_rounds

    async def solve(self, trial: Trial) -> Verdict:
        async with RecordedWorkspace(trial, kept_chars=KEPT_CHARS) as workspace:
            episode = _Episode(self, trial, workspace)
            return await episode.verdict(await episode.thread.run(episode.play))

    def tally(self, events: list[dict[str, Any]]) -> dict[str, Any]:
        kinds = Counter(event["kind"] for event in events)
        checks = Counter(event["check"] for event in events if event["kind"] == "action")
        return {
            "rounds": kinds["round"],
            "actions": kinds["action"],
            "syntactic_checks": checks["syntactic"],
            "executing_checks": checks["executing"],
            "parser_suspects": kinds["parser_suspect"],
            "stop": next((event["stop"] for event in last_tier(events) if event["kind"] == "stop"), None),
        }


@cache
def _package() -> Any:
    """Unless told otherwise, its import greets, makes a folder in the home and loads keys from there."""
    if not find_spec("minisweagent"):
        raise HunklabError("kind: mini_swe_agent needs that package: install hunklab with its mini extra.")
    told = {"MSWEA_SILENT_STARTUP": "1", "MSWEA_GLOBAL_CONFIG_DIR": str(cache_dir("mini-swe-agent"))}
    before = {name: os.environ[name] for name in told if name in os.environ}
    os.environ.update(told)
    try:
        package = import_module("minisweagent")
    finally:
        for name in told:
            del os.environ[name]
        os.environ.update(before)
    if package.__version__ != VERSION:
        raise HunklabError(f"hunklab runs mini-swe-agent {VERSION}, and {package.__version__} is installed.")
    # Its OpenRouter classes parse as its default ones do, and need no litellm. None of them makes a call.
    for module in ("agents.default", "environments.local", "models.openrouter_textbased_model"):
        import_module(f"minisweagent.{module}")
    return package


def _as_litellm_keeps(call: Call) -> Message:
    """Alone, the package sends thoughts back in a field of their own, and reads no action in them."""
    message = call.as_message()
    if call.thoughts_field:
        return message | {call.thoughts_field: call.thoughts}
    inline = _THOUGHTS.match(call.text)
    return message | {"reasoning_content": inline[1], "content": inline[2]} if inline else message


class _Thread:
    """Blocking code in a thread, whose waits are awaited in the trial's task. So a failed call or a
    cancellation is raised there, as in any condition, and ends the thread."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._asked: asyncio.Queue[Callable[[], Awaitable[Any]] | None] = asyncio.Queue()
        self._answers: SimpleQueue[Any] = SimpleQueue()

    def wait(self, start: Callable[[], Awaitable[_T]]) -> _T:
        self._loop.call_soon_threadsafe(self._asked.put_nowait, start)
        answer: _T | None = self._answers.get()
        if answer is None:
            raise asyncio.CancelledError
        return answer

    async def run(self, work: Callable[[], _T]) -> _T:
        with ThreadPoolExecutor(1) as pool:
            done = pool.submit(work)
            done.add_done_callback(lambda _: self._loop.call_soon_threadsafe(self._asked.put_nowait, None))
            try:
                while start := await self._asked.get():
                    self._answers.put(await start())
            finally:
                self._answers.put(None)
        return done.result()


class _Episode:
    """One run of the package's agent, in which only `query` and `execute` are ours."""

    def __init__(self, condition: MiniSweAgent, trial: Trial, workspace: RecordedWorkspace) -> None:
        self.thread, self._trial, self._workspace, self._mini = _Thread(), trial, workspace, _package()
        file = self._mini.package_dir / "config" / "benchmarks" / f"{condition.config}.yaml"
        config = yaml.safe_load(file.read_text("utf-8"))
        self._native, self._shell = condition.config == "swebench", config["environment"]
        models = self._mini.models.openrouter_textbased_model
        model = models.OpenRouterModel if self._native else models.OpenRouterTextbasedModel
        self._model = model(**config["model"])
        self._settings = config["agent"] | {"step_limit": condition.max_rounds}
        self._calls: list[Call] = []

    def play(self) -> dict[str, Any]:
        model = SimpleNamespace(
            query=self._query,
            format_message=self._model.format_message,
            format_observation_messages=self._model.format_observation_messages,
            get_template_vars=dict,
            serialize=dict,
        )
        environment = SimpleNamespace(execute=self._execute, get_template_vars=dict, serialize=dict)
        agent = self._mini.agents.default.DefaultAgent(model, environment, **self._settings)
        ending: dict[str, Any] = agent.run(self._trial.issue)
        return ending

    def _event(self, kind: str, **fields: Any) -> None:
        self._trial.event(kind, flow="main", round=len(self._calls), **fields)

    def _query(self, messages: list[Message]) -> Message:
        tools = [self._mini.models.utils.actions_toolcall.BASH_TOOL] if self._native else None
        sent = self._model._prepare_messages_for_api(messages)
        call = self.thread.wait(lambda: self._trial.ask(sent, "agent", tools))
        self._calls.append(call)
        self._event("round", call=call.key, cut=call.reason)
        reply = _as_litellm_keeps(call)
        try:
            choice = {"message": reply, "finish_reason": call.finish_reason}
            return reply | {"extra": {"actions": self._model._parse_actions({"choices": [choice]})}}
        except self._mini.exceptions.FormatError as error:
            if call.reason in (None, Reason.DEGENERATE_OUTPUT) and (why := untaken(call, self._native)):
                self._event(why.pop("kind"), **why)
            self._event("notice", text=error.messages[0]["content"])
            raise

    def _execute(self, asked: dict[str, Any]) -> dict[str, Any]:
        command, shell, timeout_s = asked["command"], self._shell, self._shell["timeout"]
        failure = ""
        if isinstance(command, str) and "\0" not in command:
            variables = [f"{name}={value}" for name, value in shell["env"].items()]
            wrapped = Action("shell", shlex.join(["env", *variables, *shell["interpreter"], command]), "")
            result = self.thread.wait(lambda: self._workspace.run(wrapped, timeout_s, self._calls[-1].key))
        else:
            result, failure = Result(""), "the command must be text, with no null byte"
        if result.limit == "time":
            failure = str(subprocess.TimeoutExpired(command, timeout_s))
        elif result.limit:
            failure = f"it passed the limit on {result.limit}"
        action = Action("shell", str(command), "native" if self._native else "text")
        self._event(
            "action",
            tool=action.tool,
            dialect=action.dialect,
            code=action.code,
            output=shorten(result.output, 5 * SHOWN_CHARS),
            exit_code=result.exit_code,
            timed_out=result.limit == "time",
            shortened=len(result.output) >= SHOWN_CHARS,
            wall_s=result.wall_s,
            changed=result.diff is not None,
            check=classify(action, result.diff is not None, self._trial.snapshot)[0],
        )
        output = {
            "output": result.output,
            "returncode": -1 if failure else result.exit_code,
            "exception_info": failure and f"An error occurred while executing the command: {failure}",
        }
        self._mini.environments.local.LocalEnvironment()._check_finished(output)  # raises on a submission
        # Alone it reads outputs as text, which changes their line ends. A submission keeps its own.
        return output | {"output": result.output.replace("\r\n", "\n").replace("\r", "\n")}

    async def verdict(self, ending: dict[str, Any]) -> Verdict:
        """Only what was submitted counts, as on the leaderboard, whatever the workspace holds."""
        if ending["exit_status"] == "Submitted":
            self._trial.event("stop", stop="finished", empty_patch=not ending["submission"].strip())
            return await asyncio.to_thread(self._submitted, ending["submission"])
        if ending["exit_status"] == "RepeatedFormatError":
            stop, reason, detail = "format_errors", Reason.NO_ACTION, "Its last replies held no action."
        else:
            stop, reason = "round_limit", Reason.ROUND_LIMIT
            detail = f"Nothing was submitted in {len(self._calls)} rounds."
        self._trial.event("stop", stop=stop, empty_patch=True, reason=reason, detail=detail)
        if reason is Reason.NO_ACTION and (last := self._calls[-1]).reason:
            return Verdict(reason=last.reason, detail=last.detail)
        return Verdict(reason=reason, detail=detail)

    def _submitted(self, submission: str) -> Verdict:
        try:
            patch = self._trial.take_patch(submission) if submission.strip() else ""
        except grading.DoesNotApply as refusal:
            reason = Reason.PATCH_NOT_APPLIED if "\n@@ " in submission else Reason.EMPTY_EXTRACTION
            return Verdict(reason=reason, detail=f"The submission does not apply: {refusal}")
        if patch:
            return Verdict(patch)
        return Verdict(reason=Reason.NO_CHANGE, detail="The agent submitted an empty patch.")
