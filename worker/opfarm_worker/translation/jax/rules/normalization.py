"""Normalizations, each of which is jax.nn.standardize with a scale and a bias."""

from collections.abc import Sequence

from opfarm_worker.translation.source import Operand, Rule, SourceCall


def spread(values: Operand, axes: Sequence[int], rank: int) -> str:
    """The values, whose axes stand for these axes of a tensor of that rank, lined up with that tensor."""
    order = tuple(sorted(range(len(axes)), key=axes.__getitem__))
    ordered = str(values) if list(axes) == sorted(axes) else f"{values}.transpose({order})"
    sizes = dict(zip(axes, values.shape, strict=True))
    return f"{ordered}.reshape({tuple(sizes.get(axis, 1) for axis in range(rank))})"


def _standardized(call: SourceCall, x: Operand, statistics: str, axes: Sequence[int]) -> str:
    """The scale and the bias run along `axes`."""
    result = f"jax.nn.standardize({x}, {statistics}, epsilon={call.step.number('epsilon')})"
    for name, sign in (("scale", "*"), ("bias", "+")):
        if name in call.named:
            result += f" {sign} {spread(call.named[name], axes, len(x.shape))}"
    return result


def _batch(call: SourceCall, x: Operand, mean: Operand, variance: Operand) -> str:
    axes, rank = [call.step.integer("axis")], len(x.shape)
    statistics = f"mean={spread(mean, axes, rank)}, variance={spread(variance, axes, rank)}"
    return _standardized(call, x, statistics, axes)


def _instance(call: SourceCall, x: Operand) -> str:
    layout = call.step.text("layout")
    return _standardized(call, x, f"axis={layout.index('h'), layout.index('w')}", [layout.index("c")])


def _layer(call: SourceCall, x: Operand) -> str:
    axes = call.step.integers("axes")
    return _standardized(call, x, f"axis={axes}", axes)


RULES: dict[str, Rule] = {
    "batchNormalization": _batch,
    "instanceNormalization": _instance,
    "layerNormalization": _layer,
}
