"""`strided`: an operand that is not contiguous is read as if it were, or with the wrong strides."""

from collections.abc import Iterator
from itertools import chain, product

import numpy as np

from opfarm_suites.cases.case import Case, Tensor
from opfarm_suites.cases.recipes import Values
from opfarm_suites.dtypes import FLOATS_16
from opfarm_suites.generators.notation.draft import case
from opfarm_suites.generators.notation.groups import KERNELS, names, typed
from opfarm_suites.generators.notation.sampling import alike, exact_data, shape_case
from opfarm_suites.layout import Layout
from opfarm_suites.operators.samples import F32, PLANES, spell

_OTHERS = names(
    "attention averagePool2d batchNormalization cast clamp convTranspose2d div exp gatherElements gelu "
    "greater groupNormalization instanceNormalization pad pow reduceL2 reduceMean resample2d reshape "
    "rmsNormalization scatterElements sigmoid slice tile topK triangular where"
)
"""Beside `KERNELS`, those for which libraries have kernels that go by strides."""
_SHAPE = (6, 35)
"""A row holds whole vectors and a remainder."""


def every_operand() -> Iterator[Case]:
    typed_operators = chain(typed((*KERNELS, *_OTHERS), [F32]), typed(KERNELS, FLOATS_16))
    for (operator, dtype), layout in product(typed_operators, Layout):
        plain = shape_case(spell("strided", layout), operator, dtype, _SHAPE)
        if layout is Layout.EXPANDED:
            name, x = max(plain.inputs.items(), key=lambda item: item[1].size)
            inputs = {name: _with_equal_rows(x).but(layout=layout)}
        else:
            inputs = {name: x.but(layout=layout) for name, x in plain.inputs.items()}
        if any(x.layout for x in inputs.values()):
            yield plain.but(inputs=plain.inputs | inputs)


def one_operand() -> Iterator[Case]:
    """Operands that all lie alike can be walked as flat memory, and these cannot."""
    layouts = (Layout.TRANSPOSED, Layout.STEPPED)
    for operator, layout, position in product(names("add concat conv2d gemm matmul"), layouts, (0, 1)):
        plain = shape_case(spell("strided", layout, operand=position), operator, F32, _SHAPE)
        yield _laid_out(plain, position, layout)
    for operator in names("add exp relu"):
        data = exact_data(operator, F32)
        result = alike(operator, data, data.x(*PLANES))
        plain = case("strided-channels-last-operand0", F32, result, ordinary=True, exact=data.exact)
        yield _laid_out(plain, 0, Layout.CHANNELS_LAST)


def _laid_out(plain: Case, position: int, layout: Layout) -> Case:
    name = plain.steps[0].inputs[position]
    return plain.but(inputs=plain.inputs | {name: plain.inputs[name].model_copy(update={"layout": layout})})


def _with_equal_rows(x: Tensor) -> Tensor:
    """The row's decisive value moves to its middle, since a search of poison ends at one of the ends."""
    row = np.roll(x.make()[..., :1, :], x.shape[-1] // 2, axis=-1)
    return x.but(recipe=Values.of(np.broadcast_to(row, x.shape)))
