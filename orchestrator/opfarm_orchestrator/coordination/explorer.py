"""Drives an exploration's later rounds, in a thread beside the coordinator's loop.

The first round is the run itself. Each later one is an unlisted run, which is sifted into it and then pruned.
Only the ledger says how far the run has come, so rounds that a kill leaves behind are drawn again.
"""

import logging
import secrets
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Protocol

from opfarm_orchestrator import limits
from opfarm_orchestrator.coordination import trials
from opfarm_orchestrator.coordination.companion import Companion, Stopped
from opfarm_orchestrator.coordination.sifting import Round, Sieve
from opfarm_orchestrator.planning.drawing import FIRST_ROUND, draw
from opfarm_orchestrator.planning.kernel_cases import scopes_of
from opfarm_orchestrator.planning.plan import Plan
from opfarm_orchestrator.planning.shards import cut
from opfarm_results.records.ledger import Ledger
from opfarm_results.records.records import Run, Target
from opfarm_results.store import Store
from opfarm_suites.cases.case import Case
from opfarm_suites.errors import BadInput

log = logging.getLogger(__name__)

ROUND_SECONDS = 10.0
"""A round should take about this long, which is also what a kill loses of it."""
MAX_ROUND_CASES = 5_000
MAX_ROUND_RESULTS = 500_000
_AT_ONCE = 2
"""Workers go on with the next round while one is sifted and another is drawn."""
_POLL = 0.05
_MARK = "-round-"


def is_round(run_id: str) -> bool:
    return _MARK in run_id


class Runs(Protocol):
    """What the coordinator does for an explorer."""

    def start(self, plan: Plan) -> None: ...

    def cancel(self, run_id: str) -> bool: ...

    def is_measuring(self, run_id: str) -> bool: ...

    def reachable(self, target: Target) -> bool: ...


class Explorer(Companion):
    """It calls `done` whatever happens. If it ends early, the ledger is left unfinished."""

    def __init__(self, run: Run, ledger: Ledger, store: Store, runs: Runs, done: Callable[[], None]) -> None:
        super().__init__("explorer", store)
        assert run.exploration is not None
        self.current = run.id
        """The id of the round that is waited for."""
        self._run, self._asked, self._runs, self._done = run, run.exploration, runs, done
        self._ledger = self._at_start = ledger
        self._since = time.monotonic()
        self._prefix = run.id + _MARK
        self._going: deque[Round] = deque()
        self._next_unit, self._drawn = ledger.units, ledger.cases
        self._lapsed: set[str] = set()
        """The ids of the targets that left results missing in the latest round."""

    def run(self) -> None:
        try:
            self._prune([id for id in self._store.unlisted(self._run.id) if id.startswith(self._prefix)])
            try:
                self._explore()
            finally:
                self._prune([each.run.id for each in self._going])
        except Stopped:
            pass
        except Exception:
            if not self.stopping.is_set():
                log.exception("could not go on exploring", extra={"run": self._run.id})
        finally:
            self._done()

    def _explore(self) -> None:
        self._start_rounds(_AT_ONCE - 1)
        self._wait_for(self._run.id, lambda: False)
        self._lapsed = {target for target, _ in self._store.pending(self._run.id)}
        self._start_rounds(_AT_ONCE)
        while self._going and self._take_in_round():
            self._start_rounds(_AT_ONCE)
        if self._is_late() or self._ledger.cases == self._asked.count:
            finished = self._ledger.model_copy(update={"finished": True, "seconds": self._seconds()})
            self._patiently(self._store.extend, self._store.run(self._run.id), (), (), self._ledger, finished)

    def _start_rounds(self, most: int) -> None:
        while len(self._going) < most and self._drawn != self._asked.count and not self._is_late():
            # A target that has made one round wait is left out until it is back.
            targets = [t for t in self._run.targets if t.id not in self._lapsed or self._is_present(t)]
            if not (targets and self._has_room()):
                return
            drawn = draw(self._asked, self._next_unit, self._round_size(), self._drawn)
            self._next_unit, self._drawn = drawn.end, self._drawn + len(drawn.cases)
            self._check()
            run = self._round_on(targets, drawn.cases)
            self._patiently(self._runs.start, Plan(run, cut(drawn.cases), ()))
            self._going.append(Round(run, drawn.cases))

    def _round_on(self, targets: list[Target], cases: tuple[Case, ...]) -> Run:
        scopes = scopes_of(cases, targets, self._store.blob)
        idle = {id for scope in scopes if not scope.cases for id in scope.targets}
        doubtful = any(target.id in self._lapsed for target in targets)
        return trials.child_of(
            self._run,
            id=self._prefix + secrets.token_hex(5),
            targets=tuple(target for target in targets if target.id not in idle),
            scopes=tuple(scope for scope in scopes if scope.cases),
            patience=min(self._run.patience, trials.PATIENCE) if doubtful else self._run.patience,
        )

    def _take_in_round(self) -> bool:
        """Returns False if time ran out within it. It then counts only as far as all targets had come."""
        oldest = self._going[0]
        self._wait_for(oldest.run.id, self._is_late)
        cut_short = self._runs.is_measuring(oldest.run.id)
        self._runs.cancel(oldest.run.id)
        self._check()
        sieve = Sieve(self._store, self._run, oldest)
        self._lapsed = sieve.lapsed()
        before, ours = self._ledger, {target.id: target for target in oldest.run.targets}
        if cut_short:
            working = {id for id, target in ours.items() if self._is_present(target)}
        else:
            working = ours.keys() - self._lapsed
        if ours and not working:
            # Nothing went on, so the wait is not counted, and nor is any result as missing.
            self._patiently(sieve.keep, before, sieve.answered(ours), before.seconds)
            raise Stopped
        self._ledger = self._patiently(sieve.keep, before, sieve.answered(working), self._seconds())
        self._prune([self._going.popleft().run.id])
        return self._ledger.cases - before.cases == len(oldest.cases)

    def _wait_for(self, run_id: str, is_over: Callable[[], bool]) -> None:
        self.current = run_id
        while self._runs.is_measuring(run_id) and not is_over():
            self._check(_POLL)
        self._check()

    def _prune(self, rounds: list[str]) -> None:
        for id in rounds:
            self._runs.cancel(id)
            with suppress(BadInput):  # The explorer of a run that was cancelled and resumed may come first.
                self._store.prune([id])

    def _round_size(self) -> int:
        pace = (self._ledger.cases - self._at_start.cases) / max(time.monotonic() - self._since, 1)
        most = min(MAX_ROUND_CASES, MAX_ROUND_RESULTS // len(self._run.targets))
        return min(max(FIRST_ROUND, round(pace * ROUND_SECONDS)), most)

    def _has_room(self) -> bool:
        """Whether the run would stay within the limits of one, were it to keep all of the next rounds."""
        cases = self._store.summary(self._run.id).cases + _AT_ONCE * self._round_size()
        if cases <= limits.MAX_CASES and cases * len(self._run.targets) <= limits.MAX_RESULTS:
            return True
        log.warning("an exploration has kept as many failures as a run holds", extra={"run": self._run.id})
        return False

    def _is_present(self, target: Target) -> bool:
        return any(map(self._runs.reachable, self._run.members(target)))

    def _seconds(self) -> float:
        return self._at_start.seconds + time.monotonic() - self._since

    def _is_late(self) -> bool:
        return self._asked.seconds is not None and self._seconds() >= self._asked.seconds
