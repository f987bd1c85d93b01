"""Virtual time, and the machines, processes and threads that live in it. One thread runs at a time."""

import heapq
import math
import random
from collections import Counter
from itertools import count

from greenlet import getcurrent, greenlet

EPOCH = 1_800_000_000.0
_LATENESS = 0.002
"""A thread wakes up to this much late, which varies the order of those that are due together."""


class Violation(AssertionError):
    """The product did what it must not."""


class Killed(SystemExit):
    """It unwinds the threads of a process that has died. Neither asyncio nor the product catches it."""


class Host:
    """A machine, with its two clocks and its disk."""

    def __init__(self, world, name, folder):
        self.world, self.name, self.folder = world, name, folder
        self.wall_offset = EPOCH
        self.wakes_at = 0.0
        self.naps = self.boots = 0
        self.spells = set()
        """The faults that its disk suffers from now."""
        self.reserve_is_lent = False
        self.boot()

    def boot(self):
        self.boots += 1
        self._started = self.world.now - self.world.dice.uniform(30, 1000)

    def monotonic(self):
        return self.world.now - self._started

    def wall(self):
        return self.world.now + self.wall_offset

    @property
    def asleep(self):
        return self.world.now < self.wakes_at

    def nap(self, seconds, *, clock_runs):
        """The monotonic clock runs on under Windows and in a paused process, and stands still elsewhere."""
        self.wakes_at = self.world.now + seconds
        self.naps += 1
        if not clock_runs:
            self._started += seconds


class Process:
    def __init__(self, host):
        self.host = host
        self.alive = True
        self.tasks = {}
        self.at_exit = []
        """What the operating system does for a process that has died."""

    def spawn(self, work, name):
        task = Task(self, work, name)
        if self.alive:
            self.tasks[task] = None
            self.host.world.wake(task)
        return task

    def kill(self):
        """Only the world calls it. The threads unwind, and can neither write nor send meanwhile."""
        self.alive = False
        for task in list(self.tasks):
            self.host.world.resume(task, False)
        while self.at_exit:
            self.at_exit.pop()()


class Task:
    """A thread."""

    def __init__(self, process, work, name):
        self.process, self.name, self._work = process, name, work
        self.greenlet = greenlet(self._run, process.host.world.main)
        self.turn = 0
        """It counts the times that it was resumed, so that a wait is ended only once."""
        self.deadline = math.inf
        self.joiners = []
        self.done = False

    def _run(self, _):
        world = self.process.host.world
        try:
            if self.process.alive:
                self._work()
        except Killed:
            pass
        except Exception as error:
            if self.process.alive:
                world.fail(error, f"the thread {self.name} of {self.process.host.name}")
        self.done = True
        del self.process.tasks[self]
        for joiner in self.joiners:
            world.wake(joiner)


class World:
    def __init__(self, seed):
        self.dice = random.Random(f"world {seed}")
        self.now = 0.0
        self.main = getcurrent()
        self.task = None
        self.trace = []
        self.struck = Counter()
        self.failure = None
        self._agenda = []
        self._order = count()

    @property
    def host(self):
        return self.task.process.host

    def tell(self, who, what):
        self.trace.append(f"{self.now:9.3f}  {who:<12}{what}")

    def strike(self, fault, who, detail=""):
        """Notes that a fault has had its effect."""
        self.struck[fault] += 1
        self.tell(who, f"FAULT {fault} {detail}".rstrip())

    def fail(self, error, where):
        if not isinstance(error, Violation):
            cause, error = error, Violation(f"{where} raised {error!r}")
            error.__cause__ = cause
        self.failure = self.failure or error

    def after(self, seconds, action, *arguments):
        """The action runs outside every process, and may not wait."""
        heapq.heappush(self._agenda, (self.now + seconds, next(self._order), action, arguments))

    def run_until(self, is_over):
        while not is_over():
            self.now, _, action, arguments = heapq.heappop(self._agenda)
            action(*arguments)
            if self.failure:
                raise self.failure

    def wait(self, seconds=None):
        """Suspends the calling thread. Returns True if it was woken, and False if the time ran out."""
        task = self.task
        self.require_life()
        if seconds is not None and seconds < math.inf:
            task.deadline = self.host.monotonic() + seconds
            self.after(max(seconds, 0) + self._lateness(), self._come_to, task, task.turn, False)
        woken = self.main.switch()
        self.require_life()
        return woken

    def wake(self, task):
        if task.process.alive:
            self.after(self._lateness(), self._come_to, task, task.turn, True)

    def require_life(self):
        if self.task and not self.task.process.alive:
            raise Killed

    def resume(self, task, woken):
        task.turn += 1
        self.task = task
        task.greenlet.switch(woken)
        self.task = None

    def _come_to(self, task, turn, woken):
        if task.turn != turn or task.done:
            return
        host = task.process.host
        if host.asleep:
            self.after(host.wakes_at - self.now + self._lateness(), self._come_to, task, turn, woken)
        elif not woken and (early := task.deadline - host.monotonic()) > 0:
            self.after(early + self._lateness(), self._come_to, task, turn, woken)
        else:
            self.resume(task, woken)

    def _lateness(self):
        return _LATENESS * self.dice.random()
