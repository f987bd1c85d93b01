"""Operators that rearrange elements by their positions alone."""

import math

import numpy as np

from opfarm_suites.models.mapping.mapper import Mapper, Rule, Term, require

_PADDING_MODES = {"constant": "constant", "edge": "edge", "reflect": "reflection"}


def _reshape(node: Mapper) -> Term:
    x, sizes = node.x, node.integers("shape")
    require(min(sizes, default=1) >= -1)
    if not node.flag("allowzero"):
        sizes = tuple(size or x.shape[axis] for axis, size in enumerate(sizes))
    return node.reshaped(x, sizes)


def _flatten(node: Mapper) -> Term:
    x, axis = node.x, node.integer("axis")
    require(abs(axis) <= x.rank)
    return node.reshaped(x, (math.prod(x.shape[:axis]), -1))


def _squeeze(node: Mapper) -> Term:
    axes = None if node.setting("axes") is None else node.integers("axes")
    # An empty list means all axes to ONNX Runtime, and none to ONNX's reference.
    require(axes != ())
    return node.reshaped(node.x, node.value(0).squeeze(axes).shape)


def _unsqueeze(node: Mapper) -> Term:
    return node.reshaped(node.x, np.expand_dims(node.value(0), node.integers("axes")).shape)


def _transpose(node: Mapper) -> Term:
    return node.step("transpose", node.x, permutation=node.integers("perm") or None)


def _expand(node: Mapper) -> Term:
    return node.expanded(node.x, np.broadcast_shapes(node.x.shape, node.integers("shape")))


def _constant_of_shape(node: Mapper) -> Term:
    value = node.setting("value")
    fill = node.constant(np.float32(0) if value is None else value.reshape(()))
    return node.expanded(fill, node.integers("input"))


def _concat(node: Mapper) -> Term:
    """A decoder's first pass joins an empty cache, which no step can read and none needs to."""
    parts = [node.operand(position) for position in range(len(node.inputs)) if node.value(position).size]
    return node.step("concat", *parts, axis=parts[0].axis(node.integer("axis")))


def _split(node: Mapper) -> list[Term]:
    x, count = node.x, len(node.outputs)
    axis = x.axis(node.integer("axis"))
    sizes = node.integers("split")
    if node.integer("num_outputs") == count and not sizes:
        size = -(-x.shape[axis] // count)
        sizes = (size,) * (count - 1) + (x.shape[axis] - size * (count - 1),)
    require(len(sizes) == count or (not sizes and node.version < 18))
    return node.step_with_outputs("split", x, splits=sizes or count, axis=axis)


def _positions(length: int, start: int, end: int, step: int) -> range:
    """It differs from a slice in Python only in that a backward start is never before the first element."""
    return range(length)[max(start, -length) : end : step]


def _slice(node: Mapper) -> Term:
    x, starts = node.x, node.integers("starts")
    axes, steps = node.integers("axes", range(len(starts))), node.integers("steps", [1] * len(starts))
    kept = [range(length) for length in x.shape]
    require(len({x.axis(axis) for axis in axes}) == len(axes))
    for axis, start, end, step in zip(axes, starts, node.integers("ends"), steps, strict=True):
        kept[axis] = _positions(x.shape[axis], start, end, step)
    require(all(kept))
    sliced = node.step(
        "slice",
        x,
        starts=tuple(min(span[0], span[-1]) for span in kept),
        sizes=tuple(abs(span[-1] - span[0]) + 1 for span in kept),
        strides=tuple(abs(span.step) if len(span) > 1 else 1 for span in kept),
    )
    backward = tuple(axis for axis, span in enumerate(kept) if span[-1] < span[0])
    return node.step("reverse", sliced, axes=backward) if backward else sliced


def _pad(node: Mapper) -> Term:
    x, mode = node.x, node.text("mode")
    require(mode in _PADDING_MODES)
    pads = np.zeros((2, x.rank), np.int64)
    axes = node.integers("axes", range(x.rank))
    pads[:, axes] = np.reshape(node.integers("pads"), (2, len(axes)))
    if (pads < 0).any():
        # In the other modes it matters whether an axis is cut before or after it is padded.
        require(mode == "constant")
        cuts = np.maximum(-pads, 0)
        x = node.step(
            "slice", x, starts=tuple(cuts[0].tolist()), sizes=tuple((x.shape - cuts.sum(0)).tolist())
        )
    before, after = map(tuple, np.maximum(pads, 0).tolist())
    value = node.number("value" if node.version < 11 else "constant_value")
    return node.step(
        "pad",
        x,
        beginningPadding=before,
        endingPadding=after,
        mode=_PADDING_MODES[mode],
        value=int(value) if x.boolean else value,
    )


def _trilu(node: Mapper) -> Term:
    return node.step("triangular", node.x, upper=node.flag("upper"), diagonal=node.integer("k"))


def _depth_to_space(node: Mapper) -> Term:
    x, block = node.x, node.integer("blocksize")
    batch, _, height, width = x.shape
    channels, order = {
        "DCR": ((block, block, -1), (0, 3, 4, 1, 5, 2)),
        "CRD": ((-1, block, block), (0, 1, 4, 2, 5, 3)),
    }[_block_order(node)]
    moved = node.step("transpose", node.reshaped(x, (batch, *channels, height, width)), permutation=order)
    return node.reshaped(moved, (batch, -1, height * block, width * block))


def _space_to_depth(node: Mapper) -> Term:
    x, block = node.x, node.integer("blocksize")
    batch, channels, height, width = x.shape
    blocks = node.reshaped(x, (batch, channels, height // block, block, width // block, block))
    order = (0, 3, 5, 1, 2, 4) if _block_order(node) == "DCR" else (0, 1, 3, 5, 2, 4)
    moved = node.step("transpose", blocks, permutation=order)
    return node.reshaped(moved, (batch, -1, height // block, width // block))


def _block_order(node: Mapper) -> str:
    mode = node.text("mode", "DCR")
    require(mode in ("DCR", "CRD"))
    return mode


def _dropout(node: Mapper) -> list[Term]:
    """Only since opset 12 does ONNX say what the mask holds outside training."""
    node.ignore("ratio", "seed")
    require(not node.flag("training_mode"))
    if node.version < 12 or not any(node.outputs[1:]):
        return [node.x]
    return [node.x, node.expanded(node.constant(True), node.x.shape)]


RULES: dict[str, Rule] = {
    "Concat": _concat,
    "ConstantOfShape": _constant_of_shape,
    "DepthToSpace": _depth_to_space,
    "Dropout": _dropout,
    "Expand": _expand,
    "Flatten": _flatten,
    "Identity": lambda node: node.x,
    "Pad": _pad,
    "Reshape": _reshape,
    "Slice": _slice,
    "SpaceToDepth": _space_to_depth,
    "Split": _split,
    "Squeeze": _squeeze,
    "Tile": lambda node: node.step("tile", node.x, repetitions=node.integers("repeats")),
    "Transpose": _transpose,
    "Trilu": _trilu,
    "Unsqueeze": _unsqueeze,
}
