"""The words with which ONNX Runtime declines a model, as against failing at one.

They are the same in its native and web builds, and the pattern means the same in Python and JavaScript.
"""

import re

REFUSAL = re.compile(
    "|".join(
        (
            r"Type '[^']+' of input parameter \([^)]*\) of operator \(\w+\) in node \([^)]*\) is invalid",
            r"Could not find an implementation for \S+ node",
            r"Provider type for \w+ node with name '[^']*' is not set",
            r"Failed to find kernel for \S+",
            r"assigned to the default CPU EP, but fallback to CPU EP has been explicitly disabled",
            r"Pad should be smaller than kernel",
            r"Integer division by zero",
            r"scale must be greater than 0 if specified",
            r"Updating cos_cache and sin_cache in RotaryEmbedding is not currently supported",
            r"input1 zero point must be a scalar or 1D tensor of size 1",
            r"DequantizeLinear with type (int32 or )?float8 should have no zero point",
            r"Unable to find any suitable algorithm due to CUBLAS_STATUS_NOT_SUPPORTED",
            r"Batchwise recurrent operations \(layout == 1\) are not supported",
            r"Only 4b quantization is supported for MatMulNBits",
            r"Size of scale and bias \(if provided\) must match this",
            r"[\w.:()-]+ is not a registered function/op",
            r"No Op registered for \w+ with domain_version of \d+",
            r"Unsupported model IR version: \d+",
            r"Current official support for domain \S* is till opset \d+",
            r"unsupported type: u?int4",
            r"requires f16 but the device does not support it",
        )
    )
)

OPTIMISER_FAULT = (
    "the optimiser rejects its own rewrite of a graph that is accepted with optimization=disabled"
)
"""A refusal says what the runtime lacks only if the graph is also refused as it was given."""
