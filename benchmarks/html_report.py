"""Measures the HTML report of a large run: its size, and how soon it is usable in Chromium.

    python -m benchmarks.html_report RUN --cases 10000 --targets 40

RUN is a real run in OPFARM_HOME. Its cases are repeated under new names, and its targets on made-up machines.
Each copy of a measurement gets other figures and bits, so that it does not compress better than a real one.
"""

import argparse
import random
import shutil
import statistics
import tempfile
import time
from contextlib import closing
from functools import partial
from pathlib import Path

from playwright.sync_api import sync_playwright

from benchmarks.large_runs import enlarge
from opfarm_orchestrator.home import find_home
from opfarm_results import reports
from opfarm_results.matrix.matrix import Matrix
from opfarm_results.records.measurement import Element, Scalar
from opfarm_results.records.records import Result
from opfarm_results.reports.formats import Format
from opfarm_results.store import Store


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


def time_in_browser(path: Path, tries: int) -> None:
    painted = "new Promise(done => requestAnimationFrame(() => setTimeout(() => done(performance.now()))))"
    usable, opened = [], []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for _ in range(tries):
            page = browser.new_page(viewport={"width": 1440, "height": 900})
            page.goto(path.resolve().as_uri())
            page.locator(".matrix").wait_for(state="attached")
            usable.append(page.evaluate(painted))
            before = page.evaluate("document.querySelector('.findings button').click(), performance.now()")
            page.locator(".evidence h3").wait_for(state="attached")
            opened.append(page.evaluate(painted) - before)
            page.close()
    for name, times in {"the matrix is painted": usable, "a cell opens": opened}.items():
        print(f"{name}: median {statistics.median(times):.0f} ms, worst {max(times):.0f} ms of {tries}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("run", nargs="?")
    parser.add_argument("--cases", type=int, default=10_000)
    parser.add_argument("--targets", type=int, default=40)
    parser.add_argument("--output", type=Path, default=Path(tempfile.gettempdir(), "opfarm-large.html"))
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(Store(find_home())) as source,
        closing(Store(Path(folder))) as store,
    ):
        vary = partial(varied, chance=random.Random(0))
        run = enlarge(source, source.find(options.run), store, options.cases, options.targets, vary)
        started = time.process_time()
        size = options.output.write_bytes(reports.render(Matrix.load(store, [run]), Format.HTML))
        print(f"{options.output}: {size / 1e6:.1f} MB, in {time.process_time() - started:.1f} s of CPU")
    time_in_browser(options.output, 5)


if __name__ == "__main__":
    main()
