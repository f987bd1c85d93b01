"""How a model's verdict on one target changed between two runs."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TypeAlias

from opfarm_results.matrix.models import JudgedModel, Verdict
from opfarm_results.records.records import Status
from opfarm_results.text import listed, printable, shorten
from opfarm_results.wording.models import title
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


def model_changes(old: Verdicts, new: Verdicts) -> Iterator[ModelChange]:
    for model in (model for model in new if model in old):
        before, after = (
            dict.fromkeys(place.node or "" for place in side[model].culprits) for side in (old, new)
        )
        if old[model].status is not new[model].status or before != after:
            yield ModelChange(
                model=model,
                old=old[model].status,
                new=new[model].status,
                new_culprits=tuple(name for name in after if name not in before),
                cleared=tuple(name for name in before if name not in after),
            )
