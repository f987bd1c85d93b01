"""ml_dtypes is slow to import, so opfarm imports it in no process unless a case has one of its types."""

import pytest

WATCHER = """
import os, sys

def note(word):
    with open(os.path.join(os.path.dirname(__file__), f"{os.getpid()}.{word}"), "w") as file:
        file.write(" ".join(sys.orig_argv))

class Watcher:
    def find_spec(name, *_):
        # The onnx package imports it whatever we do, in the child that runs ONNX Runtime.
        if name == "ml_dtypes" and "onnx" not in sys.modules:
            note("imported")

note("watched")
sys.meta_path.insert(0, Watcher)
"""


@pytest.fixture
def watched(opfarm):
    """Gives the command lines of the Python processes that were `watched`, or that `imported` it."""
    opfarm.cold = True
    (opfarm.plugins / "sitecustomize.py").write_text(WATCHER)
    return lambda word: [file.read_text() for file in opfarm.plugins.glob(f"*.{word}")]


def test_help_a_default_run_and_its_page_do_without_it(opfarm, watched):
    for command in (["--help"], ["operators"], ["run"], ["report", "--format", "html", "-o", "r.html"]):
        opfarm(*command)
        assert watched("imported") == [], command

    assert len(watched("watched")) > 4, "the run's slots and children were not watched"


def test_a_case_in_bfloat16_is_seen_to_import_it(opfarm, watched):
    done = opfarm("try", "neg", "tensor([1.5, 2.5], dtype=torch.bfloat16)", "--backend", "numpy", "--check")

    assert done.stdout.startswith("neg(bfloat16[2])")
    assert len(watched("imported")) > 1
