import json
import random

import pytest

from opfarm_results.matrix.open_batch import OpenBatch
from opfarm_results.records.measurement import Likeness, Usage
from opfarm_results.records.traits import Arithmetic, Traits
from opfarm_results.store.encoding import PackedBatch, pack_batch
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


def moved_to_the_end(key):
    return lambda fields: fields.update({key: fields.pop(key)})


def in_the_second_result(change):
    return lambda fields: change(fields["results"][1])


@pytest.mark.parametrize("traits", [None, Traits(float32=Arithmetic(mantissa_bits=23))])
@pytest.mark.parametrize(
    ("change", "before", "after"),
    [
        (in_the_second_result(moved_to_the_end("case")), "", ""),
        (in_the_second_result(moved_to_the_end("outcome")), "", ""),
        (moved_to_the_end("member"), "", ""),
        (moved_to_the_end("shard"), "", ""),
        (len, '},{"case"', '}, {"case"'),
        (len, '"binades":', '"binades": '),
        (len, '{"case":1,', '{"case":"1",'),
    ],
)
def test_a_batch_that_only_starts_as_ours_do_gives_no_case_the_values_of_another(
    change, before, after, traits
):
    results = {7: measured(3), 1: measured(99, binades={4: 99}), 12: "crash"}
    made = batch(results).model_copy(update={"member": "m", "traits": traits})
    fields = json.loads(made.model_dump_json(exclude_defaults=True))
    change(fields)
    text = json.dumps(fields, separators=(",", ":")).replace(before, after)

    opened = OpenBatch(PackedBatch.received(packing.deflate(text.encode(), "results"), 2**20).details)

    assert opened.binades(7) == {}
    assert opened.binades(1) == {4: 99}
    assert opened.member == "m"
    assert tuple(map(opened.result, results)) == made.results


def test_no_mixture_of_the_marks_of_json_in_a_message_moves_a_cut():
    marks = [*'\\"{}[],:1\n\u2028', '{"case":1,', '"outcome"', '"binades":{"3":4}', '],"traits":', "case"]
    chance = random.Random(0)

    def text():
        return "".join(chance.choices(marks, k=chance.randrange(6)))

    for _ in range(300):
        outputs = {text(): Likeness(max_abs_error=1, cosine=None)}
        results = {2: ("crash", text()), 1: measured(3, outputs=outputs), 0: measured(9, binades={3: 9})}
        made = batch(results).model_copy(update={"member": text()})

        opened = OpenBatch(pack_batch(made))

        assert (opened.member, *map(opened.result, results)) == (made.member, *made.results)
        assert list(map(opened.binades, results)) == [{}, {}, {3: 9}]
