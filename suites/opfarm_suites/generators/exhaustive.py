"""Every float32 input of each elementwise operator that takes one operand.

A maximum over samples is only a lower bound, and these cases give the true one. Each runs as pieces, which
are named by the first byte of their inputs' bits: `exp/float32/exhaustive/3f` holds 0.5 up to 2. The plain
case of `cast` is to float16.
"""

from collections.abc import Iterator

from opfarm_suites.cases.case import Case, Piece, Tensor
from opfarm_suites.cases.recipes import Bits
from opfarm_suites.dtypes import FLOATS_8
from opfarm_suites.graph import Step
from opfarm_suites.operators import OPERATORS
from opfarm_suites.tensor import DType

PIECES = 256
"""One for each first byte of the input's bits: a sign and two binades."""
_SIZE = 2**32 // PIECES

UNARY = tuple(
    name
    for name, operator in OPERATORS.items()
    if operator.elementwise and len(operator.operands) == 1 and DType.FLOAT32 in operator.dtypes
)


def exhaustive() -> Iterator[Case]:
    inputs = [
        Tensor(dtype=DType.FLOAT32, shape=(_SIZE,), recipe=Bits(start=n * _SIZE)) for n in range(PIECES)
    ]
    # All other options keep their defaults, for which a user's kernel stands in.
    calls = [(name, "exhaustive", OPERATORS[name].samples.required) for name in UNARY]
    calls += [("cast", f"exhaustive-{to}", {"dataType": str(to)}) for to in (DType.BFLOAT16, *FLOATS_8)]
    for name, variant, options in calls:
        piece = Piece(of=f"{name}/float32/{variant}", count=PIECES)
        step = Step(operator=name, inputs=("x",), outputs=("y",), options=dict(options))
        for number, x in enumerate(inputs):
            yield Case(
                id=f"{piece.of}/{number:02x}",
                operator=name,
                row=name,
                dtype=DType.FLOAT32,
                piece=piece,
                inputs={"x": x},
                steps=(step,),
                outputs=("y",),
            )
