"""Writes one part's figures, tables and numbers into generated/, from real data. The Makefile runs it."""

import argparse
import shutil
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
from blame import blame
from grading import grading
from own_table import Files, own_table, source_of
from token_cap import token_cap

from hunklab.analysis.comparisons import p_text
from hunklab.analysis.counts import groups, per_task, rate, tally
from hunklab.analysis.report import Report, latex
from hunklab.analysis.report.table import Table
from hunklab.analysis.report.values import Row, Value
from hunklab.analysis.stats import holm, paired_test
from hunklab.analysis.study import Study
from hunklab.errors import HunklabError
from hunklab.outside.formats.phase_c import import_results
from hunklab.reasons import Blame, Outcome

GENERATED = Path(__file__).parent / "generated"
GROUNDING_MEASURES = {
    "gold_file_top5": "Gold file in the top five",
    "gold_file_shown": "Gold file shown",
    "gold_lines_shown": "Gold lines shown",
}
METHODS = {
    "head": "file heads (Phase C)",
    "bm25_functions": "BM25 over functions",
    "default": "hunklab",
}
RUN_NAMES = {
    "20251118_gemini-3-pro-74pct": "mini, Gemini 3 Pro",
    "deepseek_chat_test_1-100": "mini, DeepSeek chat (Lite)",
    "deepseek_chat_dev": "mini, DeepSeek chat (dev 1)",
    "deepseek_chat_dev_rerun": "mini, DeepSeek chat (dev 2)",
    "deepseek_lite_dev_noparallel": "mini, DeepSeek chat (dev 3)",
    "deepseek_reasoner_dev": "mini, DeepSeek reasoner",
    "openrouter_anthropic_claude-sonnet-4": "SWE-agent, Claude Sonnet 4",
    "openrouter_deepseek_deepseek-v3.2": "SWE-agent, DeepSeek V3.2",
    "openrouter_meta-llama_llama-3-70b-instruct": "SWE-agent, Llama 3 70B",
    "openrouter_qwen_qwen3-coder": "SWE-agent, Qwen3 Coder",
    "sample": "OpenHands, Claude 3.7",
}
REPLAYS = ("recovered", "unresolved", "no_change", "as_submitted", "drifted")


def _excerpt(report: Report, figures: Sequence[str], tables: Sequence[str]) -> Files:
    files = {f"figures/{name}.pdf": report.figure_files(name)["pdf"] for name in figures}
    for name in tables:
        files |= {f"tables/{name}.{kind}": data for kind, data in report.table_files(name).items()}
    return files | {"numbers.tex": latex.numbers_file(report.numbers, report.sources).encode()}


def phase_c(*result_files: Path) -> Files:
    with tempfile.TemporaryDirectory() as folder:
        for path in result_files:
            import_results(path, folder)
        return _excerpt(Report([folder]), ["reasons", "latency"], ["outcomes"])


def protocols(output: Path) -> Files:
    report = Report([output])
    if report.notices or not report.studies[0].graded:
        raise HunklabError(f"{output} must be a finished, graded and valid study. {' '.join(report.notices)}")
    return _excerpt(report, ["reasons", "rates"], [])


def why(output: Path) -> Files:
    report = Report([output])
    if "why" not in report.numbers:
        raise HunklabError(f"Run `hunklab why {output}` first.")
    found = {name: value for name, value in report.numbers.items() if name.startswith("blame-held")}
    return {"numbers.tex": latex.numbers_file(found, report.sources).encode()}


def replies(output: Path) -> Files:
    report = Report([output])
    study = report.studies[0]
    arms = dict(groups(study.trials, "condition"))
    if set(arms) != {"strict", "repaired"} or not study.graded:
        raise HunklabError(f"{output} must come from `hunklab score` with grading and --with-strict.")
    strict, repaired = arms["strict"], arms["repaired"]
    graded = repaired["outcome"].isin([Outcome.RESOLVED, Outcome.UNRESOLVED])
    numbers: dict[tuple[str, ...], Value] = {
        ("replies",): len(repaired),
        ("models",): len(study.models),
        ("tasks",): repaired["task"].nunique(),
        ("graded-tasks",): repaired["task"][graded].nunique(),
    }
    for name, arm in arms.items():
        numbers[name, "landed"], numbers[name, "resolved"] = rate(arm, "landed"), study.resolved(arm)
        numbers[name, "not-graded"] = tally(arm["outcome"]).get(Outcome.NOT_GRADED, 0)
    # Both arms hold the same replies, so their counts by task line up.
    gaps = {
        m: per_task(repaired, repaired[m])[0] - per_task(strict, strict[m])[0] for m in ("landed", "resolved")
    }
    for (measure, gap), p in zip(
        gaps.items(), holm([paired_test(gap) for gap in gaps.values()]), strict=True
    ):
        numbers["gain", measure], numbers["p", measure] = int(gap.sum()), p_text(p, "p")
    if resolved := int(repaired["resolved"].sum()):
        numbers["thrown-away",] = f"{gaps['resolved'].sum() / resolved:.0%}"

    parts = sorted(study.models.items(), key=lambda item: -len(item[1]))
    rows = [row for name, part in [("all", study.trials), *parts] for row in _reply_rows(study, name, part)]
    table = Table("Public replies, judged both ways.", rows, keys=1)
    ids = {"ids.txt": "".join(f"{name}\n" for name in sorted(repaired["instance_id"].unique())).encode()}
    return ids | own_table("parsers", table, numbers, report.sources[0])


