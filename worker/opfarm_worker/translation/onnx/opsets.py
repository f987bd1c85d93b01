"""The spec option `opset`."""

from collections.abc import Mapping

from opfarm_worker.backend import UNSET

OPTION = "opset"
DEFAULT = 21
"""The first with blocked quantization. Providers lag behind newer ones."""
TRANSFORMERS = 23
"""The opset that brought Attention, RMSNormalization and RotaryEmbedding."""
OFFERED = range(13, 29)
"""The rules have been held against these. Before 13, Softmax and others mean something else."""
CHOICES = {OPTION: (UNSET, *map(str, OFFERED))}
"""For `Device.options`. A target that names no opset states none, and so merges with those of older runs."""


def chosen(options: Mapping[str, str]) -> int:
    return int(options.get(OPTION) or DEFAULT)
