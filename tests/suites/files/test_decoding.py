"""JSON as people write it, with comments and trailing commas."""

import json

import pytest

from opfarm_suites import files
from opfarm_suites.errors import BadInput
from opfarm_suites.files.appending import SuiteFile
from opfarm_suites.files.decoding import MAX_JSON5_BYTES, parse_json

CASE = """{"name": "a // b \\ud83d\\ude00", "graph": {
  "inputs": {"x": {"data": [-0, 1e-3, NaN, 1], "descriptor": {"dataType": "float32"}}},
  "operators": [{"name": "abs", "arguments": [{"input": "x"}], "outputs": "y"}]}}"""


def loaded(path, text):
    path.write_text(text)
    return files.load(path).cases


@pytest.mark.parametrize(
    "text",
    [
        f"// From the report.\n[{CASE}] // The end.",
        f"[/* one\ncase */ {CASE}]",
        f"{{tests: [{CASE},],}}",
        f"[{CASE.replace('NaN, 1]', 'NaN, 0x3f800000]')}]",
    ],
)
def test_comments_and_trailing_commas_change_nothing(tmp_path, text):
    path = tmp_path / "a.json"

    (case,), (plain,) = loaded(path, text), loaded(path, f"[{CASE}]")

    assert (case.id, case.digest) == (plain.id, plain.digest)


def test_a_repeated_key_is_refused_there_too():
    with pytest.raises(BadInput, match="has the key 'a' twice"):
        parse_json('// A remark.\n{"a": 1, "a": 2}')


def test_only_a_file_that_needs_the_slow_parser_has_its_limit():
    plain = json.dumps(["x" * MAX_JSON5_BYTES])

    assert len(parse_json(plain)) == 1
    with pytest.raises(BadInput, match=r"line 2 is not plain JSON\. .* limit of 2 MiB"):
        parse_json(f"{plain}\n// A remark.")
    with pytest.raises(BadInput, match="Unterminated string"):
        parse_json(plain[:-2])


@pytest.mark.parametrize("ending", [",\n]", " // The first.\n]", ", // See [1].\n] // See [2]."])
def test_a_case_is_added_after_a_comment_or_a_trailing_comma(tmp_path, ending):
    path = tmp_path / "a.json"
    (case,) = loaded(path, f"[{CASE}{ending}")

    text = SuiteFile(path).extended([case.but(id="new")])

    assert [each.digest for each in loaded(path, text)] == [case.digest] * 2
    assert text.count("//") == f"{CASE}{ending}".count("//")
