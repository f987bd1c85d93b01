"""Globs over the ids of cases, in the spellings that `names` finds: `MatMul/fp16/*` is `matmul/float16/*`."""

import re
from collections.abc import Sequence

from opfarm_suites.dtypes import TYPE_NAMES
from opfarm_suites.globs import matching
from opfarm_suites.names import N, Names

_WORD = re.compile(r"(\**)([\w.:-]+)(\**)")


def matching_ids(ids: Sequence[str], glob: str) -> list[int]:
    """The positions of the ids that match.

    Users' files and models have ids in their own words. So another letter case is tried only where the glob
    matches nothing as it stands, and our names for its words only after that.
    """
    return matching(ids, glob) or _in_any_case(ids, glob) or _in_any_case(ids, respelt_id(glob))


def respelt_id(glob: str) -> str:
    """A built-in id, or a glob over them, with our own names for its operator and its type."""
    # Imported late, since reading a report needs no operator.
    from opfarm_suites.operators import OPERATOR_NAMES

    first, *others = (respelt_word(part, TYPE_NAMES) for part in glob.split("/"))
    return "/".join([respelt_word(first, OPERATOR_NAMES), *others])


def respelt_word(glob: str, names: Names[N]) -> str:
    """Replaces a word that is one of the spellings, and keeps any `*` around it."""
    if (match := _WORD.fullmatch(glob)) and (name := names.get(match[2])):
        return f"{match[1]}{name}{match[3]}"
    return glob


def _in_any_case(ids: Sequence[str], glob: str) -> list[int]:
    return matching(map(str.casefold, ids), glob.casefold())
