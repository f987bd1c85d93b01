"""A farm whose coordinator is behind HTTPS."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import IO, TypeVar
from urllib.parse import quote

from pydantic import TypeAdapter

from opfarm_orchestrator import limits
from opfarm_orchestrator.access.conditions import Upgrade, UpgradeRequest, WorkerDetail
from opfarm_orchestrator.access.records import (
    Admission,
    CertificateView,
    Invite,
    InviteRequest,
    LoginLink,
    Member,
    OpenInvite,
    TokenRequest,
)
from opfarm_orchestrator.farm.direct import load_matrix
from opfarm_orchestrator.farm.own_runs import OwnRuns
from opfarm_orchestrator.farm.remote_shelf import RemoteShelf
from opfarm_orchestrator.libraries.catalog import NotInVersion
from opfarm_orchestrator.protocol import (
    NOT_IN_VERSION_STATUS,
    STANDING_HEADERS,
    Installing,
    InstallRequest,
    Launch,
    Progress,
    Pruning,
    Report,
    ReportRequest,
    RunRequest,
    TrialRequest,
    WorkerView,
)
from opfarm_results.matrix.matrix import Matrix
from opfarm_results.records.reduction import Reduction
from opfarm_results.store import RunSummary, bundle
from opfarm_results.store.mirror import Mirror, RunResults
from opfarm_suites.cases.shelf import Lacking
from opfarm_suites.errors import BadInput
from opfarm_worker.link.https import Connection, Login

_ADVICE = " Is `opfarm serve` running there? With --local, a command uses this machine alone."
T = TypeVar("T")

_UPLOADS = 2
"""A second one makes up for what was pruned during the first."""


class RemoteFarm:
    def __init__(self, login: Login, own: OwnRuns | None = None) -> None:
        """Without `own`, the farm's latest run is meant where none is named."""
        self._own = own
        self.url = login.url
        self.where = f"the farm at {login.url}"
        self._api = Connection(
            login, timeout=300, advice=_ADVICE, errors={NOT_IN_VERSION_STATUS: NotInVersion}
        )
        self._watch = Connection(login, timeout=10)
        self.shelf = RemoteShelf(self._api)

    def prepare(self, backends: Sequence[str]) -> None:
        """Its workers are running already."""

    def install(self, request: InstallRequest) -> list[Installing]:
        return self._start(list[Installing], "/installs", request)

    def launch(self, request: RunRequest) -> Launch:
        suites = sum(len(suite.cases or b"") for suite in request.suites)
        builds = sum(len(data) for build in request.builds for data in build.files.values())
        _check_size(f"the suite files {'and builds ' if builds else ''}are", (suites + builds) * 4 // 3)
        launch = self._start(Launch, "/runs", request)
        if self._own and request.listed:
            self._own.add([launch.run])
        return launch

    def trial(self, request: TrialRequest) -> Launch:
        _check_size("the trial's cases are", sum(map(len, request.jobs)) * 4 // 3)
        return self._start(Launch, "/trials", request)

    def progress(self, run_id: str) -> Progress:
        return self._watch.ask(Progress, "GET", f"/runs/{_quoted(run_id)}/progress")

    def find(self, name: str | None) -> RunSummary:
        if name is None and self._own and (own := self._own.latest(self.runs)):
            return own
        return self._api.ask(RunSummary, "GET", "/run", None, **({} if name is None else {"name": name}))

    def runs(self) -> list[RunSummary]:
        return self._api.ask(list[RunSummary], "GET", "/runs")

    def tries(self) -> list[RunSummary]:
        return self._api.ask(list[RunSummary], "GET", "/runs", tries="true")

    def cancel(self, run_id: str) -> None:
        self._api.send("POST", f"/runs/{_quoted(run_id)}/cancel")

    def resume(self, run_id: str) -> None:
        self._api.send("POST", f"/runs/{_quoted(run_id)}/resume")

    def report(self, request: ReportRequest) -> Report:
        named = request.model_copy(update={"runs": request.runs or (self.find(None).id,)})
        response = self._api.send("POST", "/report", named)
        standing = {field: response.headers.get(header, 0) for field, header in STANDING_HEADERS.items()}
        return Report.model_validate({"content": response.content, **standing})

    @contextmanager
    def matrix(self, request: ReportRequest) -> Iterator[Matrix]:
        ids = tuple(self.find(name).id for name in request.runs or (None,))
        answer = self._api.send("GET", "/results", query={"run": ids})
        # Windows keeps a file that an unfinished reader still has open.
        scratch = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        with scratch as folder, closing(Mirror(Path(folder), self._blob, self.shelf)) as store:
            for results in TypeAdapter(list[RunResults]).validate_json(answer.content):
                store.take(results)
            yield load_matrix(store, ids, request)

    def keep_reduction(self, run_id: str, reduction: Reduction) -> None:
        self._api.send("POST", "/reductions", reduction, query={"run": run_id})

    def import_bundle(self, source: IO[bytes]) -> list[RunSummary]:
        with bundle.without_tensors(source, self.shelf) as (rest, tensors):
            _check_size("the bundle is", os.fstat(rest.fileno()).st_size)
            if tensors:
                self.shelf.upload(tensors)
            response = self._api.send("POST", "/bundles", iter(lambda: rest.read(2**20), b""))
        imported = TypeAdapter(list[RunSummary]).validate_json(response.content)
        if self._own:
            self._own.add((run.id for run in imported), imported=True)
        return imported

    def prune(self, run_ids: Sequence[str]) -> None:
        self._api.send("POST", "/prune", Pruning(runs=tuple(run_ids)))
        if self._own:
            self._own.forget(run_ids)

    def workers(self) -> list[WorkerView]:
        return self._api.ask(list[WorkerView], "GET", "/workers")

    def published_versions(self, backend: str, oldest: str = "0") -> list[str]:
        return self._api.ask(list[str], "GET", "/versions", None, backend=backend, oldest=oldest)

    def close(self) -> None:
        self._api.close()
        self._watch.close()
        self.shelf.close()

    def _start(self, answer: type[T], path: str, request: RunRequest | TrialRequest | InstallRequest) -> T:
        """The farm plans first, and names the tensors or wheels that it lacks, so that no other is sent."""
        for _ in range(_UPLOADS):
            try:
                return self._api.ask(answer, "POST", path, request)
            except Lacking as lack:
                self.shelf.upload(lack.hashes)
        return self._api.ask(answer, "POST", path, request)

    def _blob(self, digest: str) -> bytes:
        return self._api.send("GET", f"/blobs/{_quoted(digest)}").content

    # What only a served farm has

    def invite(self, request: InviteRequest) -> Invite:
        return self._api.ask(Invite, "POST", "/invites", request)

    def invites(self) -> list[OpenInvite]:
        return self._api.ask(list[OpenInvite], "GET", "/invites")

    def revoke_invite(self, invite_id: str) -> None:
        self._api.send("DELETE", f"/invites/{_quoted(invite_id)}")

    def login_link(self) -> LoginLink:
        return self._api.ask(LoginLink, "POST", "/links")

    def worker(self, name: str) -> WorkerDetail:
        return self._api.ask(WorkerDetail, "GET", f"/workers/{_quoted(name)}")

    def upgrade(self, workers: Sequence[str]) -> list[Upgrade]:
        return self._api.ask(list[Upgrade], "POST", "/upgrades", UpgradeRequest(workers=tuple(workers)))

    def upgrades(self) -> list[Upgrade]:
        return self._api.ask(list[Upgrade], "GET", "/upgrades")

    def drain(self, worker: str, drained: bool) -> None:
        self._api.send("POST", f"/workers/{_quoted(worker)}/{'drain' if drained else 'resume'}")

    def forget_losses(self, worker: str) -> None:
        self._api.send("POST", f"/workers/{_quoted(worker)}/forget")

    def remove(self, worker: str) -> None:
        self._api.send("DELETE", f"/workers/{_quoted(worker)}")

    def certificate(self) -> CertificateView:
        return self._api.ask(CertificateView, "GET", "/certificate")

    def renew_certificate(self) -> CertificateView:
        return self._api.ask(CertificateView, "POST", "/certificate/renew")

    def tokens(self) -> list[Member]:
        return self._api.ask(list[Member], "GET", "/tokens")

    def create_token(self, request: TokenRequest) -> Admission:
        return self._api.ask(Admission, "POST", "/tokens", request)

    def revoke(self, name: str) -> None:
        self._api.send("DELETE", f"/tokens/{_quoted(name)}")


def _quoted(name: str) -> str:
    # Dots too: a name such as `..` must not walk the path.
    return quote(name, safe="").replace(".", "%2E")


def _check_size(what: str, size: int) -> None:
    if size > limits.MAX_UPLOAD_BYTES:
        raise BadInput(f"{what} past the farm's limit of {limits.MAX_UPLOAD_BYTES // 2**20} MiB")
