"""Finite numbers in a case that the tested type rounds to infinity or zero, and what follows from them."""

import math
from collections.abc import Iterator, Mapping

import numpy as np

from opfarm_suites.cases.case import Case
from opfarm_suites.dtypes import Array, DType, float_format, wide
from opfarm_suites.graph import Graph, Step
from opfarm_suites.reference.evaluation import true_values
from opfarm_suites.reference.expected import Caveat


def lost_in(given: Array, dtype: DType) -> tuple[float, ...]:
    """The first of the numbers that overflow the type, and the first of those that vanish in it."""
    if not dtype.is_float:
        return ()
    with np.errstate(all="ignore"):
        rounded = dtype.rounded(given)
    kinds = (~np.isfinite(rounded) & np.isfinite(given), (rounded == 0) & (given != 0))
    return tuple(float(given.flat[kind.argmax()]) for kind in kinds if kind.any())


def caveats_of(
    case: Case, graph: Graph, inputs: Mapping[str, Array], outputs: Mapping[str, Array]
) -> dict[Caveat, str]:
    """`outputs` are those of the reference, where the case has no baseline of its own."""
    losses = list(_losses(case, graph))
    if not losses:
        return {}
    more = f", and {len(losses) - 1:,} more like it" if len(losses) > 1 else ""
    caveats = {Caveat.ROUNDED_INPUT: f"{losses[0]}{more}."}
    if any(np.isnan(values).any() for values in outputs.values()):
        kept = true_values(_with_given_options(case, graph), _kept_finite(case, inputs))
        for name, values in outputs.items():
            if count := np.count_nonzero(np.isnan(values) & ~np.isnan(kept[name])):
                caveats[Caveat.NAN_FROM_ROUNDING] = (
                    f"{losses[0]}{more}. That makes NaN of {count:,} of the {values.size:,} elements of "
                    f"{name!r}, in the reference too, so agreeing with it proves nothing."
                )
    return caveats


def _losses(case: Case, graph: Graph) -> Iterator[str]:
    for name, tensor in case.inputs.items():
        for number in tensor.lost:
            yield f"The input {name!r} holds {rounding_of(number, tensor.dtype)}"
    for given, resolved in zip(case.steps, graph.steps, strict=True):
        for name, number in _lost_options(given, resolved).items():
            dtype = graph.types[resolved.inputs[0]].dtype
            yield f"The option {name} of {given.operator} is {rounding_of(number, dtype)}"


def rounding_of(number: float, dtype: DType) -> str:
    if abs(number) < 1:
        result = "0"
    elif float_format(dtype.numpy).has_infinity:
        result = "Infinity" if number > 0 else "-Infinity"
    else:
        result = "NaN"
    return f"{number:g}, which {dtype} rounds to {result}"


def _lost_options(given: Step, resolved: Step) -> dict[str, float]:
    return {
        name: float(number)
        for name, number in given.options.items()
        if isinstance(rounded := resolved.options.get(name), float)
        and not 0 < abs(rounded) < math.inf
        and isinstance(number, int | float)
        and 0 < abs(number) < 1e308
    }


def _with_given_options(case: Case, graph: Graph) -> Graph:
    steps = tuple(
        resolved.model_copy(update={"options": resolved.options | _lost_options(given, resolved)})
        for given, resolved in zip(case.steps, graph.steps, strict=True)
    )
    return graph.model_copy(update={"steps": steps})


def _kept_finite(case: Case, inputs: Mapping[str, Array]) -> dict[str, Array]:
    """The inputs, with the size of a lost number wherever one may have stood."""
    kept = dict(inputs)
    for name, tensor in case.inputs.items():
        for number in tensor.lost:
            x = wide(kept[name])
            overflowed = np.isinf(x) if float_format(tensor.dtype.numpy).has_infinity else np.isnan(x)
            kept[name] = np.where(overflowed if abs(number) > 1 else x == 0, np.copysign(number, x), x)
    return kept
