"""This module starts the Chromium on PATH with its background networking off. The browser tests use it too."""

import shutil

from playwright.sync_api import Browser, Playwright

NAMES = ("chromium", "chromium-browser", "google-chrome")
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-sync"]


def launch_chromium(playwright: Playwright) -> Browser:
    path = next(filter(None, map(shutil.which, NAMES)), None)
    if path is None:
        raise FileNotFoundError("no Chromium is on PATH")
    return playwright.chromium.launch(executable_path=path, args=QUIET)
