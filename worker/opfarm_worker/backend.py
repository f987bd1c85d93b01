"""What a backend is. Plugins implement `Backend` and name it in the `opfarm.backends` entry point group.

Every method here is called in a child process, so a backend may crash, hang or print as it likes.
A worker may open one target in several processes at once. If a plugin's processes would disturb each other,
set `OPFARM_SLOTS=1`.

A graph arrives validated, under WebNN's names, with every default filled in and every tensor's type in
`Graph.types`.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Literal, Protocol, runtime_checkable

from pydantic import Field

from opfarm_results.records.kernel_time import KernelTime
from opfarm_suites.errors import OpfarmError
from opfarm_suites.graph import Graph, Step
from opfarm_suites.record import Record
from opfarm_suites.tensor import Array, DType, TensorType

__all__ = [
    "Backend",
    "BatchSession",
    "DType",
    "Device",
    "Float16Mode",
    "Graph",
    "Hung",
    "Kernel",
    "OpfarmError",
    "Outputs",
    "Session",
    "Setup",
    "Step",
    "TensorType",
    "Unavailable",
    "Unsupported",
]


class Unavailable(OpfarmError):
    """This machine cannot run the backend. The message says why, and what would mend it."""


class Unsupported(OpfarmError):
    """The device or library lacks something that this graph needs. The message names it."""


class Hung(OpfarmError):
    """The device gave up on work that would not end. The case is a `timeout`."""


class ForeignError(Exception):
    """A `crash` outside Python, such as in a page, about which a traceback would say nothing."""


class KernelFault(ForeignError):
    """A user's shader did not do a call's work. The case is a `crash`, but the device is unharmed."""


class Float16Mode(StrEnum):
    """How float16 and bfloat16 are computed: the values of the spec option `float16`."""

    FLOAT32 = "float32"
    """In float32, rounded once at the end of each operator."""
    MIXED = "mixed"
    """In the 16-bit type, with a float32 accumulator."""
    NATIVE = "native"
    """Wholly in the 16-bit type. Long sums fail so, since a float16 accumulator stops growing."""


UNSET = ""
"""The default of an option that is no dimension unless a spec gives it."""


class Device(Record):
    """One thing that a backend can run on. Planning turns devices and specs into targets."""

    variant: str = ""
    """The `VARIANT` of a spec, such as `vulkan` or `simd`."""
    key: str = ""
    """Tells the devices of one variant apart. It must outlast driver updates and enumeration order."""
    name: str = ""
    """A short name for headings, where the variant does not say it all."""
    dimensions: dict[str, str] = Field(default_factory=dict)
    """Facts such as `gpu`, `driver`, `api` and `library_version`. An emulated GPU has `software`: `true`."""
    options: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    """The spec options that it takes, each with its values, the default first.

    Each is a dimension, but one whose default is the empty string only where a spec gives it. To offer
    float16 modes, have the option `float16`, and set `Outputs.computed_as`.
    """
    flags: bool = False
    """Whether it also takes any other option, as a flag for its library."""
    kernels: Literal["wgsl", "wasm", "shader"] | None = None
    """The language in which it can run a user's kernel. With `shader`, it runs only whole shaders."""
    onnx: bool = False
    """Whether it runs `Graph.onnx`. Other devices get only those cases of a model that map onto steps.

    Such a graph has no `steps`. `opfarm_suites.models.building.build(graph, inputs)` gives its `model` and
    `feeds`. Return each output as `measurable(value, graph.onnx.foreign.get(name))` of
    `opfarm_suites.models.carrying` gives it.
    """
    strided: bool = False
    """Whether it reads the views that `Graph.placements` describes. Elsewhere such a case is unsupported.

    The `base` of such an input is its flat storage, and its placement counts `offset` and `strides` in
    elements. All other inputs are contiguous.
    """
    usual: bool = True
    """Whether the backend's bare name selects it."""
    lacking: dict[str, str] = Field(default_factory=dict)
    """Other variants, or browsers, that this machine could run, each with what would mend it."""

    def same_as(self, other: "Device") -> bool:
        """Whether the two are equal but for `lacking`, which may change while a device stays the same."""
        return self.model_copy(update={"lacking": other.lacking}) == other


class Kernel(Record):
    """A user's function `op` or whole shader, which stands in for one operator."""

    call: Step
    """The operator and its operands. For a function `op`, also the only options for which it stands in."""
    name: str
    """The file's name as the user knows it, for messages. Its suffix tells the language."""
    path: Path


class Setup(Record):
    """One target, as its backend needs to know it."""

    device: Device
    options: dict[str, str] = Field(default_factory=dict)
    """Every option of the device, with defaults filled in."""
    flags: dict[str, str] = Field(default_factory=dict)
    version: str | None = None
    library: Path | None = None
    """A zip of that version's files, for a backend that runs a library in a browser."""
    kernel: Kernel | None = None
    packages: Path | None = None
    """The folder of its environment, where the run brought a release, a build or a plugin."""


@dataclass(frozen=True)
class Outputs:
    arrays: Mapping[str, Array]
    computed_as: Float16Mode | None = None
    """How float16 or bfloat16 was computed, where the graph has either and the backend knows."""
    decomposed: tuple[str, ...] = ()
    """The operators that were computed by their `Graph.decompositions`, since the backend lacks its own."""
    kernel_time: KernelTime | None = None


class Session(Protocol):
    def run(self, graph: Graph, inputs: Mapping[str, Array]) -> Outputs:
        """Compute the graph, or raise `Unsupported`. Never fall back to another device.

        The inputs are read-only. Any other exception is a `crash` of this case, but for
        `OpfarmError` and `MemoryError`, which are an `error` and blame nobody.
        """

    def reset(self) -> None:
        """Forget what earlier cases left behind. Called before each job."""

    def close(self) -> None: ...


@runtime_checkable
class BatchSession(Protocol):
    """What a session may also offer, where each round trip is dear."""

    def run_batch(self, cases: Sequence[tuple[Graph, Mapping[str, Array]]]) -> Iterator[Outputs | Exception]:
        """Runs the cases in order. Each answer is yielded as soon as it is known, so a crash names one."""


class Backend(Protocol):
    def devices(self) -> Iterable[Device]:
        """All that this machine offers, or raise `Unavailable`."""

    def open(self, setup: Setup) -> Session: ...
