"""Only the table of types asks numpy what a type is like."""

import ast
from pathlib import Path

import numpy as np
import pytest

from opfarm_suites.dtypes import DType, format_of

ROOT = Path(__file__).parents[1]
PACKAGES = [ROOT / name / f"opfarm_{name}" for name in ("suites", "results", "worker", "orchestrator")]
TABLE = Path("opfarm_suites", "dtypes.py")
STANDALONE = Path("opfarm_worker", "backends", "numpy", "kernels.py")
"""Its functions are copied into repro scripts, which run without opfarm."""


def is_question(node):
    if isinstance(node, ast.Attribute) and node.attr == "kind":
        return ast.unparse(node.value).endswith(("dtype", ".numpy")) or "dtype(" in ast.unparse(node.value)
    if isinstance(node, ast.Attribute | ast.alias):
        name = node.attr if isinstance(node, ast.Attribute) else node.name
        return name in ("finfo", "iinfo", "itemsize", "issubdtype")
    return False


def questions(source):
    return sorted(node.lineno for node in ast.walk(ast.parse(source)) if is_question(node))


def test_questions_about_types_are_told_from_other_kinds():
    asked = ["x.dtype.kind", "dtype.numpy.kind", "np.dtype(t).kind", "np.finfo(t)", "x.itemsize"]
    lines = [*asked, "from numpy import iinfo", "operator.kind", "recipe.kind"]
    assert questions("\n".join(lines)) == [1, 2, 3, 4, 5, 6]


def test_only_the_table_asks_numpy_about_types():
    found = [
        f"{path.relative_to(ROOT)}:{line}"
        for package in PACKAGES
        for path in package.rglob("*.py")
        if path.relative_to(package.parent) not in (TABLE, STANDALONE)
        for line in questions(path.read_text("utf-8"))
    ]
    assert found == [], f"use {TABLE}"


@pytest.mark.parametrize("dtype", DType)
def test_each_row_can_be_measured(dtype):
    """Distances are taken from bits, and the bits of a negative zero must be those of the sign."""
    found = format_of(dtype.numpy)
    assert (found.is_float, DType.of(np.zeros(1, dtype.numpy))) == (dtype.is_float, dtype)
    if dtype.is_float:
        assert found.width in (8, 16, 32)
        assert np.array(-0.0, dtype.numpy).view(dtype.bits) == found.sign_bit
