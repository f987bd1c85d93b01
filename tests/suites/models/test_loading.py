import io
import os
import pickle
import re
import zipfile

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from opfarm_suites.errors import BadInput
from opfarm_suites.models import limits
from opfarm_suites.models.loading import load_model
from opfarm_suites.models.protos import all_nodes, tensors_of
from tests.suites.models.model_files import NEGATION, parsed, saved

ADDITION = "g (float[4] x) => (float[4] y) { y = Add(x, w) }"
W = np.arange(4, dtype=np.float32)


def refused(path, words):
    with pytest.raises(BadInput, match=f"^{re.escape(str(path))}: .*{words}"):
        load_model(path)


def outside(name="w", dims=(4,), **entries):
    tensor = TensorProto(
        name=name, data_type=TensorProto.FLOAT, dims=dims, data_location=TensorProto.EXTERNAL
    )
    for key, value in entries.items():
        tensor.external_data.add(key=key, value=str(value))
    return tensor


def with_outside(path, *tensors):
    model = parsed(ADDITION)
    model.graph.initializer.extend(tensors)
    return saved(path, model)


def zipped(name):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr(name, b"data")
    return buffer.getvalue()


def test_weights_become_arrays_and_leave_the_graph(tmp_path):
    loaded = load_model(saved(tmp_path / "m.onnx", ADDITION, w=W))
    assert (list(loaded.weights), loaded.weights["w"].tolist()) == (["w"], W.tolist())
    assert not loaded.model.graph.initializer


@pytest.mark.parametrize("indices", [[1, 2], [[0, 1], [1, 0]]])
def test_a_sparse_weight_is_made_dense(tmp_path, indices):
    model = parsed(ADDITION)
    values = numpy_helper.from_array(np.float32([5, 7]), "w")
    sparse = helper.make_sparse_tensor(values, numpy_helper.from_array(np.int64(indices)), [2, 2])
    model.graph.sparse_initializer.append(sparse)
    assert load_model(saved(tmp_path / "m.onnx", model)).weights["w"].tolist() == [[0, 5], [7, 0]]


def test_nodes_are_put_in_order_with_what_their_subgraphs_read(tmp_path):
    graph = """g (bool c, float[2] x) => (float[2] y) {
        y = If <then_branch = t () => (float[2] r) { r = Abs(b) },
                else_branch = e () => (float[2] s) { s = Abs(x) }> (c)
        b = Exp(a)  a = Neg(x)  unused = Sin(x) }"""
    nodes = load_model(saved(tmp_path / "m.onnx", graph)).model.graph.node
    assert [node.op_type for node in nodes] == ["Neg", "Exp", "If", "Sin"]


