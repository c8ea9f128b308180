"""A page in headless Chromium."""

import shutil
from contextlib import contextmanager

import pytest

# Chromium would otherwise contact Google's servers at every start.
OFFLINE_FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


@contextmanager
def open_browser_page(**options):
    """Yield an offline page, with `options` for Playwright's new_context. Fail on script errors."""
    executable_path = shutil.which("chromium") or shutil.which("chromium-browser")
    if not executable_path:
        pytest.skip("needs chromium on PATH")
    from playwright.sync_api import sync_playwright

    errors = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=executable_path, args=OFFLINE_FLAGS)
        try:
            page = browser.new_context(offline=True, **options).new_page()
            page.on("pageerror", lambda error: errors.append(error))
            yield page
        finally:
            browser.close()
    assert not errors
