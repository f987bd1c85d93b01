"""What a plugin's wheel adds to `opfarm run`, once the worker has installed it.

Both sides run one case, and are timed from starting the command until it has exited. The baseline is numpy,
which the worker has. A local run has no worker that lasts, so it finds the environment's devices each time.
"""

import statistics
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.farm import ServedFarm, served_farm
from benchmarks.figures import Figure
from opfarm_orchestrator.libraries import wheels

REPEATS = 3
_EXAMPLE = Path(__file__).parents[1] / "docs" / "example-plugin"


def _seconds(farm: ServedFarm, *flags: str) -> float:
    started = time.perf_counter()
    farm.opfarm("run", "--case", "tanh/float32/ordinary", "--check", *flags)
    return time.perf_counter() - started


def run() -> Iterator[Figure]:
    with served_farm() as farm:
        farm.join("worker", "--allow", "builds")
        (folder := farm.folder / "dist").mkdir()
        (wheel,) = wheels.build(_EXAMPLE, folder)
        for where, flags in (("a farm", ()), ("this machine", ("--local",))):
            sides = (("--plugin", str(wheel), *flags), ("--backend", "numpy", *flags))
            _, *rounds = ([_seconds(farm, *side) for side in sides] for _ in range(REPEATS + 1))
            built, plain = map(statistics.median, zip(*rounds, strict=True))
            basis = f"{built:.2f} against {plain:.2f} s, medians of {REPEATS}"
            yield Figure(
                f"A later run with a wheel, on {where}: more", built - plain, "s", at_most=2, basis=basis
            )
