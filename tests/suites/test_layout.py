import numpy as np
import pytest

from opfarm_suites import files
from opfarm_suites.errors import BadInput
from opfarm_suites.files.dumping import write_suite
from opfarm_suites.layout import Layout, place

COUNTING = np.arange(120, dtype=np.float32).reshape(2, 3, 4, 5)
REPEATING = np.broadcast_to(COUNTING[:1, :, :, :1], COUNTING.shape)


def loaded(path, text):
    path.write_text(text)
    (case,) = files.load(path).cases
    return case


@pytest.mark.parametrize(
    ("layout", "values", "offset", "strides"),
    [
        (Layout.TRANSPOSED, COUNTING, 0, (60, 20, 1, 4)),
        (Layout.STEPPED, COUNTING, 0, (132, 44, 11, 2)),
        (Layout.EXPANDED, REPEATING, 0, (0, 4, 1, 0)),
        (Layout.CHANNELS_LAST, COUNTING, 0, (60, 1, 15, 3)),
        (Layout.OFFSET, COUNTING, 1, (60, 20, 5, 1)),
    ],
)
def test_a_view_has_the_values_and_poison_in_every_gap(layout, values, offset, strides):
    view = place(layout, values).view(values)

    assert np.array_equal(view, values)
    assert view.strides == tuple(4 * stride for stride in strides)
    assert view.ctypes.data - view.base.ctypes.data == 4 * offset
    assert not view.flags.writeable
    assert view.base.size >= offset + values.size
    assert np.count_nonzero(~np.isnan(view.base)) == np.unique(values).size


def test_a_layout_is_read_from_toml_and_survives_json(tmp_path):
    text = 'operator = "neg"\ninput = { values = [[1, 2], [3, 4]], layout = "transposed" }'
    case = loaded(tmp_path / "a.toml", text)

    again = loaded(tmp_path / "a.json", write_suite([case]))

    (x,) = again.inputs.values()
    assert (x.layout, x.make().tolist(), again.digest) == ("transposed", [[1, 2], [3, 4]], case.digest)


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        ('input = { shape = [1, 4], layout = "transposed" }', "needs two last axes"),
        ('input = { shape = [4, 1], layout = "stepped" }', "needs a last axis"),
        ('input = { shape = [4, 4], layout = "channels-last" }', "needs a second axis and a later one"),
        ('input = { values = [0.0, -0.0], layout = "expanded" }', "needs values that are equal"),
        ('input = { shape = [4], layout = "steped" }', "Did you mean 'stepped'"),
        ('input = [1]\nexpected.output = { values = [-1], layout = "offset" }', "only an input"),
    ],
)
def test_a_layout_that_would_test_nothing_is_refused(tmp_path, lines, words):
    with pytest.raises(BadInput, match=words):
        loaded(tmp_path / "a.toml", f'operator = "neg"\n{lines}')
