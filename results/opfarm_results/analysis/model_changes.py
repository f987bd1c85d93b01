"""How a model's verdict on one target changed between two runs."""

from collections.abc import Container, Iterator, Mapping, Sequence
from typing import TypeAlias

from opfarm_results.matrix.models import JudgedModel, Verdict
from opfarm_results.records.records import Status
from opfarm_results.text import listed, printable, shorten
from opfarm_results.wording.models import title
from opfarm_suites.cases.model import Place
from opfarm_suites.record import Record

Verdicts: TypeAlias = Mapping[str, Verdict]
"""One column's verdicts, by the model's title."""


class ModelChange(Record):
    model: str
    old: Status
    new: Status
    new_culprits: tuple[str, ...]
    cleared: tuple[str, ...]
    """The nodes that were culprits, and are no longer."""

    def __str__(self) -> str:
        sentences = [f"{self.model}: {self.old} -> {self.new}."]
        for words, names in (("New culprits", self.new_culprits), ("No longer culprits", self.cleared)):
            if names:
                sentences.append(f"{words}: {listed([shorten(name, 120) for name in names], 2)}.")
        return printable(" ".join(sentences))


def verdicts_by_column(models: Sequence[JudgedModel], columns: int) -> list[dict[str, Verdict]]:
    found: list[dict[str, Verdict]] = [{} for _ in range(columns)]
    for model in models:
        for verdict in model.verdicts:
            found[verdict.column][title(model)] = verdict
    return found


def model_changes(old: Verdicts, new: Verdicts, passing: Container[Place]) -> Iterator[ModelChange]:
    """`passing` has the nodes that pass in the new run. A culprit that was not run again is not cleared."""
    for model, after in new.items():
        before = old.get(model)
        if before is None or (before.whole is None) != (after.whole is None):
            continue
        then, now = set(before.culprits), set(after.culprits)
        gained = tuple(place.node or "" for place in after.culprits if place not in then)
        cleared = tuple(p.node or "" for p in before.culprits if p not in now and p in passing)
        if gained or cleared or before.status is not after.status:
            yield ModelChange(
                model=model, old=before.status, new=after.status, new_culprits=gained, cleared=cleared
            )
