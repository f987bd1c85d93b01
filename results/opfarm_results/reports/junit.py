"""JUnit XML: a test suite for each target and each absent worker, and a test case for each result."""

import math
from collections import Counter
from collections.abc import Iterator
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from opfarm_results.judging.profile import Profile
from opfarm_results.matrix.matrix import Entry, Matrix
from opfarm_results.records.records import Status
from opfarm_results.text import printable
from opfarm_results.wording import commands, doubts, evidence, wording
from opfarm_results.wording.options import Options

_TAGS = {
    Status.FAIL: "failure",
    Status.CRASH: "failure",
    Status.TIMEOUT: "failure",
    Status.ERROR: "error",
    Status.MISSING: "error",
    Status.INCONCLUSIVE: "error",
    Status.UNSUPPORTED: "skipped",
}
_COUNTS = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
"""Each attribute of a suite, with the tag that it counts."""


def render(matrix: Matrix, options: Options) -> bytes:
    """Suites are written one at a time, so that a million elements are never held at once."""
    totals: Counter[str] = Counter()
    suites = []
    for suite in _suites(matrix, options):
        tags = Counter(element.tag for element in suite.iter())
        totals += tags
        suite.attrib |= {name: str(tags[tag]) for name, tag in _COUNTS.items()}
        ElementTree.indent(suite)
        suites.append(ElementTree.tostring(suite, encoding="unicode"))
    attributes = " ".join(f'{name}="{totals[tag]}"' for name, tag in _COUNTS.items() if name != "skipped")
    head = f'<?xml version="1.0" encoding="utf-8"?>\n<testsuites name="opfarm" {attributes}>'
    return "\n".join([head, *suites, "</testsuites>\n"]).encode()


def _suites(matrix: Matrix, options: Options) -> Iterator[Element]:
    for index in wording.column_order(matrix, options):
        yield _suite(matrix, index)
    for name in map(printable, matrix.absent):
        suite = Element("testsuite", name=name, time="0.000")
        case = SubElement(suite, "testcase", classname=name, name="is present", time="0.000")
        SubElement(case, "error", type="absent", message=f"absent: {name}. {doubts.ABSENT}")
        yield suite


def _suite(matrix: Matrix, index: int) -> Element:
    column = matrix.columns[index]
    suite = Element("testsuite", name=column.label)
    properties = SubElement(suite, "properties")
    numerics = " ".join(map(str, sorted({run.numerics for run in matrix.runs})))
    for name, value in [("target", column.id), *column.target.dimensions.items(), ("numerics", numerics)]:
        SubElement(properties, "property", name=printable(name), value=printable(value))
    entries = matrix.entries(index)
    suite.extend([_case(entry, matrix.profile) for entry in entries])
    suite.set("time", f"{sum(map(_seconds, entries)):.3f}")
    return suite


def _case(entry: Entry, profile: Profile) -> Element:
    time = f"{_seconds(entry):.3f}"
    name = printable(evidence.with_node(entry.case))
    group = f"{entry.column.label}, not WebNN" if entry.case.is_extension else entry.column.label
    case = Element("testcase", classname=group, name=name, time=time)
    if tag := _TAGS.get(entry.status) if entry.planned else "skipped":
        blamed = evidence.fault(entry) if tag == "failure" else None
        cause = blamed or entry.status
        outcome = SubElement(case, tag, message=f"{cause}: {evidence.explain(entry, profile)}")
        if tag != "skipped":
            outcome.set("type", cause)
            detail = printable(entry.result.detail, lines=True) if entry.result else ""
            outcome.text = "\n".join(filter(None, (detail, commands.reproduce(entry, profile))))
    elif caveats := evidence.caveats(entry, profile):
        SubElement(case, "system-out").text = caveats
    return case


def _seconds(entry: Entry) -> float:
    return entry.result.seconds if entry.result and 0 < entry.result.seconds < math.inf else 0.0
