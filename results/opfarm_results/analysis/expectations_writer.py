"""Writes the expectations that a run meets: short, yet excusing nothing that passed."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from glob import escape

import numpy as np
import tomlkit
from tomlkit.items import Array, InlineTable, Table

from opfarm_results.analysis.cause_words import claim
from opfarm_results.analysis.causes import Showing, drawn_in, folded
from opfarm_results.analysis.expectations import (
    ALL_DRAWN,
    NEWS,
    Choice,
    Expectation,
    Expectations,
    KnownCause,
)
from opfarm_results.analysis.expectations_gate import Failures, covered_by, gate, measured, present, unmet
from opfarm_results.analysis.known_causes import is_known, known_in_file
from opfarm_results.analysis.symptoms import Bounds
from opfarm_results.judging.selectors import LACKING, Selector, dimensions_with
from opfarm_results.judging.verdict import findings_of
from opfarm_results.matrix.matrix import Matrix
from opfarm_results.records.records import Finding, Status, Target
from opfarm_results.records.reduction import Signature
from opfarm_results.records.statuses import OWED, STATUSES, among
from opfarm_results.text import listed, printable
from opfarm_results.wording.escaping import as_toml
from opfarm_results.wording.evidence import blame
from opfarm_suites.files.forms import FORMAT

# What names a target, the most lasting first: an update or a new CI machine should not void the file.
_KEYS = ("kernel", "os", "gpu", "arch", "os_version", "driver", "cpu")
_VERSION = "library_version"
_OPFARM_VERSION = "opfarm_version"
"""Like workers differ in it only until all of them are upgraded, so it never names a target."""
_BUILD = "@local-"
_UNJUDGED = (*OWED, Status.INCONCLUSIVE)


def write_expectations(
    matrix: Matrix, old: Expectations | None = None, showings: Sequence[Showing] = ()
) -> str:
    """Of `old`, it keeps what is required, the reasons that still hold, and what this run did not measure.

    An exploration only adds to it, with the causes that `showings` has: what it did not draw is not mended.
    """
    old = old or Expectations("", (), ())
    away = unmet(matrix, old.required)
    ids = [case.id for case in matrix.cases]
    family = Counter(glob for id in ids for glob in _globs(id))
    choices = _choices([column.target for column in matrix.columns], away)
    failures, there = Failures(matrix), present(matrix)
    earlier = _earlier(matrix, old, failures)
    drawn = drawn_in(matrix)
    explores = bool(drawn.any())

    # Targets that fail the same cases in the same way share an entry.
    shared: defaultdict[Expectation, list[Choice]] = defaultdict(list)
    for column in there:
        groups: defaultdict[Expectation, list[str]] = defaultdict(list)
        for case, terms in _terms(matrix, column, failures, earlier[column]):
            if not (drawn[case] or (explores and case in earlier[column])):
                groups[terms].append(ids[case])
        for terms, members in groups.items():
            shared[replace(terms, cases=_compact(members, family))].append(choices[column])
    entries = [replace(entry, on=tuple(on)) for entry, on in shared.items()]
    entries += old.entries if explores else _of_targets_away(matrix, old).values()
    if explores and not all(old.accepts_inconclusive_draws(column.target) for column in matrix.columns):
        reason = "A few drawn cases in a hundred cannot be judged"
        entries.append(Expectation((ALL_DRAWN,), (Choice(),), (Status.INCONCLUSIVE,), reason, Bounds()))
    if not explores:
        entries += (entry for entry in old.entries if ALL_DRAWN in entry.cases and entry not in entries)
    causes = [*old.causes, *_new_causes(matrix, old, showings, choices)]

    profile = printable(matrix.profile.name)
    document = tomlkit.document()
    document.add(tomlkit.comment(f"Known results, for `opfarm run --expect`, under the profile {profile}."))
    document["format"] = FORMAT
    if required := [*old.required, *(choices[column] for column in measured(matrix))]:
        document["require"] = _distinct(required)
    if entries:
        document["expect"] = [_table(entry) for entry in entries]
    if causes:
        document["cause"] = [_cause_table(cause) for cause in causes]
    return as_toml(document.as_string())


def _new_causes(
    matrix: Matrix, old: Expectations, showings: Sequence[Showing], choices: Sequence[Choice]
) -> Iterator[KnownCause]:
    """Each target is held to what it showed itself. A failure that did not come again has no known cause."""
    known = {column: list(signatures) for column, signatures in known_in_file(old, matrix).items()}
    shared: defaultdict[Signature, list[Choice]] = defaultdict(list)
    for showing in (showing for cause in folded(showings) for showing in cause.showings):
        if showing.reduction.nature and not is_known(showing.signature, known[showing.column]):
            known[showing.column].append(showing.signature)
            shared[showing.signature].append(choices[showing.column])
    return (KnownCause(signature, tuple(on), claim(signature)) for signature, on in shared.items())


def _cause_table(cause: KnownCause) -> Table:
    table, signature = tomlkit.table(), cause.signature
    table.update(reason=cause.reason, operators=signature.operators, types=signature.dtypes)
    table.update(needs=signature.needs, status=signature.status)
    further = {"finding": signature.finding, "slight": signature.slight, "message": signature.gist}
    table.update({key: value for key, value in further.items() if value}, on=_distinct(cause.on))
    return table


def dropped(matrix: Matrix, old: Expectations) -> list[str]:
    """Words for the entries of `old` that this run cannot speak for, and that a rewrite therefore loses."""
    if drawn_in(matrix).any():
        return []
    kept = _of_targets_away(matrix, old)
    entries = (old.entries[number - 1] for number in gate(matrix, old).unused if number not in kept)
    return [printable(f"{listed(entry.cases, 3)} ({entry.reason})") for entry in entries]


def _of_targets_away(matrix: Matrix, old: Expectations) -> dict[int, Expectation]:
    """By number, the entries for targets on which nothing ran, if the run lacks any that it should have."""
    if matrix.complete and not matrix.absent and not unmet(matrix, old.required):
        return {}
    parts = ((number, entry, unmet(matrix, entry.on)) for number, entry in enumerate(old.entries, 1))
    return {number: replace(entry, on=on) for number, entry, on in parts if on}


def _earlier(
    matrix: Matrix, old: Expectations, failures: Failures
) -> defaultdict[int, dict[int, Expectation]]:
    """By column and case, the entry of `old` that expects the result, or covers one that proves nothing."""
    ids = [case.id for case in matrix.cases]
    earlier: defaultdict[int, dict[int, Expectation]] = defaultdict(dict)
    for entry in old.entries:
        cases = [case for glob in entry.cases for case in covered_by(ids, glob)]
        for column in entry.columns(matrix):
            line = matrix.grid[column]
            covered = among(line["status"], (*entry.statuses, *_UNJUDGED)) & line["held"]
            earlier[column] |= {
                case: entry for case in cases if covered[case] and not failures.unlike(entry, column, case)
            }
    return earlier


def _terms(
    matrix: Matrix, column: int, failures: Failures, earlier: Mapping[int, Expectation]
) -> Iterator[tuple[int, Expectation]]:
    """Each case of a column that needs an entry, with one that names no case or target yet."""
    line = matrix.grid[column]
    for case in np.flatnonzero(among(line["status"], (*NEWS, *_UNJUDGED))).tolist():
        status, entry = STATUSES[line["status"][case]], earlier.get(case)
        if status in _UNJUDGED:
            if entry:  # Only a person's own entry accepts an inconclusive result.
                yield case, replace(entry, cases=(), on=())
            continue
        findings = findings_of(int(line["findings"][case]))
        unsteady = {Finding.FLAKY, Finding.ORDER_DEPENDENT} & set(findings)
        fault = blame(findings_of(int(line["faults"][case])) or findings)
        reason = entry.reason if entry else ", ".join([fault or status, *sorted(unsteady)])
        bounds = Bounds()
        if status is Status.FAIL:
            bounds = Bounds.around(failures.symptom(column, case))
            if unsteady:  # How much of it is wrong varies from one try to the next.
                bounds = replace(bounds, max_percent=None)
            if entry:  # A limit that still holds is never loosened.
                bounds = bounds.within(entry.bounds)
        statuses = [status, Status.PASS] if unsteady else [status]
        # The entry may accept that status for an exhaustive case's pieces.
        if entry and Status.INCONCLUSIVE in entry.statuses:
            statuses.append(Status.INCONCLUSIVE)
        yield case, Expectation((), (), tuple(statuses), reason, bounds)


def _table(entry: Expectation) -> Table:
    table, bounds = tomlkit.table(), entry.bounds
    table.update(reason=entry.reason, status=entry.statuses)
    if bounds.kinds:
        table["findings"] = bounds.kinds
    for key, size in {"max_ulp": bounds.max_ulp, "max_wrong_percent": bounds.max_percent}.items():
        if size is not None:
            table[key] = tomlkit.value(f"{int(size):_}") if size == int(size) and size < 2**63 else size
    table.update(on=_distinct(entry.on), cases=_array(entry.cases))
    return table


def _distinct(choices: Iterable[Choice]) -> Array:
    """Each choice as an inline table, and only once, in whichever order it has its keys."""
    tables: dict[frozenset[tuple[Selector, ...]], InlineTable] = {}
    for choice in choices:
        table = tomlkit.inline_table()
        for key in choice.keys:
            table[key[0].key] = key[0].glob if len(key) == 1 else [selector.glob for selector in key]
        tables.setdefault(frozenset(choice.keys), table)
    return _array(list(tables.values()))


def _array(items: Sequence[str | InlineTable]) -> Array:
    """Several items get a line each, which keeps a file's diffs small."""
    array = tomlkit.array()
    array.extend(items)
    return array.multiline(len(items) > 1)


