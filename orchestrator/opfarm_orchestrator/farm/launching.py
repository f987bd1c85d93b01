"""The step before a launch, in which workers install what it brings."""

import time
from collections.abc import Callable, Sequence

from opfarm_orchestrator.farm.farm import Farm
from opfarm_orchestrator.planning.cases import selection_of
from opfarm_orchestrator.planning.environments import brought_by
from opfarm_orchestrator.protocol import Installing, InstallRequest, Launch, RunRequest

_PATIENT_SECONDS = 5.0


def launch(farm: Farm, request: RunRequest, show: Callable[[Sequence[Installing]], None]) -> Launch:
    """A farm's own `launch` waits for installs too, but in silence, and within one request's time."""
    if brought_by(request):
        asked, started, is_checked = InstallRequest.of(request), time.monotonic(), False
        while pending := farm.install(asked):
            waited = time.monotonic() - started
            if waited > _PATIENT_SECONDS and not is_checked:
                selection_of(request)  # A mistyped --case should not wait for a long download.
                is_checked = True
            show(pending)
            time.sleep(min(0.5, 0.05 + waited / 50))
        show(())
    return farm.launch(request)
