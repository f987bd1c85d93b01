"""A diff as Markdown that fits a pull request's comment, with the worst first."""

from collections import defaultdict
from collections.abc import Sequence

from opfarm_results.analysis.diff import Change, Diff, Kind, gaps, spelled
from opfarm_results.records.statuses import FAILURES
from opfarm_results.text import listed, plural, printable, shorten
from opfarm_results.wording.escaping import as_text

MAX_LINES = 40
_KINDS = (Kind.REGRESSION, Kind.CHANGE, Kind.FIX, Kind.DRIFT)
_HEAD = ("", "| Change | Case | Target | Status | Max ULP |", "|---|---|---|---|---|")
_MOST_OF_A_KIND = 3
_LENGTH = 400

_Group = Sequence[tuple[Change, str]]
"""Like changes of one operator and type, each with its target, the worst first."""


def comment(found: Diff) -> str:
    """What went unmeasured is always said. The table gets the lines that are left."""
    verdict = (
        "regressions" if found.count(Kind.REGRESSION) else "no regression" if found.whole else "incomplete"
    )
    top = [
        f"### opfarm: {verdict}",
        "",
        _text(f"{found.tally}. From {found.old} to {found.new}, by the profile {found.profile}."),
    ]
    models = [f"{pair.title}: {model}" for pair in found.pairs for model in pair.models]
    changed = [f"{p.title}: {', '.join(spelled(p.dimensions))}" for p in found.pairs if p.dimensions]
    unseen = [f"{gap[0].upper()}{gap[1:]}." for gap in gaps(*found.pairs)]
    notes = [*_some(models, "model"), *unseen, *found.notes(), *_some(changed, "changed target")]
    bottom = ["", *(f"- {_text(note)}" for note in notes)] if notes else []
    return "\n".join((*top, *_table(found, MAX_LINES - len(top) - len(bottom)), *bottom, ""))


def _table(found: Diff, lines: int) -> list[str]:
    """Like changes share a row, so that one broken operator cannot crowd out the others."""
    groups: defaultdict[tuple[str, ...], list[tuple[Change, str]]] = defaultdict(list)
    changes = [(change, pair.new) for pair in found.pairs for change in pair.changes]
    for change, target in sorted(changes, key=lambda each: _rank(each[0])):
        family = change.case if change.node else "/".join(change.case.split("/")[:2])
        groups[change.kind, family, change.old, change.new].append((change, target))
    rows, room = list(groups.values()), lines - len(_HEAD)
    if len(rows) <= room:
        return [*_HEAD, *map(_row, rows)] if rows else []
    shown, rest = rows[: room - 2], rows[room - 2 :]
    more = plural(sum(map(len, rest)), "more change")
    return [*_HEAD, *map(_row, shown), "", _text(f"And {more}, which opfarm diff lists.")]


def _rank(change: Change) -> tuple[int, int, int]:
    status = FAILURES.index(change.new) if change.new in FAILURES else len(FAILURES)
    return _KINDS.index(change.kind), status, -abs((change.new_ulp or 0) - (change.old_ulp or 0))


def _row(group: _Group) -> str:
    worst = group[0][0]
    case = worst.case if worst.node is None else f"{worst.case} ({worst.node})"
    others = len({change.case for change, _ in group}) - 1
    then, now = ("-" if ulp is None else f"{ulp:,}" for ulp in (worst.old_ulp, worst.new_ulp))
    cells = (
        worst.kind,
        shorten(case, 120) + (f" and {others:,} more" if others else ""),
        listed(list(dict.fromkeys(target for _, target in group)), _MOST_OF_A_KIND),
        f"{worst.old} \u2192 {worst.new}" + (f": {worst.worse}" if worst.worse else ""),
        f"{then} \u2192 {now}",
    )
    return f"| {' | '.join(map(_text, cells))} |"


def _some(sentences: Sequence[str], noun: str) -> list[str]:
    rest = len(sentences) - _MOST_OF_A_KIND
    return [*sentences[:_MOST_OF_A_KIND], *([f"And {plural(rest, f'more {noun}')}."] if rest > 0 else [])]


def _text(text: str) -> str:
    return as_text(shorten(printable(text), _LENGTH))
