"""Xenova's ONNX export of sentence-transformers' all-MiniLM-L6-v2, fetched once for a machine."""

import hashlib
import os
import secrets
from pathlib import Path
from urllib.request import urlretrieve

import platformdirs

PLAIN, QUANTISED = "model.onnx", "model_quantized.onnx"
_SHA256 = {
    PLAIN: "759c3cd2b7fe7e93933ad23c4c9181b7396442a2ed746ec7c1d46192c469c46e",
    QUANTISED: "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1",
}


def minilm(name: str = PLAIN) -> Path:
    path = platformdirs.user_cache_path("opfarm-tests") / "minilm" / name
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        hub = os.environ.get("HF_ENDPOINT", "https://huggingface.co")
        scratch = path.with_name(secrets.token_hex(8))
        urlretrieve(f"{hub}/Xenova/all-MiniLM-L6-v2/resolve/main/onnx/{name}", scratch)
        if hashlib.sha256(scratch.read_bytes()).hexdigest() != _SHA256[name]:
            raise RuntimeError(f"{scratch} is not the {name} that the figures are for")
        scratch.replace(path)
    return path
