"""MiniLM on 2 x 32 tokens and `onnxruntime:cpu`: the time to a verdict, the bytes sent, and the memory.

The time is that of the whole command in a new home, on this machine alone: reading the model, its reference,
starting the backend, every node and the whole, and both reports. The baseline is Polygraphy on the same
inputs, saving the outputs of all nodes and then comparing a second run with them. Each is a median.

The bytes are all that the worker's sockets received from the launch of a second run until its end, as the
kernel counts them: TLS, jobs, shards and the answers to heartbeats. The memory is the greatest peak of any
process of the command, mapped files included.
"""

import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from statistics import median

from benchmarks.commands import OPFARM, Timed, timed
from benchmarks.figures import Figure
from benchmarks.minilm import minilm

POLYGRAPHY = "polygraphy==0.53.*"
TARGET = "onnxruntime:cpu"
TOKENS = 32
TRIES = 3


def _opfarm(tokens: int) -> Timed:
    command = [*OPFARM, "run", minilm(), "--backend", TARGET, "--check"]
    with tempfile.TemporaryDirectory() as home:
        return timed([*command, "--dim", f"sequence_length={tokens}"], OPFARM_HOME=home)


def _polygraphy(folder: Path) -> Timed:
    names = ("input_ids", "attention_mask", "token_type_ids")
    command = [sys.executable, folder / "bin" / "polygraphy", "run", minilm(), "--onnxrt"]
    command += ["--onnx-outputs", "mark", "all", "--input-shapes", *(f"{n}:[2,{TOKENS}]" for n in names)]
    saved, compared = (
        timed([*command, flag, folder / "outputs.json"], PYTHONPATH=str(folder))
        for flag in ("--save-outputs", "--load-outputs")
    )
    return replace(compared, seconds=saved.seconds + compared.seconds)


def _received(pid: int) -> dict[str, int]:
    """The bytes that each of a process's TCP connections has received, by its own address."""
    listing = subprocess.run(["ss", "-tinpOH"], capture_output=True, text=True, check=True).stdout
    ours = (line for line in listing.splitlines() if f"pid={pid}," in line)
    return {line.split()[3]: int(n[1]) for line in ours if (n := re.search(r"bytes_received:(\d+)", line))}


def _bytes_of_two_runs() -> tuple[int, int]:
    from concurrent.futures import ThreadPoolExecutor

    from benchmarks.farm import served_farm

    with served_farm() as farm, ThreadPoolExecutor() as pool:
        pid = farm.join("worker", "--backend", TARGET).process.pid
        seen, totals = _received(pid), []
        for _ in range(2):
            before = sum(seen.values())
            running = pool.submit(farm.opfarm, "run", str(minilm()), "--check")
            while not running.done():  # A connection may close before the run ends.
                seen |= _received(pid)
                time.sleep(0.05)
            running.result()
            seen |= _received(pid)
            totals.append(sum(seen.values()) - before)
    return totals[0], totals[1]


def run() -> Iterator[Figure]:
    # This process stays small at first, since Linux counts its size towards the peak of any that it starts.
    size = minilm().stat().st_size
    with tempfile.TemporaryDirectory() as folder:
        timed([sys.executable, "-m", "pip", "install", "--no-deps", "--target", folder, POLYGRAPHY])
        rounds = [(_opfarm(TOKENS), _polygraphy(Path(folder))) for _ in range(TRIES)]
    ours, theirs = (median(each.seconds for each in side) for side in zip(*rounds, strict=True))
    basis = f"{ours:.1f} against {theirs:.1f} s"
    yield Figure("A verdict on every node, against Polygraphy", ours / theirs, "x", at_most=1, basis=basis)
    lines = max(len(own.output.splitlines()) for own, _ in rounds)
    basis = f"against {len(rounds[0][1].output.splitlines()):,}"
    yield Figure("its output", lines, "lines", at_most=30, basis=basis)

    peak, most = max(own.megabytes for own, _ in rounds), round(4 * size / 1e6 + 300)
    yield Figure("its peak memory", peak, "MB", at_most=most, basis=f"for a model of {size / 1e6:.0f} MB")
    longer = _opfarm(10 * TOKENS)
    basis = f"{longer.megabytes:.0f} MB, in {longer.seconds:.0f} s"
    yield Figure("the same at 10 times the tokens", longer.megabytes / peak, "x", at_most=10, basis=basis)

    first, second = _bytes_of_two_runs()
    if first < size / 2:
        raise RuntimeError(f"only {first:,} bytes of the first run were counted")
    basis = f"{second / 1e3:,.0f} kB, after {first / 1e6:,.0f} MB for the first"
    yield Figure(
        "Sent to a worker for a second run", 100 * second / size, "% of model", at_most=1, basis=basis
    )
