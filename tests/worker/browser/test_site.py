"""The loopback server, as a page that misbehaves would meet it."""

from contextlib import closing
from pathlib import Path

import httpx
import pytest

from opfarm_worker.browser import wire
from opfarm_worker.browser.site import Site


@pytest.fixture
def site():
    with closing(Site(Path(__file__).parents[1] / "backends" / "browser" / "planted.js")) as site:
        yield site


@pytest.fixture
def page(site):
    with httpx.Client(base_url=site.url, trust_env=False, verify=False) as client:
        yield client


def test_only_its_own_files_are_served_and_only_under_the_secret(site, page):
    assert [page.get(path).status_code for path in ("frame.js", "backend/planted.js")] == [200, 200]
    refused = ("backend/planted.py", "%2e%2e/site.py", "backend/..%2fplanted.js", "library/x", "")
    for path in (*refused, site.url.replace(site.secret, "guess") + "frame.js"):
        assert page.get(path).status_code == 404, path
    assert page.post("log", content=bytes(2**14 + 1)).status_code == 413


def test_a_reply_counts_once_and_only_when_it_is_owed(site, page):
    frame = site.new_frame()
    for order in (b"first", b"second"):
        frame.orders.put(order)
    assert page.post("exchange?1-0", content=b"unasked").status_code == 409
    assert page.post("exchange?1-0").content == b"first"
    assert page.post("exchange?1-1", content=b"answer").content == b"second"
    assert page.post("exchange?1-1", content=b"answer").status_code == 409
    site.new_frame()
    assert page.post("exchange?1-2", content=b"late").status_code == 410
    assert (frame.replies.get_nowait(), frame.replies.empty()) == (b"answer", True)


def reply(dtype, shape, size):
    tensor = f'{{"name": "y", "dtype": "{dtype}", "shape": {shape}, "bytes": {size}}}'
    header = f'{{"outcome": "done", "tensors": [{tensor}]}}'.encode()
    return len(header).to_bytes(4, "little") + header + bytes(8)


def test_a_malformed_reply_is_refused():
    assert wire.decode(reply("int32", [2], 8))[1]["y"].tolist() == [0, 0]
    for message in (
        b"x",
        b"\xff" * 9,
        reply("object", [1], 8),
        reply("int32", [3], 12),
        reply("int8", [-1], 8),
    ):
        with pytest.raises(ValueError, match=r"."):
            wire.decode(message)
