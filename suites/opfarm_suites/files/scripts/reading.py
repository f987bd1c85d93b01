"""The cases that a conformance file gives to `webnn_conformance_test`, with WPT's own tolerances.

About half of the tolerances need `../resources/utils.js`. Without it, the profile judges those cases.
A check that a file makes in a function of its own, in place of `buildAndExecuteGraph`, is not made.
"""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypeAlias

from pydantic import JsonValue

from opfarm_suites.cases.case import Case
from opfarm_suites.errors import BadInput
from opfarm_suites.files import assembly, wpt
from opfarm_suites.files.decoding import MAX_FILE_BYTES, parse_json, read_text
from opfarm_suites.files.scripts.sandbox import Script, evaluate
from opfarm_suites.operators.resolve import resolve

_Operands: TypeAlias = Mapping[str, Mapping[str, object]]

REGISTER = "webnn_conformance_test"
NO_CASE = f"registers no case with {REGISTER}"

_INCLUDED = re.compile(r"^// *META: *script=((?:\.\./)?(?:resources/)?[\w.-]+\.js) *$", re.MULTILINE)
"""A file may ask only for scripts beside it or among WPT's resources, and so cannot read any other."""


def read(text: str, folder: Path, stem: str, ids: assembly.Ids) -> list[Case]:
    tests = _tests(text, folder, [])
    cases = list(wpt.read(tests, stem, assembly.Ids()))
    # The tolerance of a graph depends on the shapes inside it, which are known only once it has been read.
    if any(len(case.steps) > 1 for case in cases):
        tests = _tests(text, folder, [_operands(case) for case in cases])
    return list(wpt.read(tests, stem, ids))


def _tests(text: str, folder: Path, operands: Sequence[_Operands]) -> JsonValue:
    names = list(dict.fromkeys(_INCLUDED.findall(text)))
    missing = [name for name in names if not (folder / name).is_file()]
    included = [Script(read_text(folder / name), name) for name in names if name not in missing]
    harness = Script(Path(__file__).with_name("harness.js").read_text("utf-8"))
    scripts = [harness, *included, Script("opfarm.listen()"), Script(text)]
    whole = bool(included) and not missing
    try:
        listed = evaluate(scripts, f"opfarm.cases({json.dumps(operands)}, {json.dumps(whole)})")
    except BadInput as error:
        if not missing:
            raise
        raise BadInput(f"{error} (it ran without {missing[0]}, which is not there)") from None
    if len(listed) > MAX_FILE_BYTES:
        raise BadInput(f"makes cases that are over the limit of {MAX_FILE_BYTES >> 20} MiB as JSON.")
    if not (tests := parse_json(listed)):
        raise BadInput(f"{NO_CASE}.")
    return tests


def _operands(case: Case) -> _Operands:
    """What a tolerance function reads of WebNN's MLOperand."""
    return {name: {"shape": x.shape, "dataType": x.dtype.value} for name, x in resolve(case).types.items()}
