import io
import json
import re
from contextlib import closing

from opfarm_results import reports
from opfarm_results.matrix.matrix import Matrix
from opfarm_results.store import Store, bundle
from tests.support.homes import install_plugin

SUITE = """
operator = "relu"
input = { shape = ["n"], recipe = { kind = "integers", low = -9, high = 9 } }
sweep.n = { from = 1, to = 201 }
"""


def test_traits_reach_every_report_and_a_crashing_probe_costs_no_case(opfarm, tmp_path):
    install_plugin(opfarm.plugins, "narrowed", "tests.support.backends.narrowed:BACKEND")
    backends = ("--backend", "wasmtime:scalar", "--backend", "narrowed:dies_in_matmul")
    (opfarm.folder / "many.toml").write_text(SUITE)
    table = opfarm("run", *backends, "--suite", "many.toml", "--check").stdout

    with closing(Store(opfarm.path)) as store, closing(Store(tmp_path / "elsewhere")) as elsewhere:
        run = store.find(None)
        assert len(store.shard_sizes(run.id)) > 1, "no job came after the crash"
        zipped = reports.render(Matrix.load(store, [run]), "zip")
        matrix = Matrix.load(elsewhere, bundle.import_bundle(elsewhere, io.BytesIO(zipped)))
        report, md = (reports.render(matrix, format).decode() for format in ("json", "md"))

    assert re.search(r"wasmtime scalar +23/10 +kept/kept +separate/wider +23/23\n", table)
    assert re.search(r"dies_in_matmul +23/\? +kept/\? +\?/\? +\?/\?\n", table)
    assert "| wasmtime scalar | 23/10 | kept/kept | separate/wider | 23/23 |" in md
    assert json.loads(report)["targets"][1]["traits"]["float32"] == {
        "mantissa_bits": 23,
        "subnormals": "kept",
        "multiply_add": None,
        "accumulator_bits": None,
    }
