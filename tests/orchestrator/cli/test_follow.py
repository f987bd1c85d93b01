"""What a command says while it watches a run. The test plays the farm, and sets the clock."""

from functools import partial
from types import SimpleNamespace

from opfarm_orchestrator.cli import follow as module
from opfarm_orchestrator.protocol import Explored, Progress, WorkerProgress
from opfarm_results.records.exploration import Exploration
from opfarm_results.records.records import RunState


class SteadyFarm:
    """`fast` does four results a second and `slow` one, after a head start of 100. The run ends in 35 s."""

    now = 0.0

    def monotonic(self):
        return self.now

    def sleep(self, _):
        self.now += 1

    def progress(self, run_id):
        seconds = int(self.now)
        workers = (
            WorkerProgress(worker="fast", done=min(4 * seconds, 80), total=80),
            WorkerProgress(worker="slow", done=100 + seconds, total=722),
            WorkerProgress(worker="c", done=0, total=5, waiting_for="offline"),
        )
        state = RunState.RUNNING if seconds < 35 else RunState.CANCELLED
        return Progress(run=run_id, state=state, workers=workers)


def test_each_workers_time_left_comes_from_its_own_pace(monkeypatch, capsys):
    farm = SteadyFarm()
    monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=farm.monotonic, sleep=farm.sleep))
    monkeypatch.setattr(module, "Bars", partial(module.Bars, get_time=farm.monotonic))

    assert module.follow(farm, "r").state is RunState.CANCELLED

    assert capsys.readouterr().err.splitlines()[:2] == [
        "c 0/5 (waiting: offline), fast 44/80 (about 10 seconds left), slow 111/722 (about 10 minutes left)",
        "c 0/5 (waiting: offline), fast 80/80, slow 122/722 (about 10 minutes left)",
    ]


class ExploringFarm(SteadyFarm):
    """It is to explore for an hour, and its worker is away from the 20th second on."""

    def progress(self, run_id):
        seconds = int(self.now)
        asked = Exploration(seed=1, seconds=3600)
        return Progress(
            run=run_id,
            state=super().progress(run_id).state,
            workers=(WorkerProgress(worker="c", done=0, total=5, waiting_for="offline" * (seconds > 20)),),
            explored=Explored(asked=asked, cases=100 * seconds, seconds=seconds, finished=False, owed=0),
        )


def test_an_exploration_shows_all_that_it_has_drawn_and_not_one_round(monkeypatch, capsys):
    farm = ExploringFarm()
    monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=farm.monotonic, sleep=farm.sleep))

    module.follow(farm, "r")

    assert capsys.readouterr().err.splitlines()[:2] == [
        "drawn 1100 (about 60 minutes left)",
        "drawn 2200 (waiting for c: offline)",
    ]


def test_reading_a_model_says_nothing_until_it_has_taken_long(monkeypatch, capsys):
    clock = SteadyFarm()
    monkeypatch.setattr(module, "time", clock)
    with module.reading() as show:
        for done in range(25):
            clock.now = done
            show("m\x1b.onnx", done, 30)
    lines = capsys.readouterr().err.splitlines()
    assert [line.rpartition(" ")[2] for line in lines] == ["11/30", "22/30"]
    assert "\x1b" not in lines[0]


def test_reading_a_model_gives_no_count_before_its_nodes_are_known(monkeypatch, capsys):
    clock = SteadyFarm()
    monkeypatch.setattr(module, "time", clock)
    with module.reading() as show:
        clock.now = 11
        show("m.onnx", 0, 0)
    assert capsys.readouterr().err == "Reading m.onnx and computing its reference\n"
