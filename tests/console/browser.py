"""Debian's Chromium, and the steps that a user takes in the console."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=20_000)

DROP = """async (zone, [name, bytes]) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
    zone.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
}"""


class Console:
    def __init__(self, page):
        self.page = page
        self.faults: list[str] = []
        self.requested: list[str] = []
        self.main = page.locator("main")
        self.alert = page.get_by_role("alert")
        self.status = page.get_by_role("status")
        page.on("pageerror", lambda error: self.faults.append(error.message))
        page.on("console", self.note)
        page.on("request", lambda request: self.requested.append(request.url))

    def note(self, message):
        """A breach of the policy is logged as an error. So is any refusal, which is no fault."""
        if message.type == "error" and "Failed to load resource" not in message.text:
            self.faults.append(message.text)

    def open(self, daemon, place=""):
        self.daemon = daemon
        return self.page.goto(f"{daemon.url}/#{place}")

    def field(self, label):
        return self.page.locator(f".field:has(> span:text-is('{label}')) > :is(input, select)")

    def press(self, label):
        self.page.get_by_role("button", name=label, exact=True).click()

    def follow(self, label):
        self.page.get_by_role("link", name=label).first.click()

    @staticmethod
    def bytes_of(content):
        return list(content.encode() if isinstance(content, str) else content)

    def drop(self, name, content):
        self.page.locator(".drop").evaluate(DROP, [name, self.bytes_of(content)])

    def search(self, query):
        self.field("Query").fill(query)
        self.press("Search")

    def expect_ids(self, *ids):
        expect(self.page.locator(".about > :first-child")).to_have_text([f"id {i}" for i in ids])

    def command(self, part="curl"):
        return self.page.locator(".command code", has_text=part).first.text_content()

    def run(self, part="curl", folder=None):
        """Pastes the command that holds `part` into a shell. Gives the lines of JSON it prints."""
        key = {"CISTERN_API_KEY": self.daemon.key} if self.daemon.key else {}
        command = ["sh", "-c", self.command(part)]
        done = subprocess.run(command, env=os.environ | key, cwd=folder, capture_output=True)
        assert done.returncode == 0, done.stderr
        return [json.loads(line) for line in done.stdout.splitlines()]

    def photograph(self, name):
        """Saves both colour schemes, if SCREENSHOTS names a folder."""
        if folder := os.environ.get("SCREENSHOTS"):
            for scheme in ["dark", "light"]:
                self.page.emulate_media(color_scheme=scheme)
                self.page.screenshot(path=Path(folder, f"{name}-{scheme}.png"))


@pytest.fixture(scope="session")
def chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium-headless-shell")
        )
        # Each daemon has its own port, so tests share no storage.
        yield browser.new_context(viewport={"width": 1200, "height": 760})


@pytest.fixture
def console(chromium):
    """Fails the test if a script throws, breaks the policy, or asks anyone but the daemon."""
    with chromium.new_page() as page:
        console = Console(page)
        yield console
    assert console.faults == []
    assert [url for url in console.requested if not url.startswith(console.daemon.url)] == []
