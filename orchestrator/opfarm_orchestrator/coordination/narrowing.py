"""The search for the fewest nodes of a model that still fail together. There is no I/O here.

It proposes parts of the model, the cheapest first, and hears which of them failed. A part has the reference's
own values for all that it reads, and gives only what leaves it, since any further output would stop a fusion.
"""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from typing import TypeAlias, TypeVar

from opfarm_orchestrator.coordination.rounds import rounds_of
from opfarm_suites.cases.case import Case
from opfarm_suites.cases.model import Node, Place
from opfarm_suites.cases.parts import Cutter, upstream

T = TypeVar("T")

Asking: TypeAlias = Generator[Sequence[Case], Sequence[bool], T]

_LEAST_WINDOW = 20
"""Windows overlap by half, and a layer normalisation, the longest of the common fusions, has nine nodes."""
_WINDOWS = 12
"""So many windows cover a large model, and as many again cover their seams."""
_ROUND_NODES = 256
"""A round is full once its parts have this many nodes."""
_FEW = 32
"""Parts of fewer nodes cost less than a round trip."""


class Narrowing:
    """`asked` has the parts to run next, at most `width` of them. It is empty when the search is over."""

    def __init__(self, case: Case, width: int) -> None:
        self.smallest: Case | None = None
        """The smallest part that has failed so far."""
        self._case, self._cutter, self._width = case, Cutter.of(case), width
        self._heard: set[object] = set()
        self._search = self._steps()
        self.asked: Sequence[Case] = next(self._search, ())

    def hear(self, failed: Sequence[bool]) -> None:
        try:
            self.asked = self._search.send(failed)
        except StopIteration:
            self.asked = ()

    @property
    def places(self) -> tuple[Place, ...]:
        """The nodes of the smallest part that compute."""
        return tuple(map(self._cutter.place_of, self._nodes)) if self.smallest else ()

    def _steps(self) -> Asking[None]:
        while len(self._nodes) > _FEW and (yield from self._first(self._windows())) is not None:
            pass
        nodes = self._nodes
        yield from self._fewest(lambda count: self._part(nodes[:count]))
        cones = [self._part(self._nodes, [name]) for name in self._best.outputs]
        if len(cones) > 1:
            yield from self._first(cones[::-1])
        nodes, outputs = self._nodes, self._best.outputs
        yield from self._fewest(lambda count: self._part(nodes[-count:], outputs))
        while (yield from self._first(map(self._without, self._nodes))) is not None:
            pass
        # A whole may fail only against its file's own outputs, and then none of its nodes is to blame.
        last = [self._part(self._nodes, shapes=False), None if self.smallest else self._part(self._nodes)]
        yield from self._first(last)

    @property
    def _best(self) -> Case:
        return self.smallest or self._case

    @property
    def _nodes(self) -> list[Node]:
        return [node for node in _nodes_of(self._best) if node.computes]

    def _windows(self) -> Iterator[Case | None]:
        """Together they cost twice the model, and a model of like layers shows its fault in the first few."""
        nodes = self._nodes
        size = max(_LEAST_WINDOW, len(nodes) // _WINDOWS)
        for start in range(0, len(nodes) - size // 2, size // 2):
            yield self._part(nodes[start : start + size])

    def _fewest(self, part_of: Callable[[int], Case | None]) -> Asking[None]:
        """Finds a count of nodes that fails while the one below does not."""
        passing, failing = 0, len(self._nodes)
        while (gap := failing - passing) > 1:
            strides = (
                [1 << power for power in range((gap - 1).bit_length())] if passing < _FEW else [gap // 2]
            )
            counts = [passing + stride for stride in strides]
            if (found := (yield from self._first(map(part_of, counts)))) is not None:
                failing = counts[found]
            passing = max([passing, *(count for count in counts if count < failing)])

    def _without(self, dropped: Node) -> Case | None:
        """What only fed that node goes with it, unless the node gave an output."""
        rest, outputs = [node for node in self._nodes if node is not dropped], set(self._best.outputs)
        if outputs.intersection(dropped.writes):
            outputs |= set(dropped.reads).difference(*(node.reads for node in rest))
        return self._part(rest, outputs)

    def _part(
        self, kept: Sequence[Node], outputs: Iterable[str] | None = None, *, shapes: bool = True
    ) -> Case | None:
        """`shapes` keeps the arithmetic on shapes that these nodes read, which a fusion may look for."""
        numbers = {node.number for node in kept}
        if outputs is None:
            outside = (node for node in self._nodes if node.number not in numbers)
            outputs = (*self._best.outputs, *(name for node in outside for name in node.reads))
        wanted = set(outputs)
        given = [name for node in kept for name in node.writes if name in wanted]
        among = [n for n in _nodes_of(self._best) if n.number in numbers or (shapes and not n.computes)]
        part = self._cutter.part(upstream(given, among), given) if given else None
        return part if part and part.outputs else None

    def _first(self, parts: Iterable[Case | None]) -> Asking[int | None]:
        """The first that fails becomes the smallest. Its index is returned."""
        new = (part if part and _key(part) not in self._heard else None for part in parts)
        for some in rounds_of(new, self._width, lambda part: len(_nodes_of(part)) / _ROUND_NODES):
            failed = yield list(some.values())
            for (index, part), fails in zip(some.items(), failed, strict=True):
                self._heard.add(_key(part))
                if fails:
                    self.smallest = part
                    return index
        return None


def _nodes_of(case: Case) -> Sequence[Node]:
    assert case.model
    return case.model.nodes


def _key(part: Case) -> object:
    return tuple(node.number for node in _nodes_of(part)), part.outputs
