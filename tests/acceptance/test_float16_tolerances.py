"""`tolerances` proposes a budget for float16 only from float16 arithmetic."""

import tomllib

CASES = ("--suite", "ulp-table", "--case", "exp/*", "--case", "matmul/*", "--no-confirm")
NATIVE = "--backend=numpy,float16=native"


def proposed(opfarm, *backends):
    """What the command said, and the rows and types of its rules."""
    opfarm("run", *CASES, *backends)
    said = " ".join(opfarm("tolerances", "-o", "lab.toml").stderr.split())
    rules = tomllib.loads((opfarm.folder / "lab.toml").read_text())["rule"]
    return said, {(rule["row"], rule["dtype"]) for rule in rules}


def native_results(opfarm, profile):
    opfarm("run", *CASES, NATIVE, "--profile", profile)
    return {each["case"]: each["status"] for each in opfarm.report()["results"] if each["dtype"] == "float16"}


def test_columns_that_compute_in_float32_give_float16_no_budget(opfarm):
    said, rules = proposed(opfarm, "--backend=numpy", "--backend=wasmtime:simd", "--backend=onnxruntime:cpu")

    assert rules == {("exp", "float32"), ("matmul", "float32")}
    assert "no data on float16 arithmetic for exp and matmul" in said
    assert "No budget lets that share pass" not in said
    for format in ("toml", "md", "csv"):
        assert "No data on float16 arithmetic" in opfarm("tolerances", "--format", format).stdout
    assert native_results(opfarm, "lab.toml") == native_results(opfarm, "default")


def test_the_mode_mixed_says_nothing_of_sums(opfarm):
    said, rules = proposed(opfarm, "--backend=numpy", "--backend=numpy,float16=mixed")

    assert {row for row, dtype in rules if dtype == "float16"} == {"exp"}
    assert "no data on float16 arithmetic for matmul," in said


def test_with_a_native_column_the_budgets_hold_for_it(opfarm):
    said, rules = proposed(opfarm, "--backend=numpy", NATIVE)

    assert {row for row, dtype in rules if dtype == "float16"} == {"exp", "matmul"}
    assert "no data" not in said
    assert set(native_results(opfarm, "lab.toml").values()) == {"pass"}
