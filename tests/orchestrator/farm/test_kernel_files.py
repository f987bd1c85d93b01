import pytest

from opfarm_orchestrator.farm.kernel_files import kernel_sources
from opfarm_suites.errors import BadInput

SOURCE = (
    '(module\n  (func (export "op") (param f32) (result f32) local.get 0)) ;; \N{GREEK SMALL LETTER PI}\n'
)


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_files_read_alike_however_saved_and_namesakes_keep_their_folders(tmp_path):
    for encoding in ("utf-8-sig", "utf-16"):
        (tmp_path / encoding).mkdir()
        (tmp_path / encoding / "k.wat").write_text(SOURCE, encoding, newline="\r\n")

    sources = kernel_sources(["tanh=utf-8-sig/k.wat", "tanh = utf-16/k.wat", "tanh=./utf-16/k.wat"])

    assert {source.name: source.content.decode() for source in sources} == {
        "utf-8-sig/k.wat": SOURCE,
        "utf-16/k.wat": SOURCE,
    }


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("k.wgsl", "is not OP=FILE"),
        ("tahn=k.wgsl", "Did you mean .*'tanh'"),
        ("softmax=k.wgsl", "not elementwise"),
        *((f"{name}=k.wgsl", "one or two floats") for name in ("equal", "logicalNot", "where", "cast")),
        ("tanh=k.py", r"a \.wgsl, \.wasm or \.wat file"),
        ("tanh=absent.wgsl", "absent.wgsl: cannot be read"),
        ("tanh=absent.wasm", "absent.wasm: cannot be read"),
        ("tanh=empty.wat", "is empty"),
        ("tanh=huge.wasm", "over the limit of 1 MiB"),
    ],
)
def test_a_bad_argument_is_refused(tmp_path, argument, message):
    (tmp_path / "empty.wat").touch()
    (tmp_path / "huge.wasm").write_bytes(bytes(2**20 + 1))

    with pytest.raises(BadInput, match=message):
        kernel_sources([argument])


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('when = "axsi == 1"', "k.toml: when: `axsi == 1`: .*Did you mean .*'axis'"),
        ('when = "input.__class__"', "unknown attribute"),
        ("when = \"__import__('os')\"", "unknown name"),
        *(
            (f'when = "{text}"', "it may have only")
            for text in ("9 ** 9 ** 9", "1 << 99", "[1 for a in axis]")
        ),
        ('when = "axis = 1"', "not an expression"),
        (f'when = "{"1+" * 300}1"', "over the limit of 500 characters"),
        ('dtypes = ["float64"]', "k.toml: dtypes: .*float32"),
        ('uniform = ["1"]', "uniform: is not a known key"),
        ("when = [", "k.toml: "),
        ("", "k.toml: absent.wgsl: cannot be read"),
    ],
)
def test_a_bad_description_is_refused(tmp_path, line, message):
    (tmp_path / "k.wgsl").write_text("@compute @workgroup_size(1) fn main() {}")
    source = "k.wgsl" if line else "absent.wgsl"
    (tmp_path / "k.toml").write_text(f'source = "{source}"\nworkgroups = ["1"]\n{line}')

    with pytest.raises(BadInput, match=message):
        kernel_sources(["softmax=k.toml"])
