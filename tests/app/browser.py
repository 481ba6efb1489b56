"""The real command, and a Chromium that can reach nothing else."""

import re
import shutil
import subprocess
import sys
from contextlib import contextmanager

OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
LAPTOP = {"width": 1366, "height": 768}


@contextmanager
def running_app(*arguments, **options):
    """Gives the address that the command prints."""
    command = [sys.executable, "-m", "spectile", "app", "--workers", "1", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options) as process:
        try:
            yield re.search(r"http://\S+", process.stdout.readline())[0]
        finally:
            process.terminate()


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)


def go_to(page, name):
    page.get_by_role("tab", name=name).click()


def upload(page, **files):
    """Waits until each control says that it has read its file."""
    for control, path in files.items():
        page.set_input_files(f"#{control}", path)
        page.locator(f"#{control}_status").get_by_text(f"in {path.name}").wait_for()
