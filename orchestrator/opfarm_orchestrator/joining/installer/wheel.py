"""Packs the installed opfarm back into a wheel, as PEP 427 defines it."""

import base64
import csv
import hashlib
import io
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from importlib.metadata import distribution
from importlib.resources import files
from importlib.resources.abc import Traversable

PACKAGES = ("opfarm_suites", "opfarm_results", "opfarm_worker", "opfarm_orchestrator")
_TAG = "py3-none-any"


@dataclass(frozen=True)
class Wheel:
    filename: str
    content: bytes = field(repr=False)


def own_wheel() -> Wheel:
    """The same files give the same bytes. Folders are walked, since an editable install records no files."""
    installed = distribution("opfarm")
    info = f"opfarm-{installed.version}.dist-info"
    members = dict(sorted(member for package in PACKAGES for member in _walk(files(package), package)))
    for name in ("METADATA", "entry_points.txt"):
        members[f"{info}/{name}"] = (installed.read_text(name) or "").encode()
    members[f"{info}/WHEEL"] = (
        f"Wheel-Version: 1.0\nGenerator: opfarm\nRoot-Is-Purelib: true\nTag: {_TAG}\n".encode()
    )
    members[f"{info}/RECORD"] = _record(members, f"{info}/RECORD")
    return Wheel(f"opfarm-{installed.version}-{_TAG}.whl", _zipped(members))


def _walk(folder: Traversable, path: str) -> Iterator[tuple[str, bytes]]:
    for entry in folder.iterdir():
        if entry.name == "__pycache__" or entry.name.startswith("."):
            continue
        if entry.is_dir():
            yield from _walk(entry, f"{path}/{entry.name}")
        elif entry.is_file():
            yield f"{path}/{entry.name}", entry.read_bytes()


def _record(members: dict[str, bytes], own_path: str) -> bytes:
    text = io.StringIO()
    rows = csv.writer(text, lineterminator="\n")
    for path, data in members.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")
        rows.writerow((path, f"sha256={digest}", len(data)))
    rows.writerow((own_path, "", ""))
    return text.getvalue().encode()


def _zipped(members: dict[str, bytes]) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for path, data in members.items():
            entry = zipfile.ZipInfo(path)  # dated 1980
            entry.external_attr = 0o100644 << 16
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()
