"""Windows has no process group that can be killed. A job object does that work."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

if sys.platform == "win32":
    import ctypes
    import msvcrt
    from ctypes import wintypes

    _EXTENDED_LIMIT_INFORMATION = 9
    _KILL_ON_JOB_CLOSE = 0x2000
    _SET_QUOTA_AND_TERMINATE = 0x0101
    """The rights over a process that putting it in a job takes."""

    _kernel = ctypes.WinDLL("kernel32")
    _kernel.CreateJobObjectW.restype = _kernel.OpenProcess.restype = wintypes.HANDLE

    class _Limits(ctypes.Structure):
        """winnt.h's JOBOBJECT_EXTENDED_LIMIT_INFORMATION, with unused neighbours as arrays."""

        _fields_ = (
            ("time_limits", ctypes.c_int64 * 2),
            ("flags", wintypes.DWORD),
            ("working_set_sizes", ctypes.c_size_t * 2),
            ("process_limit", wintypes.DWORD),
            ("affinity", ctypes.c_size_t),
            ("classes", wintypes.DWORD * 2),
            ("io_counters", ctypes.c_uint64 * 6),
            ("memory_sizes", ctypes.c_size_t * 4),
        )

    def confine() -> None:
        """What this process starts from now on ends when it does, and a crash opens no dialog box."""
        # Waiting at a box, a crash would be measured as a hang.
        msvcrt.SetErrorMode(msvcrt.SEM_FAILCRITICALERRORS | msvcrt.SEM_NOGPFAULTERRORBOX)
        _job_of(os.getpid())  # Its only handle stays open until this process is gone.

    @contextmanager
    def held(pid: int) -> Iterator[None]:
        """That process, and what it starts from now on, ends if this one dies within the block."""
        job = _job_of(pid)
        try:
            yield
        finally:
            _limit(job, 0)
            _kernel.CloseHandle(job)

    def _job_of(pid: int) -> wintypes.HANDLE:
        """A job that ends that process once this handle is closed. Should Windows refuse, it ends none."""
        job = wintypes.HANDLE(_kernel.CreateJobObjectW(None, None))
        _limit(job, _KILL_ON_JOB_CLOSE)
        process = wintypes.HANDLE(_kernel.OpenProcess(_SET_QUOTA_AND_TERMINATE, False, pid))
        _kernel.AssignProcessToJobObject(job, process)
        _kernel.CloseHandle(process)
        return job

    def _limit(job: wintypes.HANDLE, flags: int) -> None:
        limits = _Limits(flags=flags)
        _kernel.SetInformationJobObject(
            job, _EXTENDED_LIMIT_INFORMATION, ctypes.byref(limits), ctypes.sizeof(limits)
        )
