"""Simulates a farm under seeded faults. The status is 1 if any schedule breaks a rule."""

import argparse
import sys
import time
import traceback
from collections import Counter

from tests.simulation.scenario import draw
from tests.simulation.simulation import simulate


def replay(seed):
    scenario = draw(seed)
    story = simulate(scenario)
    print(scenario, *story.trace, f"The trace's digest is {story.digest}.", sep="\n")
    if story.violation and story.violation.__cause__:
        traceback.print_exception(story.violation.__cause__)
    return story.violation is None


def survey(seeds):
    times, schedules, totals = Counter(), Counter(), Counter()
    for seed in seeds:
        scenario = draw(seed)
        story = simulate(scenario)
        if story.violation:
            print(f"--seed {seed}: {story.violation}", flush=True)
        times.update(story.struck)
        schedules.update(story.struck.keys())
        totals.update(
            failed=story.violation is not None,
            pooled=any(" pool/" in line for line in story.trace),
            results=story.results,
            errors=story.errors,
            seconds=story.seconds,
        )
    print(f"{'Fault':<28}{'Times':>8}{'Schedules':>11}")
    for fault in sorted(times):
        print(f"{fault:<28}{times[fault]:>8,}{schedules[fault]:>11,}")
    print(
        f"{len(seeds):,} schedules, {totals['pooled']:,} with a pool: {totals['failed']:,} failed. "
        f"{totals['results']:,} results, of which {totals['errors']:,} are errors by a stated rule. "
        f"{totals['seconds'] / 3600:.1f} simulated hours took {time.process_time():.0f} s of CPU."
    )
    return not totals["failed"]


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.simulation", description=__doc__)
    what = parser.add_mutually_exclusive_group()
    what.add_argument("--seeds", type=int, default=1000, help="run so many schedules, and count their faults")
    what.add_argument("--seed", type=int, help="replay one schedule, and print its trace")
    parser.add_argument("--first", type=int, default=0, help="the seed of the first of --seeds")
    options = parser.parse_args()
    if options.seeds < 1:
        parser.error("--seeds must be at least 1")
    if options.seed is not None:
        return replay(options.seed)
    return survey(range(options.first, options.first + options.seeds))


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
