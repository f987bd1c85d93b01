"""The environment variables that choose a farm, a home, a program or a cache's bound."""

import os
from contextlib import suppress

from opfarm_suites.errors import BadInput


def setting(name: str) -> str | None:
    """None if the variable is not set. A blank one is refused, or the default would quietly stand in."""
    value = os.environ.get(name)
    if value is not None and not value.strip():
        raise BadInput(
            f"{name} is set but empty, as a missing CI secret or variable leaves it. "
            "Give it a value, or unset it."
        )
    return value


def cache_bound(name: str, default_gib: int) -> int:
    """The variable is in GiB, and the result in bytes."""
    text = setting(name) or str(default_gib)
    with suppress(ValueError, OverflowError):
        if (bound := int(float(text) * 2**30)) >= 0:
            return bound
    raise BadInput(f"{name} must be a number of GiB, such as 0.5 or 40, not {text!r}.")
