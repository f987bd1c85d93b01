"""What the interpreter behind `forked.py` imports, once for all its forks. It runs nothing of opfarm's."""

import gc
import os
from importlib import import_module

from tests.support.needs import HEARTBEAT_SECONDS

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # as the command sets it, before numpy can read it
os.environ["OPFARM_TEST_HEARTBEAT"] = str(HEARTBEAT_SECONDS)

for name in (
    "opfarm_orchestrator.cli",
    "opfarm_orchestrator.cli.follow",
    "opfarm_orchestrator.farm.remote",
    "opfarm_orchestrator.serving.server",
    "opfarm_orchestrator.farm.sources",
    "opfarm_suites.generators.suites",
    "opfarm_worker.link.transport.celery_app",
    "opfarm_worker.link.transport.kombu_redis",
    "opfarm_worker.link.transport.redis_client",
    "httpcore",
    "scipy.special",
    "pytest",  # multiprocessing runs the script that started the tests again
    "tests.support.forked",
):
    import_module(name)
gc.freeze()
