import pytest

from opfarm_orchestrator.serving.listening import ROUND_SECONDS, ListeningClock


class Loop:
    """An event loop whose rounds take as long as the test says."""

    def __init__(self):
        self.wall = 0.0
        self.clock = ListeningClock(lambda: self.wall)

    def go_round(self, seconds):
        self.wall += seconds
        self.clock.mark()


def test_it_keeps_time_while_the_loop_keeps_up():
    loop = Loop()
    for seconds in [0.1, 0.101, ROUND_SECONDS] * 1000:
        loop.go_round(seconds)
    loop.wall += 0.05

    assert loop.clock.now() == pytest.approx(loop.wall)
    assert loop.clock.left_out == pytest.approx(0, abs=1e-6)


def test_a_stop_counts_as_one_round_also_for_a_thread_that_wakes_before_the_loop():
    loop = Loop()

    loop.wall += 3600
    assert loop.clock.now() == ROUND_SECONDS
    loop.go_round(0)
    assert loop.clock.now() == ROUND_SECONDS
    loop.go_round(0.125)

    assert loop.clock.now() == ROUND_SECONDS + 0.125
    assert loop.clock.left_out == 3600 - ROUND_SECONDS
