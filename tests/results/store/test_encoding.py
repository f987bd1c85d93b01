import json
import math
import zlib

import pytest
from pydantic import ValidationError

from opfarm_results.records.measurement import Tally, Usage
from opfarm_results.records.records import Batch
from opfarm_results.records.traits import Arithmetic, Traits
from opfarm_results.store.encoding import PackedBatch, pack_batch, unpack_batch
from opfarm_suites.errors import BadInput
from tests.results.samples import batch, element, measured, scalar

LIMIT = 2**20
_ENDLESS = measured(
    3,
    max_abs=math.inf,
    usage={"webnn": Usage(ratio=math.inf, over=1, flushed=2), "case": Usage(ratio=1e300, unspecified=True)},
    deviations={"flushed-subnormal": Tally(count=2, worst=element(dtype="float16"))},
    binades={-127: 3},
    histogram=(1, 2),
)
_PLAIN = batch({0: _ENDLESS, 1: "crash"})
SENT = _PLAIN.model_copy(
    update={
        "results": (_PLAIN.results[0], _PLAIN.results[1].model_copy(update={"sample": (scalar(1),)})),
        "traits": Traits(float32=Arithmetic(mantissa_bits=23, subnormals="kept")),
    }
)
ODD_VALUES = (None, True, -1, 65, 2**32, 2**64, 10**400, 1.0, 0.5, "", "1", "NaN", "\ud800", [], [1], {})


def essence(packed):
    return packed.rows.tobytes(), packed.mentioned, packed.traits, packed.id, packed.member, packed.shard


def test_a_batch_is_kept_as_it_came_and_needs_no_second_reading():
    details = zlib.compress(zlib.decompress(pack_batch(SENT)), 0)
    received = PackedBatch.received(details, LIMIT)
    assert received.details == details
    assert unpack_batch(received.details) == SENT
    assert essence(received) == essence(PackedBatch.of(SENT))
    assert received.rows["max_abs"][0] == received.rows["ratio"][0, 1] == math.inf


def spoilt(value):
    """The JSON value with one part replaced, dropped or added, in every way."""
    yield from ODD_VALUES
    if isinstance(value, dict):
        for key, part in value.items():
            rest = {other: each for other, each in value.items() if other != key}
            yield rest
            yield from (rest | {name: part} for name in ("x", "1.5", "01", "+1", str(2**64)))
            yield from (value | {key: other} for other in spoilt(part))
    elif isinstance(value, list) and value:
        yield value * 257
        for index, part in enumerate(value):
            yield from ([*value[:index], other, *value[index + 1 :]] for other in spoilt(part))


def test_whatever_is_taken_in_can_be_read_and_has_the_columns_of_its_details():
    taken = refused = 0
    for value in spoilt(json.loads(SENT.model_dump_json())):
        text = json.dumps(value).encode()
        try:
            expected = essence(PackedBatch.of(Batch.model_validate_json(text)))
        except (ValidationError, BadInput):
            refused += 1
            with pytest.raises(BadInput):
                PackedBatch.received(zlib.compress(text), LIMIT)
        else:
            taken += 1
            received = PackedBatch.received(zlib.compress(text), LIMIT)
            assert essence(received) == essence(PackedBatch.of(unpack_batch(received.details))) == expected
    assert min(taken, refused) > 300


@pytest.mark.parametrize(
    ("details", "message"),
    [
        (SENT.model_dump_json().encode(), "damaged"),
        (pack_batch(SENT)[:-1], "damaged"),
        (pack_batch(SENT) + b"x", "damaged"),
        (zlib.compress(b" " * (LIMIT + 1)), "limit of 1 MiB"),
        (zlib.compress(b'{"id": "\xff"}'), "not valid"),
        (zlib.compress(b'{"id": "a", "run": "r", "target": "t", "shard": -1, "results": []}'), "shard: must"),
    ],
    ids=["not compressed", "cut", "too long", "too large", "not text", "out of bounds"],
)
def test_bytes_that_are_no_batch_are_refused(details, message):
    with pytest.raises(BadInput, match=message):
        PackedBatch.received(details, LIMIT)
