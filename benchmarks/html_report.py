"""The HTML report of 10,000 cases on 40 targets: the CPU time to write it, and its speed in Chromium.

The results are those that 1,000 cases of `standard` gave on this machine's CPU backends, repeated under new
names and on made-up machines. Each copy of a measurement gets other figures and bits, so that it is no easier
to write or to compress than a real one. The CPU time is that of the whole `opfarm report`, and each figure is
a median.
"""

import random
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from statistics import median

from playwright.sync_api import sync_playwright

from benchmarks.commands import OPFARM, timed
from benchmarks.figures import Figure
from benchmarks.large_runs import enlarge, measure, sample_of_standard
from opfarm_results.records.measurement import Element, Scalar
from opfarm_results.records.records import Result
from opfarm_results.store import Store

CASES, TARGETS = 10_000, 40
TRIES = 3


def varied(result: Result, chance: random.Random) -> Result:
    if (measurement := result.measurement) is None:
        return result

    def figure(value: int) -> int:
        return round(value * chance.uniform(1, 1.6))

    def element(old: Element) -> Element:
        noise = chance.getrandbits(4 * old.expected.dtype.numpy.itemsize)

        def scalar(value: Scalar) -> Scalar:
            return Scalar(dtype=value.dtype, bits=(value.bits ^ noise) % 256**value.dtype.numpy.itemsize)

        values = {"expected": scalar(old.expected), "actual": scalar(old.actual)}
        return old.model_copy(update={"inputs": tuple(map(scalar, old.inputs)), **values})

    usages = {
        name: usage.model_copy(update={"worst": usage.worst and element(usage.worst)})
        for name, usage in measurement.usage.items()
    }
    other = measurement.model_copy(
        update={
            "max_ulp": measurement.max_ulp and figure(measurement.max_ulp),
            "worst": measurement.worst and element(measurement.worst),
            "usage": usages,
            "histogram": tuple(map(figure, measurement.histogram)),
            "binades": {exponent: figure(ulp) for exponent, ulp in measurement.binades.items()},
        }
    )
    return result.model_copy(update={"measurement": other})


def time_in_browser(path: Path) -> tuple[float, float]:
    """The seconds until the matrix is painted, and from a click on a cell until its evidence is."""
    painted = "new Promise(done => requestAnimationFrame(() => setTimeout(() => done(performance.now()))))"
    usable, opened = [], []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for _ in range(TRIES):
            page = browser.new_page(viewport={"width": 1440, "height": 900})
            page.goto(path.as_uri())
            page.locator(".matrix").first.wait_for(state="attached")
            usable.append(page.evaluate(painted))
            before = page.evaluate("document.querySelector('.matrix button').click(), performance.now()")
            page.locator(".evidence h3").wait_for(state="attached")
            opened.append(page.evaluate(painted) - before)
            page.close()
    return median(usable) / 1000, median(opened) / 1000


def run() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        home, path = Path(folder), Path(folder, "large.html")
        real = measure(home, sample_of_standard(5), ["numpy", "wasmtime", "onnxruntime"])
        with closing(Store(home)) as store:
            large = enlarge(store, real, store, CASES, TARGETS, partial(varied, chance=random.Random(0)))
        command = [*OPFARM, "report", "--local", large.id, "-o", path]
        seconds = median(timed(command, OPFARM_HOME=folder).cpu_seconds for _ in range(TRIES))
        what, size = f"HTML of {CASES:,} cases on {TARGETS} targets", f"{path.stat().st_size / 1e6:.1f} MB"
        yield Figure(f"{what}: CPU time to write", seconds, "s", at_most=10, basis=size)
        usable, opened = time_in_browser(path)
    yield Figure(f"{what}: the matrix is painted", usable, "s")
    yield Figure(f"{what}: a cell opens", opened, "s")
