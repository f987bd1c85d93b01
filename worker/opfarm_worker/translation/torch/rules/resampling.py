"""resample2d. It goes by sizes, never scales: in WebNN the ratio of the rounded sizes places the samples."""

from opfarm_worker.translation.axes import has_ties, with_last
from opfarm_worker.translation.source import Operand, Rule
from opfarm_worker.translation.torch.call import TorchCall, arranged

_AXES = range(4)


def _resample(call: TorchCall, x: Operand) -> str:
    axes = sorted(call.step.integers("axes"))
    order, sizes = with_last(axes, 4), tuple(call.shape[axis] for axis in axes)
    planes = arranged(x, _AXES, order)
    if call.step.text("mode") == "linear":
        return arranged(f"F.interpolate({planes}, {sizes}, mode='bilinear')", order, _AXES)
    # At a tie PyTorch takes the later element and WebNN the earlier, so such an axis is mirrored.
    tied = [2 + i for i, axis in enumerate(axes) if has_ties(x.shape[axis], call.shape[axis])]
    flip = f".flip({tied})" if tied else ""
    return arranged(f"F.interpolate({planes}{flip}, {sizes}, mode='nearest-exact'){flip}", order, _AXES)


RULES: dict[str, Rule] = {"resample2d": _resample}
