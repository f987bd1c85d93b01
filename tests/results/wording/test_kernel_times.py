"""The note that gives a user's kernel's time and accuracy."""

from opfarm_results.matrix.matrix import Matrix
from opfarm_results.records.kernel_time import Clock, KernelTime
from opfarm_results.wording.kernel_times import kernel_times
from tests.results.model_samples import model, off, right
from tests.results.samples import batch, run, target


def test_a_kernels_max_ulp_is_that_of_its_nodes_and_not_of_the_whole_model(store):
    made = run("r", target("a", "wasmtime:simd", kernel="sqrt=sqrt.wat"))
    store.create_run(made, [model(["Sqrt"])])
    untimed = batch({0: right(2_000_000_000), 1: off()})
    timed = {"kernel_time": KernelTime(seconds=1, clock=Clock.HOST)}
    results = tuple(each.model_copy(update=timed) for each in untimed.results)
    store.add(untimed.model_copy(update={"results": results}))

    note = next(kernel_times(Matrix.load(store, [made])))

    assert note.endswith("It passes 0 of 2, and its max ULP on ordinary inputs is 10,000 in float32.")
