"""The compiler of shaders for Direct3D 12. Left alone, wgpu takes DXC if PATH has it, and otherwise FXC.

wgpu 0.33 holds DXC to shader model 6.0, so neither compiler gives `shader-f16`.
"""

import sys
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from opfarm_worker.backend import Unavailable
from opfarm_worker.machine.environment import setting

DIMENSION = "shader_compiler"
_VARIABLE = "OPFARM_DXC"


def chosen() -> str:
    """FXC is part of Windows, so every machine has it."""
    return "dxc" if setting(_VARIABLE) else "fxc"


@cache
def choose() -> None:
    """wgpu takes the choice once, before it lists adapters."""
    if sys.platform == "win32":
        from wgpu.backends.wgpu_native import extras  # type: ignore[import-untyped]

        extras.set_instance_extras(dx12_compiler=chosen(), dxc_path=_dxc_path())


def for_script(dimensions: Mapping[str, str]) -> str:
    """The lines with which a repro script makes its target's choice. It looks for DXC on PATH."""
    if DIMENSION not in dimensions:
        return ""
    return (
        "from wgpu.backends.wgpu_native.extras import set_instance_extras\n\n"
        f'set_instance_extras(dx12_compiler={dimensions[DIMENSION]!r}, dxc_path="dxcompiler.dll")\n'
    )


def _dxc_path() -> str | None:
    given = setting(_VARIABLE)
    if not given:
        return None
    if not Path(given).is_file():
        raise Unavailable(f"{_VARIABLE} must be the path of dxcompiler.dll, and {given} is no file")
    return str(Path(given).absolute())
