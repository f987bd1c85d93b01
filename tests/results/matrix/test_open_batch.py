import json

import pytest

from opfarm_results.matrix.open_batch import OpenBatch
from opfarm_results.records.measurement import Likeness, Usage
from opfarm_results.records.traits import Arithmetic, Traits
from opfarm_results.store.encoding import pack_batch
from opfarm_suites.cases import packing
from opfarm_suites.reference.expected import Allowance
from tests.results.samples import batch, measured

LOOKALIKE = '\\"results":[{"case":1,"binades":{"3":4}}],"traits":]},'


def in_another_layout(made):
    return packing.deflate(json.dumps(made.model_dump(mode="json"), sort_keys=True).encode(), "results")


@pytest.mark.parametrize("pack", [pack_batch, in_another_layout])
@pytest.mark.parametrize("traits", [None, Traits(float32=Arithmetic(mantissa_bits=23))])
def test_each_result_is_read_as_it_was_written_whatever_its_text_looks_like(pack, traits):
    outputs = dict.fromkeys(("case", "binades", "traits", LOOKALIKE), Likeness(max_abs_error=1, cosine=None))
    results = {
        7: ("crash", LOOKALIKE),
        1: measured(3, usage={Allowance.CASE: Usage(ratio=float("inf"))}, outputs=outputs),
        12: measured(99, binades={-127: 2**63, 4: 1}, outputs=outputs),
    }
    made = batch(results, id=LOOKALIKE).model_copy(update={"member": LOOKALIKE, "traits": traits})

    opened = OpenBatch(pack(made))

    assert opened.member == LOOKALIKE
    assert tuple(map(opened.result, results)) == made.results
    assert list(map(opened.binades, results)) == [{}, {}, {-127: 2**63, 4: 1}]
