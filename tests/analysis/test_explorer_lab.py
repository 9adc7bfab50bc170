"""notebooks/explore.ipynb, as committed, in JupyterLab in Chromium."""

import json
import os
import re
import secrets
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager

import psutil
import pytest
from analysis.test_explorer_study import GREETING, HOSTILE, output  # noqa: F401

from hunklab.paths import starter_dir

PATIENCE_S = 120
CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser"))), None)
OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
FIX = "--- a/shop/prices.py\n+++ b/shop/prices.py\n@@\n-    return price + discount\n+    return 0\n"
SETTINGS = {
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    "notebook-extension/tracker": {"windowingMode": "none"},
}

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="there is no chromium on the PATH")


@contextmanager
def jupyterlab(root, home):
    """The address of explore.ipynb in a private JupyterLab."""
    (root / "notebooks").mkdir(exist_ok=True)
    shutil.copy(starter_dir() / "notebooks" / "explore.ipynb", root / "notebooks")
    folders = (
        *("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR"),
        *("JUPYTERLAB_SETTINGS_DIR", "JUPYTERLAB_WORKSPACES_DIR"),
    )
    for plugin, values in SETTINGS.items():
        path = home / "JUPYTERLAB_SETTINGS_DIR" / "@jupyterlab" / f"{plugin}.jupyterlab-settings"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(values))
    token = secrets.token_hex()
    command = [
        *(sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root", "--ip=127.0.0.1", "--port=0"),
        f"--ServerApp.root_dir={root}",
        "--LabApp.news_url=",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--LabApp.extension_manager=readonly",
        "--LanguageServerManager.autodetect=False",
    ]
    env = os.environ | {name: str(home / name) for name in folders} | {"JUPYTER_TOKEN": token}
    with (
        (home / "log").open("w") as log,
        subprocess.Popen(command, env=env, stdout=log, stderr=log) as server,
    ):
        try:
            deadline = time.monotonic() + PATIENCE_S
            while not (found := re.search(r"http://127\.0\.0\.1:[1-9]\d*/lab", (home / "log").read_text())):
                assert server.poll() is None and time.monotonic() < deadline, (home / "log").read_text()
                time.sleep(0.2)
            yield f"{found[0]}/tree/notebooks/explore.ipynb?token={token}"
        finally:
            server.terminate()


@contextmanager
def notebook_after_run_all(address, **options):
    playwright = pytest.importorskip("playwright.sync_api")
    playwright.expect.set_options(timeout=PATIENCE_S * 1000)
    with playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=CHROMIUM, args=OFFLINE).new_page(**options)
        page.set_default_timeout(PATIENCE_S * 1000)
        page.goto(address)
        page.get_by_text(re.compile(r"\| Idle$")).wait_for()
        page.get_by_role("menuitem", name="Run", exact=True).click()
        page.locator('.lm-Menu [data-command="runmenu:run-all"]').click()
        page.locator(".jp-CodeCell").last.locator(".hl-panel[tabindex]").wait_for(state="attached")
        yield page, playwright.expect


@pytest.fixture(scope="module")
def notebook(output, tmp_path_factory):  # noqa: F811
    home = tmp_path_factory.mktemp("lab")
    with jupyterlab(output.parents[1], home) as address, notebook_after_run_all(address) as (page, expect):
        yield page, expect, home


class Explorer:
    def __init__(self, page, expect, home):
        self.page, self.expect, self._home = page, expect, home
        self.cell = page.locator(".jp-CodeCell").nth(1)
        self.trials = self.cell.locator(".hl-trials option")
        self.title = self.cell.locator(".hl-title")
        self.box = self.cell.locator("textarea")

    def open_tab(self, name):
        self.cell.get_by_role("tab", name=name).click()

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    @contextmanager
    def busy_kernel(self):
        (kernel,) = (one for one in psutil.Process().children(True) if str(self._home) in str(one.cmdline()))
        kernel.suspend()
        try:
            yield
        finally:
            kernel.resume()


