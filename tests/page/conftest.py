"""The page of the test's home, and a tab of Debian's Chromium."""

import shutil

import pytest
from page_samples import serving


@pytest.fixture
def page(home):
    with serving(home) as served:
        yield served


# Playwright keeps an event loop running in this thread, so it must end before another module's tests start.
@pytest.fixture(scope="module")
def chromium():
    from playwright.sync_api import sync_playwright

    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("chromium is not installed")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program)
        yield browser
        browser.close()


@pytest.fixture
def tab(chromium):
    with chromium.new_context() as context:
        yield context.new_page()
