"""A worker's secret goes only to the farm that issued it."""

import pytest

from opfarm_orchestrator.access import logins
from opfarm_orchestrator.access.certificates import operator_identity, own_identity
from opfarm_orchestrator.access.records import SavedWorker
from opfarm_orchestrator.joining import enrollment
from opfarm_worker.link.https import Login
from tests.orchestrator.access.test_certificates import operator_files


def worker_of(url, identity, secret):
    login = Login(url=url, trust_pem=identity.trust_pem, secret=secret)
    return SavedWorker(login=login, id="0" * 16, name="lab")


@pytest.fixture
def shared_root(tmp_path):
    return operator_identity(*operator_files(tmp_path)[:2], ["a.lab.test"])


def test_a_farm_with_its_own_authority_is_known_at_any_address(tmp_path):
    ours, theirs = (own_identity(tmp_path / name, []) for name in "ab")
    old = worker_of("https://a.lab.test:1", ours, "old").login

    assert logins.same_farm(old, worker_of("https://b.lab.test:1", ours, "new").login)
    assert not logins.same_farm(old, worker_of("https://a.lab.test:1", theirs, "new").login)


def test_a_root_that_others_may_share_does_not_make_two_farms_one(tmp_path, shared_root):
    old, new = (worker_of(f"https://{host}.lab.test:1", shared_root, host) for host in "ab")
    assert logins.same_farm(old.login, old.login)
    assert not logins.same_farm(old.login, new.login)

    for each in (old, new):
        logins.save(tmp_path / "worker.json", each)

    assert logins.load(tmp_path / "worker.previous.json", SavedWorker) == old


def test_joining_another_farm_under_the_same_root_shows_it_only_the_invite(
    tmp_path, shared_root, monkeypatch
):
    old, invited = (worker_of(f"https://{host}.lab.test:1", shared_root, host) for host in "ab")
    logins.save(tmp_path / logins.WORKER_FILE, old)

    def connect(login, **_):
        raise ConnectionError(f"{login.url} was shown {login.secret}")

    monkeypatch.setattr(logins, "login_from", lambda _: invited.login)
    monkeypatch.setattr(enrollment, "Connection", connect)
    invite = enrollment.Code("invite", invited.login.url, "fingerprint", "b").encode()

    with pytest.raises(ConnectionError, match=r"b.lab.test:1 was shown b$"):
        enrollment.join(tmp_path, invite, None, [], {}, None)
