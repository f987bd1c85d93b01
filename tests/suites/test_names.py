"""Names in other spellings, wherever a user types one. What comes out is always our own name."""

import json

import pytest

from opfarm_orchestrator.farm.kernel_files import kernel_sources
from opfarm_orchestrator.farm.sources import load_suite, run_request
from opfarm_orchestrator.planning.cases import selection_of
from opfarm_orchestrator.protocol import RunRequest
from opfarm_results.analysis.expectations_gate import covered_by
from opfarm_results.analysis.expectations_reader import parse_expectations
from opfarm_results.judging.profile import load_profile, parse_profile
from opfarm_suites import files
from opfarm_suites.dtypes import TYPE_NAMES, DType
from opfarm_suites.errors import BadInput
from opfarm_suites.files.model_flags import ModelFlags
from opfarm_suites.models.mapping import RULES
from opfarm_suites.operators import OPERATOR_NAMES, OPERATORS
from opfarm_suites.spelling import matching_ids
from opfarm_worker.protocol.shader import Description
from opfarm_worker.protocol.spec import Spec


@pytest.mark.parametrize(
    ("name", "spellings"),
    [
        ("matmul", "MatMul MATMUL torch.matmul aten::bmm onnx::MatMul"),
        ("layerNormalization", "layer_norm LayerNormalization nn.LayerNorm torch.nn.functional.layer_norm"),
        ("logSoftmax", "log_softmax F.log_softmax torch.ops.aten._log_softmax.default"),
        ("matmulNBits", "MatMulNBits com.microsoft.MatMulNBits"),
        ("conv2d", "Conv Conv2d"),
        ("gather", "gather Gather onnx.Gather index_select"),
        ("gatherElements", "GatherElements torch.gather aten::gather"),
        ("max", "max Max onnx.Max maximum"),
        ("reduceSum", "ReduceSum reduce_sum torch.sum"),
        ("linear", "linear Linear"),
        ("gemm", "F.linear torch.nn.Linear"),
    ],
)
def test_an_operator_is_found(name, spellings):
    assert {OPERATOR_NAMES.find(each) for each in spellings.split()} == {name}


@pytest.mark.parametrize(
    ("names", "spelling", "words"),
    [
        (OPERATOR_NAMES, "torch.max", "may mean max or reduceMax"),
        (OPERATOR_NAMES, "Sum", "may mean add or reduceSum"),
        (OPERATOR_NAMES, "aten.convolution.default", "may mean conv2d or convTranspose2d"),
        (OPERATOR_NAMES, "tril", "unknown operator"),
        (TYPE_NAMES, "int", "may mean int32 or int64"),
        (TYPE_NAMES, "double", "unknown type"),
        (TYPE_NAMES, "float8_e4m3fnuz", "unknown type"),
    ],
)
def test_a_spelling_without_exactly_one_meaning_is_refused(names, spelling, words):
    with pytest.raises(BadInput, match=words):
        names.find(spelling)


def test_every_node_that_models_map_is_found_unless_it_is_no_single_operator():
    unfound = {
        name for name in RULES if not OPERATOR_NAMES.meanings(f"onnx.{name}".replace("onnx.com", "com"))
    }
    claimed = {each[5:] for x in OPERATORS.values() for each in x.spellings if each.startswith("onnx.")}

    assert claimed <= RULES.keys()
    assert unfound == {
        *("CastLike", "ConstantOfShape", "DepthToSpace", "SpaceToDepth", "Dropout"),
        *("Flatten", "Squeeze", "Unsqueeze", "Mish", "Selu"),
    }


@pytest.mark.parametrize(
    ("dtype", "spellings"),
    [
        ("float16", "Float16 fp16 F16 half torch.float16 torch.half np.float16 TensorProto.FLOAT16"),
        ("float32", "FLOAT torch.float fp32"),
        ("bfloat16", "BF16 ml_dtypes.bfloat16"),
        ("float8_e4m3fn", "FLOAT8E4M3FN torch.float8_e4m3fn"),
        ("int64", "long torch.long"),
        ("int32", "torch.int i32"),
    ],
)
def test_a_type_is_found(dtype, spellings):
    assert all(TYPE_NAMES.find(each) is DType(dtype) for each in spellings.split())


@pytest.mark.parametrize(
    ("typed", "own"),
    [
        ("ONNXRuntime:CPU", "onnxruntime:cpu"),
        ("onnx-runtime:CUDAExecutionProvider,device_id=1", "onnxruntime:cuda,device_id=1"),
        ("PyTorch@Builds/A.whl:MPS", "torch@Builds/A.whl:mps"),
        ("WebNN:NPU", "webnn:npu"),
        ("AcmeNPU:Fast", "AcmeNPU:Fast"),
    ],
)
def test_a_backend_is_found_and_a_workers_own_plugin_keeps_its_name(typed, own):
    assert str(Spec.parse(typed)) == own


