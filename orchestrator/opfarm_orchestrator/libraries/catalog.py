"""Which npm packages make up each library, and which of their files each variant needs."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from opfarm_orchestrator.libraries import versions
from opfarm_suites.errors import BadInput
from opfarm_worker.protocol.environments import RUNTIMES

BUILD = "build"
"""The spec option that chooses between a package's builds."""


class NotInVersion(BadInput):
    """The library's version exists, but lacks the variant or the flag that a spec names."""


@dataclass(frozen=True)
class Part:
    """A script in a package's `dist` folder. The package has the same version as the library."""

    package: str
    script: str
    loads: tuple[str, ...] = ()
    """Globs over the files beside it. One is taken if the script, or a script so taken, names it."""
    since: str = "0.0.0"
    sign: bytes = b""
    """What the script holds if it has the variant, where that differs between versions."""

    def serves(self, files: Mapping[str, bytes]) -> bool:
        return self.script in files and self.sign in files[self.script]


@dataclass(frozen=True)
class Library:
    backend: str
    package: str
    """The one whose versions are the library's."""
    default: str
    oldest: str
    variants: Mapping[str, tuple[Part, ...]]
    older: tuple[str, ...] = ()
    """The versions before `oldest` that work too."""
    flag_pattern: bytes | None = None
    """Finds, as its one group, each flag that the scripts declare."""
    own_builds: Mapping[str, Part] = field(default_factory=dict)
    """By variant, the script that `build=VARIANT` loads in place of the package's default one."""

    @property
    def parts(self) -> tuple[Part, ...]:
        usual = (part for parts in self.variants.values() for part in parts)
        return tuple(dict.fromkeys((*usual, *self.own_builds.values())))

    def supports(self, version: str) -> bool:
        return version in self.older or versions.order(version) >= versions.order(self.oldest)


_TF = Part("@tensorflow/tfjs", "tf.min.js")
_TF_WASM = Part("@tensorflow/tfjs-backend-wasm", "tf-backend-wasm.min.js", ("*.wasm",), since="3.0.0")
# Before 4.6 it was published only as alphas, with numbers of their own.
_TF_WEBGPU = Part("@tensorflow/tfjs-backend-webgpu", "tf-backend-webgpu.min.js", since="4.6.0")
_ORT_RUNTIME = ("ort-wasm*.mjs", "ort-wasm*.wasm")
# The package's `exports` give this build for ".", as ort.bundle.min.mjs with the runtime's script inside it.
_ORT = Part("onnxruntime-web", "ort.min.mjs", _ORT_RUNTIME)

LIBRARIES = {
    library.backend: library
    for library in (
        Library(
            "tfjs",
            _TF.package,
            default="4.22.0",
            oldest="3.0.0",
            older=("0.11.6",),
            variants={"cpu": (_TF,), "wasm": (_TF, _TF_WASM), "webgl": (_TF,), "webgpu": (_TF, _TF_WEBGPU)},
            # 0.11 has no registerFlag, but a list of names and types.
            flag_pattern=rb"""(?:registerFlag\(|\{name:(?="\w+",type:\w+\.(?:BOOLEAN|NUMBER)))["'](\w+)""",
        ),
        Library(
            "ort-web",
            "onnxruntime-web",
            default="1.31.1",
            oldest="1.19.0",
            # From 1.21 on, the default build registers a backend of this name.
            variants={"wasm": (_ORT,), "webgpu": (replace(_ORT, sign=b'("webgpu",'),)},
            own_builds={
                "wasm": replace(_ORT, script="ort.wasm.min.mjs"),
                "webgpu": replace(_ORT, script="ort.webgpu.min.mjs"),
            },
        ),
    )
}


def library_of(backend: str) -> Library:
    if backend not in LIBRARIES:
        having = ", ".join(sorted((*LIBRARIES, *RUNTIMES)))
        raise BadInput(f"{backend} has no versions to choose from. Only {having} have.")
    return LIBRARIES[backend]