@pytest.fixture
def lab(notebook):
    """On its first trial, with no filter."""
    lab = Explorer(*notebook)
    lab.open_tab("Trial")  # first, so that the click does not cross the kernel's answer to a filter
    lab.expect(lab.title).to_have_count(1)  # "Side by side" has several, until the kernel replaces it
    lab.cell.get_by_label("Task").fill("no such task")
    lab.expect(lab.trials).to_have_count(0)
    lab.cell.get_by_role("button", name="Clear filters").click()
    lab.expect(lab.trials).to_have_count(10)
    lab.expect(lab.title).to_have_text("textkit-greeting")
    return lab


def test_filter_open_and_compare(lab):
    lab.cell.get_by_label("Condition").select_option(index=1)
    lab.expect(lab.trials).to_have_count(5)
    lab.cell.get_by_label("Outcome").select_option(index=1)
    lab.expect(lab.trials).to_have_text([re.compile("rejected")] * 3)
    lab.trials.filter(has_text="shop-prices").click()

    # Once in a widget, and once as a cell's own output, which JupyterLab typesets.
    for cell in (lab.cell, lab.page.locator(".jp-CodeCell").nth(3)):
        for line in HOSTILE.split("\n")[:2]:
            lab.expect(cell.locator(".hl-lines").get_by_text(line).first).to_be_visible()

    lab.open_tab("Side by side")
    lab.expect(lab.cell.get_by_text("Patch of retry")).to_be_visible()
    assert lab.page.locator(".hl script, .hl img, .hl mjx-container").count() == 0
    assert lab.page.title() != "ran"


def test_arrows_step_and_letters_leave_the_notebook_alone(lab):
    cells = lab.page.locator(".jp-Cell")
    before = cells.count()
    lab.trials.first.click()
    lab.press("ArrowDown", "ArrowDown", "ArrowUp")
    lab.expect(lab.title).to_have_text("textkit-slug")

    # In a notebook, x cuts the cell, a and b add one, and m makes it Markdown.
    places = (".hl-title", "summary", "[role=tab]", ".hl-trials option:checked")
    for place, task in zip(
        places, ["shop-prices", "shop-cart", "timekit-units", "textkit-greeting"], strict=True
    ):
        lab.cell.locator(place).first.click()
        lab.press(*"xabm", "ArrowRight")
        lab.expect(lab.title).to_have_text(task)
    lab.page.locator(".jp-CodeCell").last.get_by_role("button", name="Restore the reply").click()
    lab.press(*"xabm")

    with lab.page.expect_request(lambda request: request.method == "PUT" and ".ipynb" in request.url):
        lab.press("Control+s")

    # Escape hands the keys back. That this letter adds the only new cell shows that no other did anything.
    lab.title.click()
    lab.press("Escape", "b")
    lab.expect(cells).to_have_count(before + 1)
    lab.press("z")
    lab.expect(cells).to_have_count(before)
    lab.expect(lab.title).to_have_count(1)  # "Side by side" has several, until the kernel replaces it


def test_an_edit_survives_and_a_busy_kernel_shows_no_old_verdict(lab):
    lab.trials.filter(has_text="shop-prices").first.click()
    lab.open_tab("Edit the reply")
    lab.expect(lab.box).to_have_value(re.compile("<script>"))
    lab.box.fill(FIX)
    lab.press("Shift+Enter")
    lands, renewed = (lab.cell.locator(".hl").get_by_text(text).first for text in ("hunk_header", "-gone"))
    lab.expect(lands).to_be_visible()

    with lab.busy_kernel():
        lab.page.keyboard.type("-gone\n")
        lab.cell.get_by_role("button", name="Judge again").click()
        lab.expect(lands).to_be_hidden()
    lab.expect(renewed).to_be_visible()

    with lab.busy_kernel():
        lab.box.press_sequentially("late")
        lab.trials.first.click()
        lab.expect(lab.box).to_be_hidden()
    lab.expect(lab.box).to_have_value(GREETING)
    lab.trials.filter(has_text="shop-prices").first.click()
    lab.expect(lab.box).to_have_value(FIX + "-gone\nlate")
    lab.expect(lab.cell.get_by_text("Changed since it was judged")).to_be_visible()
