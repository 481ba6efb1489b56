"""The real command, and a Chromium that can reach nothing else."""

import re
import shlex
import shutil
import subprocess
import sys
from contextlib import chdir, contextmanager
from pathlib import Path
from types import SimpleNamespace

from click.testing import CliRunner

OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
LAPTOP = {"width": 1280, "height": 800}
NARROW = {"width": 600, "height": 800}


@contextmanager
def running_app(*arguments, **options):
    """Gives its `process`, the `url` that it prints, and that without the token as `base`."""
    command = [sys.executable, "-m", "spectile", "app", "--workers", "1", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options) as process:
        try:
            url = re.search(r"http://\S+", process.stdout.readline())[0]
            yield SimpleNamespace(process=process, url=url, base=url.split("?")[0])
        finally:
            process.terminate()


def launch_chromium(driver):
    return driver.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)


def go_to(page, name):
    page.get_by_role("tab", name=name).click()


def upload(page, **files):
    """Waits until each control says that it has read its file."""
    for control, path in files.items():
        page.set_input_files(f"#{control}", path)
    for control, path in files.items():
        page.locator(f"#{control}_status").get_by_text(path.name).first.wait_for(state="attached")


def column(page, grid, heading):
    """The cells under a heading."""
    title = page.locator(f"#{grid} th").filter(has_text=re.compile(rf"^\s*{heading}\s*$"))
    place = title.evaluate("cell => cell.cellIndex + 1")
    return page.locator(f"#{grid} tbody td:nth-child({place})")


def saved(page, link):
    page.locator(f"#{link}[href*=download]").wait_for()
    with page.expect_download() as download:
        page.click(f"#{link}")
    return Path(download.value.path())


def shown_command(page, output, awaited):
    """The words after `spectile`, once the command holds the awaited text."""
    return shlex.split(page.locator(f"#{output} code", has_text=awaited).inner_text())[1:]


def run_command(words, folder, *more):
    """Run a command in this process, from the folder of its files, and give what it prints."""
    from spectile.cli import main

    with chdir(folder):
        done = CliRunner().invoke(main, [*words, *map(str, more)], catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.output
