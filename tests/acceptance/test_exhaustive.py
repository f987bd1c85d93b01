import json

from opfarm_orchestrator.farm.local import LocalFarm
from opfarm_orchestrator.protocol import RunRequest, SuiteSource
from opfarm_results.store import Store
from opfarm_suites.cases.case import Piece, Tensor
from opfarm_suites.cases.packing import pack
from opfarm_suites.cases.recipes import Bits
from opfarm_suites.cases.suite import select
from opfarm_suites.generators.catalog import built_in
from tests.support.homes import eventually, is_gone

# One step off, at the one input 0x3f9d70a4.
WRONG_ONCE = """(module (func (export "op") (param f32) (result f32)
  (select (f32.const -1.2300001) (f32.neg (local.get 0)) (f32.eq (local.get 0) (f32.const 1.23)))))"""


def test_a_kernel_that_is_wrong_at_one_input_is_found_and_shrunk_to_it(opfarm):
    (opfarm.folder / "neg.wat").write_text(WRONG_ONCE)
    targets = ("--backend", "wasmtime:simd", "--kernel", "neg=neg.wat", "--on", "kernel=*")

    done = opfarm("run", "--suite", "exhaustive", "--case", "neg/*/3[ef]", *targets, "--check", status=1)

    assert "2 exhaustive pieces on 1 target" in done.stderr
    right, wrong = opfarm.report()["results"]
    assert (right["status"], right["histogram"]) == ("pass", [2**24])
    assert (wrong["status"], wrong["histogram"], wrong["worst"]["inputs"]) == ("fail", [2**24 - 1, 1], [1.23])
    assert wrong["confirmation"]["nature"] == "steady"
    opfarm("shrink", "neg/float32/exhaustive/3f", "-o", "bug")
    report = (opfarm.folder / "bug" / "report.md").read_text()
    assert report.startswith("# `neg(float32[1])` is wrong")
    assert "input 1.23: expected -1.23, got -1.2300001" in report


def test_a_kernel_of_two_operands_has_no_exhaustive_case(opfarm):
    (opfarm.folder / "add.wgsl").write_text("fn op(a: f32, b: f32) -> f32 { return a + b; }")
    done = opfarm("run", "--suite", "exhaustive", "--kernel", "add=add.wgsl", status=2)
    assert "add has no exhaustive case" in done.stderr


def small_whole(operator, count=8, size=2**19):
    first = select(built_in("exhaustive").cases, [f"{operator}/*"])[0]
    piece = Piece(of=f"{operator}/float32/near-one", count=count)
    for number in range(count):
        x = Tensor(dtype="float32", shape=(size,), recipe=Bits(start=0x3F700000 + number * size))
        yield first.but(id=f"{piece.of}/{number}", inputs={"x": x}, piece=piece)


def test_a_run_that_is_killed_halfway_and_resumed_gives_what_an_unbroken_one_does(opfarm, monkeypatch):
    cases = (*small_whole("exp"), *small_whole("abs"), *small_whole("log"))
    request = RunRequest(suites=(SuiteSource(name="s", cases=pack(cases)),), backends=("planted:waits",))
    for name, value in opfarm.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.syspath_prepend(opfarm.plugins)
    opfarm.path.mkdir()
    runs = []
    for _ in range(2):  # Neither can end, since the backend waits at `abs`.
        farm = LocalFarm(opfarm.path)
        runs.append(farm.launch(request).run)
        farm.close()
    broken, unbroken = runs
    store = Store(opfarm.path)
    (opfarm.planted / "waiting").unlink(missing_ok=True)

    victim = opfarm.start("resume", broken)
    eventually(lambda: store.summary(broken).done and (opfarm.planted / "waiting").exists(), "half a run")
    family = victim.descendants()
    victim.kill()
    eventually(lambda: all(is_gone(process.pid) for process in family), "its processes to end")
    assert 0 < store.summary(broken).done < len(cases)
    store.close()
    (opfarm.planted / "go").touch()

    def results(run):
        opfarm("resume", run)
        return [each | {"run": None, "seconds": None} for each in opfarm.report(run)["results"]]

    resumed = results(broken)
    assert [(each["case"], each["elements"]) for each in resumed] == [
        (f"{operator}/float32/near-one", 2**22) for operator in ("exp", "abs", "log")
    ]
    assert json.dumps(resumed) == json.dumps(results(unbroken))
