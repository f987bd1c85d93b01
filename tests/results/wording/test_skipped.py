from opfarm_results.wording.skipped import by_cause
from opfarm_suites.cases.suite import Skipped


def test_reasons_that_differ_only_in_names_paths_and_numbers_are_one_cause():
    skipped = [
        *(Skipped(f"t/my {c}", f"/data/t/my {c}/model.onnx: it is cut short") for c in "abc"),
        *(Skipped(f"c{n}", f"the output 'y{n}' may be off by {n}.5e-3") for n in range(530)),
        Skipped("half", "float16 is not supported"),
        Skipped("double", "float64 is not supported"),
    ]

    assert by_cause(skipped) == [
        "skipped 3, such as t/my a: /data/t/my a/model.onnx: it is cut short",
        "skipped 530, such as c0: the output 'y0' may be off by 0.5e-3",
        "skipped half: float16 is not supported",
        "skipped double: float64 is not supported",
    ]
