"""resample2d."""

from opfarm_worker.translation.axes import has_ties
from opfarm_worker.translation.tfjs.layout import permuted, restored
from opfarm_worker.translation.tfjs.recorder import Operand, Tensor, TfjsCall, Translation


def _resample(call: TfjsCall, x: Operand) -> Tensor:
    tf, axes = call.tf, sorted(call.step.integers("axes"))
    first, last = (axis for axis in range(4) if axis not in axes)
    order = (first, *axes, last)
    image, size = permuted(x, order), [call.shape[axis] for axis in axes]
    if call.step.text("mode") == "linear":
        return restored(tf.call("image.resizeBilinear", image, size, False, True), order)
    # Halfway between two elements tfjs takes the later, and WebNN the earlier. In a mirror they agree.
    tied = [place for place, axis in enumerate(axes, 1) if has_ties(x.shape[axis], call.shape[axis])]
    resized = tf.call("image.resizeNearestNeighbor", _mirrored(image, tied), size, False, True)
    return restored(_mirrored(resized, tied), order)


def _mirrored(x: Tensor, axes: list[int]) -> Tensor:
    return x.tf.reverse(x, axes) if axes else x


RULES: dict[str, Translation] = {"resample2d": _resample}
