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
        help="A built-in suite, an ONNX model, or case files. Repeatable. [default: quick]",
        autocompletion=completion.suites,
    ),
]
Inputs = Annotated[
    list[str] | None,
    Option(
        "--input",
        metavar="NAME=FILE|VALUES",
        help="A model's input: a .npy, .pb or text file, or values. FILE.npz gives several. Repeatable.",
    ),
]
Dims = Annotated[
    list[str] | None,
    Option("--dim", metavar="NAME=N", help="The size of a model's free dimension: batch_size=1. Repeatable."),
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
        help="Add columns in which OP is a shader's .toml, or a .wgsl, .wasm or .wat `op`. Repeatable.",
    ),
]
Backends = Annotated[
    list[str] | None,
    Option(
        "--backend",
        metavar="SPEC",
        help="Only this NAME[@VERSION|@PATH][:VARIANT][,KEY=VALUE]..., as in wasmtime:simd. Repeatable.",
        autocompletion=completion.backends,
    ),
]
Plugins = Annotated[
    list[str] | None,
    Option(
        "--plugin",
        metavar="FOLDER|WHEEL",
        help="Send a plugin with the run, and run its backends. Add ,name=NAME to name it. Repeatable.",
    ),
]
Cases = Annotated[
    list[str] | None,
    Option("--case", metavar="GLOB", help="Only cases with such an id: 'cos/*'. Repeatable."),
]
Seed = Annotated[
    int | None, Option("--seed", min=0, metavar="N", help="Draw explore's cases of this seed. [default: new]")
]
Count = Annotated[
    int | None, Option("--count", min=1, metavar="N", help="How many cases explore draws. [default: 1000]")
]
On = Annotated[
    list[str] | None,
    Option("--on", metavar="KEY=GLOB", help="Only targets with such a dimension: os=macos. Repeatable."),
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
        help="Judge by default, webnn, wgsl, exact or a TOML file.",
        autocompletion=completion.profiles,
        callback=_not_empty,
    ),
]
Label = Annotated[str | None, Option("--label", metavar="NAME", help="List the run under this name.")]
Check = Annotated[
    bool,
    Option("--check", help="Exit with 1 on a failure, crash or timeout, and with 3 if nothing is supported."),
]
NoConfirm = Annotated[bool, Option("--no-confirm", help="Do not run failures again to classify them.")]
Expect = Annotated[
    Path | None,
    Option("--expect", metavar="FILE", help="Exit with 1 only on news. `opfarm expect` writes the file."),
]
Against = Annotated[
    str | None,
    Option("--against", metavar="RUN", help="Exit with 1 only on what is worse than in that run."),
]
Runs = Annotated[
    list[str] | None, Argument(metavar="RUN", help="Ids or labels, to merge. [default: this home's latest]")
]
Output = Annotated[Path | None, Option("--output", "-o", metavar="FILE", help="Where to write.")]
Outputs = Annotated[
    list[Path] | None,
    Option("--output", "-o", metavar="FILE", help="Where to write. The suffix gives the format. Repeatable."),
]
Notify = Annotated[
    list[str] | None,
    Option("--notify", metavar="URL", help="Send any news to this Apprise URL, or env:VARIABLE. Repeatable."),
]
Detach = Annotated[bool, Option("--detach", help="Print the run's id, and do not wait for it.")]
Local = Annotated[bool, Option("--local", help="Use this machine alone, even when logged in to a farm.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
RunName = Annotated[
    str | None,
    Argument(metavar="RUN", help="An id or a label. [default: this home's latest]", show_default=False),
]
Name = Annotated[
    str | None,
    Option("--name", metavar="NAME", help="What the farm calls this machine. [default: the host name]"),
]
Expires = Annotated[str, Option("--expires", metavar="TIME", help="How long it lets newcomers in.")]
Listen = Annotated[
    str, Option("--listen", metavar="HOST:PORT", help="Where to listen. 0.0.0.0 lets other machines in.")
]
Advertise = Annotated[
    str | None,
    Option("--advertise", metavar="HOST", help="The name or address by which others reach this machine."),
]
Cert = Annotated[Path | None, Option("--cert", metavar="FILE", help="Your own certificate chain, in PEM.")]
Key = Annotated[Path | None, Option("--key", metavar="FILE", help="Its private key.")]


def example(*lines: str) -> str:
    """An epilog. The `\\b` keeps click from wrapping it."""
    return "\b\nExample:\n" + "\n".join(f"  {line}" for line in lines)
