"""Runs the named benchmarks, or all that have a goal. Exits with 1 if a figure falls short of it."""

import argparse
import importlib
import os
import platform
import subprocess
import sys

from benchmarks.figures import Figure

BENCHMARKS = (
    "measuring",
    "exhaustive",
    "small_cases",
    "overhead",
    "fleet",
    "matrix",
    "html_report",
    "models",
    "drawing",
    "builds",
    "start_up",
)
"""Each is a module here with a function `run`, which yields figures."""


def _run_here(name: str) -> bool:
    figures: list[Figure] = []
    for figure in importlib.import_module(f"benchmarks.{name}").run():
        print(figure, flush=True)
        figures.append(figure)
    return all(figure.met for figure in figures)


def main() -> bool:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(BENCHMARKS))
    names = parser.parse_args().names or BENCHMARKS
    if unknown := set(names) - set(BENCHMARKS):
        parser.error(f"no benchmark is named {min(unknown)!r}. There are: {', '.join(BENCHMARKS)}")
    # As the command and its ONNX Runtime backend set them, so that baselines run under the same terms.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    if len(names) == 1:
        return _run_here(names[0])
    print(f"{platform.platform()}, {os.cpu_count()} cores, Python {platform.python_version()}", flush=True)
    # A process each, so that none inherits another's heap.
    return not sum(subprocess.call([sys.executable, "-m", "benchmarks", name]) != 0 for name in names)


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
