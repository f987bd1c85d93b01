"""resample2d."""

from opfarm_worker.backend import Unsupported
from opfarm_worker.translation.axes import has_ties
from opfarm_worker.translation.source import Operand, Rule, SourceCall

_MOST_WEIGHTS = 2**26
"""As float32 they take 256 MB."""


def _resample(call: SourceCall, x: Operand) -> str:
    if call.step.text("mode") == "linear":
        _require_small_weights(x, call)
        blended = f"jax.image.resize({x}, {call.shape}, 'linear', antialias=False)"
        return blended if x.dtype.is_float else f"jnp.round({blended}).astype(jnp.{x.dtype})"
    # Halfway between two elements JAX takes the later, and WebNN the earlier. In a mirror they agree.
    tied = tuple(axis for axis in range(4) if has_ties(x.shape[axis], call.shape[axis]))
    if not tied:
        return f"jax.image.resize({x}, {call.shape}, 'nearest')"
    return f"jnp.flip(jax.image.resize(jnp.flip({x}, {tied}), {call.shape}, 'nearest'), {tied})"


def _require_small_weights(x: Operand, call: SourceCall) -> None:
    """JAX weighs every element of an axis for every sample, and on the CPU nothing limits its memory."""
    for source, target in zip(x.shape, call.shape, strict=True):
        if source != target and source * target > _MOST_WEIGHTS:
            raise Unsupported(
                f"jax.image.resize would need a matrix of {4 * source * target / 1e9:.1f} GB "
                f"to resize an axis from {source:,} to {target:,}"
            )


RULES: dict[str, Rule] = {"resample2d": _resample}
