"""Puts a page together. Its script and styles are inline, and its policy allows nothing but those two."""

import base64
import hashlib
import html
import posixpath
import re
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from string import Template

_IMPORT = re.compile(r'^import \{[^}]*\} from "(.+)";\n', re.MULTILINE)


@dataclass(frozen=True)
class Page:
    script: str
    style: str
    policy: str
    """The page's content security policy."""

    def html(self, title: str, data: Iterable[bytes] = ()) -> bytes:
        """Each item of data is JSON, compressed by itself so that a script unpacks only what it shows."""
        packed = "\n".join(base64.b64encode(zlib.compress(item)).decode() for item in data)
        parts = {"policy": self.policy, "style": self.style, "script": self.script, "data": packed}
        return Template(_read("page.html")).substitute(parts, title=html.escape(title)).encode()


@cache
def page(module: str, *styles: str, online: bool = False) -> Page:
    script = "\n".join(_with_imports(f"scripts/{module}", {}).values())
    style = "\n".join(_read(f"styles/{name}") for name in styles)
    rules = (
        "default-src 'none'",
        f"script-src {_hash(script)}",
        f"style-src {_hash(style)}",
        "img-src data:",
        "connect-src 'self'" if online else "connect-src 'none'",
        "base-uri 'none'",
        "form-action 'none'",
        "require-trusted-types-for 'script'",
    )
    return Page(script, style, "; ".join(rules))


def _with_imports(path: str, modules: dict[str, str]) -> dict[str, str]:
    """A lone file cannot import, so its modules are joined, each after those it needs, into one scope."""
    if path not in modules:
        source = _read(path)
        for needed in _IMPORT.findall(source):
            _with_imports(posixpath.normpath(posixpath.join(posixpath.dirname(path), needed)), modules)
        modules[path] = _IMPORT.sub("", source)
    return modules


def _read(path: str) -> str:
    return files("opfarm_results.web").joinpath(*path.split("/")).read_text("utf-8")


def _hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
