"""Which shader runs a primitive, and its source, joined from the files in kernels/."""

import functools
from dataclasses import dataclass
from pathlib import Path
from string import Template

from opfarm_suites.tensor import DType
from opfarm_worker.backends.wgpu.memory import word_of
from opfarm_worker.lowering.primitives import (
    Convert,
    Function,
    Gather,
    Iota,
    Map,
    MatMul,
    Primitive,
    Reduce,
    Reinterpret,
    Scan,
    Scatter,
)

WORKGROUP_SIZE = 64

# The types whose arithmetic a device may lack, by their names in the kernels. Others go by WebNN's names.
_OPTIONAL_TYPES = {DType.FLOAT16: "f16", DType.INT64: "i64", DType.UINT64: "u64"}


@dataclass(frozen=True)
class Feature:
    name: str
    meaning: str
    file: str


_F16 = Feature("shader-f16", "float16 arithmetic", "types_f16")
_INT64 = Feature("shader-int64", "64-bit integer arithmetic", "types_i64")
FEATURES = (_F16, _INT64)
_FEATURE_OF = {"f16": _F16, "i64": _INT64, "u64": _INT64}


@dataclass(frozen=True)
class Shader:
    """All that a pipeline depends on."""

    kernel: str
    type: str = ""
    result: str = ""
    function: Function | None = None

    @property
    def features(self) -> list[Feature]:
        needed = (_FEATURE_OF.get(self.type), _FEATURE_OF.get(self.result))
        return [feature for feature in FEATURES if feature in needed]

    def source(self) -> str:
        files = [*(feature.file for feature in self.features), "types", "step"]
        if self.function:
            files += ["float_bits", "special", "float"] if self.type in ("float32", "f16") else ["integer"]
        return Template("\n".join(map(_read, [*files, self.kernel]))).substitute(
            workgroup_size=WORKGROUP_SIZE, type=self.type, result=self.result, function=f"op_{self.function}"
        )


def shader_for(primitive: Primitive) -> Shader:
    match primitive:
        case Map(Function.COPY | Function.SELECT as function, view):
            return Shader(function.value, word_of(view.buffer.dtype).value)
        case Map(function, view, operands):
            kernel = "unary" if len(operands) == 1 else "binary"
            dtype, result = operands[0].buffer.dtype, view.buffer.dtype
            return Shader(kernel, _as_computed(dtype), _as_computed(result), function)
        case Convert(out, source) if out.dtype.is_float or source.dtype.is_float:
            return Shader("convert", _as_converted(source.dtype), _as_converted(out.dtype))
        case Convert(out, source):
            return Shader("wrap", source.dtype.value, out.dtype.value)
        case Reinterpret(out):
            return Shader("copy", word_of(out.dtype).value)
        case Iota():
            return Shader("iota")
        case Reduce(function, out):
            return Shader("reduce", _as_computed(out.dtype), function=function)
        case Scan(out):
            return Shader("scan", _as_computed(out.dtype))
        case MatMul(out):
            return Shader("matmul", _as_computed(out.dtype))
        case Gather(out):
            return Shader("gather", word_of(out.dtype).value)
        case Scatter(out):
            return Shader("scatter", word_of(out.dtype).value)


def _as_computed(dtype: DType) -> str:
    return _OPTIONAL_TYPES.get(dtype, dtype.value)


def _as_converted(dtype: DType) -> str:
    return dtype.value if dtype is DType.FLOAT16 else _as_computed(dtype)


@functools.cache
def _read(name: str) -> str:
    return (Path(__file__).parent / "kernels" / f"{name}.wgsl").read_text(encoding="utf-8")
