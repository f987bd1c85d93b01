from contextlib import closing
from threading import current_thread

import pytest

from opfarm_orchestrator.farm import local
from opfarm_orchestrator.farm.local import this_machine
from opfarm_orchestrator.protocol import RunRequest
from opfarm_results.store.database import StorageError
from opfarm_suites.errors import BadInput


def test_a_machine_id_that_cannot_be_read_is_named(tmp_path):
    (tmp_path / "machine-id").mkdir()
    with pytest.raises(StorageError, match=r"cannot use .*machine-id: "):
        this_machine(tmp_path, [])


def test_a_survey_that_began_early_serves_the_launch(tmp_path, monkeypatch):
    threads = []

    def survey(*arguments):
        threads.append(current_thread())
        return this_machine(*arguments)

    monkeypatch.setattr(local, "this_machine", survey)
    with closing(local.LocalFarm(tmp_path)) as farm:
        with pytest.raises(BadInput, match="Did you mean 'numpy'"):
            farm.prepare(["nunpy"])
        farm.prepare(["numpy"])
        assert farm.launch(RunRequest(cases=("abs/*",), backends=("numpy",))).targets == 1
    (thread,) = threads
    assert thread is not current_thread()
