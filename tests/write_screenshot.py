"""Write docs/page.png: the page's first view, on the demo's real answers as the shipped rules grade them."""

import os
import shutil
import tempfile
from pathlib import Path

from page_samples import fill, serving
from playwright.sync_api import sync_playwright

from onrecord.loop.demo.recorded import record_real_answers
from onrecord.store.home import Home

if __name__ == "__main__":
    os.environ["ONRECORD_HOST"] = "demo"
    with tempfile.TemporaryDirectory() as folder, Home(folder) as home:
        record_real_answers(home)
        fill(home, [])
        with serving(home) as page, sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            tab = browser.new_page(viewport={"width": 1280, "height": 676}, device_scale_factor=1.5)
            tab.goto(page.link)
            tab.screenshot(path=Path(__file__).parents[1] / "docs" / "page.png")
