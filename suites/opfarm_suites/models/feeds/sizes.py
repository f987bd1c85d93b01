"""The size of each free dimension: from `--dim`, from a given input, from other dimensions, or by default."""

from collections.abc import Mapping, Sequence

import numpy as np

from opfarm_suites.errors import BadInput, unknown
from opfarm_suites.models.carrying import Value
from opfarm_suites.models.feeds.axes import Axis, Kind
from opfarm_suites.models.feeds.roles import Role
from opfarm_suites.models.feeds.signature import Dim, Wanted
from opfarm_suites.models.feeds.sums import Sum
from opfarm_suites.models.feeds.uses import Uses
from opfarm_suites.tensor import Shape

_RECURRENT = (("LSTM", 0), ("GRU", 0), ("RNN", 0))


class Sizes:
    def __init__(
        self, inputs: Sequence[Wanted], roles: Mapping[str, Role], uses: Uses, given: Mapping[str, int]
    ) -> None:
        self._roles, self._uses = roles, uses
        self._dims = {wanted.name: _dims_of(wanted, uses) for wanted in inputs}
        self._axes: dict[str, Axis] = {}
        self._sums: dict[str, Sum] = {}
        for name, dims in self._dims.items():
            for position, dim in enumerate(dims):
                if isinstance(dim, str):
                    if spelt := Sum.spelt(dim):
                        self._sums[dim] = spelt
                    for each in (dim, *(spelt.factors if spelt else ())):
                        self._axes.setdefault(each, Axis(each, name, roles[name], position, len(dims), uses))
        for name in given:
            if name not in self._axes:
                raise BadInput(f"--dim: {unknown('dimension', name, self._axes)}")
        self._known = dict(given)
        self._origins = dict.fromkeys(given, "--dim")
        texts = (dims for name, dims in self._dims.items() if roles[name] is Role.TOKENS or "embeds" in name)
        self._tokens = next((dims[1] for dims in texts if len(dims) > 1), None)
        """The dimension that counts a decoder's new tokens."""
        pasts = (dim for name, dims in self._dims.items() if roles[name] is Role.PAST for dim in dims)
        self._past = next((dim for dim in pasts if self._kind(dim) is Kind.PAST), None)
        self._stepwise = uses.has("GroupQueryAttention") or Role.USE_CACHE in roles.values()
        """Whether the model takes either a prompt with no past, or one token after a past."""
        self._span_masks()

    def bind(self, wanted: Wanted, shape: Shape) -> None:
        """Takes sizes from the shape of a given input, and refuses one that does not fit."""
        if wanted.dims is None:
            self._dims[wanted.name] = shape
            return
        wrong = f"has the shape {list(shape)}, but the model wants {wanted}"
        if len(shape) != len(wanted.dims):
            raise BadInput(f"{wrong}.")
        for dim, size in zip(wanted.dims, shape, strict=True):
            if isinstance(dim, int):
                if dim != size:
                    raise BadInput(f"{wrong}.")
            elif self._known.setdefault(dim, size) != size:
                raise BadInput(f"{wrong}, and {self._origins[dim]} makes {dim} {self._known[dim]}.")
            else:
                self._origins.setdefault(dim, f"the input {wanted.name!r}")

    def size_of(self, dim: Dim) -> int | None:
        return dim if isinstance(dim, int) else self._known.get(dim)

    def is_batch(self, dim: Dim) -> bool:
        return self._kind(dim) is Kind.BATCH

    def choose(self, given: Mapping[str, Value]) -> dict[str, int]:
        """Settles every dimension that is still free, and returns those that got a default."""
        switches = [value for name, value in given.items() if self._roles[name] is Role.USE_CACHE]
        cached = all(np.all(np.asarray(value)) for value in switches)
        chosen = {}
        self._settle()
        # The new tokens go before the past, whose default depends on them.
        for dim in sorted(self._axes, key=lambda dim: (dim in self._sums, self._kind(dim) is Kind.PAST)):
            if dim not in self._known:
                if (size := self._shared(dim)) is None:
                    size = chosen[dim] = self._default(dim, cached)
                self._known[dim] = size
                self._settle()
        return chosen

    def shape_of(self, wanted: Wanted) -> Shape:
        return tuple(dim if isinstance(dim, int) else self._known[dim] for dim in self._dims[wanted.name])

    def length_of(self, name: str) -> int:
        """How long the sequences in an input of two or more dimensions are."""
        dims = self._dims[name]
        if any(use.operand in _RECURRENT and not use.moved for use in self._uses.of(name)):
            return self.size_of(dims[0]) or 0
        free = (dim for dim in dims if isinstance(dim, str) and not self.is_batch(dim))
        return self.size_of(next(free, dims[1])) or 0

    @property
    def past(self) -> int:
        """How many tokens a decoder has read before."""
        return self.size_of(self._past or 0) or 0

    def _kind(self, dim: Dim) -> Kind | None:
        return self._axes[dim].kind if isinstance(dim, str) else None

    def _span_masks(self) -> None:
        """A decoder's mask covers its past and its new tokens, whatever the exporter called that length."""
        past, tokens = self._past, self._tokens
        if not isinstance(past, str) or tokens is None or past == tokens:
            return
        self._sums.pop(past, None)
        both = Sum({past: 1}, tokens) if isinstance(tokens, int) else Sum({past: 1, tokens: 1})
        totals = (dims[-1] for name, dims in self._dims.items() if dims and self._roles[name] is Role.MASK)
        for total in totals:
            if total == tokens:
                self._sums[past] = Sum({})
            elif isinstance(total, str) and total != past and self._kind(total) is not Kind.ENCODED:
                self._stepwise |= self._sums.get(total) == Sum({past: 1}, 1)
                self._sums[total] = both

    def _settle(self) -> None:
        """Adds each size that follows from a sum, until no further one does."""
        for name, each in self._sums.items():
            if found := each.solved(name, self._known):
                dim, size = found
                if size < 0:
                    sizes = ", ".join(f"{name}={size}" for name, size in self._known.items())
                    raise BadInput(
                        f"the dimension {dim!r} would be {size}, since {sizes}. Change one of those."
                    )
                self._known[dim] = size
                self._settle()

    def _shared(self, dim: str) -> int | None:
        kind = self._kind(dim)
        peers = (each for each in self._known if kind and each not in self._sums and self._kind(each) is kind)
        return next(map(self._known.get, peers), None)

    def _default(self, dim: str, cached: bool) -> int:
        if self._kind(dim) is Kind.PAST:
            prompt = self._stepwise and self.size_of(self._tokens or 1) != 1
            return 0 if prompt or not cached else self._axes[dim].usual
        if dim == self._tokens and self._past is not None:
            if self._stepwise and cached and self.size_of(self._past) != 0:
                return 1
            for total, each in self._sums.items():
                if dim in each.factors and total in self._known:
                    return self._known[total]
        return self._axes[dim].usual


def _dims_of(wanted: Wanted, uses: Uses) -> tuple[Dim, ...]:
    """An input of any shape gets the rank that its convolution takes, or else that of a matrix."""
    if wanted.dims is not None:
        return wanted.dims
    first = uses.convolution(wanted.name)
    return tuple(f"{wanted.name}.{axis}" for axis in range(first.rank if first and not first.moved else 2))
