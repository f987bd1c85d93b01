import pytest

from opfarm_orchestrator.client import BadInput, RunState, Status, connect
from tests.suites.models.model_files import saved


def test_a_program_launches_a_run_and_reads_its_report(opfarm, monkeypatch):
    monkeypatch.delenv("OPFARM_TOKEN", raising=False)
    for name, value in opfarm.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.syspath_prepend(opfarm.plugins)
    (suite := opfarm.folder / "bug.toml").write_text('operator = "abs"\ninput = [-1.5]')
    (lenient := opfarm.folder / "lenient.toml").write_text("absolute = 2")

    with connect() as farm:
        run = farm.launch(suite, backends=["planted:skews", "planted:waits"], label="first", confirm=False)
        assert farm.wait("first", timeout=0) is RunState.RUNNING
        (opfarm.planted / "go").touch()
        assert farm.wait(run) is RunState.COMPLETE

        wrong, right = farm.report().results
        assert (wrong.status, wrong.worst.actual, right.status) == (Status.FAIL, 2.5, Status.PASS)
        (judged_again,) = farm.report(run, profile=lenient, on="spec=planted:skews").results
        assert judged_again.status is Status.PASS
        assert farm.render("junit", run).startswith(b"<?xml")
        with pytest.raises(BadInput, match="Did you mean 'junit'"):
            farm.render("juint")
        with pytest.raises(BadInput, match="has already ended"):
            farm.cancel("first")


def test_a_program_runs_a_model_on_its_own_inputs(opfarm, monkeypatch):
    monkeypatch.delenv("OPFARM_TOKEN", raising=False)
    monkeypatch.setenv("OPFARM_HOME", str(opfarm.path))
    model = saved(opfarm.folder / "m.onnx", "g (float[n] x) => (float[n] y) { y = Mul(x, x) }")

    with connect() as farm:
        for x, status in ((2, Status.PASS), (300, Status.FAIL)):
            flags = {"inputs": {"x": x}, "dims": {"n": 3}, "precision": "float16"}
            farm.wait(farm.launch(model, backends="numpy", confirm=False, **flags))
            assert {result.status for result in farm.report().results} == {status}
        with pytest.raises(BadInput, match=r"numpy\.save"):
            farm.launch(model, inputs={"x": [1, 2]})
