"""What a page needs of a backend: a translation, a JavaScript module and a list of variants.

The script is an ES module, loaded into a new iframe before each job. It may import the `.js` files
beside it. `page/frame.js` calls it like this:

    export async function open({ variant, version, options, flags, library, files, loadScript,
                                 Unsupported, Unavailable }) {
      await loadScript(`${library}dist/mine.min.js`);  // `library`: the URL of Setup.library's root
      return async function run(calls, tensors) {      // `files`: the names in that zip
        return { y: { dtype: "float32", shape: [2], data: new Float32Array(2) } };
      };
    }

`calls` is `Program.calls`. NaN and the infinities arrive as numbers, and integers past 2^53 as BigInts.
`tensors` and the result map names to `{dtype, shape, data}`: numpy's name for the type, and a typed array
with a buffer of its own (Uint16Array for float16, Uint8Array for bool, any bytes for the result).

Throw `new Unsupported(why)` for what the library lacks, and `new Unavailable(why)` for what blames nobody,
such as an unknown flag. `KernelFault`, where `open` is given it, is a crash that the page outlives.
Any other exception in `run` is a crash of that case, and so is losing a WebGL
context that `open` left alive, a WebGPU device, or the tab. Console errors go to the child's stderr.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeAlias

from opfarm_results.records.kernel_time import KernelTime
from opfarm_suites.graph import Graph
from opfarm_suites.tensor import Array
from opfarm_worker.backend import Float16Mode, Setup
from opfarm_worker.browser.facts import Api


@dataclass(slots=True)
class Program:
    """One case, as the backend's script takes it."""

    calls: object
    """Anything made of dicts, lists, tuples, strings, numbers and None."""
    tensors: Mapping[str, Array]
    """The inputs, and whatever else should travel as binary."""
    decomposed: tuple[str, ...] = ()
    finish: Callable[[dict[str, Array]], Mapping[str, Array]] = dict
    """Turns what the script returned into the graph's outputs, where names or types differ."""
    onnx_names: Mapping[str, str] = field(default_factory=dict)
    """An ONNX model's name for each output, with which a repro page does as `finish` does."""
    listing: Callable[[], Iterable[str]] = tuple
    """Gives the library's calls as lines of JavaScript, for the reader of a repro page."""
    computed_as: Float16Mode | None = None
    kernel_time: Callable[[dict[str, Array]], KernelTime | None] = lambda arrays: None
    """Reads the time of a user's shader from what the script returned."""


Translate: TypeAlias = Callable[[Graph, Mapping[str, Array], Setup], Program]


@dataclass(frozen=True)
class Variant:
    name: str
    needs: Api
    usual: bool = True
    options: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """As `Device.options`."""


@dataclass(frozen=True)
class PageBackend:
    script: Path
    variants: tuple[Variant, ...]
    translate: Translate
    flags: bool = False
    """Whether a spec's other options go to the library, as flags."""
    onnx: bool = False
    """As `Device.onnx`."""
    shaders: bool = False
    """Whether it runs a user's whole shader, and nothing else."""
    require_packages: Callable[[], None] = lambda: None
    """Raises Unavailable if `translate` needs a Python package that is not installed."""
