"""How much CPU each step of exploring takes on a large study of made-up records."""

import argparse
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from report_records import CONDITIONS, MODELS, write_study

from hunklab.analysis.explore import explore

REPEATS = 5


@contextmanager
def step(label):
    start = time.process_time()
    yield
    print(f"{label}: {time.process_time() - start:.3f} CPU s")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=100_000)
    tasks = max(1, parser.parse_args().trials // (len(MODELS) * len(CONDITIONS) * REPEATS))
    with tempfile.TemporaryDirectory() as folder:
        write_study(Path(folder), tasks=tasks, repeats=REPEATS)
        with step("open the study"):
            trials = explore(folder)
        with step("show it, with the mechanism checks"):
            trials._repr_html_()
        with step("start the browser"):
            browser = trials.browse()
        with step("change a filter"):
            browser.menus["outcome"].value = "rejected"
        with step("type in the search box"):
            browser.search.value = "task-1"
        with step("open another row"):
            browser.trials.index = len(browser.trials.options) - 1
        with step("open it side by side"):
            browser.tabs.selected_index = 1
        with step("clear the filters"):
            browser.clear.click()
        with step("filter by a column of lists"):
            trials.filter(repairs="indentation")


if __name__ == "__main__":
    main()
