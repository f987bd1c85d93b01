"""Which failures of one target are run again, how, and what follows from it. There is no I/O here.

The first round is one new process, which repeats each failure after a reset and in reverse order. The same
wrong output every time is steady. Only the others go on to a second round: more repeats, a process of
their own, and a replay of what had run before them.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

from opfarm_orchestrator.coordination.failures import Seen
from opfarm_results.records.case_info import CaseInfo
from opfarm_results.records.confirmation import Nature, nature_of
from opfarm_results.records.records import Status

MAX_FAILURES = 64
MAX_FAILURES_IN_BROWSER = 24
"""There a reset loads the library again."""
MAX_NODES = 16
"""Of a model's nodes, hundreds may fail for one reason."""
MAX_OWN_PROCESSES = 2
MAX_REPLAYS = 4
MIN_SECONDS = 30.0
"""The first round may take this long, or as long as the target took for the whole run."""
_MOST = {Status.CRASH: 3, Status.TIMEOUT: 1}
_LIGHT_ELEMENTS = 2**18
_LIGHT_SECONDS = 2.0
_LIGHT_MODEL_SECONDS = 0.1
"""A whole model costs far more to send and to judge than its backend's time shows."""

Stretch: TypeAlias = tuple[int, ...]
"""Positions in the run, to be run in this order after a reset."""
Round: TypeAlias = tuple[tuple[Stretch, ...], ...]
"""Jobs, each for a new process."""
Answers: TypeAlias = Mapping[int, Seen]
"""A round's results, by a case's place in it. What was not measured is absent."""


@dataclass(eq=False)
class Suspect:
    case: CaseInfo
    original: Seen
    urgent: bool = False
    """It is run again whatever the bounds, since narrowing it depends on its nature."""
    stretches: list[list[Seen]] = field(default_factory=list)
    replays: list[Seen] = field(default_factory=list)
    elsewhere: Seen | None = None
    """What another member of its pool answered. That is no try: it says nothing about this machine."""

    @property
    def position(self) -> int:
        return self.original.position

    @property
    def is_node(self) -> bool:
        return self.case.place is not None and self.case.place.node is not None

    @property
    def repeats(self) -> tuple[int, int]:
        """How often the case is run in the first round, and in the second."""
        if self.original.status is Status.TIMEOUT:
            return 1, 0
        whole = self.case.place is not None and not self.is_node
        seconds = _LIGHT_MODEL_SECONDS if whole else _LIGHT_SECONDS
        light = self.case.size <= _LIGHT_ELEMENTS and self.original.seconds <= seconds
        if self.original.status is Status.CRASH:
            return (2, 8) if light or not whole else (2, 0)
        return (8, 32) if light else (2, 0)

    @property
    def tries(self) -> list[Seen]:
        return [self.original, *(seen for stretch in self.stretches for seen in stretch), *self.replays]

    @property
    def unvarying(self) -> bool:
        return all(map(self.original.same, self.tries))

    @property
    def always_fails(self) -> bool:
        return all(seen.failed for seen in self.tries)

    @property
    def nature(self) -> Nature | None:
        """The nature is None where the tries that would tell were past a bound, or were not measured."""
        stretches = [[seen.failed for seen in stretch] for stretch in self.stretches]
        if not stretches or not (self.replays or any(map(any, stretches))):
            return None
        return nature_of(stretches, [seen.failed for seen in self.replays])


def choose(failures: Sequence[Suspect], *, most: int, run_seconds: float) -> list[Suspect]:
    """Picks suspects within the bounds. Every row of the matrix gets one before any gets a second."""
    rows: Counter[tuple[str, str]] = Counter()
    ranked = []
    # A member of a sequence is there to catch what depends on order.
    for suspect in sorted(failures, key=lambda s: (s.case.sequence is None, not s.case.ordinary)):
        rows[row := (suspect.case.row, suspect.case.dtype)] += 1
        ranked.append((rows[row], suspect))
    chosen: list[Suspect] = []
    statuses: Counter[Status] = Counter()
    seconds, nodes = max(MIN_SECONDS, run_seconds), 0
    for _, suspect in sorted(ranked, key=lambda pair: pair[0]):
        status, cost = suspect.original.status, suspect.original.seconds * suspect.repeats[0]
        room = len(chosen) < most and statuses[status] < _MOST.get(status, most) and seconds > 0
        if suspect.urgent or (room and nodes + suspect.is_node <= MAX_NODES):
            chosen.append(suspect)
            statuses[status] += 1
            seconds -= cost
            nodes += suspect.is_node
    return sorted(chosen, key=lambda suspect: -suspect.position)


class Inquiry:
    """`history` gives what had run before a failure, ending with the failure itself."""

    def __init__(self, suspects: Sequence[Suspect], history: Callable[[Seen], Sequence[int]]) -> None:
        self.suspects = {suspect.position: suspect for suspect in suspects}
        self._history = history
        self._replayed: set[Stretch] = set()

    def first_round(self) -> Round:
        return _jobs([[(s.position,) * s.repeats[0] for s in self.suspects.values()]])

    def second_round(self) -> Round:
        doubtful = [s for s in self.suspects.values() if s.stretches and not s.unvarying]
        # These may have been failed by what a reset leaves of the others.
        own = [s for s in doubtful if s.always_fails][:MAX_OWN_PROCESSES]
        fickle = [s for s in doubtful if not s.always_fails]
        replays = list(self._replays([*fickle, *own]))[:MAX_REPLAYS]
        self._replayed = {job[0] for job in replays}
        more = [(s.position,) * s.repeats[1] for s in fickle]
        return _jobs([more, *([(s.position,) * s.repeats[0]] for s in own), *replays])

    def learn(self, asked: Round, answers: Answers) -> None:
        start = 0
        for stretch in (stretch for job in asked for stretch in job):
            seen = {
                place: answers[start + place] for place in range(len(stretch)) if start + place in answers
            }
            start += len(stretch)
            if stretch in self._replayed:
                for place, answer in seen.items():
                    if (suspect := self.suspects.get(stretch[place])) and not suspect.unvarying:
                        suspect.replays.append(answer)
            elif len(seen) == len(stretch):
                self.suspects[stretch[0]].stretches.append(list(seen.values()))

    def _replays(self, suspects: Sequence[Suspect]) -> Iterator[list[Stretch]]:
        """One replay serves all the suspects in it."""
        covered: set[int] = set()
        for suspect in sorted(suspects, key=lambda s: -s.position):
            if suspect.position not in covered:
                chain = tuple(self._history(suspect.original))
                covered.update(chain)
                yield [chain] * (1 if suspect.original.status is Status.TIMEOUT else 2)


class SecondOpinion:
    """Puts the failures of one member of a pool to another, once each."""

    def __init__(self, suspects: Iterable[Suspect]) -> None:
        self._suspects = list(suspects)

    def round(self) -> Round:
        return _jobs([[(suspect.position,) for suspect in self._suspects]])

    def learn(self, asked: Round, answers: Answers) -> None:
        for place, suspect in enumerate(self._suspects):
            suspect.elsewhere = answers.get(place)


def _jobs(jobs: Sequence[Sequence[Stretch]]) -> Round:
    return tuple(filter(None, (tuple(filter(None, job)) for job in jobs)))
