"""One HTML file that runs cases on browser backends, with their libraries inside it and no network."""

import base64
import hashlib
import io
import json
import re
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from opfarm_orchestrator.coordination.trials import Unit
from opfarm_orchestrator.triage.repro.answer_key import AnswerKey, answer_key
from opfarm_orchestrator.triage.repro.rendering import call_of, inputs_of, render
from opfarm_results.judging.profile import BUILT_IN
from opfarm_results.records.measurement import Element
from opfarm_results.records.records import CASE_TIMEOUT
from opfarm_results.text import printable
from opfarm_suites.cases.case import Case
from opfarm_suites.cases.packing import pack
from opfarm_suites.cases.suite import units
from opfarm_suites.errors import BadInput
from opfarm_suites.reference.evaluation import is_elementwise
from opfarm_worker import registry
from opfarm_worker.backend import Device, Kernel, Setup, Unavailable, Unsupported
from opfarm_worker.browser import wire
from opfarm_worker.browser.backend import PageBackend, Program, Variant
from opfarm_worker.browser.site import PAGE
from opfarm_worker.jobs.references import Prepared
from opfarm_worker.protocol.spec import Spec

MAX_BYTES = 200 * 2**20
"""A browser's strings end at about twice this."""
_LIBRARY = "https://library.invalid/"
"""As in frames.js, which serves what is under it from the page itself."""
_MODULES = (
    *Path(__file__).with_name("templates").glob("*.js"),
    *(PAGE / name for name in ("apis.js", "losses.js", "memory.js", "ml.js", "wire.js")),
)
_MOST_PROBED = 2**19
"""Elements of a case's outputs. Their key is three times their size, and the page has to be sent."""
_MOST_LISTED = 2**19
"""Elements of a case's inputs. Past this, the page shows only the first few of each."""
_PROBE_PROFILE = BUILT_IN["default"]
"""That of the run which `opfarm import` makes of the results."""


@dataclass(frozen=True)
class PageTarget:
    spec: Spec
    """With its version and its variant."""
    library: bytes | None = None
    kernel: Kernel | None = None
    asked_as: str = ""
    """The `--backend` that chose it, if one did. Each of those must be tested for an all-clear."""

    @property
    def backend(self) -> PageBackend:
        return browser_backend(self.spec.name)

    @property
    def variant(self) -> Variant:
        return next(variant for variant in self.backend.variants if variant.name == (self.spec.variant or ""))

    @property
    def setup(self) -> Setup:
        given, known = self.spec.options, self.variant.options
        return Setup(
            device=Device(variant=self.variant.name),
            options={name: given.get(name, values[0]) for name, values in known.items()},
            flags={name: value for name, value in given.items() if name not in known},
            version=self.spec.version,
            kernel=self.kernel,
        )

    def program(self, case: Case) -> Program:
        prepared = Prepared(case, onnx=self.backend.onnx)
        if prepared.graph.placements:
            raise Unsupported("it takes only contiguous operands")
        return self.backend.translate(prepared.graph, prepared.inputs, self.setup)


def browser_backend(name: str) -> PageBackend:
    backend = registry.load(name) if name in registry.IN_BROWSER else None
    if not isinstance(backend, PageBackend):
        raise BadInput(f"a page cannot run {name}, but only {', '.join(registry.IN_BROWSER)}")
    try:
        backend.require_packages()
    except Unavailable as lack:
        raise BadInput(f"this machine cannot write a page for {name}: {lack}") from None
    return backend


@dataclass(frozen=True)
class _Member:
    """A case on a page. One without a key is run, and is not judged."""

    position: int
    case: Case
    key: AnswerKey | None = None
    spots: Mapping[str, Sequence[int]] = field(default_factory=dict)
    """By output, the flat positions of the elements that are shown whether or not they are wrong."""
    doubt: str = ""
    """Why the page cannot give it the all-clear."""


def repro_page(
    target: PageTarget,
    unit: Unit,
    key: AnswerKey,
    shown: Element | None,
    title: str,
    summary: str,
    repeats: int = 1,
    timeout: float = CASE_TIMEOUT,
) -> str:
    """`key` is that of the unit's last case. A case that takes over `timeout` seconds has hung."""
    *primers, case = unit
    spots = {shown.output: [key.position_of(shown)]} if shown else {}
    plan = _Plan([target], key.profile, repeats, timeout)
    judged = _Member(len(primers), case, key, spots, key.inconclusive)
    plan.add_frame(0, [*(_Member(position, each) for position, each in enumerate(primers)), judged])
    listing = "\n\n".join("\n".join(listing_of(target, case)) for case in unit)
    introduction = f"Where it was found: {summary}" if summary else ""
    return _page(title, introduction, listing, plan.json(None))


def probe_page(targets: Sequence[PageTarget], cases: Sequence[Case], timeout: float = CASE_TIMEOUT) -> str:
    """The first case is the call in question. What a backend cannot translate is listed as not tested."""
    if any(case.place or case.stored for case in cases):
        raise BadInput("a probe page goes to strangers, so it takes no model. Use `opfarm guests`.")
    plan, position = _Plan(targets, _PROBE_PROFILE.name, timeout=timeout), 0
    for unit in units(cases):
        members = [_probed(number, case) for number, case in enumerate(unit, position)]
        position += len(unit)
        for number in range(len(targets)):
            plan.add_frame(number, members)
    introduction = (
        "This page runs the test in your browser, and checks the answers. It sends nothing anywhere. What it "
        "offers at the end holds the results, and the names of your browser, system and graphics card."
    )
    kept = base64.b64encode(pack(cases)).decode()
    return _page(call_of(cases[0]), introduction, "", plan.json(kept))


