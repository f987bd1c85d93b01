"""A real coordinator whose clock and broker are the test's."""

from queue import SimpleQueue

from opfarm_orchestrator.coordination import coordinator as module
from opfarm_worker.protocol.messages import Message
from tests.support.homes import eventually


class Stage:
    """`now` is the coordinator's time, and `queues` holds the jobs that it has sent, by worker id."""

    def __init__(self, store, monkeypatch):
        self.store, self.now, self._ticks = store, 0.0, 0
        self.queues = {}
        monkeypatch.setattr(module, "_TICK", 0.01)

    def start_coordinator(self, *presences):
        self.coordinator = module.Coordinator(self.store, self, quarantine_patience=0, clock=self._monotonic)
        for presence in presences:
            self.queues[presence.id] = SimpleQueue()
            self.coordinator.enroll(presence)

    def settle(self):
        """Waits for the coordinator's loop to come round."""
        seen = self._ticks
        eventually(lambda: self._ticks >= seen + 5, "the loop")

    def send(self, messages):
        for worker, payload in messages:
            if job := Message.model_validate_json(payload).job:
                self.queues[worker].put(job)

    def close(self):
        pass

    def _monotonic(self):
        self._ticks += 1
        return self.now
