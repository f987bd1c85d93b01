"""Adding cases to a suite file."""

from itertools import islice

import pytest

from opfarm_suites import files
from opfarm_suites.errors import BadInput
from opfarm_suites.exploring.stream import units
from opfarm_suites.files.appending import SuiteFile

TOML = '# Why this is here.\n[[case]]\noperator = "cos"  # From a report.\ninput = [NaN, -0]'
TEST = """{"name": "mine", "comment": "Keep [me]", "graph": {
  "inputs": {"x": {"data": [-0, 1.50], "descriptor": {"shape": [2], "dataType": "float32"}}},
  "operators": [{"name": "abs", "arguments": [{"input": "x"}], "outputs": "y"}]}}"""
DRAWN = [case for unit in islice(units(1, ()), 60) for case in unit]


@pytest.mark.parametrize(
    ("name", "head", "tail", "count"),
    [
        ("new.toml", "", "", 0),
        ("new.json", "", "", 0),
        ("notes.toml", "# Nothing yet.", "", 0),
        ("short.toml", TOML, "", 1),
        ("bare.json", f"[{TEST}", "]\n", 1),
        ("other-keys.json", f'{{"tests": [{TEST}', '\n], "authors": ["a"]}', 1),
    ],
)
def test_the_text_stays_and_any_case_reads_back(tmp_path, name, head, tail, count):
    path = tmp_path / name
    if head:
        path.write_text(head + tail, "utf-8-sig")
    first = [case for case in DRAWN if case.sequence]
    for cases in filter(None, (first, [case for case in DRAWN if not case.sequence])):
        path.write_text(text := SuiteFile(path).extended(cases))
        assert text.startswith(head)
        assert text.endswith(tail)

    digests = [case.digest for case in files.load(path).cases]
    assert sorted(digests[count:]) == sorted(case.digest for case in DRAWN)


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("one.toml", 'operator = "cos"\ninput = [1]', r"\[\[case\]\] tables"),
        ("one.json", TEST, "list of"),
        ("broken.toml", "[[case]\n", "not valid TOML"),
        ("model.onnx", "", "only to a .toml or a .json"),
    ],
)
def test_a_file_that_cannot_take_more_is_refused(tmp_path, name, text, words):
    (path := tmp_path / name).write_text(text)
    with pytest.raises(BadInput, match=words):
        SuiteFile(path).extended(DRAWN[:1])
