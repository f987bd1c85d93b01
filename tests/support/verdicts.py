"""What probe pages and repro pages say, as their tests read it."""

from playwright.sync_api import expect

PATIENCE = 240_000
HAS_IT = "This device has the fault"
ALL_CLEAR = "This device does not have the fault"
CLEAR_SO_FAR = f"{ALL_CLEAR} in what could be tested"
UNSURE = "Could not tell on this device"


def verdict(page):
    """Waits for the page's last word."""
    expect(status := page.get_by_role("status")).to_contain_text("device", timeout=PATIENCE)
    return status.inner_text()


def rows(scope):
    """The cells of every table's rows."""
    return scope.locator("tbody tr").evaluate_all(
        "rows => rows.map(r => [...r.cells].map(c => c.textContent))"
    )
