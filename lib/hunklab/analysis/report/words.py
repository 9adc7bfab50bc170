"""What each of hunklab's terms means, for a reader who has opened no manual."""

from hunklab.analysis.flags import FLAGS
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
REPAIRS = {
    "other_protocol": FLAGS["other_protocol"],
    "markup": "a misplaced fence or divider",
    "repeated_edit": "the same edit, written twice",
    "withdrawn_draft": "a draft that the reply then replaced",
    "dropped_test_edit": "an edit to a test that did not fit, and was left out",
    "file_header": "missing or odd file headers",
    "path_prefix": "extra or missing folders before the path",
    "path_base_name": "a file found by its name alone",
    "path_by_content": "a file found by the lines to change",
    "path_in_prose": "a file named only in the prose",
    "hunk_header": "a missing or odd @@ line in a diff",
    "hunk_counts": "wrong line counts in a diff",
    "hunk_overlap": "parts of a diff that overlap",
    "joined_hunks": "separate changes written as one",
    "line_numbers": "wrong line numbers in a diff",
    "line_markers": "diff lines with a wrong or missing first character",
    "copied_line_numbers": "line numbers copied from the prompt",
    "blank_lines": "blank lines added or left out",
    "dropped_context": "unchanged lines left out",
    "invented_context": "unchanged lines that are not in the file",
    "indentation": "wrong indentation",
    "trailing_space": "other spaces at the ends of lines",
    "partial_line": "only a part of a line quoted",
    "line_ends": "other line endings than the file's",
    "encoding": "another text encoding than the file's",
}
# Words of the tables that their captions take for granted.
TERMS = {
    "lands": "the patch applies to the repository, whatever the tests then say",
    "landed": "the patch applies to the repository, whatever the tests then say",
    "gold": "the task's true fix",
    "strict": "with no slip of form forgiven",
    "repaired": "with slips of form forgiven",
    "recovered": "a retry gave a patch that applies",
    "gap": "the difference in score, in percentage points",
    "holm's p": "how often chance alone gives such a gap, allowing for the number of comparisons",
    "directive": "an instruction that a condition adds to the prompt",
    "diagnostic": "the words that tell the model why its edit failed",
    "gate": "an agent may finish only once its own test of the bug passes",
    "reproduced": "the agent wrote a test that shows the bug",
    "rounds": "an agent's calls to the model",
    "actions": "the commands and edits that an agent ran",
    "completion": "the tokens of the replies",
    "digest": "the server's fingerprint of the model's weights",
    "records": "a fingerprint of the stored trials",
    "max_tokens": "the cap on the tokens of a reply",
    "max_rounds": "the limit on an agent's calls to the model",
    "oracle": "the prompt was given the lines that the true fix changes",
}


def fault(blame: str) -> str:
    return "fault unknown" if blame == Blame.UNKNOWN else f"{blame}'s fault"
