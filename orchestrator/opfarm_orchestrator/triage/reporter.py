"""A reporter whose device the farm lacks: the targets of the page for them, and the file they send back."""

import hashlib
import io
import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Literal
from zipfile import ZipFile

from pydantic import AwareDatetime, Field, NonNegativeInt, ValidationError

from opfarm_orchestrator.libraries import supply, versions
from opfarm_orchestrator.libraries.cache import Cache
from opfarm_orchestrator.libraries.catalog import library_of
from opfarm_orchestrator.planning.cases import uploaded
from opfarm_orchestrator.protocol import BuildSource
from opfarm_orchestrator.triage.repro.page import PageTarget, browser_backend
from opfarm_results.measuring.measure import measure
from opfarm_results.records.records import PROBE_SUITE, Batch, Outcome, Result, Run, RunState, Target
from opfarm_results.store import Store, bundle
from opfarm_suites.cases.case import Case
from opfarm_suites.errors import BadInput, unknown
from opfarm_suites.record import Record, first_problem
from opfarm_worker.backend import Device, Unsupported
from opfarm_worker.browser import wire
from opfarm_worker.browser.facts import Facts
from opfarm_worker.jobs.references import Prepared
from opfarm_worker.protocol.inventory import LIBRARY, Attachment, Inventory, Offer
from opfarm_worker.protocol.spec import Spec

USUAL_BACKENDS = ("tfjs", "webnn")
_MAX_CASES = 100
_OUTCOMES = {
    "unsupported": Outcome.UNSUPPORTED,
    "unavailable": Outcome.ERROR,
    "crash": Outcome.CRASH,
    "hang": Outcome.TIMEOUT,
}
# Browsers freeze the system's version in this string, so only its name is taken.
_SYSTEMS = {
    "iPhone|iPad": "ios",
    "Android": "android",
    "CrOS": "chromeos",
    "Windows": "windows",
    "Mac": "macos",
    "Linux": "linux",
}


def page_targets(
    home: Path, backends: Sequence[str], builds: Sequence[BuildSource]
) -> tuple[list[PageTarget], list[str]]:
    """Also notes on what was left out. No browser is needed here."""
    cache, blobs = Cache(home), list[bytes]()
    for build in builds:
        cache.keep_build(library_of(build.backend), build.files)

    def hold(data: bytes) -> str:
        blobs.append(data)
        return str(len(blobs) - 1)

    targets, notes = [], list[str]()
    for asked in map(Spec.parse, dict.fromkeys(backends or USUAL_BACKENDS)):
        spec = versions.as_named(asked)
        if browser_backend(spec.name).shaders:
            raise BadInput(f"{spec.name} runs only whole shaders, and a probe page takes none.")
        offers = list(_offers(spec.name))
        if not (fitting := [offer for offer in offers if offer.fits(spec)]):
            raise unknown("backend", str(spec), (f"{spec.name}:{offer.device.variant}" for offer in offers))
        supplies = supply.supply([asked], fitting, cache, hold)
        notes += supplies.notes
        for offer in fitting:
            library = supplies.library(spec, offer)
            if library or not supply.version_of(asked):
                options = {**spec.options, **(library.options if library else {})}
                exact = Spec(spec.name, library.label if library else None, offer.device.variant, options)
                files = blobs[int(library.digest)] if library else None
                targets.append(PageTarget(exact, files, asked_as=str(asked) if backends else ""))
    return targets, notes


def _offers(name: str) -> Iterator[Offer]:
    backend = browser_backend(name)
    for each in backend.variants:
        device = Device(variant=each.name, options=dict(each.options), flags=backend.flags, usual=each.usual)
        yield Offer(backend=name, device=device)


class _Frame(Record):
    spec: str = Field(max_length=500)
    positions: tuple[NonNegativeInt, ...]
    replies: tuple[bytes, ...]
    facts: Facts | None = None
    trouble: str = Field(default="", max_length=2000)


class _Answer(Record):
    """What repro/templates/answer.js saves. It holds raw outputs, which are measured only here."""

    opfarm_probe: Literal[1]
    made: AwareDatetime
    agent: str = Field(max_length=1000)
    cases: bytes
    frames: tuple[_Frame, ...] = Field(max_length=1000)


