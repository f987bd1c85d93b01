"""Simulates a farm under seeded faults. The status is 1 if any schedule breaks a rule."""

import argparse
import os
import sys
import time
import traceback
from collections import Counter
from concurrent.futures import ProcessPoolExecutor

from tests.simulation.scenario import draw
from tests.simulation.simulation import simulate


def replay(seed):
    scenario = draw(seed)
    story = simulate(scenario)
    print(scenario, *story.trace, f"The trace's digest is {story.digest}.", sep="\n")
    if story.violation and story.violation.__cause__:
        traceback.print_exception(story.violation.__cause__)
    return story.violation is None


def figures_of(seed):
    """How often each fault struck, and the schedule's part of the totals."""
    began = time.process_time()
    story = simulate(draw(seed))
    if story.violation:
        print(f"--seed {seed}: {story.violation}", flush=True)
    return story.struck, {
        "failed": int(story.violation is not None),
        "pooled": int(any(" pool/" in line for line in story.trace)),
        "results": story.results,
        "errors": story.errors,
        "seconds": story.seconds,
        "cpu": time.process_time() - began,
    }


def survey(seeds, processes):
    times, schedules, totals = Counter(), Counter(), Counter()
    with ProcessPoolExecutor(processes) as pool:
        for struck, figures in pool.map(figures_of, seeds):
            times.update(struck)
            schedules.update(struck.keys())
            totals.update(figures)
    print(f"{'Fault':<28}{'Times':>8}{'Schedules':>11}")
    for fault in sorted(times):
        print(f"{fault:<28}{times[fault]:>8,}{schedules[fault]:>11,}")
    print(
        f"{len(seeds):,} schedules, {totals['pooled']:,} with a pool: {totals['failed']:,} failed. "
        f"{totals['results']:,} results, of which {totals['errors']:,} are errors by a stated rule. "
        f"{totals['seconds'] / 3600:.1f} simulated hours took {totals['cpu']:.0f} s of CPU."
    )
    return not totals["failed"]


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.simulation", description=__doc__)
    what = parser.add_mutually_exclusive_group()
    what.add_argument("--seeds", type=int, default=1000, help="run so many schedules, and count their faults")
    what.add_argument("--seed", type=int, help="replay one schedule, and print its trace")
    parser.add_argument("--first", type=int, default=0, help="the seed of the first of --seeds")
    parser.add_argument("--processes", type=int, default=os.cpu_count(), help="how many share the seeds")
    options = parser.parse_args()
    if min(options.seeds, options.processes) < 1:
        parser.error("--seeds and --processes must be at least 1")
    if options.seed is not None:
        return replay(options.seed)
    return survey(range(options.first, options.first + options.seeds), options.processes)


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
