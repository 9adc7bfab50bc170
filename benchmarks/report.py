"""How long `load` and the whole report take on a large study of made-up records.

python benchmarks/report.py [--trials 100000]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from report_records import CONDITIONS, MODELS, write_study

REPEATS = 5
LOAD = """
import sys, time
from hunklab import load
start = time.process_time()
frame = load(sys.argv[1])
print(f"load, after its imports: {time.process_time() - start:.2f} CPU s for {len(frame):,} trials")
"""


def timed(label, *arguments):
    """Run Python in a new process, so that imports and the notebook's kernel count."""
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, *arguments], stdout=subprocess.PIPE, text=True)
    output = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{label} failed")
    cpu, wall = usage.ru_utime + usage.ru_stime, time.perf_counter() - start
    print(f"{label}: {cpu:.2f} CPU s, {wall:.2f} s of wall time")
    return output


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=100_000)
    tasks = max(1, parser.parse_args().trials // (len(MODELS) * len(CONDITIONS) * REPEATS))
    with tempfile.TemporaryDirectory() as folder:
        write_study(Path(folder), tasks=tasks, repeats=REPEATS, evidence=True)
        print(timed("load, in a new process", "-c", LOAD, folder), end="")
        timed(
            "hunklab report", "-c", "from hunklab.cli import main; raise SystemExit(main())", "report", folder
        )
        lists = Path(folder, "report_files", "1")
        for path in (Path(folder, "report.html"), lists / "index.js"):
            print(f"{path.name}: {path.stat().st_size / 1e6:.1f} MB")
        print(f"{len(list(lists.glob('trial-*.html'))):,} pages of evidence")


if __name__ == "__main__":
    main()