def as_bundle(text: str) -> bytes:
    """The same file always gives the same run."""
    try:
        answer = _Answer.model_validate_json(text)
    except ValidationError as error:
        if any(
            (each["loc"], each["type"]) == (("opfarm_probe",), "literal_error") for each in error.errors()
        ):
            raise BadInput("its page was made by a newer opfarm. Upgrade opfarm.") from None
        raise BadInput(f"it is neither a bundle nor a probe page's results: {first_problem(error)}") from None
    cases = uploaded("its cases", answer.cases)
    if any(case.place or case.stored for case in cases):
        raise BadInput("it has a model's cases, which no probe page runs")
    if not 0 < len(cases) <= _MAX_CASES:
        raise BadInput(f"it has {len(cases):,} cases, and a probe page has 1 to {_MAX_CASES}")
    digest = hashlib.sha256(answer.model_dump_json().encode()).hexdigest()[:12]
    columns = dict(_columns(answer, cases, digest))
    if not columns:
        troubles = dict.fromkeys(frame.trouble for frame in answer.frames)
        raise BadInput(f"nothing ran in that browser: {'; '.join(troubles)[:500]}")
    targets = tuple(target for target, _ in columns.values())
    run = Run(id=f"probe-{digest}", created=answer.made, suites=(PROBE_SUITE,), targets=targets)
    with tempfile.TemporaryDirectory() as folder, closing(Store(Path(folder))) as store:
        store.create_run(run, [cases])
        for target, results in columns.values():
            store.add(Batch(id=target.id, run=run.id, target=target.id, shard=0, results=results))
        store.set_state(run.id, RunState.COMPLETE)
        with ZipFile(zipped := io.BytesIO(), "w") as archive:
            bundle.write_runs(archive, store, [run])
    return zipped.getvalue()


def _columns(
    answer: _Answer, cases: Sequence[Case], digest: str
) -> Iterator[tuple[str, tuple[Target, tuple[Result, ...]]]]:
    """A backend that the browser lacks makes no column."""
    system = next((name for pattern, name in _SYSTEMS.items() if re.search(pattern, answer.agent)), "unknown")
    prepared = list(map(Prepared, cases))
    for text in dict.fromkeys(frame.spec for frame in answer.frames):
        spec, frames = Spec.parse(text), [frame for frame in answer.frames if frame.spec == text]
        offer = next((offer for offer in _offers(spec.name) if spec.variant and offer.fits(spec)), None)
        if offer is None:
            raise BadInput(f"it names the backend {text!r}, which a page cannot run")
        page = PageTarget(spec)
        facts = next((f.facts for f in frames if f.facts and page.variant.needs in f.facts.apis), None)
        if facts is None:
            continue
        described = {
            "key": facts.browser,
            "name": facts.browser,
            "dimensions": facts.dimensions(page.variant.needs),
        }
        target = Inventory(machine={"os": system}).target(
            offer.model_copy(update={"device": offer.device.model_copy(update=described)}),
            spec,
            worker_id=digest,
            worker=f"reporter-{digest[:4]}",
            attached={LIBRARY: Attachment(spec.version, "")} if spec.version else {},
        )
        results = (_result(page, frames, *each) for each in enumerate(zip(cases, prepared, strict=True)))
        yield text, (target.model_copy(update={"files": {}}), tuple(results))


def _result(
    page: PageTarget, frames: Sequence[_Frame], position: int, given: tuple[Case, Prepared]
) -> Result:
    case, prepared = given
    try:
        program = page.program(case)
    except Unsupported as lack:
        return Result(case=position, outcome=Outcome.UNSUPPORTED, detail=str(lack))
    frame = next((frame for frame in frames if position in frame.positions), None)
    if frame is None or (place := frame.positions.index(position)) >= len(frame.replies):
        trouble = frame.trouble if frame else ""
        return Result(case=position, outcome=Outcome.ERROR, detail=trouble or "it did not run")
    try:
        reply, arrays = wire.decode(frame.replies[place])
        if reply.outcome != "done":
            return Result(case=position, outcome=_OUTCOMES[reply.outcome], detail=reply.detail)
        measurement = measure(prepared.expected(), program.finish(arrays))
    except (KeyError, ValueError) as error:
        raise BadInput(f"the answer to case {position} cannot be read: {str(error)[:200]}") from None
    return Result(case=position, outcome=Outcome.MEASURED, measurement=measurement)
