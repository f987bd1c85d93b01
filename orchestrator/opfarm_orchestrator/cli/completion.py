"""The values that the Tab key offers. Each list is imported only when it is asked for."""

from collections.abc import Iterable
from pathlib import Path


def suites(incomplete: str) -> list[str]:
    from opfarm_suites.generators.catalog import SUITES

    return _or_files(SUITES, incomplete)


def profiles(incomplete: str) -> list[str]:
    from opfarm_results.judging.profile import BUILT_IN

    return _or_files(BUILT_IN, incomplete)


def backends() -> list[str]:
    """Without variants, which only starting each backend would tell."""
    from opfarm_worker import registry

    return list(registry.names())


def operators() -> list[str]:
    from opfarm_suites.operators import OPERATORS

    return sorted(OPERATORS)


def dtypes() -> list[str]:
    from opfarm_suites.tensor import DType

    return [dtype.value for dtype in DType]


def _or_files(names: Iterable[str], incomplete: str) -> list[str]:
    """A shell offers files only when it is given nothing, so a name would hide those that start like it."""
    matching = [name for name in names if name.startswith(incomplete)]
    if not (matching and incomplete):
        return matching
    return matching + sorted(path.name for path in Path().glob(f"{incomplete}*"))
