import re
from datetime import UTC, datetime

import pytest

from opfarm_results.judging.profile import BUILT_IN, MAX_RULES, load_profile, parse_profile, profile_of
from opfarm_results.records.records import Run
from opfarm_suites.errors import BadInput

TEXT = 'base = "webnn"\nulp = 2  # \u00b1\n'


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
def test_a_file_loads_alike_however_it_was_saved(tmp_path, encoding):
    path = tmp_path / "lab.toml"
    path.write_bytes(TEXT.replace("\n", "\r\n").encode(encoding))
    assert load_profile(str(path)) == parse_profile(str(path), TEXT)


def test_a_run_keeps_its_profile_without_the_file():
    run = Run(id="r", created=datetime.now(UTC), suites=(), targets=(), profile="wgsl")
    assert profile_of(run) is load_profile("wgsl") is BUILT_IN["wgsl"]
    stored = run.model_copy(update={"profile": "gone.toml", "profile_source": TEXT})
    assert profile_of(stored) == parse_profile("gone.toml", TEXT)


def test_a_mistyped_name_or_path():
    with pytest.raises(BadInput, match="Did you mean 'webnn'"):
        load_profile("webn")
    with pytest.raises(BadInput, match=r"absent\.toml: cannot be read"):
        load_profile("absent.toml")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "sets nothing"),
        ("ulp = ", "is not valid TOML"),
        ("ulps = 2", "unknown key 'ulps'. Did you mean 'ulp'"),
        ("ulp = -1", "ulp: must be a finite number that is 0 or more, not -1"),
        ("ulp = nan", "ulp: must be a finite number"),
        ("ulp = true", "ulp: must be a number, not True"),
        ('ulp = "1"', "ulp: must be a number, not '1'"),
        ("ulp = 1\nabsolute = 1", "gives both ulp and absolute"),
        ('base = "web"', "base: unknown built-in profile 'web'. Did you mean 'webnn'"),
        ('signed_zero = "measure"', "signed_zero: unknown policy 'measure'. Choose from: fail, pass"),
        ("rule = 3", "rule: must be a table"),
        ('[[rule]]\noperator = "exp"', "rule 1: sets nothing"),
        (
            '[[rule]]\nulp = 1\n[[rule]]\noperator = "sigmod"\nulp = 1',
            "rule 2: operator: unknown operator 'sigmod'. Did",
        ),
        ('[[rule]]\ndtype = "float64"\nulp = 1', "rule 1: dtype: unknown type 'float64'"),
        (
            "[[rule]]\non.os_version = 13.3\nulp = 1",
            "rule 1: on: os_version: must be text in quotes, not 13.3",
        ),
        pytest.param(
            "[[rule]]\nulp = 1\n" * (MAX_RULES + 1), "rule: is over the limit of 5,000", id="too many"
        ),
    ],
)
def test_a_bad_profile_is_refused_with_place_and_cause(text, words):
    with pytest.raises(BadInput, match=re.escape(f"lab.toml: {words}")):
        parse_profile("lab.toml", text)
