"""The sizes of a model past which opfarm refuses. Each is checked before the data is read."""

from opfarm_suites.errors import BadInput

MAX_MESSAGE_BYTES = 2**31
"""The .onnx file itself, which is protobuf's own limit. Larger models keep their weights in other files."""
MAX_WEIGHT_BYTES = 2**34
MAX_NODES = 100_000
"""Those of subgraphs count too, and those of a function at each call."""
MAX_MADE_ELEMENTS = 2**26
"""In all the inputs that are made up for a model."""


def require_bytes(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise BadInput(f"{count / 2**30:,.2f} GiB is over the limit of {limit >> 30} GiB for {what}.")
