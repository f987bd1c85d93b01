"""What `threading`, `queue` and `asyncio` offer, for the threads of a world."""

import asyncio
import math
from collections import deque
from concurrent.futures import Future
from functools import partial
from types import SimpleNamespace

_PREEMPTION = 0.1
"""The chance that a thread is held up just before it takes a condition's lock, where races lie."""
_PREEMPTED_SECONDS = 0.03


class Waiters:
    def __init__(self, world):
        self._world = world
        self._tasks = []

    def wait(self, seconds=None):
        self._tasks.append(task := self._world.task)
        try:
            return self._world.wait(seconds)
        finally:
            self._tasks.remove(task)

    def wake(self):
        for task in self._tasks:
            self._world.wake(task)


def wait_for(world, wait, predicate, seconds=None):
    if (result := predicate()) or seconds == 0:
        return result
    deadline = math.inf if seconds is None else world.host.monotonic() + seconds
    while not (result := predicate()) and (left := deadline - world.host.monotonic()) > 0:
        wait(left)
    return result


class Lock:
    def __init__(self, world, *, reentrant=False):
        self._world, self._reentrant = world, reentrant
        self._waiters = Waiters(world)
        self._owner, self._depth = None, 0

    def acquire(self, blocking=True, timeout=-1):
        task = self._world.task
        if self._depth and not (self._reentrant and self._owner is task):
            seconds = (None if timeout < 0 else timeout) if blocking else 0
            if not wait_for(self._world, self._waiters.wait, lambda: not self._depth, seconds):
                return False
        self._owner = task
        self._depth += 1
        return True

    def release(self):
        self._depth = max(self._depth - 1, 0)  # A thread that is killed in a wait has already let go.
        if not self._depth:
            self._owner = None
            self._waiters.wake()

    def locked(self):
        return bool(self._depth)

    def __enter__(self):
        return self.acquire()

    def __exit__(self, *_):
        self.release()


class Condition(Lock):
    def __init__(self, world):
        super().__init__(world, reentrant=True)
        self._notified = Waiters(world)

    def __enter__(self):
        world = self._world
        if world.task.process.alive and self._owner is not world.task and world.dice.random() < _PREEMPTION:
            world.wait(_PREEMPTED_SECONDS * world.dice.random())
        return self.acquire()

    def wait(self, timeout=None):
        assert self._owner is self._world.task, "cannot wait on a lock that is not held"
        depth, self._depth = self._depth, 1
        self.release()
        notified = self._notified.wait(timeout)
        self.acquire()
        self._depth = depth
        return notified

    def wait_for(self, predicate, timeout=None):
        return wait_for(self._world, self.wait, predicate, timeout)

    def notify_all(self):
        self._notified.wake()


class Event:
    def __init__(self, world):
        self._waiters = Waiters(world)
        self._set = False

    def is_set(self):
        return self._set

    def set(self):
        self._set = True
        self._waiters.wake()

    def clear(self):
        self._set = False

    def wait(self, timeout=None):
        return self._set or (timeout != 0 and self._waiters.wait(timeout)) or self._set


class SimpleQueue:
    def __init__(self, world):
        self._items = deque()
        self._waiters = Waiters(world)

    def put(self, item):
        self._items.append(item)
        self._waiters.wake()

    def get(self):
        while not self._items:
            self._waiters.wait()
        return self._items.popleft()


class Thread:
    def __init__(self, world, *, target, args=(), name="thread", daemon=True):
        self._world, self._work, self._name = world, partial(target, *args), name

    def start(self):
        self._task = self._world.task.process.spawn(self._work, self._name)

    def join(self, timeout=None):
        if not self._task.done:
            self._task.joiners.append(joiner := self._world.task)
            self._world.wait(timeout)
            self._task.joiners.remove(joiner)


class EventLoop(asyncio.BaseEventLoop):
    """asyncio's own loop, which waits for the world's time in place of sockets."""

    def __init__(self, world):
        super().__init__()
        self._world, self._process = world, world.task.process
        self._news = Event(world)
        self._selector = SimpleNamespace(select=self._select)
        self.set_exception_handler(self._stumbled)

    def time(self):
        return self._process.host.monotonic()

    def run_in_executor(self, executor, function, *arguments):
        future = Future()

        def work():
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(function(*arguments))
                except Exception as error:
                    future.set_exception(error)

        self._process.spawn(work, "executor")
        return asyncio.wrap_future(future, loop=self)

    def close(self):
        """Unwinds what was going on now, and not whenever the garbage collector comes by."""
        for task in asyncio.all_tasks(self):
            task.get_coro().close()
        super().close()

    def _select(self, timeout):
        self._news.wait(timeout)
        self._news.clear()

    def _write_to_self(self):
        self._news.set()

    def _process_events(self, events):
        pass

    def _stumbled(self, _, context):
        if not self.is_closed() and self._process.alive:
            self._world.fail(context.get("exception") or RuntimeError(context["message"]), "the event loop")
