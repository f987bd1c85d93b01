"""Finding a name as people spell it: in any letter case, with or without underscores, or as a library has it.

What is found is always opfarm's own name, so ids and digests do not depend on the spelling.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Generic, TypeVar

from opfarm_suites.errors import BadInput, unknown

N = TypeVar("N", bound=str)

_QUALIFIED = re.compile(
    r"(?:(?P<torch>(?:(?:torch|nn|functional|f|tensor|special|ops|aten)(?:\.|::))+)"
    r"|(?P<onnx>(?:(?:ai|onnx|tensorproto|com\.microsoft)(?:\.|::))+)"
    r"|(?P<numpy>(?:np|numpy|jnp|jax\.numpy|ml_dtypes)\.))"
    # ATen's overloads follow the name, as in aten.add.Tensor.
    r"(?P<name>\w+)(?:\.(?:default|tensor))?"
)


def _parsed(spelling: str) -> tuple[str | None, str]:
    """The library that a spelling names, if any, and the rest with its case and separators removed."""
    library, name = None, spelling.strip().casefold()
    if match := _QUALIFIED.fullmatch(name):
        library, name = next(each for each in ("torch", "onnx", "numpy") if match[each]), match["name"]
    return library, re.sub("[-_ ]", "", name)


def is_same_name(spelling: str, name: str) -> bool:
    """Whether only letter case and separators differ."""
    return _parsed(spelling) == _parsed(name)


class Names(Generic[N]):
    """The names of one kind of thing. `spellings` gives each one's others, such as `fp16` or `torch.clip`.

    Our own name wins, so `gather` and `Gather` are our gather. With a library before it, a name means what
    it does there, so `torch.gather` is gatherElements.
    """

    def __init__(
        self, kind: str, known: Iterable[N], spellings: Callable[[N], Iterable[str]] = lambda name: ()
    ) -> None:
        self.kind = kind
        self._exact = {str(name): name for name in known}
        self._own: dict[str, list[N]] = {}
        self._others: dict[str, list[tuple[str | None, N]]] = {}
        for name in self._exact.values():
            self._own.setdefault(_parsed(name)[1], []).append(name)
            for library, folded in map(_parsed, spellings(name)):
                self._others.setdefault(folded, []).append((library, name))

    def __iter__(self) -> Iterator[N]:
        return iter(self._exact.values())

    def meanings(self, spelling: str) -> list[N]:
        if spelling in self._exact:
            return [self._exact[spelling]]
        library, folded = _parsed(spelling)
        others = self._others.get(folded, [])
        in_library = [name for source, name in others if library and source == library]
        return list(dict.fromkeys(in_library or self._own.get(folded) or [name for _, name in others]))

    def get(self, spelling: str) -> N | None:
        """Gives None for an unknown spelling, and refuses one with several meanings."""
        found = self.meanings(spelling)
        if len(found) > 1:
            raise BadInput(f"the {self.kind} {spelling!r} may mean {' or '.join(found)}. Name one of those.")
        return found[0] if found else None

    def find(self, spelling: str) -> N:
        if (found := self.get(spelling)) is None:
            raise unknown(self.kind, spelling, self._exact)
        return found
