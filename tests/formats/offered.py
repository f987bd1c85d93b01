"""All that releases have promised, as lines of text. An addition adds lines, and changes none.

To record additions: python -m tests.formats.offered
"""

import inspect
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
from opfarm_suites.generators.catalog import DESCRIPTIONS
from opfarm_worker import backend

SNAPSHOT = Path(__file__).with_name("offered.txt")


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


def routes(folder):
    """A worker's own routes are not among them: it must have its coordinator's protocol anyway."""
    with started(folder, Settings(listen=Address("127.0.0.1", 0))) as server:
        api = create_app(server.farm, server.membership).openapi()
    schemas = api["components"]["schemas"]

    def keys(schema, path, seen=()):
        if name := schema.get("$ref", "").rpartition("/")[2]:
            yield from () if name in seen else keys(schemas[name], path, (*seen, name))
        for inner in (*schema.get("anyOf", ()), *filter(None, [schema.get("items")])):
            yield from keys(inner, path, seen)
        for key, inner in schema.get("properties", {}).items():
            yield f"{path}.{key}"
            yield from keys(inner, f"{path}.{key}", seen)

    def body(message, path):
        return keys(message.get("content", {}).get("application/json", {}).get("schema", {}), path)

    for path, methods in api["paths"].items():
        for method, route in methods.items():
            if "worker" not in route.get("tags", ()):
                yield (name := f"route {method.upper()} {path}")
                for each in route.get("parameters", ()):
                    yield f"{name}: {each['in']} {each['name']}{' required' * each.get('required', False)}"
                yield from body(route.get("requestBody", {}), f"{name}: body")
                for status, answer in route["responses"].items():
                    yield from body(answer, f"{name}: {status}") if status.startswith("2") else ()


def parameters(function, path):
    yield path
    for place, each in enumerate(inspect.signature(function).parameters.values()):
        if each.name != "self":
            where = "keyword" if each.kind is each.KEYWORD_ONLY else f"place {place}"
            star = "*" * (each.kind is each.VAR_POSITIONAL)
            default = "" if each.default is each.empty else f"={each.default!r}"
            yield f"{path}({star}{each.name}{default}) {where}"


def inner_types(annotation, kinds):
    if isinstance(annotation, type) and not get_args(annotation) and issubclass(annotation, kinds):
        yield annotation
    for argument in get_args(annotation):
        yield from inner_types(argument, kinds)


def names(thing, path):
    if not isinstance(thing, type):
        yield from parameters(thing, path)
        return
    yield path
    if issubclass(thing, Enum):
        yield from (f"{path}.{member.name} = {member.value!r}" for member in thing)
    elif issubclass(thing, BaseModel):
        for name, field in thing.model_fields.items():
            yield f"{path}.{name}"
            for inner in inner_types(field.annotation, (BaseModel, Enum)):
                yield from names(inner, f"{path}.{name}")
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
        for inner in inner_types(field.annotation, BaseModel):
            yield from defaults(inner)


def offered(folder):
    lines = {*commands(typer.main.get_command(cli.app), "opfarm"), *routes(folder), *defaults(Batch)}
    for kind, each in {"suite": DESCRIPTIONS, "profile": BUILT_IN, "format": Format}.items():
        lines.update(f"{kind} {name}" for name in each)
    for module in (backend, client):
        for name in module.__all__:
            lines.update(names(getattr(module, name), f"python {module.__name__}.{name}"))
    return lines


def recorded():
    return set(SNAPSHOT.read_text("utf-8").splitlines()) if SNAPSHOT.exists() else set()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        everything = sorted(recorded() | offered(Path(scratch)))
    SNAPSHOT.write_text("".join(f"{line}\n" for line in everything), "utf-8", newline="\n")
