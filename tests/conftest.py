"""Real daemons for the tests that tests/check-console runs, each on a free loopback port."""

import contextlib
import os
import re
import subprocess
import time
from pathlib import Path

import pytest
import requests

pytest_plugins = ["console.browser"]

PROGRAM = Path(os.environ.get("CISTERN", Path(__file__).parent.parent / "build/cistern"))

# The developer's own keys, settings and proxy must not reach a test.
for variable in [name for name in os.environ if name.startswith("CISTERN_")]:
    del os.environ[variable]
os.environ["no_proxy"] = "*"
os.environ["PATH"] = f"{PROGRAM.parent}:{os.environ['PATH']}"


class Daemon:
    def __init__(self, folder, **settings):
        variables = {f"CISTERN_{name.upper()}": value for name, value in settings.items()}
        self.key = settings.get("api_key")
        self.log = folder / "log"
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [PROGRAM, "serve", "--listen", "127.0.0.1:0", "--data", folder / "data"],
                env=os.environ | {"CISTERN_DEVICE": "cpu"} | variables,
                stderr=log,
            )

    def wait_until(self, condition):
        deadline = time.monotonic() + 120
        while not (outcome := condition()):
            assert self.process.poll() is None and time.monotonic() < deadline, self.log.read_text()
            time.sleep(0.02)
        return outcome

    def wait_until_ready(self):
        address = self.wait_until(lambda: re.search(r"127\.0\.0\.1:[1-9]\d*", self.log.read_text()))
        self.url = f"http://{address[0]}"
        self.wait_until(lambda: requests.get(f"{self.url}/readyz").ok)

    def ask(self, method, path, body=None):
        """`path` starts with a collection's name."""
        headers = {"Authorization": f"Bearer {self.key}"} if self.key else {}
        url = f"{self.url}/v1/collections/{path}"
        return requests.request(method, url, json=body, headers=headers)

    def store(self, name, items, **settings):
        if settings:
            self.ask("PUT", name, settings).raise_for_status()
        self.ask("POST", f"{name}/items", {"items": items}).raise_for_status()

    def stop(self):
        self.process.terminate()
        assert self.process.wait(60) == 0, self.log.read_text()


@pytest.fixture
def start_daemon(tmp_path_factory):
    """Takes settings such as api_key="k". The test fails unless each daemon ends cleanly."""
    with contextlib.ExitStack() as daemons:

        def start(**settings):
            daemon = Daemon(tmp_path_factory.mktemp("daemon"), **settings)
            daemons.callback(daemon.stop)
            daemon.wait_until_ready()
            return daemon

        yield start


@pytest.fixture
def daemon(start_daemon):
    return start_daemon()