def _reply_rows(study: Study, model: str, trials: pd.DataFrame) -> list[Row]:
    return [
        {
            "Model": model,
            "Parser": name,
            "Patch lands": rate(arm, "landed"),
            "Resolved": study.resolved(arm),
            "Not graded": tally(arm["outcome"]).get(Outcome.NOT_GRADED, 0),
        }
        for name, arm in groups(trials, "condition")
    ]


def runs(output: Path) -> Files:
    report = Report([output])
    study = report.studies[0]
    trials = study.trials
    if set(trials["origin"]) != {"import"} or "replay" not in trials:
        raise HunklabError(f"{output} must come from `hunklab import`, with --replay.")
    blames = tally(trials["blame"])
    rows: list[Row] = []
    for (_, condition), cell in study.cells.items():
        judged = cell["graded_by"].notna().any() or not cell["landed"].any()
        rows.append(
            {"Run": RUN_NAMES.get(condition, condition), "Trials": len(cell)}
            | {"Resolved": int(cell["resolved"].sum()) if judged else None}
            | {
                blame.capitalize(): int((cell["blame"] == blame).sum()) if judged else None
                for blame in blames
            }
            | {"Recovered": int(cell["recovered_by"].notna().sum()) if cell["replay"].notna().any() else None}
        )
    numbers: dict[tuple[str, ...], Value] = {
        ("runs",): len(rows),
        ("trials",): len(trials),
        ("lost",): sum(blames.values()),
        ("replayed",): int(trials["replay"].notna().sum()),
    }
    numbers |= {("lost", blame): blames.get(blame, 0) for blame in Blame}
    numbers |= {("replay", name): int((trials["replay"] == name).sum()) for name in REPLAYS}
    for name in ("wrong_interpreter", "scratch_only", "no_trajectory"):
        numbers["flag", name] = sum(name in flags for flags in trials["flags"])
    return own_table(
        "runs", Table("Public runs, and their losses.", rows, keys=1), numbers, report.sources[0]
    )


def grounding(csv: Path) -> Files:
    everything = pd.read_csv(csv, dtype=dict.fromkeys(GROUNDING_MEASURES, "boolean"))
    everything["task"] = pd.factorize(everything["instance_id"])[0]
    usual = everything.query("budget == 30_000")
    trials = usual.query("tasks == 'swebench-lite'")
    methods = dict(groups(trials, "method"))
    if missing := METHODS.keys() - methods.keys():
        raise HunklabError(f"{csv} lacks the methods {sorted(missing)}.")
    numbers: dict[tuple[str, ...], Value] = {}
    rows = []
    for method, label in METHODS.items():
        rates = {measure: rate(methods[method], measure) for measure in GROUNDING_MEASURES}
        numbers |= {(method, measure): found for measure, found in rates.items()}
        rows.append({"Method": label} | {GROUNDING_MEASURES[m]: found for m, found in rates.items()})

    multilingual = usual["tasks"].str.contains("multilingual")
    for name, part in ("several", usual[~multilingual].query("files > 1")), ("other", usual[multilingual]):
        numbers |= {(name, method): rate(arm, "gold_lines_shown") for method, arm in groups(part, "method")}

    shown = trials.pivot(index="task", columns="method", values="gold_lines_shown").dropna().astype(int)
    gaps = {method: shown["default"] - shown[method] for method in METHODS if method != "default"}
    for (method, gap), p in zip(gaps.items(), holm([paired_test(gap) for gap in gaps.values()]), strict=True):
        numbers[method, "ours-only"], numbers[method, "theirs-only"] = (
            int((gap > 0).sum()),
            int((gap < 0).sum()),
        )
        numbers[method, "p"] = p_text(p, "p")
    source = source_of("grounding", csv)
    return own_table("grounding", Table("What each grounding shows.", rows, keys=1), numbers, source)


def main() -> None:
    parts = {
        "phase-c": phase_c,
        "replies": replies,
        "protocols": protocols,
        "token-cap": token_cap,
        "grounding": grounding,
        "runs": runs,
        "blame": blame,
        "why": why,
        "grading": grading,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("inputs", type=Path, nargs="+")
    parser.add_argument("--into", type=Path, default=GENERATED)
    args = parser.parse_args()
    if args.part != "phase-c" and len(args.inputs) != (count := 2 if args.part == "grading" else 1):
        parser.error(f"{args.part} takes {count} input{'s' * (count > 1)}")
    try:
        files = parts[args.part](*args.inputs)  # type: ignore[operator]
    except (HunklabError, OSError) as error:
        sys.exit(str(error))
    folder = args.into / args.part
    shutil.rmtree(folder, ignore_errors=True)
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
        print(folder / name)


if __name__ == "__main__":
    main()
