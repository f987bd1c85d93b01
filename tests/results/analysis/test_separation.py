from opfarm_results.analysis.explain import explain
from opfarm_results.analysis.separation import separate
from opfarm_results.matrix.matrix import Matrix
from tests.results.samples import case, stored, target


def machines(*dimensions, first=0):
    return [target(f"t{n}", "wgpu", worker=f"w{n}", **facts) for n, facts in enumerate(dimensions, first)]


def words(failing, passing):
    return separate(machines(*failing), machines(*passing, first=100)).sentences()


def test_one_dimension_is_named_with_its_counts():
    failing = [{"os_version": "13.3", "gpu": gpu} for gpu in "abc"]
    passing = [{"os_version": "14.7", "gpu": gpu} for gpu in "abc" * 3]

    assert words(failing, passing) == ["It fails on 3 of 3 targets with os_version 13.3, on 0 of 9 others."]


def test_dimensions_that_always_go_together_are_said_to():
    said = words([{"os_version": "13.3", "arch": "arm64"}] * 2, [{"os_version": "14.7", "arch": "x86_64"}])

    assert "cannot tell os_version 13.3 from arch arm64" in said[1]


def test_a_lone_failing_machine_could_itself_be_the_cause():
    assert "from worker w0" in words([{"driver": "1"}], [{"driver": "2"}])[1]


def test_a_fault_that_needs_two_things_names_both():
    grid = [{"os_version": version, "gpu": gpu} for version in "12" for gpu in "ab"]

    assert "2 of 2 targets with os_version 1 and gpu a, on 0 of 3" in words(grid[:1] * 2, grid[1:])[0]


def test_several_values_of_one_dimension():
    said = words([{"driver": version} for version in "1122"], [{"driver": "3"}])

    assert "4 of 4 targets with driver 1 or 2" in said[0]


def test_an_account_that_only_nearly_fits_says_so_and_none_is_made_up():
    near = words([{"gpu": "a"}] * 4, [{"gpu": "a"}, *[{"gpu": "b"}] * 4])

    assert "4 of 5 targets with gpu a, on 0 of 4" in near[0]
    assert "only the nearest" in near[1]
    assert "no dimension tells them apart" in words([{"gpu": "a"}] * 3, [{"gpu": "a"}] * 2)[0]
    assert words([{"gpu": "a"}, {"gpu": "b"}], []) == ["It fails on all 2 targets that ran it."]


def test_a_target_that_did_not_run_the_case_is_no_witness(store):
    a, b, c, d = machines({"gpu": "a"}, {"gpu": "a"}, {"gpu": "b"}, {"gpu": "a"})
    run = stored(store, "r", [case("cos/float32/x")], (a, 99), (b, 99), (c, 1), (d, "unsupported"))

    [cause], total = explain(Matrix.load(store, [run]), 5)

    assert total == 1
    assert cause.separation.sentences() == ["It fails on 2 of 2 targets with gpu a, on 0 of 1 other."]


def test_a_flag_that_mends_the_fault_is_named():
    plain, flagged = target("a", "tfjs"), target("b", "tfjs", WEBGL_PACK="false")

    assert separate([plain], [flagged]).sentences() == [
        "It fails on 1 of 1 target with WEBGL_PACK (none), on 0 of 1 other."
    ]


def test_a_target_that_lacks_one_type_is_a_witness_and_one_that_crashes_is_mentioned(store):
    a, b, c = (target(gpu, "wgpu", gpu=gpu) for gpu in "abc")
    cases = [case("cos/float32/x"), case("cos/float16/x")]
    run = stored(store, "r", cases, (a, 99, 99), (b, 1, "unsupported"), (c, "crash", "crash"))

    (_, inaccurate), _ = explain(Matrix.load(store, [run]), 5)

    assert inaccurate.separation.sentences() == [
        "It fails on 1 of 1 target with gpu a, on 0 of 1 other.",
        "That leaves aside 1 target on which it fails in another way.",
    ]


def test_a_kernel_is_not_confounded_with_its_own_hash():
    own = target("b", "wgpu", kernel="cos=k.wgsl", kernel_hash="ab")

    assert len(separate([own], [target("a", "wgpu")]).sentences()) == 1
