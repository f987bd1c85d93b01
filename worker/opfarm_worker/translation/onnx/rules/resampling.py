"""resample2d."""

from opfarm_worker.translation.onnx.call import ABSENT, OnnxCall, Rule

_MODES = {"nearest-neighbor": "nearest", "linear": "linear"}
_AXES = range(4)


def _resample(call: OnnxCall) -> str:
    """Sizes, never scales: in WebNN the ratio of the rounded sizes places the samples."""
    axes = sorted(call.step.integers("axes"))
    # ONNX Runtime interpolates only over the planes of nchw and nhwc.
    order = _AXES if axes == [1, 2] else [axis for axis in _AXES if axis not in axes] + axes
    result = call.node(
        "Resize",
        call.arranged(call.x, _AXES, order),
        ABSENT,
        ABSENT,
        call.integers([call.output.shape[axis] for axis in order]),
        mode=_MODES[call.step.text("mode")],
        coordinate_transformation_mode="half_pixel",
        nearest_mode="round_prefer_floor",
    )
    return call.arranged(result, order, _AXES)


RULES: dict[str, Rule] = {"resample2d": _resample}
