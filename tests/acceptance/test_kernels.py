import base64
import shlex

from tests.support.farms import Farm

SUITE = """
[[case]]
name = "small"
operator = "neg"
input = [1.0, 2.0]

[[case]]
name = "large"
operator = "neg"
input = [1000.0]

[[case]]
name = "whole"
operator = "neg"
dtype = "int32"
input = [1]

[[case]]
name = "other"
operator = "abs"
input = [-1000.0]
"""
HANGS_ON_LARGE = """(module (func (export "op") (param f32) (result f32)
  (loop $again (br_if $again (f32.gt (local.get 0) (f32.const 100))))
  (f32.neg (local.get 0))))"""
NEGATES = '(module (func (export "op") (param f32) (result f32) (f32.neg (local.get 0))))'
WRONG = "fn op(x: f32) -> f32 { return 7.0; }"
BROKEN = "// a comment\nfn op(x: f32) -> f32 {\n  return -y;\n}\n"


def statuses(report):
    """By kernel, and then by the case's name. The targets with one kernel must agree."""
    kernels = {target["id"]: target["dimensions"].get("kernel") for target in report["targets"]}
    found = {kernel: {} for kernel in kernels.values()}
    for result in report["results"]:
        cases = found[kernels[result["target"]]]
        assert cases.setdefault(result["case"].rpartition("/")[2], result["status"]) == result["status"]
    return found


def write(home, **files):
    for name, text in {"s_toml": SUITE, **files}.items():
        (home.folder / name.replace("_", ".")).write_text(text)


def test_a_detached_run_keeps_its_kernel_and_a_hang_is_a_timeout(opfarm):
    write(opfarm, slow_wat=HANGS_ON_LARGE)
    arguments = ("--suite", "s.toml", "--backend", "wasmtime:simd", "--kernel", "neg=slow.wat")

    # Another process resumes a detached run, from the store alone.
    run = opfarm("run", *arguments, "--timeout", "8s", "--no-confirm", "--detach").stdout.strip()
    (opfarm.folder / "slow.wat").unlink()
    table = opfarm("wait", run).stdout

    assert "neg=slow.wat" in table
    assert statuses(opfarm.report()) == {
        None: {"small": "pass", "large": "pass", "whole": "pass", "other": "pass"},
        "neg=slow.wat": {"small": "pass", "large": "timeout"},
    }


def test_a_kernel_that_cannot_run_is_refused_before_a_run_exists(opfarm):
    write(opfarm, broken_wgsl=BROKEN, slow_wat=HANGS_ON_LARGE)

    broken = opfarm("run", "--kernel", "neg=broken.wgsl", status=2).stderr
    misplaced = opfarm("run", "--backend", "numpy", "--kernel", "neg=slow.wat", status=2).stderr

    assert "opfarm: broken.wgsl:3: no definition in scope for identifier: `y`" in broken
    assert "slow.wat runs on wasmtime, and this run has no such target" in misplaced
    assert "no runs yet" in opfarm("report", status=2).stderr


def test_a_farm_runs_a_kernel_on_every_adapter_and_reports_a_compile_error_without_quarantine(homes):
    farm = Farm(homes)
    farm.join("gpu", "--backend", "wgpu")
    adapters = len(farm.worker("gpu")["targets"])

    # Through the API, as from a machine that has no adapter to compile on.
    def launch(source):
        kernel = {"operator": "neg", "name": "k.wgsl", "content": base64.b64encode(source.encode()).decode()}
        request = {"cases": ["neg/float32/*"], "kernels": [kernel], "confirm": False}
        report = farm.await_end(farm.call("POST", "/runs", json=request)["run"])
        assert len(report["targets"]) == 2 * adapters
        return report, {kernel: set(cases.values()) for kernel, cases in statuses(report).items()}

    report, found = launch(BROKEN)
    assert found == {None: {"pass"}, "neg=k.wgsl": {"error"}}
    assert all(r["detail"].startswith("k.wgsl:3: ") for r in report["results"] if r["status"] == "error")
    assert farm.worker("gpu")["quarantined"] == []
    assert launch(WRONG)[1] == {None: {"pass"}, "neg=k.wgsl": {"fail"}}


def test_a_kernel_that_no_chosen_case_calls_is_refused_with_a_command_that_does_call_it(opfarm):
    write(opfarm, negate_wat=NEGATES)

    done = opfarm(
        "run", "quick", "--kernel", "softplus=negate.wat", "--backend", "wasmtime:simd", "--check", status=2
    )

    assert "no chosen case calls the kernel softplus=negate.wat" in done.stderr
    assert "softplus/float32/ordinary" in done.stderr
    assert "no runs yet" in opfarm("report", status=2).stderr
    advised = shlex.split(done.stderr.partition("For example: opfarm")[2])
    opfarm(*advised, "--check", "--no-confirm", status=1)


def test_a_served_farm_gives_wasm_and_wgsl_kernels_only_the_cases_that_call_them(homes):
    farm = Farm(homes)
    farm.join("lab", "--backend", "wgpu", "--backend", "wasmtime:simd")
    opfarm = farm.opfarm
    write(opfarm, right_wat=NEGATES, wrong_wgsl=WRONG)
    run = ("run", "--suite", "s.toml", "--check")

    refusal = opfarm(*run, "--kernel", "neg=wrong.wgsl", "--case", "*/whole", status=2).stderr
    done = opfarm(*run, "--kernel", "neg=right.wat", "--kernel", "neg=wrong.wgsl", status=1)

    assert "takes float32, not int32" in refusal
    assert "1 case that it cannot compute" in done.stderr
    report = opfarm.report()
    assert report["run"]["state"] == "complete"
    assert statuses(report) == {
        None: {"small": "pass", "large": "pass", "whole": "pass", "other": "pass"},
        "neg=right.wat": {"small": "pass", "large": "pass"},
        "neg=wrong.wgsl": {"small": "fail", "large": "fail"},
    }
    assert {r["confirmation"]["nature"] for r in report["results"] if r["status"] == "fail"} == {"steady"}
    # A gate over the kernel's column is green for the cases that it holds, and not for the others.
    opfarm("report", "--check", "--on", "kernel=neg=right.wat")
    assert opfarm("report", "--check", "--on", "kernel=*", "--case", "abs/*", status=None).returncode in (
        2,
        3,
    )
