"""Wheels that a test makes in a moment, and a folder of them as the only package index."""

import os
import zipfile
from importlib.util import find_spec

from tests.support.needs import ROOT

EXAMPLE = (ROOT / "docs" / "example-plugin" / "opfarm_example.py").read_text()


def wheel(
    folder, name, version="1.0", files=None, *, requires=(), backends=None, tag="py3-none-any", metadata=""
):
    """`files` gives texts by path, and `backends` entry points by name."""
    info = f"{name}-{version}.dist-info"
    needs = "".join(f"Requires-Dist: {each}\n" for each in requires)
    files = {
        **({f"{name}.py": ""} if files is None else files),
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{needs}{metadata}",
        f"{info}/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n",
    }
    if backends:
        lines = "".join(f"{key} = {value}\n" for key, value in backends.items())
        files[f"{info}/entry_points.txt"] = f"[opfarm.backends]\n{lines}"
    files[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in (*files, f"{info}/RECORD"))
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{name}-{version}-{tag}.whl"
    with zipfile.ZipFile(path, "w") as archive:
        for member, text in files.items():
            archive.writestr(zipfile.ZipInfo(member), text)
    return path


def plugin(folder, source=EXAMPLE, *, name="tiny", **options):
    """A plugin whose package, module and backend all have that name."""
    return wheel(folder, name, files={f"{name}.py": source}, backends={name: f"{name}:BACKEND"}, **options)


def release(folder, runtime, version, **options):
    """Another version of a runtime, which has the installed one do its work."""
    real = find_spec(runtime)
    source = f"__path__ = {list(real.submodule_search_locations)!r}\nexec(open({real.origin!r}).read())\n"
    return wheel(folder, runtime, version, {f"{runtime}/__init__.py": source}, **options)


def only_index(variables, folder):
    """Changes environment variables, as an owner would who has told pip to look nowhere but in the folder."""
    folder.mkdir(parents=True, exist_ok=True)
    for name in [name for name in variables if name.startswith(("PIP_", "UV_"))]:
        del variables[name]
    variables.update(
        PIP_CONFIG_FILE=os.devnull,
        PIP_NO_INDEX="1",
        PIP_FIND_LINKS=folder.as_uri(),
        UV_CONFIG_FILE=os.devnull,
        UV_OFFLINE="1",
    )
    return folder
