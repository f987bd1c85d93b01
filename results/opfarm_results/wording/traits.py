"""The targets' traits in words, a row for each."""

from collections.abc import Iterable

from opfarm_results.matrix.matrix import Matrix
from opfarm_results.records.traits import Arithmetic, Traits
from opfarm_results.wording import wording

TITLE = "Traits, as float32/float16"
HEADER = ("mantissa", "subnormals", "multiply-add", "accumulator")
LEGEND = "Mantissa and accumulator are in bits after the leading one. ?: it could not be found out."


def rows(matrices: Iterable[Matrix]) -> list[tuple[str, ...]]:
    """Each row is a label and what HEADER names. There are none if nothing is known of any target."""
    pairs = [pair for matrix in matrices for pair in zip(matrix.columns, matrix.traits, strict=True)]
    if all(traits == Traits() for _, traits in pairs):
        return []
    return [
        (wording.label(column), *map("{}/{}".format, _words(traits.float32), _words(traits.float16)))
        for column, traits in pairs
    ]


def _words(found: Arithmetic) -> list[str]:
    values = found.mantissa_bits, found.subnormals, found.multiply_add, found.accumulator_bits
    return ["?" if value is None else str(value) for value in values]
