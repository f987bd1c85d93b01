"""The size of each free dimension: from `--dim`, from a given input, from other dimensions, or by default."""

import re
from collections.abc import Mapping, Sequence
from enum import Enum, auto

import numpy as np

from opfarm_suites.errors import BadInput, unknown
from opfarm_suites.models.carrying import Value
from opfarm_suites.models.feeds.roles import Role
from opfarm_suites.models.feeds.signature import Dim, Wanted
from opfarm_suites.models.feeds.sums import Sum
from opfarm_suites.models.feeds.uses import Uses
from opfarm_suites.tensor import Shape

_BATCH, _LENGTH, _PAST = 2, 32, 8
_IMAGE = 224
"""Networks with a fixed number of patches or features nearly all take this."""
_SAMPLES = 16_000
_WHISPER_FRAMES = 3000
_RECURRENT = (("LSTM", 0), ("GRU", 0), ("RNN", 0))


class Axis(Enum):
    """Dimensions of one kind share a size even where their names differ, as in TensorFlow's exports."""

    BATCH = auto()
    TOKENS = auto()
    PAST = auto()
    ENCODED = auto()
    """The length of the sequence that a decoder's encoder has read."""


class Sizes:
    def __init__(
        self, inputs: Sequence[Wanted], roles: Mapping[str, Role], uses: Uses, given: Mapping[str, int]
    ) -> None:
        self._inputs, self._roles, self._uses = inputs, roles, uses
        self._dims = {
            wanted.name: self._guessed(wanted) if wanted.dims is None else wanted.dims for wanted in inputs
        }
        self._places: dict[str, tuple[Wanted, int]] = {}
        """Where each free dimension first stands."""
        for wanted in inputs:
            for axis, dim in enumerate(self._dims[wanted.name]):
                if isinstance(dim, str):
                    self._places.setdefault(dim, (wanted, axis))
        self._sums = {dim: found for dim in self._places if (found := Sum.spelt(dim))}
        for dim, found in self._sums.items():
            self._places |= {part: self._places[dim] for part in found.factors if part not in self._places}
        for name in given:
            if name not in self._places:
                raise BadInput(f"--dim: {unknown('dimension', name, self._places)}")
        self._known = dict(given)
        self._origins = dict.fromkeys(given, "--dim")
        self._tokens, self._past = self._first(Axis.TOKENS), self._first(Axis.PAST)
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
        return isinstance(dim, str) and self._axis(dim) is Axis.BATCH

    def choose(self, given: Mapping[str, Value]) -> dict[str, int]:
        """Settles every dimension that is still free, and returns those that got a default."""
        switches = [value for name, value in given.items() if self._roles[name] is Role.USE_CACHE]
        cached = all(np.all(np.asarray(value)) for value in switches)
        chosen = {}
        self._settle()
        # The new tokens go before the past, whose default depends on them.
        for dim in sorted(self._places, key=lambda dim: (dim in self._sums, self._axis(dim) is Axis.PAST)):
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

    def _guessed(self, wanted: Wanted) -> tuple[Dim, ...]:
        convolution = self._uses.convolution(wanted.name)
        rank = len(convolution[0]) + 1 if convolution and not convolution[1] else 2
        return tuple(f"{wanted.name}.{axis}" for axis in range(rank))

    def _axis(self, dim: str) -> Axis | None:
        wanted, axis = self._places[dim]
        role, rank = self._roles[wanted.name], len(self._dims[wanted.name])
        name = dim.casefold().removeprefix(f"{wanted.name.casefold()}.")
        is_length = re.search(r"seq|len|time|token|frame", name)
        if re.search(r"batch|^bs?$", name) or (
            axis == 0 and not is_length and (rank > 1 or role is Role.LENGTHS)
        ):
            return Axis.BATCH
        if "encoder" in f"{name} {wanted.name}" and "decoder" not in name and self._features(dim) is None:
            return Axis.ENCODED
        if role is Role.PAST or "past" in name:
            return Axis.PAST
        counts_tokens = (
            role in (Role.TOKENS, Role.TOKEN_TYPES, Role.POSITIONS, Role.MASK) and axis == rank - 1
        )
        return Axis.TOKENS if counts_tokens or ("embeds" in wanted.name and axis == 1) else None

    def _first(self, kind: Axis) -> Dim | None:
        """The dimension that counts a decoder's new tokens, or its past ones."""
        for wanted in self._inputs:
            role, dims = self._roles[wanted.name], self._dims[wanted.name]
            if kind is Axis.PAST and role is Role.PAST:
                if found := [dim for dim in dims if isinstance(dim, str) and self._axis(dim) is kind]:
                    return found[0]
            elif kind is Axis.TOKENS and len(dims) > 1 and (role is Role.TOKENS or "embeds" in wanted.name):
                return dims[1]
        return None

    def _span_masks(self) -> None:
        """A decoder's mask covers its past and its new tokens, whatever the exporter called that length."""
        past, tokens = self._past, self._tokens
        if not isinstance(past, str) or tokens is None or past == tokens:
            return
        self._sums.pop(past, None)
        for wanted in self._inputs:
            total = (0, *self._dims[wanted.name])[-1]
            if self._roles[wanted.name] is not Role.MASK or not isinstance(total, str) or total == past:
                continue
            if total == tokens:
                self._sums[past] = Sum({})
            elif self._axis(total) is not Axis.ENCODED:
                self._stepwise |= self._sums.get(total) == Sum({past: 1}, 1)
                self._sums[total] = (
                    Sum({past: 1}, tokens) if isinstance(tokens, int) else Sum({past: 1, tokens: 1})
                )

    def _settle(self) -> None:
        while found := next(
            filter(None, (each.solved(dim, self._known) for dim, each in self._sums.items())), None
        ):
            dim, size = found
            if size < 0:
                sizes = ", ".join(f"{name}={size}" for name, size in self._known.items())
                raise BadInput(f"the dimension {dim!r} would be {size}, since {sizes}. Change one of those.")
            self._known[dim] = size

    def _shared(self, dim: str) -> int | None:
        if (axis := self._axis(dim)) is None:
            return None
        peers = (
            size for each, size in self._known.items() if each not in self._sums and self._axis(each) is axis
        )
        return next(peers, None)

    def _default(self, dim: str, cached: bool) -> int:
        axis = self._axis(dim)
        if axis is Axis.BATCH:
            return _BATCH
        if axis is Axis.PAST:
            prompt = self._stepwise and self.size_of(self._tokens or 1) != 1
            return _PAST if cached and not prompt else 0
        if dim == self._tokens and self._past is not None:
            if self._stepwise and cached and self.size_of(self._past) != 0:
                return 1
            totals = [
                self._known[each]
                for each, found in self._sums.items()
                if dim in found.factors and each in self._known
            ]
            return min(totals, default=_LENGTH)
        return _LENGTH if axis else self._features(dim) or self._extent(dim)

    def _features(self, dim: str) -> int | None:
        """The number of channels or features, where the weights that read them fix it."""
        wanted, axis = self._places[dim]
        rank = len(self._dims[wanted.name])
        if convolution := self._uses.convolution(wanted.name):
            (channels, *window), moved = convolution
            named = re.search(r"(?i)chan|^c$", dim)
            if named or (axis == 1 and rank == len(window) + 2 and not moved):
                return channels
        return self._uses.features(wanted.name) if axis == rank - 1 else None

    def _extent(self, dim: str) -> int:
        wanted, _ = self._places[dim]
        role = self._roles[wanted.name]
        if role is Role.IMAGE and re.search(r"(?i)chan", dim):
            return 3
        if wanted.name == "input_features" and self._uses.convolution(wanted.name):
            return _WHISPER_FRAMES
        flat = len(self._dims[wanted.name]) < 5
        usual = _SAMPLES if role is Role.AUDIO else _IMAGE if role is Role.IMAGE and flat else _LENGTH
        least = self._uses.least_extent(wanted.name)
        return usual if usual >= least else 1 << (least - 1).bit_length()
