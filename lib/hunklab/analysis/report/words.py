"""What each of hunklab's terms means, for a reader who has opened no manual."""

from hunklab.reasons import Blame, Outcome

OUTCOMES: dict[str, str] = {
    Outcome.RESOLVED: "the patch passes the task's hidden tests",
    Outcome.NOT_GRADED: "there is a patch, and no test of it that counts",
    Outcome.UNRESOLVED: "the patch fails the hidden tests",
    Outcome.REJECTED: "the model replied, and there is no usable patch",
    Outcome.ERROR: "there is no usable reply",
}
BLAMES: dict[str, str] = {
    Blame.MODEL: "the record rules out every other cause",
    Blame.BUDGET: "a limit on tokens, rounds, time or money cut the work short",
    Blame.SERVER: "a call to the model failed or was filtered",
    Blame.PARSER: "the harness refused an edit or action that was clear",
    Blame.RETRIEVAL: "the prompt left out the code to change",
    Blame.ENVIRONMENT: "the workspace or the harness broke",
    Blame.TASK: "its tests cannot tell a fix from no fix",
    Blame.UNKNOWN: "the record lacks the evidence to tell",
}
REASONS = {
    "timeout": "no whole reply came in time",
    "rate_limited": "the server kept asking for fewer calls",
    "quota_exhausted": "a daily limit or a balance was spent",
    "server_error": "the server failed, refused or filtered the call",
    "context_overflow": "the prompt did not fit the model's context window",
    "output_truncated": "the token cap cut off the reply",
    "round_limit": "the agent ran out of rounds",
    "deadline": "the agent ran out of time",
    "cost_limit": "the agent ran out of money or tokens",
    "unread_action": "the harness did not take a well-formed action",
    "answer_in_thoughts": "the answer is empty, and the thoughts hold an edit",
    "workspace_failed": "the task's environment could not be built, or broke",
    "harness_error": "the harness or the grader crashed",
    "broken_task": "the task's own fix fails its tests, or they pass with no fix",
    "flaky_task": "chance decides the task's tests",
    "unrecorded": "the imported result does not say what happened",
    "no_trajectory": "the task was planned, and has no log",
    "unfinished": "the episode was interrupted, or is still running",
    "patch_not_applied": "the imported patch does not apply to the task's commit",
    "not_fixed": "none of the tests of the bug passes",
    "partly_fixed": "only some of the tests of the bug pass",
    "regression": "the bug is fixed, and a test that passed before now fails",
    "tests_broken": "the patch keeps the tests from running to their end",
    "tests_failed": "tests fail, and the verdict does not say which",
    "degenerate_output": "the reply fell into a loop",
    "action_loop": "the agent repeated the same actions with the same outputs",
    "no_action": "several whole replies held no action",
    "reply_too_large": "the reply is past the size limit",
    "empty_extraction": "the reply holds no edit",
    "placeholder_hunk": "a diff has placeholders for its line numbers",
    "truncated_hunk": "an edit breaks off, or is shorter than its header says",
    "overlong_hunk": "a part of a diff is longer than its header says",
    "malformed_metadata": "a diff's file names are missing or contradict each other",
    "path_not_found": "the edit names a file that does not exist",
    "ambiguous_path": "the edit's file name fits several files",
    "unsafe_path": "the edit's path leaves the repository",
    "context_mismatch": "the lines to change are not in the file",
    "ambiguous_match": "the lines to change are in two places",
    "elided_content": "the edit drops code, as behind “rest unchanged”",
    "syntax_error": "the edited file no longer parses",
    "no_change": "the code is left as it was",
}
FLAGS = {
    "lines_not_shown": "the prompt lacked some of the lines that the true fix changes",
    "reply_cut": "the token cap cut off a reply",
    "edit_refused": "the strict parser refused an edit that was clear",
    "answer_in_thoughts": "an answer was filed under thoughts",
    "action_unread": "the harness did not take a well-formed action",
    "reply_unclear": "a reply may have held an edit or action that could not be read",
    "history_cut": "the oldest rounds no longer fitted the context window",
    "action_loop": "the agent ended in a loop, after it had made a change",
    "format_error": "the harness refused a reply that was not in its format",
    "reply_failed": "the server filtered or broke off a reply",
    "prompt_cut": "the server silently cut the chat",
    "cut_short": "a limit or a failure ended the episode, and its patch was taken as it stood",
    "no_trajectory": "there is no log of the episode",
    "end_unknown": "the log does not say why the episode ended",
    "wrong_interpreter": "a command ran another Python than the task's",
    "command_timeout": "a command timed out",
    "output_cut": "the model was shown only a part of a command's output",
    "scratch_only": "the patch holds only tests and scratch files",
    "fix_from_history": "the patch's new lines stood in the output of git before the agent wrote them",
    "fix_from_network": "the patch's new lines stood in a download before the agent wrote them",
    "other_protocol": "the edit is in another format than the one asked for",
}
ORIGINS = {
    "run": "made by hunklab, which stored every request and reply",
    "import": "made by another harness, and read from its logs",
    "score": "replies made elsewhere, and judged here without their prompts",
}
GRADERS = {
    "hunklab": "hunklab ran the hidden tests",
    "official": "the official SWE-bench harness",
    "source": "the imported run's own report",
}
LACKS = {
    "finishes_known": "no word from the server on how each reply ended",
    "prompt_intact": "no token count to show that the whole prompt arrived",
    "had_code": "no way to tell whether the model saw the lines to change",
}


def fault(blame: str) -> str:
    return "fault unknown" if blame == Blame.UNKNOWN else f"{blame}'s fault"