IDS = ["matmul/float16/a", "matmul/float32/a", "layerNormalization/float16/a", "clamp/int8/a", "Clip/mine"]


@pytest.mark.parametrize(
    ("glob", "positions"),
    [
        ("MatMul/*", [0, 1]),
        ("MatMul/fp16/A", [0]),
        ("*/torch.half/*", [0, 2]),
        ("layer_norm*", [2]),
        ("Clip/*", [4]),
        ("clip/*", [4]),
        ("torch.clip/*", [3]),
        ("cos/*", []),
    ],
)
def test_a_glob_is_respelt_only_where_it_finds_nothing(glob, positions):
    assert matching_ids(IDS, glob) == covered_by(IDS, glob) == positions


def test_a_glob_with_two_meanings_is_refused_and_excuses_nothing():
    ids = ["add/float32/a", "reduceSum/float32/a"]

    with pytest.raises(BadInput, match="may mean add or reduceSum"):
        matching_ids(ids, "sum/*")
    assert covered_by(ids, "sum/*") == []


def selected(suites, *globs, **options):
    return selection_of(run_request(RunRequest(cases=globs, **options), suites, "default")[0])


def test_a_request_names_the_same_cases_in_any_spelling():
    assert selected(["ULP_Table"], "MatMul/fp16/*") == selected(["ulp-table"], "matmul/float16/*")
    drawn = selected(["Explore"], "Clip/FP16/*", seed=1, count=1)
    assert drawn == selected(["explore"], "clamp/float16/*", seed=1, count=1)
    typed = drawn.cases[0].id.replace("clamp/float16", "Clip/half")
    assert selected([], typed).cases[0] == drawn.cases[0]


def test_a_users_file_wins_over_another_spelling_of_a_built_in_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert (load_profile("WebNN").name, load_suite("ULP-table").name) == ("webnn", "ulp-table")
    (tmp_path / "WebNN").write_text("ulp = 2")
    (tmp_path / "Quick").mkdir()
    (tmp_path / "Quick" / "a.toml").write_text('operator = "abs"\ninput = [1]')

    assert load_profile("WebNN").source == "ulp = 2"
    assert [case.id for case in load_suite("Quick").cases] == ["a/abs"]


def loaded(path, text):
    path.write_text(text)
    return files.load(path).cases


def test_a_toml_suite_gives_the_same_ids_and_digests(tmp_path):
    text = 'operator = "{}"\ndtype = ["{}", "{}"]\ninput = [1, 2]\nsweep.dataType = ["{}"]'.format
    path = tmp_path / "a.toml"

    own = loaded(path, text("cast", "float16", "bfloat16", "int64"))

    assert loaded(path, text("Cast", "FP16", "torch.bfloat16", "long")) == own
    assert own[0].id == "a/float16,dataType=int64/cast"


def test_a_json_suite_gives_the_same_cases(tmp_path):
    def text(operator, dtype, to):
        step = {"name": operator, "arguments": [{"input": "x"}, {"type": to}], "outputs": "y"}
        inputs = {"x": {"data": [1], "descriptor": {"dataType": dtype}}}
        return json.dumps({"graph": {"inputs": inputs, "operators": [step]}})

    path = tmp_path / "a.json"
    assert loaded(path, text("Cast", "FLOAT", "half")) == loaded(path, text("cast", "float32", "float16"))


def test_a_profiles_rule_holds_for_the_operator_and_type_that_it_spells():
    profile = parse_profile("p", 'base = "WGSL"\n[[rule]]\noperator = "layer_norm"\ndtype = "fp16"\nulp = 7')

    def limit(operator, dtype):
        return profile.terms(operator, operator, dtype, False).floats

    assert profile.base == load_profile("wgsl").base
    assert limit("layerNormalization", DType.FLOAT16).value == 7
    assert limit("layerNormalization", DType.FLOAT32) is limit("add", DType.FLOAT16) is None


def test_a_known_cause_has_our_names():
    text = '[[cause]]\nreason = "r"\noperators = "Clip"\ntypes = "FP16"\nstatus = "Crash"'

    signature = parse_expectations("e", text).causes[0].signature

    assert (signature.operators, signature.dtypes, signature.status) == (("clamp",), ("float16",), "crash")


def test_a_kernel_a_shader_and_a_precision_have_our_names(tmp_path):
    (tmp_path / "k.wat").write_text('(module (func (export "op") (param f32) (result f32) local.get 0))')
    flags = ModelFlags(precision="BF16")

    assert kernel_sources([f"Round={tmp_path / 'k.wat'}"])[0].operator == "roundEven"
    assert Description(source="a", workgroups=["1"], dtypes=["f32", "Half"]).dtypes == ("float32", "float16")
    assert (flags.read().precision, flags.words) == (DType.BFLOAT16, ("--precision", "bfloat16"))
