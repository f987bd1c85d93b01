"""Flags that mean the same in every command."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from opfarm_orchestrator.cli import completion
from opfarm_suites.errors import BadInput

Suites = Annotated[
    list[str] | None,
    Option(
        "--suite",
        metavar="NAME|FILE|DIR",
        help="What to run: a suite that `opfarm suite list` names, an ONNX model, an ONNX test folder, "
        "or case files in TOML, JSON or WPT's JavaScript. Repeatable. [default: quick]",
        autocompletion=completion.suites,
    ),
]
Inputs = Annotated[
    list[str] | None,
    Option(
        "--input",
        metavar="NAME=FILE|VALUES",
        help="Give a model's input its values, typed or from a .npy, .pb or text file. FILE.npz alone gives "
        "several inputs. One number fills an input, and NAME=2x3 states only its shape. Values are "
        "made up for the others. Repeatable.",
    ),
]
Dims = Annotated[
    list[str] | None,
    Option(
        "--dim",
        metavar="NAME=N",
        help="Set the size of a model's free dimension, as in batch_size=1. Repeatable.",
    ),
]
Precision = Annotated[
    str | None,
    Option(
        "--precision", metavar="TYPE", help="Check whether a float32 model is safe in float16 or bfloat16."
    ),
]
Kernels = Annotated[
    list[str] | None,
    Option(
        "--kernel",
        metavar="OP=FILE",
        help="Test your own code for the operator OP, in further columns. FILE is the .toml that describes a "
        "compute shader, or a .wgsl, .wasm or .wat file with an elementwise function named `op`. With no "
        "suite, the operator's cases of standard are run. Repeatable.",
    ),
]
Backends = Annotated[
    list[str] | None,
    Option(
        "--backend",
        metavar="SPEC",
        help="Use only this backend, such as wasmtime:simd or onnxruntime@1.26.0:cpu. In full, SPEC is "
        "NAME[@VERSION|@PATH][:VARIANT][,KEY=VALUE], where PATH is a build of your own. PyTorch, JAX and "
        "backends in a browser run only when they are named. A PATH starts with a dot, holds a slash, or "
        "names a wheel or tarball, and ,name=NAME then says what reports call it. Repeatable.",
        autocompletion=completion.backends,
    ),
]
Plugins = Annotated[
    list[str] | None,
    Option(
        "--plugin",
        metavar="FOLDER|WHEEL",
        help="Send a plugin to the workers, and run its backends. Add ,name=NAME to choose what reports call "
        "it. A project's folder is first built into a wheel here, with `uv build`. Repeatable.",
    ),
]
Cases = Annotated[
    list[str] | None,
    Option(
        "--case",
        metavar="GLOB",
        help="Take only the cases whose id matches, as in 'cos/*'. An id is OPERATOR/TYPE/VARIANT. A model "
        "has MODEL/whole and MODEL/OPERATOR/NUMBER, and a node also answers to its own name. The whole "
        "id of a drawn case gives that case again, on any machine. Repeatable.",
    ),
]
Seed = Annotated[
    int | None,
    Option(
        "--seed",
        min=0,
        metavar="N",
        help="Make the suite explore draw from this seed, which gives the same cases again. [default: "
        "a new seed]",
    ),
]
Count = Annotated[
    int | None,
    Option(
        "--count",
        min=1,
        metavar="N",
        help="How many cases the suite explore draws. Past 10,000, it keeps only a few cases for each kind "
        "of failure, and counts the rest. [default: 1000]",
    ),
]
On = Annotated[
    list[str] | None,
    Option(
        "--on",
        metavar="KEY=GLOB",
        help="Take only the targets that match, as in os=macos or 'gpu=*M1*'. KEY is a dimension that "
        "`opfarm devices` lists, a tag, or one of worker, backend, spec, device and id. Letter case is "
        "ignored, and a repeated KEY matches any of its globs. Repeatable.",
    ),
]


def _not_empty(profile: str | None) -> str | None:
    if profile is not None and not profile.strip():
        raise BadInput(
            "--profile is empty, as a missing variable leaves it. Name one, or leave the flag out."
        )
    return profile


Profile = Annotated[
    str | None,
    Option(
        "--profile",
        metavar="NAME|FILE",
        help="Choose the limits that results are judged by: default, webnn, wgsl, exact, or a TOML "
        "file of your own.",
        autocompletion=completion.profiles,
        callback=_not_empty,
    ),
]
Label = Annotated[
    str | None,
    Option(
        "--label", metavar="NAME", help="Give the run a name, which other commands take in place of its id."
    ),
]
Check = Annotated[
    bool,
    Option(
        "--check",
        help="Exit with 1 on any failure, crash or timeout. Exit with 3 if a result is missing or "
        "inconclusive, a worker is absent, or nothing is supported.",
    ),
]
NoConfirm = Annotated[
    bool,
    Option(
        "--no-confirm",
        help="Do not run failures again to tell whether they are steady, flaky or depend on what ran before.",
    ),
]
Expect = Annotated[
    Path | None,
    Option(
        "--expect",
        metavar="FILE",
        help="Exit with 1 only on failures that this file does not list. `opfarm expect` writes the file.",
    ),
]
Against = Annotated[
    str | None,
    Option(
        "--against",
        metavar="RUN",
        help="Exit with 1 only on what is worse than in this earlier run. The run's own label means "
        "the one before it.",
    ),
]
Runs = Annotated[
    list[str] | None,
    Argument(
        metavar="RUN",
        help="The ids or labels of runs. Several are merged into one matrix. [default: the latest run "
        "that was launched here]",
    ),
]
Output = Annotated[
    Path | None,
    Option("--output", "-o", metavar="FILE", help="Write to this path. Without it, the result is printed."),
]
Outputs = Annotated[
    list[Path] | None,
    Option(
        "--output",
        "-o",
        metavar="FILE",
        help="Write to this path. Its suffix, such as .html, .json or .md, chooses the format of the "
        "report. Repeatable.",
    ),
]
Notify = Annotated[
    list[str] | None,
    Option(
        "--notify",
        metavar="URL",
        help="Unless the run passes, send a message to this Apprise URL, such as slack://TOKENS. With "
        "env:NAME, the URL is read from that variable. A run that cannot start is news too. A message "
        "that cannot be sent does not change the exit status. Repeatable.",
    ),
]
All = Annotated[
    bool,
    Option("--all", help="Print every row and every note. Without it, the output is folded into 70 lines."),
]
Limit = Annotated[
    int,
    Option("--limit", min=1, metavar="N", help="How many causes, or changes of each kind, to show in full."),
]
Detach = Annotated[bool, Option("--detach", help="Print the run's id, and do not wait for it.")]
Local = Annotated[bool, Option("--local", help="Use this machine alone, even when logged in to a farm.")]
Json = Annotated[bool, Option("--json", help="Print JSON, for a script to read.")]
RunName = Annotated[
    str | None,
    Argument(
        metavar="RUN",
        help="A run's id or label. LABEL~1 is the run before the latest with that label. [default: the "
        "latest run that was launched here]",
        show_default=False,
    ),
]
Name = Annotated[
    str | None,
    Option("--name", metavar="NAME", help="What the farm calls this machine. [default: the host name]"),
]
Expires = Annotated[
    str,
    Option(
        "--expires",
        metavar="TIME",
        help="How long newcomers can use it, as in 30m or 1d. Those who have joined may stay.",
    ),
]
Listen = Annotated[
    str,
    Option(
        "--listen",
        metavar="HOST:PORT",
        help="The address to listen on. The host 0.0.0.0 lets other machines in.",
    ),
]
Advertise = Annotated[
    str | None,
    Option("--advertise", metavar="HOST", help="The name or address by which others reach this machine."),
]
Cert = Annotated[
    Path | None,
    Option(
        "--cert",
        metavar="FILE",
        help="Serve your own certificate chain, from this PEM file. It must name the advertised host. End it "
        "with its root, since a farm's machines trust only its last certificate.",
    ),
]
Key = Annotated[
    Path | None, Option("--key", metavar="FILE", help="The PEM file with the private key of --cert.")
]


def certificate_files(cert: Path | None, key: Path | None) -> tuple[Path, Path] | None:
    if (cert is None) != (key is None):
        raise BadInput("--cert and --key go together")
    return (cert, key) if cert and key else None


def example(*lines: str) -> str:
    """An epilog. The `\\b` keeps click from wrapping it."""
    return "\b\nExample:\n" + "\n".join(f"  {line}" for line in lines)
