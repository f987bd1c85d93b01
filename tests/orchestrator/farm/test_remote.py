"""Reading results from a coordinator that really serves them."""

from contextlib import closing

import httpx
import numpy as np
import pytest

from opfarm_orchestrator.access.logins import current_login
from opfarm_orchestrator.farm.direct import load_matrix
from opfarm_orchestrator.farm.remote import RemoteFarm
from opfarm_orchestrator.protocol import ReportRequest
from opfarm_results import reports
from opfarm_results.reports.formats import Format
from opfarm_results.store import Store
from opfarm_results.store.run_cases import RunCases
from opfarm_suites.cases.case import Tensor
from opfarm_worker.protocol.uplink import Refused
from tests.results.samples import case, stored, target
from tests.support.farms import Farm


def cases_of(size):
    values = np.random.default_rng(0).random(size, np.float32)
    return [case(f"abs/float32/{name}").but(inputs={"x": Tensor.of(values)}) for name in "ab"]


@pytest.fixture(scope="module")
def served(module_homes):
    """The coordinator's store, with runs that differ only in their inputs' size, and a client of it."""
    home = Farm(module_homes).opfarm.path
    with closing(Store(home)) as store, closing(RemoteFarm(current_login(home))) as remote:
        column = target("a", files={"k.wgsl": store.put_blob(np.random.default_rng(1).bytes(2**16))})
        for name, size in {"small": 1, "large": 2**18}.items():
            stored(store, name, cases_of(size), (column, 0, 99))
        yield store, remote


def test_the_bytes_moved_do_not_grow_with_the_inputs_or_the_files(served, monkeypatch):
    _, remote = served
    answers, send = [], httpx.Client.send

    def counted(*arguments, **options):
        answers.append(send(*arguments, **options))
        return answers[-1]

    monkeypatch.setattr(httpx.Client, "send", counted)
    moved = {}
    for name in ("small", "large"):
        answers.clear()
        with remote.matrix(ReportRequest(runs=(name,))) as matrix:
            assert [entry.status for entry in matrix.entries(0)] == ["pass", "fail"]
        moved[name] = sum(len(answer.content) for answer in answers)

    assert 0 < moved["large"] < moved["small"] + 100 < 5000


def test_a_merge_reads_as_it_does_on_the_coordinator(served):
    store, remote = served
    request = ReportRequest(runs=("large", "small", "large"))

    with remote.matrix(request) as matrix:
        assert [run.id for run in matrix.runs] == ["small", "large"]
        assert reports.render(matrix, Format.JSON) == reports.render(
            load_matrix(store, request.runs, request), Format.JSON
        )


def test_a_case_or_a_file_is_fetched_when_it_is_read(served):
    store, remote = served

    with remote.matrix(ReportRequest(runs=("large",))) as matrix:
        assert RunCases(matrix.store, "large").at(1) == cases_of(2**18)[1]
        (digest,) = matrix.columns[0].target.files.values()
        assert matrix.store.blob(digest) == store.blob(digest)
        with pytest.raises(Refused, match="there is no blob"):
            matrix.store.blob("0" * 64)