def listing_of(target: PageTarget, case: Case) -> Iterator[str]:
    """The case in words, and the calls that the page makes where its backend lists them."""
    yield f"// {call_of(case)}"
    yield from (f"// {name}: {values}" for name, values in inputs_of(case).items())
    yield from map(printable, target.program(case).listing())


def _page(title: str, introduction: str, listing: str, plan: object) -> str:
    urls = {f"{_LIBRARY}opfarm/{path.name}": _data_url(_module(path)) for path in _MODULES}
    return render(
        "page.html",
        title=title,
        introduction=introduction,
        listing=listing,
        plan=plan,
        digest=hashlib.sha256(json.dumps(plan).encode()).hexdigest()[:16],
        modules={"imports": urls},
        look=(PAGE / "look.css").read_text(encoding="utf-8"),
    )


def _module(path: Path) -> bytes:
    """A module that is loaded from the page itself has no folder to be relative to."""
    return re.sub(rb'from "\.\.?/', f'from "{_LIBRARY}opfarm/'.encode(), path.read_bytes())


def _data_url(script: bytes) -> str:
    return f"data:text/javascript;base64,{base64.b64encode(script).decode()}"


def _probed(position: int, case: Case) -> _Member:
    prepared = Prepared(case)
    sizes = [prepared.graph.types[name].size for name in case.outputs]
    if sum(sizes) > _MOST_PROBED:
        return _Member(position, case, doubt="Its output is too large to judge here. Send the results back.")
    key = answer_key(case, prepared.expected(), _PROBE_PROFILE, {})
    return _Member(position, case, key, doubt=key.inconclusive)


class _Plan:
    """What plan.js reads. Each file is held once, however many targets need it."""

    def __init__(
        self, targets: Sequence[PageTarget], profile: str, repeats: int = 1, timeout: float = CASE_TIMEOUT
    ) -> None:
        self._targets = targets
        self._settings = {"profile": profile, "repeats": repeats, "timeout": timeout}
        self._files: dict[bytes, int] = {}
        self._frames: list[dict[str, object]] = []

    def add_frame(self, target: int, members: Sequence[_Member]) -> None:
        cases, omitted = [], []
        for member in members:
            try:
                program = self._targets[target].program(member.case)
            except Unsupported as lack:
                why = printable(str(lack))
                omitted.append({"position": member.position, "title": call_of(member.case), "why": why})
                continue
            cases.append(
                {
                    "position": member.position,
                    "title": call_of(member.case),
                    "order": self._hold(wire.encode({"calls": program.calls}, program.tensors)),
                    "outputs": list(self._outputs(member, program)),
                    "doubt": member.doubt,
                    "inputs": self._inputs(member.case),
                }
            )
        self._frames.append({"target": target, "cases": cases, "omitted": omitted})

    def json(self, kept: str | None) -> object:
        if not any(frame["cases"] for frame in self._frames):
            raise BadInput("none of these backends has this operator in this type")
        targets = list(map(self._describe, self._targets))
        files = [base64.b64encode(data).decode() for data in self._files]
        return {"targets": targets, "frames": self._frames, "files": files, "kept": kept, **self._settings}

    def _inputs(self, case: Case) -> object:
        """The first values of each input, and all of them where they are few enough."""
        first = list(inputs_of(case).items())
        readable = all(re.match(wire.TYPES, x.dtype) for x in case.inputs.values())
        if case.model or not readable or sum(x.size for x in case.inputs.values()) > _MOST_LISTED:
            return {"first": first}
        prepared = Prepared(case)
        tensors = {printable(name): array for name, array in prepared.inputs.items()}
        file = self._hold(wire.encode({}, tensors))
        return {"first": first, "file": file, "elementwise": is_elementwise(prepared.graph)}

    def _outputs(self, member: _Member, program: Program) -> Iterator[object]:
        for output in member.key.outputs if member.key else ():
            tensors = {"values": output.values, "lows": output.lows, "highs": output.highs}
            yield {
                "name": output.name,
                "onnxName": program.onnx_names.get(output.name),
                "key": self._hold(wire.encode({}, tensors)),
                "spots": list(member.spots.get(output.name, ())),
            }

    def _describe(self, target: PageTarget) -> object:
        script, setup = target.backend.script, target.setup
        files = {f"opfarm/{script.name}": _module(script)}
        if target.library:
            with zipfile.ZipFile(io.BytesIO(target.library)) as archive:
                files |= {name: archive.read(name) for name in archive.namelist()}
        return {
            "spec": printable(str(target.spec)),
            "askedAs": target.asked_as,
            "api": target.variant.needs,
            "script": script.name,
            "settings": {
                "variant": target.variant.name,
                **setup.model_dump(include={"version", "options", "flags"}),
            },
            "files": {name: self._hold(data) for name, data in files.items()},
        }

    def _hold(self, data: bytes) -> int:
        index = self._files.setdefault(data, len(self._files))
        if sum(map(len, self._files)) > MAX_BYTES:
            raise BadInput(f"the page's tensors and libraries are past the limit of {MAX_BYTES >> 20} MiB")
        return index
