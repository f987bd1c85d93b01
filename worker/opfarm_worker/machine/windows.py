"""Facts about a Windows machine, from its registry."""

import platform
import sys
from collections.abc import Mapping

_FIRST_BUILD_OF_11 = 22000


def facts() -> dict[str, str]:
    processor = _registry(r"HARDWARE\DESCRIPTION\System\CentralProcessor\0")
    return {
        "os_version": version(_registry(r"SOFTWARE\Microsoft\Windows NT\CurrentVersion"))
        or platform.version(),
        "cpu": processor.get("ProcessorNameString") or platform.processor(),
    }


def machine_guid() -> str:
    """Empty on any other system."""
    return _registry(r"SOFTWARE\Microsoft\Cryptography").get("MachineGuid", "")


def version(current: Mapping[str, str]) -> str:
    """Such as `11 23H2 (build 22631.4317)`, from the values of the CurrentVersion key."""
    # In compatibility mode, only the first is true.
    build = current.get("CurrentBuild") or current.get("CurrentBuildNumber", "")
    if not build.isdecimal():
        return ""
    product = current.get("ProductName", "").split()
    if "Server" in product:
        release = " ".join(product[product.index("Server") :][:2])
    else:
        # Windows 11 still has "Windows 10" as its ProductName.
        release = "11" if int(build) >= _FIRST_BUILD_OF_11 else "10"
    update = current.get("DisplayVersion") or current.get("ReleaseId")
    revision = f".{current['UBR']}" if "UBR" in current else ""
    return " ".join(filter(None, [release, update, f"(build {build}{revision})"]))


def _registry(path: str) -> dict[str, str]:
    values: dict[str, str] = {}
    if sys.platform == "win32":
        import winreg

        try:
            with winreg.OpenKey(
                winreg.HKEY_LOCAL_MACHINE, path, 0, winreg.KEY_READ | winreg.KEY_WOW64_64KEY
            ) as key:
                for index in range(winreg.QueryInfoKey(key)[1]):
                    name, value, _ = winreg.EnumValue(key, index)
                    values[name] = str(value)
        except OSError:
            return {}
    return values
