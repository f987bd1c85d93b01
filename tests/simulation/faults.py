"""Carries out a scenario's faults, and undoes each when its time is up."""

from collections import Counter
from functools import partial

from tests.simulation.scenario import COORDINATOR, OF_DISKS, OF_LINKS

_RESTART_SECONDS = 3.0
_JUMPS = (0.5, 60, 86400)
"""A clock jumps by a fault's seconds, times one of these."""


class Faults:
    def __init__(self, simulation):
        self._simulation, self._world, self._network = simulation, simulation.world, simulation.network
        self._nodes = simulation.nodes
        self._spells = Counter()
        self._gone = set()
        self.begun = []
        """The faults that began before the runs had ended."""
        self.calm_from = 0.0
        """When the last of them was over."""

    def begin(self, fault):
        node = self._nodes[fault.host]
        if self._simulation.ended is not None or node.host.asleep or fault.host in self._gone:
            return
        if fault.kind in ("kill", "reboot", "stop") and not node.is_up:
            return
        self.begun.append(fault)
        self.calm_from = max(self.calm_from, self._world.now + fault.seconds)
        role = COORDINATOR if fault.host == COORDINATOR else "worker"
        match fault.kind:
            case "kill" | "reboot":
                self._kill(f"{role} killed" if fault.kind == "kill" else f"{role} rebooted", node)
                if fault.kind == "reboot":
                    node.host.boot()
                    if role == COORDINATOR:
                        self._network.empty_queues()
                self._world.after(fault.seconds, self._restart, node, node.process)
            case "gone for good":
                self._gone.add(fault.host)
                self._kill("pool member gone for good", node)
            case "stop" if node.ask_to_stop:
                self._world.strike(f"{role} stopped", fault.host)
                node.ask_to_stop()
                self._world.after(fault.seconds, self._restart, node, node.process)
            case "nap" | "pause":
                self._world.strike(f"{role}'s {fault.kind}", fault.host, f"for {fault.seconds} s")
                node.host.nap(fault.seconds, clock_runs=fault.kind == "pause")
            case "clock forward" | "clock back":
                jump = fault.seconds * self._world.dice.choice(_JUMPS)
                self._world.strike(fault.kind, fault.host, f"by {jump:.0f} s")
                node.host.wall_offset += jump if fault.kind == "clock forward" else -jump
            case "slot killed":
                self._kill_slot(node)
            case kind if kind in OF_DISKS:
                spells = node.host.spells
                self._spell(fault, lambda is_on: spells.add(kind) if is_on else spells.discard(kind))
            case "broker down":
                self._network.empty_queues()
                self._spell(fault, partial(setattr, self._network, "broker_is_down"))
            case kind if kind in OF_LINKS:
                self._spell(fault, partial(self._network.links[fault.host].faults.__setitem__, kind))

    def die(self, fault):
        """The calling process dies on the spot, and its service manager starts it again."""
        world = self._world
        node, process = self._nodes[world.host.name], world.task.process

        def kill():
            if process.alive:
                self._kill(fault, node)
                world.after(_RESTART_SECONDS, self._restart, node, process)

        world.after(0, kill)
        world.wait()

    def _kill(self, fault, node):
        self._world.strike(fault, node.host.name)
        self._simulation.facts.deaths[node.host.name].append(self._world.now)
        node.process.kill()

    def _restart(self, node, former):
        if former.alive:  # It is still stopping.
            self.calm_from = max(self.calm_from, self._world.now + 1)
            self._world.after(1, self._restart, node, former)
        elif node.process is former and node.host.name not in self._gone:
            node.start()

    def _kill_slot(self, node):
        for process, measurer in self._simulation.measurers:
            if process is node.process and process.alive and measurer.busy:
                self._world.strike("slot killed", node.host.name)
                measurer.kill()
                return

    def _spell(self, fault, switch):
        """Spells of one fault may overlap."""

        def change(step):
            self._spells[fault.host, fault.kind] += step
            switch(self._spells[fault.host, fault.kind] > 0)
            self._world.tell(fault.host, f"{fault.kind} {'begins' if step > 0 else 'ends'}")

        change(1)
        self._world.after(fault.seconds, change, -1)
