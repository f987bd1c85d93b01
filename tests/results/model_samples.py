"""Small models, cut into cases as a real one is, and chosen measurements for them."""

import math
import zlib

import numpy as np

from opfarm_results.records.confirmation import Confirmation
from opfarm_results.records.measurement import Likeness
from opfarm_suites.cases.case import Tensor
from opfarm_suites.cases.model import Model, Node, Place
from opfarm_suites.cases.parts import Cutter
from opfarm_suites.reference.expected import Caveat
from tests.results.samples import element, measured

OPERATORS = ("MatMul", "Sqrt", "Add", "Sqrt")
WEIGHT = 1234.5
UNKNOWN = "opfarm has no reference for this operator."


def model(operators=OPERATORS, name="m.onnx", *, precision=None, prefix="/layer/", weight=WEIGHT):
    """The cases of a chain of nodes: the whole, and then node n, which is called `/layer/n`."""
    x = Tensor.of(np.full((2, 3), weight, precision or "float32"))
    nodes = [
        Node(number=n, name=f"{prefix}{n}", operator=each, proto=b"", reads=(f"t{n}",), writes=(f"t{n + 1}",))
        for n, each in enumerate(operators)
    ]
    chain = Model(header=b"", nodes=nodes, results={node.writes[0]: x for node in nodes}, precision=precision)
    cutter = Cutter(chain, {"t0": x}, nodes[-1].writes, Place(model=name, precision=precision))
    return [cutter.whole(), *map(cutter.alone, nodes)]


def right(ulp=1, error=2e-6, cosine=1.0, **fields):
    return measured(ulp, **{"outputs": {"y": Likeness(max_abs_error=error, cosine=cosine)}} | fields)


def off(error=4.78, cosine=0.61, **fields):
    """It uses its allowance a thousand times over, and has 1.002 for 1."""
    return right(10_000, error, cosine, worst=element(actual=1.002, ulp=10_000), **fields)


def out_of_range(sentence):
    return right(0, math.inf, None, caveats={Caveat.OUT_OF_RANGE: sentence})


def unjudged(error=0.0, reason=UNKNOWN):
    """Like errors have like hashes."""
    digest = f"{zlib.crc32(repr(error).encode()):x}"
    return right(0, error, caveats={Caveat.NO_REFERENCE: reason}, output_hash=digest)


def narrow(store, run, target, cases):
    """Records that the whole, at position 0, fails in the nodes of these cases together."""
    places = tuple(case.place for case in cases)
    found = Confirmation(target=target, case=0, nature="steady", failed=3, tries=3, narrowed=places)
    store.confirm(run.id, target, [(found, None)])


PASSING = (right(),) * 5
BAD_SQRT = (off(), right(), off(), right(), off())
