"""A local farm in the test's own process, which spares each step the command's start-up."""

import json

from opfarm_orchestrator.farm.local import LocalFarm
from opfarm_orchestrator.farm.sources import ModelReading, suite_sources
from opfarm_orchestrator.home import find_home
from opfarm_orchestrator.protocol import ReportRequest, RunRequest
from opfarm_results.records.records import RunState
from opfarm_suites.files.model_flags import ModelFlags
from tests.support.homes import eventually


def suite_file(folder, *cases):
    """Each case is its operator, its input's length, and its name."""
    tables = (
        f'[[case]]\nname = "{name}"\noperator = "{operator}"\ninput = {{ shape = [{length}] }}\n'
        for operator, length, name in cases
    )
    (path := folder / "s.toml").write_text("".join(tables))
    return path


class Bench:
    def __init__(self, home):
        self.home = home
        self.farm = LocalFarm(find_home())

    def launch(self, backend, suite, flags=None, **request):
        return self.launch_on((backend,), suite, flags, **request)

    def launch_on(self, backends, suite, flags=None, **request):
        suites = suite_sources([str(suite)], ModelReading(self.farm, flags or ModelFlags()), backends)[0]
        return self.farm.launch(RunRequest(suites=suites, backends=backends, **request)).run

    def wait(self, run):
        eventually(lambda: self.farm.progress(run).state is not RunState.RUNNING, "the run", 400)
        return run

    def run(self, backend, suite, **request):
        return self.wait(self.launch(backend, suite, **request))

    def report(self, run, format="table"):
        return self.farm.report(ReportRequest(runs=(run,), format=format, width=200)).content

    def results(self, run):
        """By the last part of each case's id."""
        results = json.loads(self.report(run, "json"))["results"]
        return {result["case"].rpartition("/")[2]: result for result in results}

    def restart(self):
        self.farm.close()
        self.farm = LocalFarm(find_home())

    def close(self):
        self.farm.close()
        self.home.close()
