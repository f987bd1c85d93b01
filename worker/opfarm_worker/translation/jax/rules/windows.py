"""Convolutions, and pools as Flax writes them. lax takes every layout as it is."""

from opfarm_suites.dtypes import format_of
from opfarm_worker.sliding import sizes, slides
from opfarm_worker.translation.jax.expressions import scalar, spread, typed, wide
from opfarm_worker.translation.source import Operand, Rule, SourceCall


def _convolved(call: SourceCall, x: Operand, filters: str, filter_layout: str, geometry: str) -> str:
    step, layout = call.step, call.step.text("inputLayout")
    numbers = layout.upper(), filter_layout.upper(), layout.upper()
    result = (
        f"lax.conv_general_dilated({x}, {filters}, {geometry}, rhs_dilation={step.integers('dilations')}, "
        f"dimension_numbers={numbers}, feature_group_count={step.integer('groups')})"
    )
    return (
        f"{result} + {spread(call.named['bias'], [layout.index('c')], 4)}" if "bias" in call.named else result
    )


def _conv2d(call: SourceCall, x: Operand, weights: Operand) -> str:
    padding = [(axis.before, axis.after) for axis in slides(call.step, x.shape, call.shape, weights.shape)]
    geometry = f"{call.step.integers('strides')}, {padding}"
    return _convolved(call, x, str(weights), call.step.text("filterLayout"), geometry)


def _conv_transpose2d(call: SourceCall, x: Operand, weights: Operand) -> str:
    """This is the call that lax.conv_transpose makes, which itself takes no groups."""
    step, layout = call.step, call.step.text("filterLayout")
    filters = f"jnp.flip({weights}, {layout.index('h'), layout.index('w')})"
    if (groups := step.integer("groups")) > 1:
        inputs, outputs, *window = sizes(weights.shape, layout, "iohw")
        grouped = (
            f"jnp.einsum('{layout}->iohw', {filters}).reshape({groups, inputs // groups, outputs, *window})"
        )
        filters = call.let(f"{grouped}.swapaxes(0, 1).reshape({inputs // groups, groups * outputs, *window})")
        layout = "iohw"
    padding = [
        (axis.span - 1 - axis.before, axis.outputs - 1 + axis.before - (axis.inputs - 1) * axis.stride)
        for axis in slides(step, x.shape, call.shape, weights.shape)
    ]
    return _convolved(call, x, filters, layout, f"(1, 1), {padding}, lhs_dilation={step.integers('strides')}")


def _folded(call: SourceCall, x: Operand, values: str, start: str, function: str) -> str:
    """The end gets just enough padding for the last window, which also stands for rounding up."""
    axes = slides(call.step, x.shape, call.shape)

    def laid_out(others: object, down: object, along: object) -> tuple[object, ...]:
        return tuple({"h": down, "w": along}.get(letter, others) for letter in call.step.text("layout"))

    window, strides, dilations = (
        laid_out(1, *call.step.integers(name)) for name in ("windowDimensions", "strides", "dilations")
    )
    padding = laid_out((0, 0), *((axis.before, axis.overhang) for axis in axes))
    geometry = f"{window}, {strides}, {padding}, window_dilation={dilations}"
    return call.let(f"lax.reduce_window({values}, {start}, {function}, {geometry})")


def _counts(call: SourceCall, x: Operand) -> str:
    """How many elements each window holds."""
    plane = tuple(
        n if letter in "hw" else 1 for letter, n in zip(call.step.text("layout"), x.shape, strict=True)
    )
    return _folded(call, x, f"jnp.ones({plane}, jnp.int32)", "np.int32(0)", "lax.add")


def _average(call: SourceCall, x: Operand) -> str:
    total = _folded(call, x, wide(x), "0.0", "lax.add")
    return typed(call, f"{total} / jnp.maximum({_counts(call, x)}, 1)")


def _l2(call: SourceCall, x: Operand) -> str:
    """A sum of squares would overflow, and since JAX has no such pool that would be no fault of its own."""
    return typed(call, _folded(call, x, wide(x), "0.0", "jnp.hypot"))


def _max(call: SourceCall, x: Operand) -> str:
    """A window that holds only padding gives 0 in WPT, and the least value in JAX."""
    least = "-inf" if x.dtype.is_float else scalar(format_of(x.dtype.numpy).lowest, x)
    result = _folded(call, x, str(x), least, "lax.max")
    is_padded = any(axis.padded for axis in slides(call.step, x.shape, call.shape))
    return f"jnp.where({_counts(call, x)}, {result}, 0)" if is_padded else result


RULES: dict[str, Rule] = {
    "averagePool2d": _average,
    "conv2d": _conv2d,
    "convTranspose2d": _conv_transpose2d,
    "l2Pool2d": _l2,
    "maxPool2d": _max,
}
