"""Drawers build a call's shapes and options. An operator that has none is drawn from its record alone."""

from collections.abc import Callable, Mapping

from opfarm_suites.exploring.draw import Draw
from opfarm_suites.exploring.drawers import (
    conversion,
    indexing,
    movement,
    networks,
    products,
    reductions,
    windows,
)
from opfarm_suites.operators.calls import Call

DRAWERS: Mapping[str, Callable[[Draw], Call]] = {
    **conversion.DRAWERS,
    **indexing.DRAWERS,
    **movement.DRAWERS,
    **networks.DRAWERS,
    **products.DRAWERS,
    **reductions.DRAWERS,
    **windows.DRAWERS,
}
"""By operator. What one gives is validated, and drawn again if it is not valid."""
