"""What a credential is good for."""

from enum import StrEnum


class Role(StrEnum):
    WORKER = "worker"
    """Takes its own jobs and reports them, and nothing else."""
    OPERATOR = "operator"
    """Launches runs, also with host code, and manages the farm."""
    LAUNCHER = "launcher"
    """Launches and reads runs, and may cancel anyone's. It may send only code that runs in a sandbox."""
    VIEWER = "viewer"
    """Reads runs, reports and workers."""
