"""What each command does. Each imports its own part of the library, so that none pays for the others."""

import sys
from argparse import Namespace
from typing import Any


def init_command(args: Namespace) -> None:
    from hunklab.scaffold import init

    written = init(args.dir)
    print(f"Wrote {len(written)} files in {args.dir}, and overwrote none.")
    print(f"Next: hunklab run {args.dir / 'params' / 'demo.yaml'}")


def run_command(args: Namespace) -> int:
    if args.dry_run:
        from hunklab.sweep.dry_run import describe
        from hunklab.sweep.params import read_params

        print(describe(read_params(args.params)))
        return 0
    from hunklab.workflow import run

    options = {"report": not args.no_report, "scheduler": args.scheduler, "yes": args.yes}
    result = run(args.params, args.output, args.repos, **options)
    return 1 if result.problems else 0


def status_command(args: Namespace) -> None:
    from hunklab.sweep.standing import standing

    print(standing(args.dir))


def why_command(args: Namespace) -> int:
    from hunklab.analysis.findings import findings_text
    from hunklab.sweep.why import why
    from hunklab.workflow import write_report

    def agrees(cost: str) -> bool:
        print(cost, flush=True)
        if args.yes or not (sys.stdin and sys.stdin.isatty()):
            return bool(args.yes)
        print("Make these calls? [y/N] ", end="", flush=True)
        return sys.stdin.readline().strip().lower() in ("y", "yes")

    result = why(args.dir, agrees, args.repos)
    print(findings_text(args.dir), f"This made {result.paid_calls:,} model calls.", sep="\n")
    for problem in result.problems:
        print(f"Problem: {problem}", file=sys.stderr)
    if result.waiting:
        print(f"{result.waiting:,} trials wait for calls. To make them: hunklab why {args.dir} --yes")
    if not (page := args.dir / "report.html").exists():
        print(f"Next: hunklab report {args.dir}")
    elif result.new_findings:
        write_report([args.dir])
        print(f"Updated {page}")
    return 1 if result.problems else 0


def report_command(args: Namespace) -> None:
    from hunklab.workflow import write_report

    print(write_report(args.dirs, args.output, evidence_mb=args.evidence_mb, **_focus(args)))


def _focus(args: Namespace) -> dict[str, Any]:
    from hunklab.focus import read_ids

    given = {"baseline": vars(args).get("baseline"), "comparisons": vars(args).get("compare")}
    given["leave_out"] = args.leave_out and read_ids(args.leave_out)
    return {name: value for name, value in given.items() if value is not None}


def changes_command(args: Namespace) -> None:
    from hunklab.analysis.report.questions.changes import changes_text

    print(changes_text(args.old, args.new, **_focus(args)))


def archive_command(args: Namespace) -> None:
    from hunklab.analysis.archive import write_archive

    print(
        write_archive(args.dirs, args.output or args.dirs[0] / "archive.zip", args.hide or (), **_focus(args))
    )


def paper_command(args: Namespace) -> None:
    from hunklab.analysis.report.paper import build_paper
    from hunklab.paths import study_file

    print(build_paper(args.dir, args.source or study_file(args.dir.absolute().parent, "paper")))


def show_command(args: Namespace) -> None:
    from hunklab.analysis.transcript import write_trial_files

    files = write_trial_files(args.dir, args.model, args.condition, args.task)
    print(*dict.fromkeys(file.parent for file in files), sep="\n")


def import_command(args: Namespace) -> None:
    from hunklab.outside.importing import import_runs
    from hunklab.outside.overview import overview, passed_over

    done = import_runs(
        args.path, args.output, args.tasks, args.repos, grade=not args.no_grade, replay=args.replay
    )
    print(passed_over(done), end="", file=sys.stderr, flush=True)
    print(overview(done, args.output), flush=True)
    if args.no_report or not done.runs:
        print(f"Next: hunklab report {args.output}")
    else:
        from hunklab.workflow import write_report

        write_report([args.output])
        print(f"Report: {args.output / 'report.html'}")


def score_command(args: Namespace) -> None:
    from hunklab.analysis.report.summary import summary_text
    from hunklab.files import read_text
    from hunklab.outside.replies import score

    ids = set(read_text(args.ids).split()) if args.ids else None
    options = {"protocol": args.protocol, "grade": args.grade, "with_strict": args.with_strict, "ids": ids}
    score(args.replies, args.tasks, args.output, args.repos, **options)
    print(summary_text(args.output))


def rescore_command(args: Namespace) -> None:
    from hunklab.sweep.rescore import rescore

    judged, changed = rescore(args.dir, args.repos)
    print(f"Judged {judged:,} trials again; {changed:,} changed. Next: hunklab report {args.dir}")


def export_command(args: Namespace) -> None:
    from hunklab.outside.official import export

    print(*export(args.dir), sep="\n")


def verdicts_command(args: Namespace) -> None:
    from hunklab.outside.official import read_reports

    print(f"Read {read_reports(args.dir, args.reports):,} verdicts. Next: hunklab report {args.dir}")


def controls_command(args: Namespace) -> None:
    from hunklab.grading import foreseen_pulls
    from hunklab.grading.controls import run_controls
    from hunklab.sweep.params import read_params
    from hunklab.tasks.repos import open_snapshot, read_repos

    tasks, repos, passed = read_params(args.params).load_tasks(), read_repos(args.repos), 0
    if pulls := foreseen_pulls(tasks):
        print(pulls, flush=True)
    for task in tasks:
        controls = run_controls(task, open_snapshot(task, repos))
        passed += controls.ok
        print(f"{task.instance_id}: {'passes both controls' if controls.ok else controls.cause}", flush=True)
    print(f"{passed} of {len(tasks)} tasks can be graded here.")


def task_command(args: Namespace) -> int:
    from hunklab.authoring import task_from_commit
    from hunklab.files import read_text

    options = {name: getattr(args, name) for name in ("id", "base", "tests", "test_command", "also", "image")}
    if args.requirements:
        lines = map(str.strip, read_text(args.requirements).splitlines())
        options["requirements"] = [line for line in lines if line and line[0] != "#"]
    new = task_from_commit(
        args.repo, args.commit, args.output, issue_file=args.issue, keep=args.keep, **options
    )
    print(new)
    return 0 if new.added else 1


def doctor_command(args: Namespace) -> int:
    from hunklab.doctor import describe, examine
    from hunklab.sweep.params import read_params

    checks = examine(read_params(args.params) if args.params else None)
    print(describe(checks))
    return 0 if all(check.works or not check.needed for check in checks) else 1


def cache_command(args: Namespace) -> None:
    from hunklab import cache
    from hunklab.paths import cache_dir

    if args.clear is not None:
        cache.clear(args.clear or None)
    sizes = cache.sizes()
    for part, size in [*sizes.items(), (f"in all, in {cache_dir()}", sum(sizes.values()))]:
        print(f"{size / 1e6:>10,.1f} MB  {part}")
