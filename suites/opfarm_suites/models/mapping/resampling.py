"""Resize and Upsample, where their samples fall exactly where those of resample2d do."""

from opfarm_suites.models.mapping.mapper import Mapper, Rule, Term, require

_CENTERED = ("half_pixel", "half_pixel_symmetric", "pytorch_half_pixel")


def _sizes(node: Mapper, x: Term) -> dict[int, int]:
    """The new size of each axis that changes."""
    axes = [x.axis(axis) for axis in node.integers("axes", range(x.rank))]
    scales, sizes = node.setting("scales"), node.integers("sizes")
    if scales is not None and scales.size:
        # ONNX places the samples by the scale, and WebNN by the ratio of the whole sizes.
        exact = [x.shape[axis] * float(scale) for axis, scale in zip(axes, scales.flat, strict=True)]
        require(not sizes and all(size.is_integer() for size in exact))
        sizes = tuple(map(int, exact))
    return {axis: size for axis, size in zip(axes, sizes, strict=True) if size != x.shape[axis]}


def _resize(node: Mapper) -> Term:
    node.ignore("roi", "extrapolation_value", "cubic_coeff_a")
    x, mode = node.x, node.text("mode")
    # The defaults here are how Upsample and the first Resize behave.
    placing = node.text("coordinate_transformation_mode", "asymmetric")
    rounding = node.text("nearest_mode", "floor")
    sizes = _sizes(node, x)
    if mode == "nearest":
        # Whole factors repeat each element. With any other, rounding decides on which side a sample falls.
        require(all(size % x.shape[axis] == 0 for axis, size in sizes.items()))
        centered = placing in _CENTERED and rounding in ("round_prefer_floor", "round_prefer_ceil")
        require(centered or (placing, rounding) == ("asymmetric", "floor"))
    else:
        require(mode == "linear" and x.dtype.is_float and placing in _CENTERED)
        require(placing != "pytorch_half_pixel" or 1 not in sizes.values())
    require(x.rank == 4 and len(sizes) <= 2)
    unchanged = [axis for axis in (3, 2) if axis not in sizes]
    axes = tuple(sorted([*sizes, *unchanged][:2]))
    return node.step(
        "resample2d",
        x,
        mode="nearest-neighbor" if mode == "nearest" else "linear",
        axes=axes,
        sizes=tuple(sizes.get(axis, x.shape[axis]) for axis in axes),
    )


RULES: dict[str, Rule] = {"Resize": _resize, "Upsample": _resize}
