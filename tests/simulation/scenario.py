"""What a seed stands for: a farm, its runs, and a schedule of faults."""

import random
from dataclasses import dataclass

COORDINATOR = "coordinator"
OF_LINKS = (
    "partition",
    "partition from the API",
    "partition from the broker",
    "delay",
    "lost request",
    "lost answer",
    "lost job",
    "duplicated request",
    "duplicated job",
)
OF_DISKS = ("full disk", "nearly full disk", "slow disk", "kill at a write")
OF_MACHINES = ("kill", "reboot", "stop", "nap", "pause", "clock forward", "clock back", *OF_DISKS)
_RARELY_FELT = ("nearly full disk", "duplicated job", "duplicated request", "lost job")
"""Little is written or sent in a short spell, so these last longer."""
KINDS = (
    *((kind, "worker") for kind in (*OF_LINKS, *OF_MACHINES, "slot killed")),
    *((kind, COORDINATOR) for kind in (*OF_MACHINES, "broker down")),
)


@dataclass(frozen=True)
class Fault:
    at: float
    kind: str
    host: str
    seconds: float
    """How long it lasts, which for a kill is the time until the restart."""


@dataclass(frozen=True)
class Member:
    name: str
    slots: int = 1
    devices: int = 1
    driver: str = "1"
    """Workers with one driver can form a pool."""


@dataclass(frozen=True)
class Launch:
    name: str
    at: float = 1.0
    shards: tuple[int, ...] = (2, 2, 2, 2)
    """The number of cases in each."""
    case_seconds: float = 2.0
    pool: bool = False
    priority: int = 0
    failing: int | None = None
    """The position of a case that every target gets wrong, and that is therefore confirmed."""
    deadly: int | None = None
    """The position of a case that kills each worker that runs it."""


@dataclass(frozen=True)
class Scenario:
    seed: int
    workers: tuple[Member, ...]
    launches: tuple[Launch, ...]
    faults: tuple[Fault, ...] = ()

    def __str__(self):
        return "\n".join(map(str, (f"Seed {self.seed}", *self.workers, *self.launches, *self.faults)))


def draw(seed):
    """Each schedule has only some kinds of fault, so that one kind often strikes again and again."""
    dice = random.Random(f"scenario {seed}")
    workers = tuple(
        Member(f"w{number}", dice.randint(1, 3), dice.choice((1, 1, 2)), dice.choice("1112"))
        for number in range(1, dice.choice((1, 2, 2, 3, 3, 4)) + 1)
    )
    launches = tuple(_launch(dice, number) for number in range(1, dice.choice((1, 1, 2)) + 1))
    span = max(each.at + sum(each.shards) * each.case_seconds for each in launches)
    faults = [
        fault
        for kind, role in dice.sample(KINDS, dice.choice((0, 1, 1, 2, 2, 3, 3, 4, 4, 5, 6, 8, 10, 12)))
        for fault in _spells(
            dice, kind, [COORDINATOR] if role == COORDINATOR else [w.name for w in workers], span
        )
    ]
    twins = len(workers) > 2 and len({(each.driver, each.devices) for each in workers}) == 1
    if twins and all(each.pool and each.deadly is None for each in launches):
        faults.append(Fault(round(dice.uniform(0, span / 2), 1), "gone for good", workers[-1].name, 0))
    return Scenario(seed, workers, launches, tuple(sorted(faults, key=lambda fault: fault.at)))


def _launch(dice, number):
    shards = tuple(dice.randint(1, 3) for _ in range(dice.randint(2, 10)))
    return Launch(
        name=f"run{number}",
        at=round(dice.uniform(0, 5 if number == 1 else 30), 1),
        shards=shards,
        case_seconds=dice.choice((0.5, 2, 2, 4, 4, 10)),
        pool=dice.random() < 0.6,
        priority=dice.randint(0, 1),
        failing=dice.randrange(sum(shards)) if dice.random() < 0.25 else None,
        deadly=dice.randrange(sum(shards)) if dice.random() < 0.04 else None,
    )


def _spells(dice, kind, hosts, span):
    """Their lengths lie on both sides of the product's deadlines, which are 5, 12 and 20 seconds."""
    at = dice.uniform(0, min(span, 60) / 2)
    for _ in range(dice.choice((1, 1, 2, 3, 5))):
        seconds = round(dice.choice((dice.uniform(0, 5), dice.uniform(5, 25), dice.uniform(20, 45))), 1)
        seconds += 30 if kind in _RARELY_FELT else 0
        for host in dice.sample(hosts, dice.choice((1, 1, len(hosts)))):
            yield Fault(round(at, 1), kind, host, seconds)
        at += seconds + dice.uniform(0.1, 12)
