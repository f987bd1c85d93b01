"""A model, or a tree of ONNX test folders, as a suite."""

from pathlib import Path

from opfarm_suites.cases.case import Case
from opfarm_suites.cases.shelf import Shelf
from opfarm_suites.cases.suite import Skipped, Suite
from opfarm_suites.errors import BadInput
from opfarm_suites.models import folders
from opfarm_suites.models.feeds import feeds_for
from opfarm_suites.models.loading import load_model
from opfarm_suites.models.options import ModelOptions
from opfarm_suites.models.precision import not_allowed
from opfarm_suites.models.reading import read_model
from opfarm_suites.models.recognising import own_name


def load(path: Path, shelf: Shelf, options: ModelOptions) -> Suite:
    name = _storable(options.name or own_name(path))
    return (_of_folders if path.is_dir() else _of_file)(path, name, shelf, options)


def _of_file(path: Path, name: str, shelf: Shelf, options: ModelOptions) -> Suite:
    options.progress(0, 0)
    loaded = load_model(path)
    try:
        feeds = feeds_for(loaded, options)
    except BadInput as error:
        raise BadInput(f"{path}: {error}") from None
    options.accepted()
    notes = tuple(f"{name}: {note}" for note in feeds.notes)
    try:
        cases = read_model(
            name, loaded, feeds.values, shelf, precision=options.precision, progress=options.progress
        )
    except BadInput as error:
        # What was made up may be the cause.
        raise BadInput("\n".join((f"{path}: {error}", *notes))) from None
    notes += tuple(f"{name}: {note}" for note in not_allowed(cases[0]))
    return Suite(str(path), cases, notes=notes)


def _of_folders(path: Path, name: str, shelf: Shelf, options: ModelOptions) -> Suite:
    """A folder that cannot be read is skipped, unless none can."""
    cases: list[Case] = []
    skipped: list[Skipped] = []
    found = folders.find(path)
    for done, folder in enumerate(found):
        options.progress(done, len(found))
        called = _storable("/".join((name, *folder.relative_to(path).parts)))
        try:
            cases += folders.read(folder, called, shelf, options.precision).cases
        except BadInput as error:
            skipped.append(Skipped(called, str(error)))
    if skipped and not cases:
        raise BadInput(skipped[0].reason)
    return Suite(str(path), tuple(cases), tuple(skipped))


def _storable(name: str) -> str:
    """A name that is not UTF-8 on disk could not be stored."""
    return name.encode(errors="replace").decode()
