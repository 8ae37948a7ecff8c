"""The real command as a server, and real Chromium."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from observerzoo.data import make_schedule, write_schedule

# No waiting but for three frames of display, so that hundreds of trials take seconds.
HURRIED = {"fixation_ms": 0, "stimulus_ms": 50, "feedback_ms": 0, "review_ms": 0, "break_ms": 0}
TINY = {"subjects": 1, "rho": 0, "blocks": 1, "block_trials": 4}


@pytest.fixture
def design(tmp_path):
    def write(timings=None, **options):
        schedule = make_schedule(**TINY | {"practice_trials": 0, "demo_trials": 0} | options)
        for name, hurried in (HURRIED | (timings or {})).items():
            schedule[name] = hurried * (schedule[name] > 0)
        write_schedule(schedule, tmp_path / "my study")
        return tmp_path / "my study"

    return write


class Server:
    def __init__(self, folder, *options):
        self.command = [sys.executable, "-c", "from observerzoo.cli import main; main()"]
        self.command += ["experiment", str(folder), "--no-browser", *options]
        self.port = 0
        self.start()

    def start(self):
        command = [*self.command, "--port", str(self.port)]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        self.address = self.process.stdout.readline().split()[-1]
        self.port = int(self.address.rstrip("/").rpartition(":")[2])

    def kill(self):
        self.process.kill()
        self.process.communicate()


@pytest.fixture
def serve():
    servers = []
    yield lambda *arguments: servers.append(Server(*arguments)) or servers[-1]
    for server in servers:
        if server.process.poll() is None:
            server.kill()


@pytest.fixture(scope="session")
def jspsych():
    """Where npm put jsPsych, or None, with which it is downloaded."""
    return Path(folder) if (folder := os.environ.get("OBSERVERZOO_JSPSYCH")) else None


@pytest.fixture(scope="module")
def chromium():
    from playwright.sync_api import sync_playwright

    if not (path := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("chromium is not on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=path, args=["--disable-gpu", "--disable-quic"]
        )
        yield browser
        browser.close()


@pytest.fixture
def browser(chromium):
    """Makes a browser profile, in whose pages any uncaught error fails the test."""
    contexts, errors = [], []

    def make(density=1):
        size = {"width": 1366, "height": 768}
        context = chromium.new_context(viewport=size, device_scale_factor=density)
        context.set_default_timeout(60_000)
        context.on("weberror", lambda error: errors.append(error.error))
        contexts.append(context)
        return context

    yield make
    for context in contexts:
        context.close()
    assert errors == []
