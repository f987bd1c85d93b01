"""What needs no PyTorch. tests/worker/backends/test_torch.py runs the library."""

import ast
import sys

import pytest

from opfarm_suites.generators.catalog import built_in
from opfarm_suites.operators import OPERATORS
from opfarm_suites.operators.resolve import resolve
from opfarm_worker.backend import Unavailable, Unsupported
from opfarm_worker.backends.torch import BACKEND
from opfarm_worker.translation.torch import rules
from opfarm_worker.translation.torch.graph import translate
from opfarm_worker.walker import rules_in
from tests.worker.test_walker import NESTED, REFUSED, graph_of


def test_only_operators_without_a_kernel_for_every_device_are_left_to_their_decompositions():
    assert set(OPERATORS) - set(rules_in(rules)) == {
        "dynamicQuantizeLinear",
        "matmulNBits",
        "rotaryEmbedding",
    }


def test_a_graph_is_written_in_pytorchs_words_and_without_the_users_names():
    assert translate(graph_of("exit() gelu torch", "F add exit() torch")).lines == [
        "def graph(x0):",
        "    t0 = F.gelu(x0)",
        "    t1 = torch.add(t0, x0)",
        "    return [t1]",
    ]


def test_every_case_of_quick_becomes_python_that_reads_only_its_own_variables_and_the_library():
    for case in built_in("quick").cases:
        tree = ast.parse("\n".join(translate(resolve(case)).lines))
        names = [node for node in ast.walk(tree) if isinstance(node, ast.Name)]
        own = {name.id for name in names if isinstance(name.ctx, ast.Store)}
        own |= {argument.arg for argument in tree.body[0].args.args}
        assert {name.id for name in names} - own <= {"torch", "F", "inf", "nan", "zip"}, case.id


def test_a_decomposition_stands_in_and_the_function_says_so():
    assert translate(NESTED).decomposed == ("cube", "square")


@pytest.mark.parametrize(("graph", "x", "words"), REFUSED)
def test_what_has_no_rule_is_unsupported(graph, x, words):
    with pytest.raises(Unsupported, match=f"^torch {words}"):
        translate(graph)


def test_its_absence_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(Unavailable, match=r'^it is not installed: pip install "opfarm\[torch\]"$'):
        BACKEND.devices()


def test_a_run_that_does_not_name_it_neither_imports_nor_mentions_it(opfarm):
    (opfarm.plugins / "torch.py").write_text("open('imported', 'w').close(); raise ImportError('planted')")
    case = ("--no-confirm", "--case", "neg/float32/ordinary")

    done = opfarm("run", *case, "--on", "backend=numpy")

    assert "Left out torch" not in done.stdout + done.stderr
    assert not (opfarm.folder / "imported").exists()
    assert "planted" in opfarm("run", *case, "--backend", "torch", status=2).stderr
    assert (opfarm.folder / "imported").exists()
