"""What an input is for, going by its name and by what the graph does with it."""

import re
from enum import Enum, auto

from opfarm_suites.models.feeds.signature import Wanted
from opfarm_suites.models.feeds.uses import Uses


class Role(Enum):
    TOKENS = auto()
    """Indices into a table."""
    TOKEN_TYPES = auto()
    POSITIONS = auto()
    MASK = auto()
    LENGTHS = auto()
    PAST = auto()
    """The keys or values that a decoder kept from earlier tokens."""
    USE_CACHE = auto()
    IMAGE = auto()
    AUDIO = auto()
    SAMPLE_RATE = auto()
    OTHER = auto()


_BY_NAME = (
    (Role.USE_CACHE, r"use_cache|use_past"),
    (Role.SAMPLE_RATE, r"^sr$|sampl\w+_rate"),
    (Role.MASK, r"mask(?!ed)"),
)
_INTEGERS_BY_NAME = (
    (Role.TOKEN_TYPES, r"token_type|segment_id|type_id"),
    (Role.POSITIONS, r"position|pos_id"),
    (Role.LENGTHS, r"length|(^|_|seq)lens?($|_|:)"),
)
_MASKING = {("Sub", 1), ("Where", 0), ("Not", 0), ("Attention", 3), ("EmbedLayerNormalization", 7)}
_SEQUENCE_LENGTHS = {("LSTM", 4), ("GRU", 4), ("RNN", 4), ("ReverseSequence", 1)}
_MOST_COLOURS = 3


def role_of(wanted: Wanted, uses: Uses) -> Role:
    name, rank = wanted.name.casefold(), len(wanted.dims or ())
    for role, pattern in (*_BY_NAME, *(_INTEGERS_BY_NAME if wanted.is_integer else ())):
        if re.search(pattern, name):
            return role
    if wanted.is_integer and (uses.is_index(wanted.name) or "input_ids" in name):
        return Role.TOKENS
    if rank > 2 and re.search(r"past|cache", name):
        return Role.PAST
    operands, first = uses.operands(wanted.name), uses.convolution(wanted.name)
    seen = first and first.rank > 3 and first.channels <= _MOST_COLOURS
    if seen or (rank > 3 and re.search(r"pixel|(image|img)s?$", name)):
        return Role.IMAGE
    if wanted.is_float:
        heard = (first and (first.rank, first.channels) == (3, 1)) or ("STFT", 0) in operands
        named = rank <= 2 and re.search(r"audio|wav|pcm|input_values", name)
        return Role.AUDIO if heard or named else Role.OTHER
    if operands & _SEQUENCE_LENGTHS:
        return Role.LENGTHS
    return Role.MASK if rank > 1 and operands & _MASKING else Role.OTHER
