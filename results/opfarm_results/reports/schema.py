"""The JSON report's records. `Report.model_json_schema()` is its JSON Schema."""

import json
from datetime import datetime
from typing import Literal

from pydantic import ConfigDict

from opfarm_results.records.confirmation import Nature
from opfarm_results.records.kernel_time import Clock
from opfarm_results.records.measurement import Deviation
from opfarm_results.records.records import Finding, RunState, Status
from opfarm_results.records.spelling import Number
from opfarm_results.records.traits import Traits
from opfarm_suites.record import Record
from opfarm_suites.tensor import DType


class _Published(Record):
    # Readers of one format must put up with fields that are added later.
    model_config = ConfigDict(extra="ignore", use_attribute_docstrings=True)


class ReportRun(_Published):
    id: str
    """In a merge, the ids of the runs joined by `+`."""
    state: RunState
    profile: str
    absent: tuple[str, ...] = ()
    """The names of the workers that the run should have had, and that were offline."""


class ReportExploration(_Published):
    seed: int
    count: int | None
    seconds: float | None
    """It was to end with `count` cases or after `seconds`, whichever came first."""
    globs: tuple[str, ...]
    drawn: int | None = None
    """How many cases it drew, if it went in rounds. Otherwise `results` has them all."""
    seconds_spent: float | None = None


class ReportSource(_Published):
    id: str
    label: str | None
    created: datetime
    suites: tuple[str, ...]
    state: RunState
    numerics: int = 1
    """The version of the rules that measured the run. Results merge and compare only within one."""
    exploration: ReportExploration | None = None


class ReportWgsl(_Published):
    within: int
    """How many of the target's failures do not fail under the profile `wgsl`."""
    unpromised: int
    """How many of `within` differ where WGSL promises nothing."""


class ReportTarget(_Published):
    id: str
    """The column's id, which results name."""
    target: str
    """The target's own id. It differs from `id` where a merge holds it under several sets of dimensions."""
    label: str
    worker: str
    members: tuple[str, ...] = ()
    """For a pool: the workers among which its cases were shared out."""
    backend: str
    spec: str
    device: str
    dimensions: dict[str, str]
    traits: Traits
    counts: dict[Status, int]
    counted: dict[Status, int] | None = None
    """Further results, which an exploration counted in place of keeping them. `counts` leaves them out."""
    wgsl: ReportWgsl | None = None
    """Only a target that runs WGSL and no user's kernel has this, and not under the profile `wgsl`."""


class ReportDevice(_Published):
    name: str
    targets: tuple[str, ...]


class ReportElement(_Published):
    output: str
    index: tuple[int, ...]
    inputs: tuple[Number, ...]
    """The operands at this index, where the graph is elementwise."""
    expected: Number
    actual: Number
    expected_bits: str
    actual_bits: str
    ulp: int | None


class ReportDeviation(_Published):
    count: int
    worst: ReportElement


class ReportConfirmation(_Published):
    nature: Nature | Literal["unconfirmed"]
    failed: int = 1
    tries: int = 1
    """`failed` and `tries` both count the run's own result too."""
    rate: float | None = None
    """The share of tries that failed, for a flaky one."""
    peer: str | None = None
    """For a steady failure in a pool: another member, which was given the case once."""
    peer_passed: bool | None = None


class ReportPieces(_Published):
    measured: int
    total: int
    """Only where all were measured is `max_ulp` the true maximum."""


class ReportResult(_Published):
    case: str
    target: str
    node: str | None = None
    """For a node of a model: its name, or its first output's where it has none."""
    operator: str
    row: str
    dtype: DType
    ordinary: bool
    extension: bool = False
    """Whether the operator or the type is one that WebNN lacks."""
    status: Status
    findings: tuple[Finding, ...]
    max_ulp: int | None = None
    """The max ULP is null where nothing was measured. For integers it is the difference."""
    worst: ReportElement | None = None
    """The element at `max_ulp`. Where that is 0 or null, the element that fails the case, if any."""
    failure: ReportElement | None = None
    """The element that fails the case."""
    budget: str | None = None
    """For a failure: the budget, and where it comes from."""
    confirmation: ReportConfirmation | None = None
    """For a failure, crash or timeout: what running it again showed."""
    max_abs: Number | None = None
    elements: int | None = None
    histogram: tuple[int, ...] = ()
    """Entry k counts the elements whose distance has k bits: 0, 1, 2-3, 4-7 and so on."""
    binades: dict[int, int] | None = None
    """For an elementwise case: max ULP by the exponent of the first input, where it is not 0."""
    deviations: dict[Deviation, ReportDeviation] | None = None
    """Differences that are counted apart from `max_ulp`."""
    output_hash: str | None = None
    computed_as: str | None = None
    detail: str = ""
    """Why nothing was measured or it is inconclusive, which input was rounded, and what was decomposed."""
    seconds: Number | None = None
    kernel_seconds: float | None = None
    """How long a user's kernel took, without compiling."""
    kernel_clock: Clock | None = None
    """`device` covers the dispatch alone, by its timestamps. `host` also covers waiting and copies."""
    run: str | None = None
    member: str | None = None
    """In a pool: the worker that measured it."""
    pieces: ReportPieces | None = None
    """How many of an exhaustive case's pieces were measured."""


class ReportOutput(_Published):
    max_abs_error: Number
    """It is infinite where only one of the right and the given value is finite, or only one is NaN."""
    cosine: Number | None
    """Of the elements that are finite in both. It is null where either has only zeros there."""


class ReportModel(_Published):
    model: str
    precision: DType | None
    """The type of `--precision`. `status` then says whether the model is safe in it."""
    target: str
    status: Status
    """Any failure, crash or timeout is `fail`. It is `unsupported` where the whole is and no node fails."""
    culprits: tuple[str, ...]
    """The nodes that fail, in the graph's order; or else those that the whole's failure was narrowed to."""
    outputs: dict[str, ReportOutput]
    """The outputs of the whole model, where it ran."""
    whole: Status | None
    """The status of the whole model's own case. It is null where the target was given only nodes."""
    nodes: dict[Status, int]
    """How many of the nodes have each status."""


class Report(_Published):
    """There is one result for each case and target, but a kernel's target has only the cases that call it."""

    format: Literal[1]
    run: ReportRun
    runs: tuple[ReportSource, ...]
    targets: tuple[ReportTarget, ...]
    devices: tuple[ReportDevice, ...]
    models: tuple[ReportModel, ...] = ()
    """There is one for each model and target."""
    results: tuple[ReportResult, ...]


if __name__ == "__main__":
    print(json.dumps(Report.model_json_schema(), indent=2))
