"""A progress bar with the time left: a widget in JupyterLab, a bar in a terminal, lines in a log."""

import io
import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import ExitStack, contextmanager
from itertools import islice
from typing import Any, TypeVar

from hunklab.stopping import stoppable_pool
from hunklab.sweep.status import Status

LOG_EVERY_S = 15.0
Item = TypeVar("Item")


@contextmanager
def bar(total: int, what: str) -> Iterator[Any]:
    """Set its `n`. It is drawn by the clock, so that the last count never stays unshown."""
    from tqdm.auto import tqdm  # in a kernel it imports ipywidgets, which a headless notebook can do without

    live = sys.stderr.isatty() or type(sys.stderr).__module__.startswith("ipykernel")
    words = "{n}/{total} " + what + "{postfix}, {elapsed} so far, {remaining} left"
    layout = "{percentage:3.0f}%|{bar}| " * live + words
    ended, logged = threading.Event(), None

    def show() -> None:
        nonlocal logged
        if live:
            drawn.refresh()
        elif logged != (logged := (drawn.n, drawn.postfix)):
            print(drawn, file=sys.stderr, flush=True)

    def draw() -> None:
        while not ended.wait(0.2 if live else LOG_EVERY_S):
            show()

    # tqdm itself would fill a log with carriage returns, and with ten lines a second.
    sink = sys.stderr if live else io.StringIO()
    with tqdm(total=total, file=sink, bar_format=layout, smoothing=0, disable=not total) as drawn:
        drawing = threading.Thread(target=draw, daemon=True)
        if total:
            show()
            drawing.start()
        try:
            yield drawn
        finally:
            ended.set()
            if total:
                drawing.join()
                show()


class Progress(ExitStack):
    """One bar for several jobs, with their notes above it."""

    def __init__(self, total: int) -> None:
        super().__init__()
        self._bar = self.enter_context(bar(total, "trials"))
        self._seen: dict[str, tuple[int, int, int]] = {}  # done, waiting for a grade, and notes

    def update(self, job: str, status: Status) -> None:
        new = status.note_count - self._seen.get(job, (0, 0, 0))[2]
        for note in status.notes[-new:] if new > 0 else ():
            self._bar.write(note, file=sys.stderr)
        self._seen[job] = status.done, max(status.asked - status.done, 0), status.note_count
        self._bar.n, waiting, _ = map(sum, zip(*self._seen.values(), strict=True))
        self._bar.postfix = f"{waiting} more being tested" if waiting else None


def do_each(do: Callable[[Item], object], items: Iterable[Item], count: int, what: str) -> None:
    """On all cores, counting each as it ends. `items` is read as workers come free."""
    workers = os.cpu_count() or 1
    with stoppable_pool(workers) as pool, bar(count, what) as progress:
        queue, running = iter(items), set[Future[object]]()
        while running := running | {pool.submit(do, item) for item in islice(queue, workers - len(running))}:
            ended, running = wait(running, return_when=FIRST_COMPLETED)
            for future in ended:
                future.result()
                progress.n += 1
