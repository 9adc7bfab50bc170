"""Stored trials are made again when `RULES` changes, so a change of behaviour must raise it."""

import json
from pathlib import Path

from hunklab.edits import judge
from hunklab.keys import content_key
from hunklab.sweep.provenance import RULES

# If this test fails, raise RULES and add its line here. Never change a line that has been released.
BEHAVIOUR = {2: "103f9a5af724", 3: "103f9a5af724"}


def test_the_same_rules_send_the_same_requests_and_judge_alike(study, make_snapshot):
    study.first(1)
    study.script = lambda number, request: "no idea"
    study.params["conditions"] = [
        {"name": f"{kind} {protocol}", "kind": kind, "protocol": protocol, "retries": 1, "grounding": "head"}
        for kind in ("single", "staged")
        for protocol in ("udiff", "search_replace", "whole_file")
    ]
    study.run_here()
    verdicts = []
    for line in (Path(__file__).parents[1] / "edits/cases.jsonl").read_text().splitlines()[:29]:
        case = json.loads(line)
        files = {path: text.encode(case.get("encoding", "utf-8")) for path, text in case["files"].items()}
        both = judge(case["reply"], make_snapshot(files), case["protocol"])
        verdicts += [(verdict.patch, verdict.reason, verdict.repairs) for verdict in both]
    assert content_key(study.server.requests, verdicts)[:12] == BEHAVIOUR[RULES]
