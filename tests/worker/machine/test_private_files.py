import errno
import os
import sys
from pathlib import Path

import pytest

from opfarm_worker.machine import private_files
from opfarm_worker.machine.private_files import write_private


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no file modes")
def test_the_file_and_its_new_parents_are_the_owners_alone(tmp_path):
    tmp_path.chmod(0o755)
    path = tmp_path / "a" / "b" / "secret"
    umask = os.umask(0)
    try:
        write_private(path, b"first")
        path.chmod(0o644)
        write_private(path, b"second\r\n")
    finally:
        os.umask(umask)
    assert path.read_bytes() == b"second\r\n"
    assert [p.stat().st_mode & 0o777 for p in (path, *path.parents[:3])] == [0o600, 0o700, 0o700, 0o755]


def test_a_file_that_windows_finds_busy_is_replaced_once_it_is_free(tmp_path, monkeypatch):
    refusals, replace = [PermissionError(errno.EACCES, "Access is denied")] * 2, Path.replace

    def busy(source, path):
        if refusals:
            raise refusals.pop()
        return replace(source, path)

    monkeypatch.setattr(Path, "replace", busy)
    monkeypatch.setattr(private_files, "_BUSY_SECONDS", 0)
    with pytest.raises(PermissionError):
        write_private(tmp_path / "secret", b"new")
    monkeypatch.setattr(private_files, "_BUSY_SECONDS", 600)
    write_private(tmp_path / "secret", b"new")
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"secret": b"new"}


def test_a_full_disk_keeps_the_old_data_and_leaves_nothing_behind(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    write_private(tmp_path / "secret", b"old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        write_private(tmp_path / "secret", b"new")
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"secret": b"old"}
