"""A float type is one row of the table of types, and only that table asks numpy what a type is like."""

import ast
import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PACKAGES = [ROOT / name / f"opfarm_{name}" for name in ("suites", "results", "worker", "orchestrator")]
TABLE = Path("opfarm_suites", "dtypes.py")

LAST_FLOAT = '    FLOAT16 = "float16", "float16"\n'
ROWS = (
    'BFLOAT16 = "bfloat16", "float16"',
    'FLOAT8_E4M3FN = "float8_e4m3fn", "float16"',
    'FLOAT8_E5M2 = "float8_e5m2", "float16"',
)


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
        if path.relative_to(package.parent) != TABLE
        for line in questions(path.read_text("utf-8"))
    ]
    assert found == [], f"use {TABLE}"


def table_with(*rows):
    text = (ROOT / "suites" / TABLE).read_text("utf-8")
    assert text.count(LAST_FLOAT) == 1
    return text.replace(LAST_FLOAT, LAST_FLOAT + "".join(f"    {row}\n" for row in rows))


def test_a_float_type_is_one_row(tmp_path):
    for package in PACKAGES:
        shutil.copytree(package, tmp_path / package.name, ignore=shutil.ignore_patterns("__pycache__"))
    (tmp_path / TABLE).write_text(table_with(*ROWS), "utf-8")
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "tests/added_types.py"]
    command.append(f"--basetemp={tmp_path / 'temp'}")
    environment = os.environ | {"PYTHONPATH": str(tmp_path), "PYTEST_ADDOPTS": ""}
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ('X = "bfloat16"', "must say whether it takes the budgets"),
        ('X = "bfloat16", "int8"', "must say whether it takes the budgets"),
        ('X = "float8_e4m3fnuz", "float16"', "cannot be measured"),
        ('X = "float4_e2m1fn", "float16"', "cannot be measured"),
        ('X = "float64", "float32"', "cannot be measured"),
    ],
)
def test_a_row_that_would_be_misjudged_is_refused(tmp_path, row, words):
    (tmp_path / "table.py").write_text(table_with(row), "utf-8")
    with pytest.raises(TypeError, match=words):
        runpy.run_path(str(tmp_path / "table.py"))
