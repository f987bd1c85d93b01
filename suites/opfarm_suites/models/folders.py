"""ONNX's test folders: `model.onnx` beside `test_data_set_N/`. Finding them needs no `onnx` package."""

from pathlib import Path

from opfarm_suites.cases.shelf import Shelf
from opfarm_suites.cases.suite import Suite
from opfarm_suites.tensor import DType

_MODEL, _DATA_SET = "model.onnx", "test_data_set_"


def find(path: Path) -> list[Path]:
    """The test folders at or under a path, in the same order on every system. Hidden ones are left out."""
    found = sorted(model.parent.relative_to(path).parts for model in path.rglob(_MODEL))
    folders = (path.joinpath(*parts) for parts in found if not any(part.startswith(".") for part in parts))
    return [folder for folder in folders if _data_sets(folder)]


def read(folder: Path, name: str, shelf: Shelf, precision: DType | None = None) -> Suite:
    """Where a folder has several data sets, each is a model of its own, called `name/test_data_set_N`."""
    from opfarm_suites.models.data_sets import read_data_set
    from opfarm_suites.models.loading import load_model

    loaded, found = load_model(folder / _MODEL), _data_sets(folder)
    names = [f"{name}/{each.name}" for each in found] if len(found) > 1 else [name]
    models = (read_data_set(*pair, loaded, shelf, precision) for pair in zip(found, names, strict=True))
    return Suite(str(folder), tuple(case for cases in models for case in cases))


def _data_sets(folder: Path) -> list[Path]:
    found = (each for each in folder.glob(f"{_DATA_SET}*") if each.is_dir())
    return sorted(found, key=lambda each: (len(each.name), each.name))
