"""A program under construction: its primitives, its constants, and its policy for types and long loops."""

from opfarm_suites.dtypes import FLOATS_8, FLOATS_16
from opfarm_suites.errors import OpfarmError
from opfarm_suites.tensor import Array, DType
from opfarm_worker.backend import Float16Mode
from opfarm_worker.lowering.primitives import Buffer, Primitive

CHUNK = 256
"""The longest loop of a staged program. Mesa silently ends long loops, and staged sums are more accurate."""

MAX_BUFFER_SIZE = 2**31 - 1


class Builder:
    def __init__(self, float16: Float16Mode, staged: bool) -> None:
        self.float16 = float16
        self.staged = staged
        self.primitives: list[Primitive] = []
        self.constants: dict[Buffer, Array] = {}
        self.conversions: dict[tuple[Buffer, DType], Buffer] = {}
        """A buffer never changes once it has been read, so one conversion serves every use."""
        self._constants_by_content: dict[tuple[DType, bytes], Buffer] = {}

    def compute_type(self, dtype: DType) -> DType:
        return DType.FLOAT32 if dtype in FLOATS_16 and self.float16 is Float16Mode.FLOAT32 else dtype

    def accumulator_type(self, dtype: DType) -> DType:
        is_widened = dtype in FLOATS_8 or (dtype in FLOATS_16 and self.float16 is not Float16Mode.NATIVE)
        return DType.FLOAT32 if is_widened else dtype

    def chunk(self, length: int) -> int:
        return min(length, CHUNK) if self.staged else length

    def emit(self, primitive: Primitive) -> None:
        self.primitives.append(primitive)

    def buffer(self, dtype: DType, size: int) -> Buffer:
        if size > MAX_BUFFER_SIZE:
            raise OpfarmError(f"the graph needs an intermediate of {size:,} elements: int32 cannot index it")
        return Buffer(dtype, size)

    def constant(self, values: Array) -> Buffer:
        key = DType.of(values), values.tobytes()
        if key not in self._constants_by_content:
            buffer = self._constants_by_content[key] = self.buffer(key[0], values.size)
            self.constants[buffer] = values.ravel()
        return self._constants_by_content[key]
