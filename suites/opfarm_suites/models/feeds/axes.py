"""What each free dimension counts, and the size that suits it."""

import re
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

from opfarm_suites.models.feeds.roles import Role
from opfarm_suites.models.feeds.uses import Uses

_BATCH, _LENGTH, _PAST, _COLOURS = 2, 32, 8, 3
_IMAGE = 224
"""Networks with a fixed number of patches or features nearly all take this."""
_SAMPLES = 16_000
_WHISPER_FRAMES = 3000
_PER_TOKEN = (Role.TOKENS, Role.TOKEN_TYPES, Role.POSITIONS, Role.MASK)


class Kind(Enum):
    """Dimensions of one kind share a size even where their names differ, as in TensorFlow's exports."""

    BATCH = auto()
    TOKENS = auto()
    PAST = auto()
    ENCODED = auto()
    """The length of the sequence that a decoder's encoder has read."""


@dataclass(frozen=True)
class Axis:
    """A free dimension, where it first stands."""

    name: str
    input: str
    role: Role
    position: int
    rank: int
    uses: Uses

    @cached_property
    def kind(self) -> Kind | None:
        name = self.name.removeprefix(f"{self.input}.").casefold()
        leads = self.position == 0 and (self.rank > 1 or self.role is Role.LENGTHS)
        if re.search(r"batch|^bs?$", name) or (leads and not re.search(r"seq|len|time|token|frame", name)):
            return Kind.BATCH
        if self.uses.convolution(self.input) or self._features:
            return None
        if "encoder" in f"{name} {self.input}" and "decoder" not in name:
            return Kind.ENCODED
        if self.role is Role.PAST or "past" in name:
            return Kind.PAST
        if self.role in _PER_TOKEN and self.position == self.rank - 1:
            return Kind.TOKENS
        return Kind.TOKENS if "embeds" in self.input and self.position == 1 else None

    @property
    def usual(self) -> int:
        if self.kind:
            return {Kind.BATCH: _BATCH, Kind.PAST: _PAST}.get(self.kind, _LENGTH)
        return self._features or self._extent

    @cached_property
    def _features(self) -> int | None:
        """The number of channels or features, if that is what it counts."""
        named = re.search(r"(?i)chan|^c$", self.name.removeprefix(self.input))
        if first := self.uses.convolution(self.input):
            second = self.position == 1 and self.rank == first.rank and not first.moved
            return first.channels if named or second else None
        if named and self.role is Role.IMAGE:
            return _COLOURS
        return self.uses.features(self.input) if self.position == self.rank - 1 else None

    @property
    def _extent(self) -> int:
        if self.input == "input_features" and self.uses.convolution(self.input):
            return _WHISPER_FRAMES
        usual = (
            {Role.AUDIO: _SAMPLES, Role.IMAGE: _IMAGE}.get(self.role, _LENGTH) if self.rank <= 4 else _LENGTH
        )
        least = self.uses.least_extent(self.input)
        return usual if usual >= least else 1 << (least - 1).bit_length()
