import zlib

import numpy as np
import pytest

from opfarm_suites.cases.case import Case, Tensor
from opfarm_suites.cases.packing import deflate, inflate, pack, unpack
from opfarm_suites.errors import BadInput
from opfarm_suites.graph import Step

CASE = Case(
    id="clamp/float32/ünï",
    operator="clamp",
    row="clamp",
    dtype="float32",
    inputs={"x": Tensor.of(np.array([-0.0, np.nan, 1e-45], np.float32))},
    steps=(
        Step(operator="clamp", inputs=("x",), options={"minValue": -np.inf, "maxValue": 1.0}, outputs=("y",)),
    ),
    outputs=("y",),
)


def test_cases_come_back_with_their_digests():
    (back,) = unpack(pack([CASE]))
    assert back == CASE
    assert back.digest == CASE.digest


@pytest.mark.parametrize(
    "data",
    [b"", b"junk", pack([CASE])[:-3], pack([CASE]) + b"x", zlib.compress(b"[{}]"), zlib.compress(b"\xff")],
)
def test_damage_is_bad_input(data):
    with pytest.raises(BadInput, match="packed cases"):
        unpack(data)


def test_the_limit_holds_in_both_directions():
    assert inflate(deflate(bytes(100), "zeros", 100), "zeros", 100) == bytes(100)
    with pytest.raises(BadInput, match="limit"):
        deflate(bytes(101), "zeros", 100)
    with pytest.raises(BadInput, match="limit"):
        inflate(zlib.compress(bytes(101)), "zeros", 100)
