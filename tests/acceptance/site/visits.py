"""What the tests of the site do on its farm and in its pages."""

from contextlib import closing, contextmanager

import psutil
from playwright.sync_api import expect

from opfarm_results.store import Store

WORKER = "<i>desk</i>"


def token(farm, name, role="operator"):
    return farm.call("POST", "/tokens", json={"name": name, "role": role})["token"]


def paste(page, credential):
    page.get_by_label("Token or invite").fill(credential)
    page.keyboard.press("Enter")


def log_in(page, farm, credential, view=""):
    assert page.goto(f"{farm.url}/{view}").status == 401
    paste(page, credential)
    expect(page.locator(".visitor")).not_to_be_empty()


def launched(farm, **request):
    return farm.call("POST", "/runs", json=request)["run"]


def finished(farm, **request):
    farm.await_end(run := launched(farm, **request))
    return run


def store_of(farm):
    return closing(Store(farm.opfarm.path))


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def select_text(locator):
    locator.evaluate("element => getSelection().selectAllChildren(element)")


def selection(page):
    return page.evaluate("String(getSelection())")


@contextmanager
def hung(farm):
    """The coordinator takes connections, and answers nothing."""
    coordinator = psutil.Process(farm.server.process.pid)
    coordinator.suspend()
    try:
        yield
    finally:
        coordinator.resume()
