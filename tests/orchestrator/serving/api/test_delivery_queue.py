import asyncio
from collections import Counter
from contextlib import suppress

import pytest
from fastapi import HTTPException

from opfarm_orchestrator.serving.api.delivery_queue import (
    CONGESTED,
    FULL,
    FULL_SECONDS,
    IN_HAND,
    DeliveryQueue,
)
from opfarm_worker.link.https import LONGEST_WAIT_SECONDS


class Disk:
    """It stores `IN_HAND` batches at each step of the test's clock."""

    def __init__(self):
        self.now, self.stored, self._writes = 0.0, [], []
        self.queue = DeliveryQueue(lambda: self.now)
        self._tasks = []

    async def offer(self, count):
        async def try_once(number):
            with suppress(HTTPException):
                await self._deliver(number)

        self._tasks += [asyncio.create_task(try_once(len(self._tasks) + n)) for n in range(count)]
        await asyncio.sleep(0)

    async def step(self, seconds):
        self.now += seconds
        while self._writes:
            self._writes.pop(0).set()
        for _ in range(2 * IN_HAND):
            await asyncio.sleep(0)

    async def refusal(self):
        with pytest.raises(HTTPException) as refused:
            await self._deliver(None)
        assert refused.value.status_code == 503
        return int(refused.value.headers["Retry-After"])

    async def _deliver(self, number):
        async with self.queue.turn():
            self._writes.append(written := asyncio.Event())
            await written.wait()
            self.stored.append(number)


def test_jobs_wait_long_before_a_delivery_is_deferred_and_go_again_as_it_drains():
    async def play(disk):
        await disk.offer(CONGESTED - 1)
        assert not disk.queue.is_congested()
        await disk.offer(1)
        assert disk.queue.is_congested()
        await disk.offer(FULL - CONGESTED)
        assert (disk.queue.length, disk.queue.deferred) == (FULL, 0)
        await disk.refusal()
        assert (disk.queue.length, disk.queue.deferred) == (FULL, 1)

        for _ in range(FULL):
            await disk.step(0.03)

        assert disk.stored == list(range(FULL))
        assert not disk.queue.is_congested()

    asyncio.run(play(Disk()))


@pytest.mark.parametrize(("rate", "room"), [(10, CONGESTED), (60, 60 * FULL_SECONDS), (400, FULL)])
def test_it_holds_about_a_second_of_work_and_the_rest_comes_back_as_fast_as_it_is_stored(rate, room):
    async def play(disk):
        await disk.offer(2 * IN_HAND)
        for _ in range(100):
            await disk.step(IN_HAND / rate)
            await disk.offer(IN_HAND)
        await disk.offer(FULL)
        assert disk.queue.length == pytest.approx(room, abs=1)
        disk.now += LONGEST_WAIT_SECONDS
        return Counter([await disk.refusal() for _ in range(32 * rate)])

    returns = asyncio.run(play(Disk()))

    assert sorted(returns) == list(range(1, LONGEST_WAIT_SECONDS + 1))
    assert [returns[second] for second in range(1, 11)] == pytest.approx([rate] * 10, rel=0.1)


def test_a_batch_that_is_refused_leaves_the_queue():
    async def play(queue):
        async with queue.turn():
            raise OSError

    queue = DeliveryQueue(lambda: 0)
    for _ in range(FULL + 1):
        with pytest.raises(OSError):  # noqa: PT011
            asyncio.run(play(queue))
    assert queue.length == 0
