"""Opens opfarm's pages in the system's Chromium, and fails a test in which the console shows an error."""

from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

from tests.support import needs

PATIENCE = 60_000
DESKTOP, PHONE = {"width": 1280, "height": 720}, {"width": 390, "height": 844}
HOSTILE = "<img src=x onerror=alert(1)></script>\"'&amp;$title"


@contextmanager
def chromium():
    path = needs.program("chromium", "chromium-browser", "google-chrome", package="chromium")
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-gpu"])


@contextmanager
def watched_page(browser, *, tolerated=(), **options):
    """`tolerated` are HTTP statuses, which Chromium logs as errors even where a page expects them."""
    errors = []
    with browser.new_context(**options) as context:
        context.set_default_timeout(PATIENCE)
        page = context.new_page()
        page.on("console", lambda line: line.type in ("error", "warning") and errors.append(line.text))
        page.on("pageerror", lambda error: errors.append(error.stack))
        yield page
    assert [text for text in errors if not any(f"a status of {code}" in text for code in tolerated)] == []


def assert_readable_in_light_and_dark(page):
    """The page follows the scheme, and all its text has the contrast that WCAG's level AA asks for."""
    script = Path(__file__).with_name("contrasts.js").read_text()
    for scheme in ("dark", "light"):
        page.emulate_media(color_scheme=scheme)
        ground, contrasts = page.evaluate(script)
        assert (ground > 0.5) == (scheme == "light")
        assert contrasts
        assert {text: round(ratio, 1) for text, ratio in contrasts if ratio < 4.5} == {}, scheme


def headings(page):
    return page.locator(".matrix thead th")


def rows(page):
    return page.locator(".matrix tbody th")


def cells(page, row):
    return page.locator(".matrix tr", has=page.get_by_role("rowheader", name=row, exact=True)).locator(
        "button"
    )
