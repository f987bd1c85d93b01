"""Which generators make up each built-in suite."""

from collections.abc import Callable, Iterator
from itertools import chain

from opfarm_suites.cases.case import Case
from opfarm_suites.generators import options, ordinary
from opfarm_suites.generators.faults import (
    argument_reduction,
    broadcast,
    builtin_domain,
    cache_state,
    cancellation,
    fusion,
    initial_value,
    integers_via_floats,
    intermediate_range,
    invariants,
    kernel_variants,
    narrow_arithmetic,
    races,
    size_limits,
    special_values,
    stale_memory,
    tails,
    ties,
    window_geometry,
)

Generator = Callable[[], Iterator[Case]]

FIELD_REPORTS: tuple[Generator, ...] = (
    argument_reduction.huge,
    special_values.zeros_and_subnormals,
    invariants.bounds,
    invariants.moved,
    narrow_arithmetic.byte_sums,
)
FAULT_KINDS: tuple[Generator, ...] = (
    # Twins come early, before other cases have filled a backend's caches.
    cache_state.size_classes,
    cache_state.options,
    cache_state.types,
    cache_state.activations,
    cache_state.constants,
    options.every_option,
    options.constant_operands,
    options.ranks,
    intermediate_range.every_float16,
    intermediate_range.every_exponent,
    intermediate_range.pairs,
    intermediate_range.rescaled_norms,
    intermediate_range.large_logits,
    argument_reduction.by_decade,
    cancellation.signed_terms,
    cancellation.large_means,
    cancellation.activation_tails,
    cancellation.tiny_arguments,
    cancellation.near_one,
    narrow_arithmetic.long_sums,
    narrow_arithmetic.large_totals,
    narrow_arithmetic.times_identity,
    narrow_arithmetic.spatial_identity,
    integers_via_floats.past_thresholds,
    integers_via_floats.products,
    integers_via_floats.type_limits,
    integers_via_floats.options_and_casts,
    builtin_domain.crossings,
    builtin_domain.scalar_constants,
    special_values.non_finite,
    special_values.through_lanes,
    special_values.across_rows,
    special_values.masked,
    initial_value.one_sided,
    ties.halves,
    ties.narrowing,
    ties.neighbours,
    ties.equal_extremes,
    ties.resize_ratios,
    ties.tied_ratios,
    tails.every_operator,
    tails.inner_axes,
    tails.channels,
    kernel_variants.dense_lengths,
    kernel_variants.seeded_shapes,
    kernel_variants.tiled_products,
    kernel_variants.deep_convolutions,
    kernel_variants.outer_axes,
    kernel_variants.recurrent_sizes,
    kernel_variants.model_shapes,
    broadcast.binary,
    broadcast.moves,
    broadcast.products,
    window_geometry.convolutions,
    window_geometry.pools,
    fusion.views_before,
    fusion.permutations_before,
    fusion.steps_after,
    stale_memory.after_nan,
    stale_memory.same_operand_twice,
    stale_memory.read_after_use,
    races.repeated,
    size_limits.long_axes,
    size_limits.long_batches,
    size_limits.millions,
)


def ulp_table() -> Iterator[Case]:
    return ordinary.table()


def quick() -> Iterator[Case]:
    yield from ulp_table()
    for case in _run(*FIELD_REPORTS):
        if case.row in ordinary.TABLE_ROWS and case.dtype in ordinary.TABLE_TYPES:
            yield case


def standard() -> Iterator[Case]:
    first = {case.id: case for case in quick()}
    yield from first.values()
    yield from (case for case in _run(ordinary.every_operator, *FIELD_REPORTS) if case.id not in first)
    yield from _run(*FAULT_KINDS)


def _run(*generators: Generator) -> Iterator[Case]:
    return chain.from_iterable(generator() for generator in generators)
