"""The files that `shrink` writes."""

import shlex
from collections.abc import Callable, Iterator

from opfarm_orchestrator.coordination.trials import Unit
from opfarm_orchestrator.triage.culprit import Culprit
from opfarm_orchestrator.triage.repro.answer_key import answer_key
from opfarm_orchestrator.triage.repro.page import PageTarget, repro_page
from opfarm_orchestrator.triage.repro.rendering import call_of, render, values_of
from opfarm_orchestrator.triage.repro.script import python_script
from opfarm_orchestrator.triage.shrink import Shrunk
from opfarm_results.judging.selectors import facts_of
from opfarm_results.records.confirmation import Nature
from opfarm_results.records.records import Status
from opfarm_results.reports.md import as_code
from opfarm_results.text import printable
from opfarm_results.wording import commands, evidence
from opfarm_suites import files
from opfarm_suites.errors import BadInput
from opfarm_worker.jobs.references import Prepared
from opfarm_worker.protocol.inventory import KERNEL
from opfarm_worker.protocol.spec import Spec
from opfarm_worker.registry import IN_BROWSER

NAMES = ("case.json", "neighbour.json", "repro.py", "repro.html", "report.md")
_DOES = {Status.FAIL: "is wrong", Status.CRASH: "crashes", Status.TIMEOUT: "hangs"}


def case_files(shrunk: Shrunk) -> dict[str, str]:
    neighbour = {"neighbour.json": _suite(shrunk.neighbour.unit, "passes")} if shrunk.neighbour else {}
    return {"case.json": _suite(shrunk.unit, "fails"), **neighbour}


def repro_file(culprit: Culprit, shrunk: Shrunk) -> dict[str, str]:
    """Raises BadInput where none can be made."""
    target, shown = culprit.target, evidence.witness(shrunk.entry, culprit.profile)
    if KERNEL in target.files:
        raise BadInput("a kernel's file and the input in the report are all that it takes")
    case = shrunk.unit[-1]
    expected = Prepared(case).expected(shrunk.entry.result.computed_as if shrunk.entry.result else None)
    key = answer_key(case, expected, culprit.profile, facts_of(target))
    if target.backend in IN_BROWSER:
        page = PageTarget(Spec.parse(target.spec), culprit.library)
        title, summary = headline(culprit, shrunk)
        return {"repro.html": repro_page(page, shrunk.unit, key, shown, title, summary, shrunk.repeats)}
    return {"repro.py": python_script(target, shrunk.unit, key, shown, shrunk.repeats)}


def headline(culprit: Culprit, shrunk: Shrunk, quote: Callable[[str], str] = str) -> tuple[str, str]:
    """A title, and the wrong value in a sentence. In the title, `quote` sets off what is not our wording."""
    *primers, case = shrunk.unit
    after = f" after {quote(call_of(primers[0])) if len(primers) == 1 else 'other work'}" if primers else ""
    spec = quote(printable(culprit.target.spec))
    if kernel := culprit.target.dimensions.get(KERNEL):
        spec += f" with the kernel {quote(printable(kernel))}"
    title = f"{quote(call_of(case))} {_DOES[shrunk.entry.status]} on {spec}{after}"
    return title, evidence.explain(shrunk.entry, culprit.profile)


def facts(culprit: Culprit, shrunk: Shrunk, quote: Callable[[str], str] = str) -> Iterator[str]:
    if shrunk.passes_alone:
        yield "It is order-dependent: it passes alone."
    elif shrunk.repeats > 1:
        flaky = culprit.entry.confirmation or Nature.FLAKY
        yield f"It is {flaky}, so each candidate was tried {shrunk.repeats} times."
    elif len(shrunk.unit) == 1:
        yield "It fails alone, in a new process."
    if neighbour := shrunk.neighbour:
        axis = quote(printable(str(neighbour.axis)))
        yield f"With {neighbour.size:,} for {neighbour.axis.size:,} on {axis}, it passes."
    if member := culprit.entry.member:
        yield f"It showed in a pool, on {quote(printable(member.worker))}, where it was also shrunk."
    if not shrunk.finished:
        yield "Shrinking did not finish, so a smaller case may fail too."
    yield f"It was found as {quote(printable(culprit.case.id))}: {quote(call_of(culprit.case))}."


def report(culprit: Culprit, shrunk: Shrunk, repro: str | None) -> str:
    target, (title, summary) = culprit.target, headline(culprit, shrunk, as_code)
    words = ["opfarm", "run", "--suite", "case.json", *commands.flags_of(culprit.run, target)]
    return render(
        "report.md.jinja",
        title=title,
        summary=summary,
        repro=repro,
        command=shlex.join(map(printable, words)),
        cases=[
            (call_of(case), {printable(name): values_of(x) for name, x in case.inputs.items()})
            for case in shrunk.unit
        ],
        facts=list(facts(culprit, shrunk, as_code)),
        environment={
            printable(k): printable(v) for k, v in {"backend": target.spec, **target.dimensions}.items()
        },
    )


def _suite(unit: Unit, verdict: str) -> str:
    names = [*(f"primer-{number}" for number in range(1, len(unit))), verdict]
    sequence = "primed" if len(unit) > 1 else None
    cases = zip(unit, names, strict=True)
    return files.dump(case.but(id=name, sequence=sequence, sweep=None) for case, name in cases)
