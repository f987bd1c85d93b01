import re

from opfarm_results.records.records import Batch
from tests.docs.manual import PAGES
from tests.formats.offered import DEFAULTS, SNAPSHOT, defaults, documented_routes, offered, recorded
from tests.support.needs import program


def test_all_that_was_offered_still_is_and_all_that_is_has_been_recorded(tmp_path):
    program("valkey-server", "redis-server", package="redis-server")
    now, then = offered(tmp_path), recorded(SNAPSHOT)

    assert sorted(then - now) == [], "programs that were written for a release depend on these"
    assert sorted(now - then) == [], "to promise these too: python -m tests.formats.offered"


def test_every_route_and_field_in_the_manuals_table_is_recorded():
    lines = recorded(SNAPSHOT)

    for (method, path), (takes, gives) in documented_routes().items():
        fields = [*(f": takes {key}" for key in takes), *(f": gives {key}" for key in gives)]
        assert {f"route {method} {path}{each}" for each in ("", *fields)} <= lines


def test_every_route_that_the_manual_calls_is_in_its_table():
    text = "".join(page.path.read_text("utf-8") for page in PAGES.values())
    called = set(re.findall(r"\$farm(/[\w/.]+)", text))

    assert called
    assert called <= {path for _, path in documented_routes()}


def test_no_default_of_a_stored_batch_has_changed():
    now, then = set(defaults(Batch)), recorded(DEFAULTS)

    assert sorted(then - now) == [], "stored batches leave these out, and would be read with other values"
    assert sorted(now - then) == [], "to record these too: python -m tests.formats.offered"
