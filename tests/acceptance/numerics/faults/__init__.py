"""Faults of the kinds that real runtimes have had, each planted in one operator of the numpy backend."""

from tests.acceptance.numerics.faults import extensions, graphs, shapes, state, types, values

FAULTS = (*values.faults, *shapes.faults, *state.faults, *extensions.faults, *types.faults, *graphs.faults)
