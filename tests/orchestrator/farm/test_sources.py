from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pytest

from opfarm_orchestrator.farm.sources import ModelReading, run_request
from opfarm_orchestrator.planning.cases import selection_of, uploaded
from opfarm_orchestrator.protocol import RunRequest
from opfarm_suites.cases.packing import pack
from opfarm_suites.cases.shelf import Shelf
from opfarm_suites.errors import BadInput
from opfarm_suites.files.model_flags import ModelFlags
from tests.suites.models.model_files import saved, saved_as_test


@dataclass
class IdleFarm:
    shelf: Shelf
    prepared: list = field(default_factory=list)

    def prepare(self, backends):
        self.prepared.append(backends)


@pytest.fixture
def farm(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    saved(Path("m.onnx"))
    return IdleFarm(Shelf(tmp_path / "shelf"))


def request(farm, *suites, **flags):
    models = ModelReading(farm, ModelFlags(**flags))
    return run_request(RunRequest(), suites, "default", ["numpy"], models=models)[0]


def test_models_that_share_a_name_are_called_by_their_paths(farm):
    for path in ("a/model.onnx", "b/model.onnx", "c/other.onnx"):
        saved(Path(path))
    cases = selection_of(request(farm, "a/model.onnx", "b/model.onnx", "c/other.onnx")).cases
    assert [case.id for case in cases[::2]] == [
        "a/model.onnx/whole",
        "b/model.onnx/whole",
        "other.onnx/whole",
    ]
    assert farm.prepared == [("numpy",)]


@pytest.mark.parametrize(
    ("suites", "flags", "words"),
    [
        (["quick"], {"inputs": ["x=1"]}, "--input is for a model, and this run has none"),
        (["quick"], {"dims": ["n=1"]}, "--dim is for a model"),
        (["quick"], {"precision": "float16"}, "--precision is for a model"),
        (["modle.onnx"], {"dims": ["n=1"]}, "modle.onnx: does not exist"),
        (["test"], {"dims": ["n=1"]}, "a test folder has its own inputs"),
        (["m.onnx"], {"precision": "int4"}, "unknown type 'int4'"),
        (["m.onnx"], {"precision": "flaot16"}, "unknown type 'flaot16'.*float16"),
        (["m.onnx"], {"inputs": ["y=1"]}, "unknown input 'y'"),
        (["m.onnx", "empty.onnx"], {}, "empty.onnx: is empty"),
        (["m.onnx", "absent.toml"], {}, "absent.toml: does not exist"),
    ],
)
def test_bad_input_is_refused_before_the_farm_gets_ready(farm, suites, flags, words):
    saved_as_test(Path("test"), np.float32([1, 2]), np.float32([-1, -2]))
    Path("empty.onnx").touch()
    with pytest.raises(BadInput, match=words):
        request(farm, *suites, **flags)
    assert farm.prepared == []


@pytest.mark.parametrize("steps", [{}, {"steps": ()}])
@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"inputs": {}}, "unknown input 'x'"),
        ({"outputs": ("z",)}, "unknown output 'z'"),
        ({"place": None}, "needs its place"),
    ],
)
def test_an_uploaded_model_must_have_all_that_it_names(farm, steps, changes, words):
    whole = selection_of(request(farm, "m.onnx")).cases[0].but(**steps)
    assert uploaded("m", pack([whole])) == (whole,)
    with pytest.raises(BadInput, match=words):
        uploaded("m", pack([whole.but(**changes)]))
