import pytest

from opfarm_orchestrator.farm.local import this_machine
from opfarm_results.store.database import StorageError


def test_a_machine_id_that_cannot_be_read_is_named(tmp_path):
    (tmp_path / "machine-id").mkdir()
    with pytest.raises(StorageError, match=r"cannot use .*machine-id: "):
        this_machine(tmp_path, [])
