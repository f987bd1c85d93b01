"""What a launch asks of the workers before it is planned: fresh heartbeats, and environments."""

from collections.abc import Collection

from opfarm_orchestrator.coordination.dispatch import Dispatcher
from opfarm_orchestrator.coordination.state import State
from opfarm_orchestrator.planning.targets import Machine
from opfarm_orchestrator.protocol import WorkerState
from opfarm_worker.protocol.environments import Environment
from opfarm_worker.protocol.inventory import Install
from opfarm_worker.protocol.messages import HEARTBEAT_SECONDS

_ROLL_CALL_SECONDS = HEARTBEAT_SECONDS + 1
_SURVEY_SECONDS = 30.0


class RollCall:
    def __init__(self, state: State, dispatcher: Dispatcher) -> None:
        self._state = state
        self._dispatcher = dispatcher

    def take(self) -> list[tuple[Machine, WorkerState]]:
        """Asks for fresh heartbeats first, so that a plan sees a build that was installed a moment ago.

        A drained worker is called drained even while it is offline, since no run expects it.
        """
        with self._state.lock:
            asked = self._state.now()
            due = [p for p in self._state.fleet.values() if p.online(asked) or p.expected(asked)]
            self._dispatcher.poke(presence.id for presence in due)

            def answered() -> bool:
                while due and due[-1].heard >= asked and (due[-1].advertised or not due[-1].online(asked)):
                    due.pop()
                return not due

            self._state.lock.wait_for(answered, _ROLL_CALL_SECONDS)
            surveying = [
                p for p in self._state.fleet.values() if p.online(asked) and p.beat and p.beat.surveying
            ]
            self._state.lock.wait_for(
                lambda: not any(p.beat and p.beat.surveying for p in surveying), _SURVEY_SECONDS
            )
            now = self._state.now()
            fleet = sorted(self._state.fleet.values(), key=lambda presence: presence.name)
            return [(p.machine, WorkerState.DRAINED if p.drained else p.state(0, now)) for p in fleet]

    def provide(
        self, environments: Collection[Environment], worker_ids: Collection[str] | None = None
    ) -> list[tuple[Machine, Install]]:
        """Asks these workers, or all, for environments, and tells how far each that is online has come.

        Call it about once a second until none is `INSTALLING`, since a wish lapses. The wheels must be on
        the shelf by then. Afterwards, plan with `Inventory.install` and `Inventory.within` of a roll call.
        """
        with self._state.lock:
            asked = [p for p in self._state.fleet.values() if worker_ids is None or p.id in worker_ids]
            asked = [presence for presence in asked if not presence.drained]
            if sum(
                self._state.wishes.add(presence.id, environments, self._state.now()) for presence in asked
            ):
                self.take()
            now = self._state.now()
            online = sorted((p for p in asked if p.online(now)), key=lambda presence: presence.name)
            return [(p.machine, p.inventory.install(each)) for p in online for each in environments]
