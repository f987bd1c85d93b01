"""Which paths are read as models, and what their cases are called."""

import subprocess
import sys

import numpy as np
import pytest

from opfarm_suites import files
from opfarm_suites.cases.shelf import Shelf
from opfarm_suites.errors import BadInput
from opfarm_suites.models.options import ModelOptions
from tests.suites.models.model_files import saved, saved_as_test

X = np.float32([1, 2])


@pytest.fixture
def load(tmp_path):
    return lambda path, **options: files.load(path, Shelf(tmp_path / "shelf"), ModelOptions(**options))


@pytest.mark.parametrize("name", ["m.onnx", "M.ONNX", "frozen.pb", "8fbea51e"])
def test_a_model_is_read_under_any_name(tmp_path, load, name):
    suite = load(saved(tmp_path / name))
    assert [case.id for case in suite.cases] == [f"{name}/whole", f"{name}/Neg/0"]
    assert suite.notes == (f"{name}: made up x. --input NAME=FILE gives your own.",)


@pytest.mark.parametrize("name", ["m.gguf", "m.bin", "m"])
def test_another_format_is_named_under_any_name(tmp_path, load, name):
    (tmp_path / name).write_bytes(b"GGUF\3\0\0\0")
    with pytest.raises(BadInput, match="It is a GGUF file"):
        load(tmp_path / name)


def test_a_downloaded_folder_is_refused_with_the_file_to_name(tmp_path, load):
    saved(tmp_path / "repo" / "onnx" / "model.onnx")
    (tmp_path / "repo" / "config.json").write_text('{"hidden_size": 384}')
    with pytest.raises(BadInput, match=r"name its file, such as .*model\.onnx"):
        load(tmp_path / "repo")


def test_a_tree_holds_test_folders_beside_suite_files_and_skips_a_broken_one(tmp_path, load):
    tree = tmp_path / "tree"
    (saved_as_test(tree / "node" / "good", X, -X) / "data.json").write_text('{"rtol": 0.001}')
    (saved_as_test(tree / "broken", X, -X) / "model.onnx").write_bytes(b"")
    (tree / "mine.toml").write_text('name = "one"\noperator = "abs"\ninput = [-1]')
    suite = load(tree)
    assert [case.id for case in suite.cases] == ["mine/one", "tree/node/good/whole", "tree/node/good/Neg/0"]
    assert [(each.name, "is empty" in each.reason) for each in suite.skipped] == [("tree/broken", True)]
    assert load(tree / "node" / "good").cases[0].id == "good/whole"
    with pytest.raises(BadInput, match="is empty"):
        load(tree / "broken")


def test_a_node_that_cannot_run_on_made_inputs_says_what_was_made(tmp_path, load):
    graph = "g (float[n] x) => (float[5] y) { y = Add(x, w) }"
    path = saved(tmp_path / "m.onnx", graph, w=np.ones(5, np.float32))
    with pytest.raises(BadInput, match=r"(?s)Add.*made up x, with n=32. .*--dim NAME=N"):
        load(path)
    assert load(path, dims={"n": 5}).cases


def test_without_onnx_a_model_says_what_to_install_and_other_suites_still_load(tmp_path):
    saved(tmp_path / "m.onnx")
    (tmp_path / "s.toml").write_text('operator = "abs"\ninput = [-1]')
    program = (
        "import sys; sys.modules['onnx'] = None; from opfarm_orchestrator.cli import main; "
        "from opfarm_orchestrator.farm.sources import load_suite; load_suite('.'); main()"
    )
    command = [sys.executable, "-c", program, "suite", "show", "m.onnx"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert (done.returncode, 'pip install "opfarm[onnx]"' in done.stderr) == (2, True), done.stderr