def test_external_data_is_mapped_in_the_graph_and_inlined_in_nodes(tmp_path):
    graph = """g (bool c) => (float[4] y) {
        y = If <then_branch = t () => (float[4] r) { r = Constant <value = float[4] {9, 8, 7, 6}> () },
                else_branch = e () => (float[4] s) { s = Neg(w) }> (c) }"""
    narrow = np.array([1, -2, 7], ml_dtypes.int4)
    model = parsed(graph, w=W, narrow=narrow, flags=np.array([True, False]))
    inner = model.graph.node[0].attribute[0].g.node[0].attribute[0].t
    inner.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(inner)))
    path = tmp_path / "m.onnx"
    onnx.save(model, path, save_as_external_data=True, location="d", size_threshold=0, convert_attribute=True)
    assert inner.data_location == TensorProto.EXTERNAL

    loaded = load_model(path)
    (inner,) = (tensor for node in all_nodes(loaded.model.graph.node) for tensor in tensors_of(node))
    assert (numpy_helper.to_array(inner).tolist(), list(inner.external_data)) == ([9, 8, 7, 6], [])
    assert loaded.weights["narrow"].tolist() == narrow.tolist()
    assert loaded.weights["flags"].tolist() == [True, False]
    mapped = loaded.weights["w"]
    assert mapped.tolist() == W.tolist()
    with (tmp_path / "d").open("r+b") as data:
        data.write(np.float32(5).tobytes())
    assert mapped[0] == 5


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "is empty"),
        (
            b"version https://git-lfs.github.com/spec/v1\noid sha256:ab\nsize 9\n",
            "git-lfs pointer.*git lfs pull",
        ),
        (b"\n<!DOCTYPE html><html>", "HTML page.*/resolve/"),
        (zipped("model/data.pkl"), "PyTorch.*torch.onnx.export"),
        (pickle.dumps({}), "PyTorch"),
        (zipped("model.onnx"), "archive. Unpack"),
        (b'\x08\1\0\0\0\0\0\0{"w":{}}', "safetensors"),
        (b"GGUF\3\0\0\0", "GGUF"),
        (b"\x1c\0\0\0TFL3", "TFLite.*tf2onnx"),
        (b"\x14\0\0\0ORTM", r"\.ort format"),
        (b"plain words", "not an ONNX model"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_another_kind_of_file_is_named(tmp_path, content, words):
    (path := tmp_path / "m.onnx").write_bytes(content)
    refused(path, words)


def test_a_file_that_is_cut_anywhere_is_refused(tmp_path):
    model = parsed(ADDITION, w=W)
    del model.opset_import[1:]
    whole = model.SerializeToString()
    for length in range(1, len(whole)):
        (path := tmp_path / "m.onnx").write_bytes(whole[:length])
        refused(path, "is truncated")


@pytest.mark.parametrize(
    ("graph", "words"),
    [
        ("(float[2] y) { y = Add(x, lost) }", "the node 'y' reads 'lost', which is no input"),
        ("(float[2] y) { y = Neg(b)  a = Add(x, b)  b = Neg(a) }", "cycle: the node 'b'"),
        ("(float[2] y) { y = Neg(x)  y = Abs(x) }", "writes 'y', which is taken"),
        ("(float[2] z) { y = Neg(x) }", "no node writes the output 'z'"),
        ("() { y = Neg(x) }", "has no outputs"),
        ("(float[2] y) { y = com.microsoft.EPContext(x) }", "it is code"),
    ],
)
def test_a_graph_that_cannot_run_is_refused(tmp_path, graph, words):
    refused(saved(tmp_path / "m.onnx", f"g (float[2] x) => {graph}"), words)


def test_functions_may_neither_call_themselves_nor_multiply_past_the_limit(tmp_path):
    def calling(last):
        head = '<domain: "my", opset_import: ["": 18, "my": 1]>'
        twice = (f"{head} F{n} (a) => (c) {{ b = my.F{n + 1}(a)  c = my.F{n + 1}(b) }}" for n in range(20))
        functions = f"{' '.join(twice)} {head} F20 (a) => (b) {{ b = {last}(a) }}"
        return saved(tmp_path / "m.onnx", f"g (float[2] x) => (float[2] y) {{ y = my.F0(x) }} {functions}")

    refused(calling("Neg"), "1,048,576 nodes is over the limit")
    refused(calling("my.F3"), "calls itself")


def test_a_name_that_is_not_text_is_refused(tmp_path):
    (path := tmp_path / "m.onnx").write_bytes(parsed(NEGATION).SerializeToString().replace(b"Neg", b"N\xffg"))
    refused(path, "is not UTF-8")


def test_a_weight_whose_data_is_short_is_named(tmp_path):
    model = parsed(ADDITION, w=W)
    model.graph.initializer[0].raw_data = b"1234"
    refused(saved(tmp_path / "m.onnx", model), r"the tensor 'w': its data does not fit")


@pytest.mark.parametrize(
    ("entries", "words"),
    [
        ({"location": "absent"}, "'absent' is missing. Copy or download"),
        ({"location": "data", "offset": 4}, "cut short: it has 16 bytes, and at least 20"),
        ({"location": "data", "length": 8}, "has 8 bytes in 'data', but its shape takes 16"),
        ({"location": "data", "offset": -1}, "not a number of bytes"),
        ({"location": "pointer"}, "a git-lfs pointer.*git lfs pull"),
        ({"location": "."}, "is not a file"),
        ({"location": "a\0b"}, "no usable location"),
        ({}, "no usable location"),
    ],
)
def test_external_data_that_is_not_all_there_is_refused(tmp_path, entries, words):
    (tmp_path / "data").write_bytes(W.tobytes())
    (tmp_path / "pointer").write_text("version https://git-lfs.github.com/spec/v1\n")
    refused(with_outside(tmp_path / "m.onnx", outside(**entries)), words)


@pytest.mark.skipif(os.name == "nt", reason="links need a privilege there")
@pytest.mark.parametrize("in_a_node", [False, True])
@pytest.mark.parametrize("location", ["../secret", "..\\secret", "{}/secret", "link", "up/secret"])
def test_external_data_stays_in_the_models_folder(tmp_path, location, in_a_node):
    (tmp_path / "secret").write_bytes(W.tobytes())
    model, tensor = parsed(ADDITION), outside(location=location.format(tmp_path))
    if in_a_node:
        model.graph.node.append(helper.make_node("Constant", [], ["w"], value=tensor))
    else:
        model.graph.initializer.append(tensor)
    path = saved(tmp_path / "model" / "m.onnx", model)
    (path.parent / "link").symlink_to("../secret")
    (path.parent / "up").symlink_to("..")
    refused(path, "outside the model's folder")


@pytest.mark.skipif(os.name == "nt", reason="links need a privilege there")
def test_a_model_in_hugging_faces_cache_finds_its_data_and_nothing_else(tmp_path):
    with_outside(tmp_path / "blobs" / "aa", outside(location="model.onnx_data"))
    for data in ("blobs/bb", "secret"):
        (tmp_path / data).write_bytes(W.tobytes())
    (snapshot := tmp_path / "snapshots" / "main").mkdir(parents=True)
    (snapshot / "model.onnx").symlink_to("../../blobs/aa")
    (link := snapshot / "model.onnx_data").symlink_to("../../blobs/bb")
    assert load_model(snapshot / "model.onnx").weights["w"].tolist() == W.tolist()
    link.unlink()
    link.symlink_to("../../secret")
    refused(snapshot / "model.onnx", "outside the model's folder")


def test_sizes_are_refused_before_the_data_is_looked_for(tmp_path):
    path = tmp_path / "m.onnx"
    refused(with_outside(path, outside(dims=[2**30], location="d")), "4.00 GiB .* 2 GiB for one tensor")
    tensors = [outside(f"w{number}", [2**29], location="d") for number in range(9)]
    refused(with_outside(path, *tensors), "18.00 GiB .* 16 GiB for a model's weights")
    model = parsed(ADDITION)
    model.graph.sparse_initializer.add(values=numpy_helper.from_array(W, "w"), dims=[2**40])
    refused(saved(path, model), "2 GiB for one tensor")
    model = parsed(NEGATION)
    model.graph.node.extend([model.graph.node[0]] * limits.MAX_NODES)
    refused(saved(path, model), "100,001 nodes is over the limit")
    os.truncate(path, 2**31 + 1)
    refused(path, "2 GiB for an .onnx file")
