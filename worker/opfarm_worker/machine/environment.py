"""The environment variables that choose a farm, a home or a program."""

import os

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