def _globs(id: str) -> Iterator[str]:
    """The globs that could stand for an id, the widest first: one for each prefix that ends a word."""
    for mark in re.finditer(r"[/-]", id):
        yield f"{escape(id[: mark.end()])}*"


def _compact(members: Sequence[str], family: Counter[str]) -> tuple[str, ...]:
    """A glob is used only where it covers several cases, all of them among the members."""
    ours = Counter(glob for id in members for glob in _globs(id))
    chosen = (next((g for g in _globs(id) if 1 < ours[g] == family[g]), escape(id)) for id in members)
    return tuple(sorted(set(chosen)))


def _choices(targets: Sequence[Target], away: Sequence[Choice]) -> list[Choice]:
    builds = {target.dimensions.get(_VERSION) for target in targets if _BUILD in target.spec}
    facts = [_as_globs(target, one_build=len(builds) == 1) for target in targets]
    return [_choice(target, ours, facts, away) for target, ours in zip(targets, facts, strict=True)]


def _choice(
    target: Target, ours: dict[str, str], facts: Sequence[dict[str, str]], away: Sequence[Choice]
) -> Choice:
    """The spec and the device, and as few further facts as tell the target apart, also from those away."""
    chosen = {}
    for key in ("spec", "device", *_KEYS, *sorted(ours.keys() - {"worker", _OPFARM_VERSION}), "worker"):
        narrowed = [other for other in facts if other.get(key) == ours.get(key)]
        still_away = [choice for choice in away if choice.about(key).matches(target)]
        tells_apart = len(narrowed) < len(facts) or len(still_away) < len(away)
        if (key in ("spec", "device") and ours[key]) or tells_apart:
            chosen[key], facts, away = ours.get(key), narrowed, still_away
    return Choice(tuple((Selector(key.casefold(), glob or LACKING),) for key, glob in chosen.items()))


def _as_globs(target: Target, *, one_build: bool) -> dict[str, str]:
    """A target's facts. A library's version is left open, since the gate is there to judge the next one."""
    facts = dimensions_with(target, "spec", "device", "worker")
    globs = {key: escape(value) for key, value in facts.items()}
    globs["spec"] = re.sub(r"^([^:,@]*)@[^:,]*", r"\1@*", globs["spec"])
    return globs | ({_VERSION: "local-*"} if one_build and _BUILD in target.spec else {})
