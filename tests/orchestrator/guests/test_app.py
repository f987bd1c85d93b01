"""What the guests' link grants, and what it refuses."""

import os
import time
from contextlib import closing

import httpx
import pytest

from opfarm_orchestrator.guests import lobby as lobbies
from opfarm_orchestrator.guests.app import create_app
from opfarm_worker.backends.browser.guest_window import GuestWindow
from opfarm_worker.browser import guests
from opfarm_worker.browser.site import Site

FACTS = {"browser": "safari", "version": "17.4", "apis": {"wasm": {}}}

pytestmark = pytest.mark.anyio


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def lobby(tmp_path, monkeypatch):
    monkeypatch.setenv("OPFARM_HOME", str(tmp_path))
    return lobbies.Lobby(60, 120, print)


@pytest.fixture
async def client(lobby):
    app = create_app(lobby)
    async with (
        app.router.lifespan_context(app),
        httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="https://host") as client,
    ):
        yield client


@pytest.fixture
def join(lobby, client):
    return lambda number=0, **stated: client.post(
        f"/{lobby.secret}/join", json={"identity": f"{number:016}", "facts": FACTS, **stated}
    )


async def test_the_link_grants_its_page_and_nothing_else(lobby, client):
    assert (await client.get(f"/{lobby.secret}/")).headers["Cross-Origin-Embedder-Policy"] == "require-corp"
    for path in ("/guess/", "/é/", "/api/v1/workers", "/..%2fapp.py", "/guest.html", "/visits/x/sites/y/z"):
        assert (await client.get(path)).status_code in (403, 404, 410), path
    assert (await client.post("/guess/join", json={})).status_code == 404
    assert (await client.get(f"/{lobby.secret}/..%2fapp.py")).headers["Location"] == f"/{lobby.secret}/"


async def test_an_expired_link_admits_nobody_and_keeps_those_who_came(lobby, client, join, monkeypatch):
    visit = (await join()).json()["visit"]
    later = time.time() + 61
    monkeypatch.setattr(time, "time", lambda: later)
    assert (await join(1)).status_code == 403
    assert (await client.post(f"{visit}watch")).json()["page"] == ""
    await client.post(f"{visit}leave")
    assert [(await join(number)).status_code for number in (0, 1)] == [200, 403]
    assert len(guests.present()) == 1


async def test_what_a_guest_states_is_cleaned_and_bounded(join):
    await join(device=" my\n\x1b[2Jphone ", os="ios")
    unknown = dict.fromkeys(("os_version", "arch", "cpu"), "unknown")
    assert guests.present()[0].dimensions == {"guest": r"my \x1b[2Jphone", "os": "ios"} | unknown
    assert (await join(1, device="x" * 61)).text == "device: is over the limit of 60 characters."
    assert (await join(1, facts=FACTS | {"browser": "\x1b[2J"})).status_code == 400
    assert (await join(1, device="x" * 10_000)).status_code == 413
    statuses = [(await join(number)).status_code for number in range(1, lobbies.MAX_GUESTS + 1)]
    assert statuses == [200] * (lobbies.MAX_GUESTS - 1) + [429]


async def test_joining_again_keeps_the_key_and_ends_the_first_visit(client, join):
    first = (await join()).json()["visit"]
    (before,) = guests.present()
    await join()
    assert [guest.key for guest in guests.present()] == [before.key]
    assert not before.here
    assert (await client.post(f"{first}watch")).status_code == 409


async def test_a_silent_guest_is_away_and_at_last_has_left(lobby, join):
    def after(seconds):
        for visit in lobby.visits.values():
            visit.heard -= seconds
        lobby.tidy()
        return [(guest.away, guest.here) for guest in guests.present()]

    await join()
    assert after(0) == [(False, True)]
    assert after(lobbies.SILENCE_SECONDS + 1) == [(True, False)]
    assert after(lobby.patience - 30) == [(True, False)]
    assert after(31) == []


@pytest.mark.parametrize(("done", "waited_for"), [(1, True), (2, False)])
async def test_a_closed_page_is_waited_for_unless_it_had_finished(client, join, done, waited_for):
    visit = (await join()).json()["visit"]
    guests.present()[0].tell(guests.Progress(done=done, total=2, working=False, owner=os.getpid()))

    await client.post(f"{visit}away")

    assert bool(guests.present()) == waited_for
    again = (await join()).json()["visit"]
    told = (await client.post(f"{again}watch")).json()["progress"]
    assert told == {"done": done, "total": 2, "working": False}


async def test_a_guest_reaches_only_the_frame_that_is_meant_for_it(client, join):
    mine = (await join(0)).json()["visit"]
    (guest,) = guests.present()
    theirs = (await join(1)).json()["visit"]
    with closing(Site()) as site:
        GuestWindow(guest, site, "tfjs:cpu").show(site.new_frame())
        page = (await client.post(f"{mine}watch")).json()["page"]
        assert site.secret not in page
        assert "frame.js" in (await client.get(page)).text
        assert (await client.get(page.replace(mine, theirs))).status_code == 410
        huge = await client.post(
            page.replace("frame.html", "exchange"), headers={"Content-Length": str(2**30)}
        )
        assert huge.status_code == 413
