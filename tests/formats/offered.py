"""What the manual promises to programs, as lines of text. An addition adds lines, and changes none.

To record additions: python -m tests.formats.offered
"""

import inspect
import re
import tempfile
from dataclasses import fields, is_dataclass
from enum import Enum
from functools import cached_property
from pathlib import Path
from typing import get_args

import typer
from pydantic import BaseModel

from opfarm_orchestrator import cli, client
from opfarm_orchestrator.addresses import Address
from opfarm_orchestrator.serving.api.app import create_app
from opfarm_orchestrator.serving.server import Settings, started
from opfarm_results.judging.profile import BUILT_IN
from opfarm_results.records.records import Batch
from opfarm_results.reports.formats import Format
from opfarm_suites.generators.catalog import SUITES
from opfarm_worker import backend
from tests.docs.manual import PAGES

SNAPSHOT = Path(__file__).with_name("offered.txt")
DEFAULTS = Path(__file__).with_name("defaults.txt")
FOR_PLUGINS = ("numpy", "bits", "is_float")
"""A plugin may ask these of a `DType`. Its other attributes are opfarm's own."""


def commands(command, path):
    yield f"command {path}"
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    for place, each in enumerate(arguments, 1):
        yield f"command {path}: argument {place}{'...' * (each.nargs < 0)}{' required' * each.required}"
    for each in command.params:
        if each not in arguments:
            kind = "" if each.is_flag else " VALUE..." if each.multiple else " VALUE"
            yield from (f"command {path} {flag}{kind}{' required' * each.required}" for flag in each.opts)
    for name, inner in getattr(command, "commands", {}).items():
        yield from commands(inner, f"{path} {name}")


def keys(schema, path, named):
    """The path of each field in a JSON Schema, and the values of each enum. `named` resolves references."""
    if name := schema.get("$ref", "").rpartition("/")[2]:
        yield from keys(named[name], path, named)
    for inner in (*schema.get("anyOf", ()), schema.get("items"), schema.get("additionalProperties")):
        if isinstance(inner, dict):
            yield from keys(inner, path, named)
    yield from (f"{path} = {value}" for value in schema.get("enum", ()))
    for key, inner in schema.get("properties", {}).items():
        yield f"{path}.{key}"
        yield from keys(inner, f"{path}.{key}", named)


def documented_routes():
    """The manual's table of routes: each method and path, with the fields that it takes and gives."""
    page = PAGES["docs/reference/reports.md"].path.read_text("utf-8")
    rows = re.findall(r"^\| `([A-Z]+) (/\S*)` \|(.*)\|(.*)\|$", page, re.M)
    return {(method, path): [re.findall(r"`(\w+)`", cell) for cell in cells] for method, path, *cells in rows}


def routes(folder):
    """Those of the documented routes and fields that a served farm has."""
    with started(folder, Settings(listen=Address("127.0.0.1", 0))) as server:
        api = create_app(server.farm, server.membership).openapi()

    def top_fields(message):
        schema = message.get("content", {}).get("application/json", {}).get("schema", {})
        name = schema.get("$ref", "").rpartition("/")[2]
        return set(api["components"]["schemas"].get(name, {}).get("properties", ()))

    for (method, path), (takes, gives) in documented_routes().items():
        if route := api["paths"].get(path, {}).get(method.lower()):
            yield (name := f"route {method} {path}")
            taken = top_fields(route.get("requestBody", {})) | {
                p["name"] for p in route.get("parameters", ())
            }
            yield from (f"{name}: takes {key}" for key in takes if key in taken)
            yield from (
                f"{name}: gives {key}" for key in gives if key in top_fields(route["responses"]["200"])
            )


def parameters(function, path):
    yield path
    for place, each in enumerate(inspect.signature(function).parameters.values()):
        if each.name != "self":
            where = "keyword" if each.kind is each.KEYWORD_ONLY else f"place {place}"
            star = "*" * (each.kind is each.VAR_POSITIONAL)
            default = "" if each.default is each.empty else f"={each.default!r}"
            yield f"{path}({star}{each.name}{default}) {where}"


def inner_records(annotation):
    if isinstance(annotation, type) and not get_args(annotation) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from inner_records(argument)


def names(thing, path):
    """A public name and its own members."""
    if not isinstance(thing, type):
        yield from parameters(thing, path)
        return
    yield path
    if issubclass(thing, Enum):
        yield from (f"{path}.{member.name} = {member.value!r}" for member in thing)
        yield from (f"{path}.{name}" for name in FOR_PLUGINS if all(hasattr(each, name) for each in thing))
        return
    if issubclass(thing, BaseModel):
        yield from (f"{path}.{name}" for name in thing.model_fields)
    elif is_dataclass(thing):
        yield from (f"{path}.{field.name} place {place}" for place, field in enumerate(fields(thing)))
    elif issubclass(thing, Exception):
        yield f"{path} is a {thing.__base__.__name__}"
    for name, member in vars(thing).items():
        if not name.startswith("_") and inspect.isfunction(member):
            yield from parameters(member, f"{path}.{name}")
        elif not name.startswith("_") and isinstance(member, property | cached_property):
            yield f"{path}.{name}"


def defaults(record):
    """Batches are stored without their defaults, so a changed one would change what was measured."""
    for name, field in record.model_fields.items():
        default = field.get_default(call_default_factory=True)
        if not field.is_required() and not isinstance(default, BaseModel):
            yield f"stored {record.__name__}.{name} = {default!r}"
        for inner in inner_records(field.annotation):
            yield from defaults(inner)


def offered(folder):
    lines = {*commands(typer.main.get_command(cli.app), "opfarm"), *routes(folder)}
    report = client.Report.model_json_schema()
    lines.update(keys(report, "report", report["$defs"]))
    for kind, each in {"suite": SUITES, "profile": BUILT_IN, "format": Format}.items():
        lines.update(f"{kind} {name}" for name in each)
    for module in (backend, client):
        for name in module.__all__:
            lines.update(names(getattr(module, name), f"python {module.__name__}.{name}"))
    return lines


def recorded(path):
    return set(path.read_text("utf-8").splitlines())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for path, lines in {SNAPSHOT: offered(Path(scratch)), DEFAULTS: set(defaults(Batch))}.items():
            everything = sorted(recorded(path) | lines)
            path.write_text("".join(f"{line}\n" for line in everything), "utf-8", newline="\n")
