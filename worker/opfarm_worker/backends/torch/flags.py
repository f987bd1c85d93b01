"""PyTorch's settings that change numbers, as spec options."""

from collections.abc import Iterator, Mapping
from operator import attrgetter
from types import ModuleType

_PRECISIONS = ("highest", "high", "medium")
_SWITCHES = {
    "cpu": {"mkldnn": "mkldnn.enabled"},
    "cuda": {
        "bf16_reduced_reduction": "cuda.matmul.allow_bf16_reduced_precision_reduction",
        "cudnn_tf32": "cudnn.allow_tf32",
        "fp16_accumulation": "cuda.matmul.allow_fp16_accumulation",
        "fp16_reduced_reduction": "cuda.matmul.allow_fp16_reduced_precision_reduction",
    },
    "mps": {},
    "xpu": {"mkldnn_tf32": "mkldnn.allow_tf32"},
}
"""For each variant, the attribute of `torch.backends` that each option sets."""


def options(torch: ModuleType, variant: str) -> dict[str, tuple[str, ...]]:
    """Each option's values. The first is what the library itself starts with."""
    found: dict[str, tuple[str, ...]] = {"compile": ("false", "true")}
    if variant != "mps":
        found["matmul_precision"] = tuple(dict.fromkeys((torch.get_float32_matmul_precision(), *_PRECISIONS)))
    for name, attribute in _SWITCHES[variant].items():
        found[name] = ("true", "false") if attrgetter(attribute)(torch.backends) else ("false", "true")
    return found


def statements(variant: str, chosen: Mapping[str, str]) -> Iterator[str]:
    """The Python that makes these settings."""
    if "matmul_precision" in chosen:
        yield f"torch.set_float32_matmul_precision({chosen['matmul_precision']!r})"
    for name, attribute in _SWITCHES[variant].items():
        if name in chosen:
            yield f"torch.backends.{attribute} = {chosen[name] == 'true'}"
