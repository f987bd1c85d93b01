"""Proposed budgets with their evidence: as a profile, or as a table for a specification."""

import glob
from collections.abc import Iterator, Sequence

import tomlkit

from opfarm_results.analysis.tolerances import Proposal
from opfarm_results.matrix.matrix import Matrix
from opfarm_results.text import listed, plural, printable
from opfarm_results.wording.escaping import as_csv, as_text, as_toml, inert
from opfarm_suites.dtypes import FLOATS_16, float_format
from opfarm_suites.files.forms import FORMAT
from opfarm_suites.reference.expected import Limit

FEW_TARGETS = 3
FEW_VALUES = 1000


def write_profile(matrix: Matrix, proposals: Sequence[Proposal], share: float) -> str:
    """TOML that `--profile` takes, with the evidence in its comments."""
    document = tomlkit.document()
    document.add(tomlkit.comment("\n".join(_heading(matrix, proposals, share))))
    document.update(format=FORMAT, base="default")
    rules = tomlkit.aot()
    for proposal in proposals:
        head, remarks = f"{printable(proposal.row)}, {proposal.dtype}:", _remarks(matrix, proposal)
        if proposal.budget is None:
            outcome = "the default allowance stays" if proposal.lacks_data else "no budget will do"
            document.add(tomlkit.nl()).add(tomlkit.comment(f"{head} {outcome}. {' '.join(remarks)}"))
            continue
        evidence = f"{head} met by {_met(proposal)} of {len(proposal.measured)}. {_against_wpt(proposal)}"
        rule = tomlkit.table().add(tomlkit.comment("\n".join([evidence, *remarks])))
        rule.update(row=glob.escape(proposal.row), dtype=proposal.dtype)
        rule.update({"absolute": proposal.budget} if proposal.absolute else {"ulp": round(proposal.budget)})
        rules.append(rule)
    if rules:
        document["rule"] = rules
    return as_toml(document.as_string())


def write_markdown(matrix: Matrix, proposals: Sequence[Proposal], share: float) -> str:
    lines = [" ".join(map(as_text, _heading(matrix, proposals, share))), ""]
    lines += ("| Operator | Type | Budget | WPT allows | Met by | Remarks |", "|---|---|--:|--:|--:|---|")
    for each in proposals:
        budget = "none" if each.budget is None else _amount(each.budget, each.absolute)
        met = "" if each.budget is None else f"{_met(each)} of {len(each.measured)}"
        cells = (
            printable(each.row),
            each.dtype,
            budget,
            _amount(*_wpt(each.wpt)) if each.wpt else "no budget",
            met,
            " ".join(_remarks(matrix, each)),
        )
        lines.append(f"| {' | '.join(map(as_text, cells))} |")
    return "\n".join(lines) + "\n"


def write_csv(matrix: Matrix, proposals: Sequence[Proposal], share: float) -> str:
    """A budget stands in one of two columns, as it does under one of two keys in a profile."""

    def columns(limit: float | None, absolute: bool) -> tuple[float | None, float | None]:
        return (None, limit) if absolute or limit is None else (round(limit), None)

    rows: list[list[object]] = [
        ["row", "dtype", "ulp", "absolute", "wpt_ulp", "wpt_absolute", "met_by", "targets", "remarks"]
    ]
    for each in proposals:
        limits = (
            *columns(each.budget, each.absolute),
            *(columns(*_wpt(each.wpt)) if each.wpt else (None, None)),
        )
        met, remarks = None if each.budget is None else _met(each), " ".join(_remarks(matrix, each))
        rows.append([inert(each.row), each.dtype, *limits, met, len(each.measured), remarks])
    return as_csv(rows).decode()


def _heading(matrix: Matrix, proposals: Sequence[Proposal], share: float) -> list[str]:
    left_out = {column for proposal in proposals for column in proposal.left_out}
    measured = {column for proposal in proposals for column in proposal.measured}
    runs = printable(listed([run.id for run in matrix.runs], 5))
    sampled = (matrix.measured_shares() < 1).any()
    return [
        f"For each row and type, the least budget that {share * 100:g}% of the targets meet.",
        f"Sampled in {runs}: true maxima may be higher." if sampled else f"From every input, in {runs}.",
        f"Every budget is met by {len(measured - left_out)} of {plural(len(measured), 'target')}.",
        *([] if matrix.complete else ["Some results are missing or in error, so budgets may be too low."]),
        *gaps(proposals),
    ]


def gaps(proposals: Sequence[Proposal]) -> Iterator[str]:
    """The sentences on the rows that get no budget for want of 16-bit arithmetic, if there are any."""
    lacking = [each for each in proposals if each.lacks_data]
    for dtype in FLOATS_16:
        if rows := list(dict.fromkeys(printable(each.row) for each in lacking if each.narrow is dtype)):
            where = listed(rows, 4)
            yield f"There is no data on {dtype} arithmetic for {where}, so {dtype} gets no budget there."
    if lacking:
        yield "Run with --float16-modes, or add a 16-bit target, such as numpy,float16=native."


def _remarks(matrix: Matrix, proposal: Proposal) -> list[str]:
    out = listed([matrix.columns[index].label for index in proposal.left_out], 5)
    narrow = proposal.narrow
    if proposal.lacks_data:
        return [
            f"No data on {narrow} arithmetic: no target is known to have computed all of this in {narrow}."
        ]
    if proposal.budget is None:
        return [f"These crash, or err in a way that no budget excuses: {out}."]
    remarks = [f"It leaves out {out}."] if out else []
    if proposal.in_narrow and set(proposal.in_narrow) <= set(proposal.left_out):
        remarks.append(f"No target that computes in {narrow} meets it.")
    if proposal.absolute:
        remarks.append(
            f"An absolute bound, as the error does not shrink with the result. In ULP: {proposal.ulp:,.0f}."
        )
    if proposal.ordinary_ulp is not None and (proposal.ulp or 0) > 4 * max(proposal.ordinary_ulp, 1):
        remarks.append(f"Extreme inputs set this. Ordinary ones need {proposal.ordinary_ulp:,.0f} ULP.")
    in_ulp = proposal.measured_in.is_float and not proposal.absolute
    if in_ulp and proposal.budget >= 2 ** float_format(proposal.measured_in.numpy).mantissa:
        remarks.append("It admits an error as large as the answer, so it checks next to nothing.")
    counts = (("target", len(proposal.measured), FEW_TARGETS), ("input value", proposal.values, FEW_VALUES))
    if few := [plural(count, noun) for noun, count, enough in counts if count < enough]:
        remarks.append(f"Too little data: {', '.join(few)}.")
    return remarks


def _met(proposal: Proposal) -> int:
    return len(proposal.measured) - len(proposal.left_out)


def _wpt(limit: Limit) -> tuple[float, bool]:
    """The limit that WPT sets, and whether that is absolute."""
    absolute = float(limit.absolute)
    return absolute or float(limit.ulp), bool(absolute)


def _amount(limit: float, absolute: bool) -> str:
    return f"{limit:.3g} absolute" if absolute else f"{limit:,.0f} ULP"


def _against_wpt(proposal: Proposal) -> str:
    if proposal.wpt is None:
        return "WebNN lacks the operator or the type, so WPT has no budget for it."
    theirs, absolute = _wpt(proposal.wpt)
    ours = (proposal.budget if proposal.absolute else None) if absolute else proposal.ulp
    if ours is None:
        return f"WPT allows {_amount(theirs, absolute)}."
    comparison = "looser" if ours > theirs else "tighter" if ours < theirs else "the same"
    return f"WPT allows {_amount(theirs, absolute)}: this is {comparison}."
