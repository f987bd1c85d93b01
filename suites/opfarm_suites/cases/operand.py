"""A tensor of a case: its type, and the recipe of its elements."""

from pydantic import FiniteFloat

from opfarm_suites.cases.recipes import Recipe, Stored, Values
from opfarm_suites.cases.shelf import Shelf
from opfarm_suites.layout import Layout, Placement, place
from opfarm_suites.tensor import Array, DType, TensorType

_MOST_LITERAL_BYTES = 256


class Tensor(TensorType):
    recipe: Recipe
    constant: bool = False
    layout: Layout | None = None
    lost: tuple[FiniteFloat, ...] = ()
    """Of the numbers that a file gave, one that overflows the type and one that it rounds to 0."""

    @classmethod
    def of(cls, array: Array, shelf: Shelf | None = None, *, constant: bool = False) -> "Tensor":
        """With a shelf, all but the smallest arrays are put there."""
        large = array.nbytes > _MOST_LITERAL_BYTES
        recipe = Stored(hash=shelf.put(array)) if shelf and large else Values.of(array)
        return cls(dtype=DType.of(array), shape=array.shape, recipe=recipe, constant=constant)

    @property
    def placement(self) -> Placement | None:
        """None for a contiguous tensor, and for one that lacks what its layout needs."""
        return place(self.layout, self.make()) if self.layout else None

    def but(self, **changes: object) -> "Tensor":
        """A changed copy, which has a layout only if that fits it."""
        changed = self.model_copy(update=changes)
        return changed if changed.placement else changed.model_copy(update={"layout": None})

    def make(self, shelf: Shelf | None = None) -> Array:
        if shelf and isinstance(self.recipe, Stored):
            return self.recipe.read(shelf, self.dtype, self.size).reshape(self.shape)
        return self.recipe.make(self.dtype, self.size).reshape(self.shape)
