"""What needs no JAX. tests/worker/backends/test_jax.py runs the library."""

import sys

import numpy as np
import pytest

from opfarm_suites.generators.catalog import built_in
from opfarm_suites.operators import OPERATORS
from opfarm_suites.operators.resolve import resolve
from opfarm_worker import registry
from opfarm_worker.backend import Unavailable, Unsupported
from opfarm_worker.translation.jax import rules
from opfarm_worker.translation.jax.graph import needs_x64, translate
from opfarm_worker.walker import rules_in
from tests.worker.lowering.checked import case_of
from tests.worker.test_walker import REFUSED, graph_of


def test_only_operators_that_jax_lacks_are_left_to_their_decompositions():
    assert set(OPERATORS) - set(rules_in(rules)) == {
        "dynamicQuantizeLinear",
        "groupNormalization",
        "matmulNBits",
        "rmsNormalization",
        "rotaryEmbedding",
    }


def test_a_graph_is_written_in_jaxs_words_and_without_the_users_names():
    assert translate(graph_of("exit() gelu jax", "jnp add exit() jax")).lines == [
        "def graph(x0):",
        "    t0 = jax.nn.gelu(x0, approximate=False)",
        "    t1 = jnp.add(t0, x0)",
        "    return [t1]",
    ]


def test_jax_leaves_its_default_mode_for_the_graphs_that_have_64_bit_integers_and_no_others():
    graphs = [
        resolve(case) for case in built_in("standard").cases if case.id.startswith(("cast/", "argMax/"))
    ]
    has_64_bits = [any("int64" in tensor.dtype for tensor in graph.types.values()) for graph in graphs]

    assert [needs_x64(graph, translate(graph)) for graph in graphs] == has_64_bits
    assert set(has_64_bits) == {False, True}


@pytest.mark.parametrize(
    ("alpha", "beta", "is_jaxs"), [(1 / 6, 0.5, True), (0.1667, 0.5, False), (1 / 6, 0.25, False)]
)
def test_a_hard_sigmoid_with_a_slope_of_a_rounded_sixth_is_jaxs_own(alpha, beta, is_jaxs):
    graph = resolve(case_of("hardSigmoid", np.ones(2, np.float32), alpha=alpha, beta=beta))

    assert ("jax.nn.hard_sigmoid(" in translate(graph).lines[1]) is is_jaxs


def test_a_linear_resize_whose_weights_would_take_gigabytes_is_unsupported():
    def resized(mode, sizes):
        row = np.ones((1, 1, 1, 65_539), np.float32)
        return translate(resolve(case_of("resample2d", row, mode=mode, sizes=sizes)))

    with pytest.raises(Unsupported, match=r"a matrix of 34\.4 GB to resize an axis from 65,539 to 131,078$"):
        resized("linear", (1, 131_078))
    assert "'linear'" in resized("linear", (2, 65_539)).lines[1]
    assert "'nearest'" in resized("nearest-neighbor", (1, 131_078)).lines[1]


@pytest.mark.parametrize(("graph", "x", "words"), REFUSED)
def test_what_has_no_rule_is_unsupported(graph, x, words):
    with pytest.raises(Unsupported, match=f"^jax {words}"):
        translate(graph)


def test_it_runs_only_when_named_and_its_absence_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "jax", None)

    assert "jax" in registry.ON_REQUEST
    with pytest.raises(Unavailable, match=r'^it is not installed: pip install "opfarm\[jax\]"$'):
        registry.load("jax").devices()
