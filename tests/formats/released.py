"""What every folder of a release's files is held to. Such a folder is never made anew, nor changed."""

import json

from opfarm_results import reports
from opfarm_results.matrix.matrix import Matrix
from opfarm_results.store.run_cases import RunCases
from opfarm_suites import files
from opfarm_worker.link.spool import Spool
from tests.support.homes import eventually


def as_far_as(old, new):
    """`new` without the keys that were added since `old` was written."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: as_far_as(old[key], new[key]) for key in old if key in new}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return list(map(as_far_as, old, new))
    return new


def assert_reports_as_released(store, folder, names):
    """The store lists these runs and no others. They are named in their order of launch."""
    saved = [json.loads((folder / f"report-{name}.json").read_bytes()) for name in names]
    assert [run.id for run in store.runs()] == [released["run"]["id"] for released in reversed(saved)]
    for released in saved:
        report = json.loads(reports.render(Matrix.load(store, [store.run(released["run"]["id"])]), "json"))
        assert as_far_as(released, report) == released


def assert_suites_give_the_stored_cases(store, folder, label):
    run = store.find(label)
    cases = [case for name in run.suites for case in files.load(folder / name).cases]

    assert [(case.id, case.digest) for case in cases] == [(i.id, i.digest) for i in store.case_infos(run.id)]
    assert cases == [RunCases(store, run.id).at(position) for position in range(len(cases))]


def delivered_from(home):
    """The batches that a worker sends when it starts with this home's spool."""

    class Inbox(list):
        deliver = list.append

    (spool,) = (home / "spool").iterdir()
    carrier = Spool(inbox := Inbox(), spool)
    eventually(lambda: inbox, "the delivery")
    carrier.stop(patience=60)
    return inbox
