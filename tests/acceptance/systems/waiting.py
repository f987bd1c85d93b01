"""Waiting for an emulated worker, which on a busy machine takes minutes to start."""

from tests.support.homes import eventually

PATIENCE = 400


def await_work(command):
    """Until that command's log says that its worker has started."""
    process = command.process
    eventually(lambda: '"working"' in command.stderr or process.poll() is not None, "the worker", PATIENCE)
    assert process.poll() is None, command.stderr
