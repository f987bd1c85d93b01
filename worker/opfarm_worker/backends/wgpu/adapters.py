"""This machine's adapters, each described as a device with a lasting identity."""

import contextlib
import os
import re
import sys
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator

import wgpu  # type: ignore[import-untyped]

from opfarm_worker.backend import Device, Float16Mode, Unavailable
from opfarm_worker.backends.wgpu import compiler

_VARIANTS = {"OpenGL": "gl", "OpenGLES": "gl"}

# A driver that is built on another one puts that one's device in brackets.
_LAYERED = re.compile(
    r"(?P<layer>D3D12|Microsoft Direct3D12|zink|virgl|Virtio-GPU Venus)[^(]*\((?P<device>.+)\)"
)

# PCI vendor ids, and those that Khronos gives to vendors without one.
_VENDORS = {
    0x1002: "AMD",
    0x1010: "Imagination",
    0x106B: "Apple",
    0x10DE: "NVIDIA",
    0x13B5: "Arm",
    0x1414: "Microsoft",
    0x14E4: "Broadcom",
    0x1AE0: "Google",
    0x5143: "Qualcomm",
    0x8086: "Intel",
    0x10005: "Mesa",
}

_REMEDIES = {
    "linux": "Install your GPU's Vulkan driver, or Mesa's software one: mesa-vulkan-drivers on Debian, "
    "Ubuntu and Fedora, vulkan-swrast on Arch.",
    "darwin": "wgpu needs Metal, which a virtual machine may lack: turn its GPU on, or run on the host.",
    "win32": "Install your GPU's driver, with Direct3D 12 or Vulkan, from its vendor.",
}


def discover() -> list[tuple[Device, wgpu.GPUAdapter]]:
    compiler.choose()
    with _runtime_folder():
        adapters = wgpu.gpu.enumerate_adapters_sync()
    if not adapters:
        remedy = _REMEDIES.get(sys.platform, "Install a Vulkan driver.")
        raise Unavailable(f"wgpu found no adapter. {remedy}")
    return identify(adapters)


def find(wanted: Device) -> wgpu.GPUAdapter:
    for device, adapter in discover():
        if (device.variant, device.key) == (wanted.variant, wanted.key):
            return adapter
    raise Unavailable(f"wgpu no longer finds {wanted.name} on {wanted.variant}. Check its driver.")


def identify(adapters: Iterable[wgpu.GPUAdapter]) -> list[tuple[Device, wgpu.GPUAdapter]]:
    """wgpu tells no bus address, so twins are numbered: by driver, and then in the order given."""
    described = sorted(
        ((_describe(adapter), adapter) for adapter in adapters),
        key=lambda pair: (pair[0].variant == "gl", pair[0].variant, pair[0].key, pair[1].info["vendor"]),
    )
    seen: Counter[tuple[str, str]] = Counter()
    identified = []
    for device, adapter in described:
        seen[device.variant, device.key] += 1
        if (number := seen[device.variant, device.key]) > 1:
            names = {"key": f"{device.key}-{number}", "name": f"{device.name} #{number}"}
            device = device.model_copy(update=names)
        identified.append((device, adapter))
    return identified


def _describe(adapter: wgpu.GPUAdapter) -> Device:
    info = adapter.info
    api, model = info["backend_type"], _model(info["device"])
    if (api, model) == ("Vulkan", "llvmpipe"):
        model = "lavapipe"  # Mesa's own name for its Vulkan driver, which reports that of the GL one.
    # Drivers rename cards, so ids come first. GL and Metal have none, and a software device's is arbitrary.
    has_ids = info["device_id"] and info["adapter_type"] != "CPU"
    key = f"{info['vendor_id']:04x}-{info['device_id']:04x}" if has_ids else _slug(model)
    layers, beneath = _layers(info["device"])
    if layers:
        model = _model(beneath)
    vendor_id = 0 if layers and not has_ids else info["vendor_id"]  # It would be that of the layer's maker.
    dimensions = {
        "gpu": model,
        "layer": " on ".join(layers),
        "vendor": _VENDORS.get(vendor_id, model.partition(" ")[0]),
        # wgpu puts the driver's name in `vendor`, and its version in `description`.
        "driver": f"{info['vendor']} {info['description']}".strip(),
        "api": api,
        "library_version": wgpu.__version__,
        "software": "true" if info["adapter_type"] == "CPU" or "Basic Render" in model else "",
        compiler.DIMENSION: compiler.chosen() if api == "D3D12" else "",
    }
    modes = Float16Mode if "shader-f16" in adapter.features else [Float16Mode.FLOAT32]
    return Device(
        variant=_VARIANTS.get(api, api.lower()),
        key=key,
        name=re.sub(r"^(NVIDIA |GeForce |AMD |Radeon (?=RX|Pro))*", "", model),
        dimensions={name: value for name, value in dimensions.items() if value},
        options={"float16": tuple(mode.value for mode in modes)},
        kernels="wgsl",
        strided=True,
    )


def _layers(device: str) -> tuple[list[str], str]:
    """The drivers that only pass the work on, outermost first, and the device that does it."""
    layers = []
    while found := _LAYERED.fullmatch(device):
        layers.append(found["layer"])
        device = found["device"]
    return layers, device


def _model(device: str) -> str:
    """Drivers add versions in brackets, trade marks, and the bus: `GeForce GTX 1080/PCIe/SSE2`."""
    bare = re.sub(r"^Mesa |\(R\)|\(TM\)", " ", device, flags=re.IGNORECASE)
    bare = re.sub(r" \(.*\)|/(PCIe|SSE2).*|(?<=SwiftShader) Device", "", bare)
    return " ".join(bare.split()) or device


def _slug(model: str) -> str:
    return re.sub(r"\W+", "-", model.lower()).strip("-")


@contextlib.contextmanager
def _runtime_folder() -> Iterator[None]:
    """Mesa looks for a Wayland display, which prints errors unless XDG_RUNTIME_DIR names a folder."""
    if sys.platform != "linux" or "XDG_RUNTIME_DIR" in os.environ:
        yield
        return
    with tempfile.TemporaryDirectory() as folder:
        os.environ["XDG_RUNTIME_DIR"] = folder
        try:
            yield
        finally:
            del os.environ["XDG_RUNTIME_DIR"]
