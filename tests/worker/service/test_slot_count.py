import os
from types import SimpleNamespace

import psutil
import pytest

from opfarm_suites.errors import BadInput
from opfarm_worker.service.slot_count import default_slots


@pytest.fixture(autouse=True)
def large_host(monkeypatch):
    monkeypatch.delenv("OPFARM_SLOTS", raising=False)
    monkeypatch.setattr(os, "cpu_count", lambda: 96)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(96), raising=False)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=2**39))


@pytest.mark.parametrize(
    ("cpu", "memory", "slots"),
    [
        ("max 100000", "max", 16),
        ("250000 100000", "max", 3),
        ("max 100000", 2**31, 2),
        ("max 100000", 2**28, 1),
    ],
)
def test_a_container_gets_the_slots_that_its_limits_allow(tmp_path, cpu, memory, slots):
    (tmp_path / "cpu.max").write_text(f"{cpu}\n")
    (tmp_path / "memory.max").write_text(f"{memory}\n")

    assert default_slots(str(tmp_path)) == slots


def test_the_variable_has_the_last_word(tmp_path, monkeypatch):
    monkeypatch.setenv("OPFARM_SLOTS", "40")
    assert default_slots(str(tmp_path)) == 40

    for wrong in ("0", "65", "two", "-1"):
        monkeypatch.setenv("OPFARM_SLOTS", wrong)
        with pytest.raises(BadInput, match="from 1 to 64"):
            default_slots(str(tmp_path))
