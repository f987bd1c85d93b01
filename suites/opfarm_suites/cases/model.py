"""What a case keeps of an ONNX model. Reading these records needs no `onnx` package."""

from pydantic import Field, NonNegativeInt

from opfarm_suites.cases.operand import Tensor
from opfarm_suites.graph import Foreign, Step
from opfarm_suites.record import Record
from opfarm_suites.tensor import DType


class Place(Record):
    """All that a report needs to name a model, or one of its nodes."""

    model: str
    """The model's name for the user, such as `model.onnx`."""
    precision: DType | None = None
    """The float type that `--precision` put in the place of float32."""
    node: str | None = None
    """The node's name, or its first output's where it has none. None stands for the whole model."""
    number: NonNegativeInt = 0
    """The node's position in the graph's order."""
    call: str = ""
    """The node's operator and types, as in `Sqrt(float32[2,32,1]) -> float32[2,32,1]`."""


class Node(Record):
    number: NonNegativeInt
    name: str
    operator: str
    """ONNX's name, after the domain where that is not ONNX's own: `Sqrt`, `com.microsoft.Gelu`."""
    proto: bytes
    """The NodeProto."""
    reads: tuple[str, ...]
    """Its inputs, and whatever its subgraphs read from around them."""
    writes: tuple[str, ...]
    computes: bool = True
    """False for arithmetic on shapes, which gets no case and whose results count as constants."""
    steps: tuple[Step, ...] = ()
    """The same in opfarm's operators, for these very shapes. It is empty if the node does not map."""
    constants: dict[str, Tensor] = Field(default_factory=dict)
    """Further tensors that only the steps read."""
    unjudged: str = ""
    """Why the node has no reference, as a sentence. Its results, if any, only stand in for right ones."""
    loss: str = ""
    """Under `--precision`, a sentence on what the node reads or makes that the type cannot hold."""


class Stated(Record):
    """What an ONNX test folder says of its outputs, besides their values."""

    rtol: float = Field(default=1e-3, ge=0, allow_inf_nan=False)
    atol: float = Field(default=1e-7, ge=0, allow_inf_nan=False)
    """These are ONNX's own, unless the folder's `data.json` has others."""
    foreign: dict[str, Foreign] = Field(default_factory=dict)

    def rtol_in(self, dtype: DType) -> float:
        """ONNX's runner allows bfloat16 two of its ULP at least. A stated 0 stays 0."""
        return max(self.rtol, 2**-6) if self.rtol and dtype is DType.BFLOAT16 else self.rtol


class Model(Record):
    header: bytes
    """As in `OnnxGraph`, like `foreign` and `declared`."""
    nodes: tuple[Node, ...]
    results: dict[str, Tensor]
    """The reference's own value of all that the nodes write, but for what no tensor can carry."""
    foreign: dict[str, Foreign] = Field(default_factory=dict)
    declared: dict[str, bytes] = Field(default_factory=dict)
    precision: DType | None = None
    """With one, `results` are the float32 model's, rounded to this type, and are the right answers."""
    stated: Stated = Stated()

    @property
    def reads_results(self) -> bool:
        """Whether judging an output may take its value from `results`, and not only its type."""
        return self.precision is not None or any(node.unjudged for node in self.nodes)
