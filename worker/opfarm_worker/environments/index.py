"""This machine's own package index, as its owner has set it for uv or for pip. uv reads only the first.

The index also decides which build a version is, such as PyTorch for the CPU or for CUDA.
"""

import configparser
import os
import sys
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import platformdirs

from opfarm_suites.errors import OpfarmError

_UV_VARIABLES = ("UV_DEFAULT_INDEX", "UV_INDEX", "UV_INDEX_URL", "UV_EXTRA_INDEX_URL", "UV_FIND_LINKS")
_UV_KEYS = {"index", "index-url", "extra-index-url", "find-links", "no-index"}
_SOURCES = {
    "index-url": ("UV_INDEX_URL", " "),
    "extra-index-url": ("UV_EXTRA_INDEX_URL", " "),
    "find-links": ("UV_FIND_LINKS", ","),
}
"""pip's settings that say where packages are, each with uv's variable and the separator of its values."""
_CONNECTION = {
    "cert": "SSL_CERT_FILE",
    "client-cert": "SSL_CLIENT_CERT",
    "proxy": "ALL_PROXY",
    "trusted-host": "UV_INSECURE_HOST",
}


@dataclass(frozen=True)
class Index:
    """What to add to a uv command. A URL may hold a password, so none is among the flags."""

    variables: dict[str, str] = field(default_factory=dict)
    flags: tuple[str, ...] = ()


def own_index() -> Index:
    """An index that is set for uv is the only one. Otherwise pip's settings hold."""
    if _is_set_for_uv():
        return Index()
    pip = _pip_settings()
    variables = {name: " ".join(pip[key].split()) for key, name in _CONNECTION.items() if pip.get(key)}
    for key, (name, separator) in _SOURCES.items():
        if places := pip.get(key, "").split():
            variables[name] = separator.join(map(_absolute, places))
    # As pip does. By itself, uv would look for a version only in the first index that knows the package.
    variables["UV_INDEX_STRATEGY"] = "unsafe-best-match"
    no_index = pip.get("no-index", "").lower() in ("1", "true", "yes", "on")
    variables = {name: value for name, value in variables.items() if not os.environ.get(name)}
    return Index(variables, ("--no-index",) if no_index else ())


def _absolute(place: str) -> str:
    return place if "://" in place or place.startswith("file:") else str(Path(place).expanduser().absolute())


def _is_set_for_uv() -> bool:
    if any(os.environ.get(name) for name in _UV_VARIABLES):
        return True
    chosen = os.environ.get("UV_CONFIG_FILE")
    for path in [Path(chosen)] if chosen else _config_files("uv", "uv.toml"):
        # If the file is damaged, uv itself says so.
        with suppress(OSError, ValueError):
            settings = tomllib.loads(path.read_text(encoding="utf-8"))
            if _UV_KEYS & {*settings, *settings.get("pip", ())}:
                return True
    return False


def _pip_settings() -> dict[str, str]:
    """What `pip install` would go by. pip itself is not asked, since an environment of uv's has none."""
    name = "pip.ini" if sys.platform == "win32" else "pip.conf"
    files = [Path("/etc", name), *_config_files("pip", name), Path(sys.prefix, name)]
    if chosen := os.environ.get("PIP_CONFIG_FILE"):
        files = [] if chosen == os.devnull else [*files, Path(chosen)]
    parser = configparser.RawConfigParser()
    for path in files:
        try:
            parser.read(path, encoding="utf-8-sig")
        except (configparser.Error, UnicodeError):  # Its message may quote a password.
            raise OpfarmError(f"pip's settings in {path} cannot be read.") from None
    sections = [parser[section].items() for section in ("global", "install") if section in parser]
    sections.append({key[4:]: value for key, value in os.environ.items() if key.startswith("PIP_")}.items())
    return {key.lower().replace("_", "-"): value for section in sections for key, value in section if value}


def _config_files(program: str, name: str) -> Iterator[Path]:
    """The system's come first, and the user's last. Both programs also use Linux's places on macOS."""
    yield Path("/etc", program, name)
    for folder in platformdirs.site_config_dir(program, appauthor=False, multipath=True).split(os.pathsep):
        yield Path(folder, name)
    yield Path.home() / f".{program}" / name
    yield Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", program, name)
    yield platformdirs.user_config_path(program, appauthor=False, roaming=True) / name
