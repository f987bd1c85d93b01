"""The files that `shrink` writes."""

import shlex
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from opfarm_orchestrator.coordination.trials import Unit
from opfarm_orchestrator.triage.culprit import Culprit
from opfarm_orchestrator.triage.repro.answer_key import answer_key
from opfarm_orchestrator.triage.repro.page import PageTarget, repro_page
from opfarm_orchestrator.triage.repro.rendering import call_of, inputs_of, render
from opfarm_orchestrator.triage.repro.script import python_script
from opfarm_orchestrator.triage.shrink import Shrunk
from opfarm_results.judging.selectors import facts_of
from opfarm_results.records.confirmation import Nature
from opfarm_results.records.records import Finding, Status
from opfarm_results.reports.md import as_code
from opfarm_results.text import listed, printable
from opfarm_results.wording import commands, evidence
from opfarm_suites import files
from opfarm_suites.cases.case import Case, Tensor
from opfarm_suites.cases.recipes import Stored, Values
from opfarm_suites.cases.shelf import Shelf
from opfarm_suites.errors import BadInput
from opfarm_worker.backend import Kernel, KernelFault, Unsupported
from opfarm_worker.jobs.references import Prepared
from opfarm_worker.protocol.inventory import KERNEL
from opfarm_worker.protocol.kernel_rules import call_of as call_for_kernel
from opfarm_worker.protocol.shader import is_shader
from opfarm_worker.protocol.spec import Spec
from opfarm_worker.registry import IN_BROWSER

NAMES = ("case.json", "neighbour.json", "model.onnx", "repro.py", "repro.html", "report.md")
_DOES = {Status.FAIL: "is wrong", Status.CRASH: "crashes", Status.TIMEOUT: "hangs"}
_NAMED_NODES = 12
_MOST_LITERAL_BYTES = 2**27


def case_files(shrunk: Shrunk, shelf: Shelf) -> dict[str, bytes]:
    """What `opfarm run` takes again: an ONNX test folder for a model's case, and suite files for others."""
    if (case := shrunk.unit[-1]).model:
        from opfarm_suites.models.writing import folder_of

        return folder_of(case, shelf)
    neighbour = {"neighbour.json": _suite(shrunk.neighbour.unit, "passes")} if shrunk.neighbour else {}
    return {"case.json": _suite(shrunk.unit, "fails"), **neighbour}


def repro_file(culprit: Culprit, shrunk: Shrunk, shelf: Shelf) -> dict[str, bytes]:
    """Raises BadInput where none can be made."""
    target, shown = culprit.target, evidence.witness(shrunk.entry, culprit.profile)
    if _only_out_of_range(shrunk):
        raise BadInput("the model has a number that the type cannot hold, and no answer is wrong")
    if KERNEL in target.files and not is_shader(target.dimensions[KERNEL]):
        raise BadInput("a kernel's file and the input in the report are all that it takes")
    if (
        sum(x.nbytes for case in shrunk.unit if case.model for x in case.inputs.values())
        > _MOST_LITERAL_BYTES
    ):
        raise BadInput(f"its tensors are past the limit of {_MOST_LITERAL_BYTES >> 20} MiB for one file")
    *_, case = unit = tuple(_with_literals(case, shelf) for case in shrunk.unit)
    computed_as = shrunk.entry.result.computed_as if shrunk.entry.result else None
    expected = Prepared(case, shelf, onnx=True).expected(computed_as)
    key = answer_key(case, expected, culprit.profile, facts_of(target))
    try:
        with _kernel_of(culprit) as kernel:
            if target.backend in IN_BROWSER:
                page = PageTarget(Spec.parse(target.spec), culprit.library, kernel)
                title, summary = headline(culprit, shrunk)
                timeout = culprit.run.case_timeout
                html = repro_page(page, unit, key, shown, title, summary, shrunk.repeats, timeout)
                return {"repro.html": html.encode()}
            return {"repro.py": python_script(target, unit, key, shown, shrunk.repeats, kernel).encode()}
    except (KernelFault, Unsupported) as cause:
        raise BadInput(f"nothing can be dispatched: {cause}") from None


@contextmanager
def _kernel_of(culprit: Culprit) -> Iterator[Kernel | None]:
    """The target's kernel as a backend gets it, in a file."""
    if culprit.kernel is None:
        yield None
        return
    operator, _, name = culprit.target.dimensions[KERNEL].partition("=")
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "kernel")).write_bytes(culprit.kernel)
        yield Kernel(call=call_for_kernel(operator, name), name=name, path=path)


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
    if (case := shrunk.unit[-1]).model:
        yield from _about_model(case, quote)
    if _only_out_of_range(shrunk):
        yield "The test folder holds that number as it was rounded, and so passes."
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
    if path := commands.path_of(culprit.run, culprit.target):
        yield f"It ran on the build from {quote(printable(path))}, and not on a published version."
    if member := culprit.entry.member:
        yield f"It showed in a pool, on {quote(printable(member.worker))}, where it was also shrunk."
    if not shrunk.finished:
        yield "Shrinking did not finish, so a smaller case may fail too."
    yield f"It was found as {quote(printable(culprit.case.id))}: {quote(call_of(culprit.case))}."


def _about_model(case: Case, quote: Callable[[str], str]) -> Iterator[str]:
    assert case.model is not None
    assert case.place is not None
    nodes, model = [node for node in case.model.nodes if node.computes], quote(printable(case.place.model))
    names = listed([quote(printable(node.name)) for node in nodes], _NAMED_NODES)
    yield f"{'They are the nodes' if len(nodes) > 1 else 'It is the node'} {names} of {model}."
    if precision := case.place.precision:
        yield f"The model was turned to {precision}, and the right answer is that of its float32 form."
    if any(node.unjudged for node in nodes) and not case.expected:
        yield "A node has no reference, so the test folder's outputs only stand in for right ones."
    yield "Before you share them: the files hold some of the model's weights, or values made with them."


def report(culprit: Culprit, shrunk: Shrunk, repro: str | None, shelf: Shelf) -> str:
    target, (title, summary) = culprit.target, headline(culprit, shrunk, as_code)
    is_model = shrunk.unit[-1].model is not None
    suite = ["."] if is_model else ["--suite", "case.json"]
    return render(
        "report.md.jinja",
        title=title,
        summary=summary,
        repro=repro,
        is_model=is_model,
        command=shlex.join(
            map(printable, ["opfarm", "run", *suite, *commands.flags_of(culprit.run, target)])
        ),
        cases=[(call_of(case), inputs_of(case, shelf)) for case in shrunk.unit],
        facts=list(facts(culprit, shrunk, as_code)),
        environment={
            printable(k): printable(v) for k, v in {"backend": target.spec, **target.dimensions}.items()
        },
    )


def _only_out_of_range(shrunk: Shrunk) -> bool:
    return shrunk.entry.faults == (Finding.OUT_OF_RANGE,)


def _with_literals(case: Case, shelf: Shelf) -> Case:
    def literal(tensor: Tensor) -> Tensor:
        stored = isinstance(tensor.recipe, Stored)
        return tensor.model_copy(update={"recipe": Values.of(tensor.make(shelf))}) if stored else tensor

    return case.but(inputs={name: literal(x) for name, x in case.inputs.items()}) if case.model else case


def _suite(unit: Unit, verdict: str) -> bytes:
    """A suite file cannot hold a model's case, so one that only primes the fault is left out."""
    cases = [case for case in unit if not case.model]
    names = [*(f"primer-{number}" for number in range(1, len(cases))), verdict]
    sequence = "primed" if len(cases) > 1 else None
    named = zip(cases, names, strict=True)
    return files.dump(case.but(id=name, sequence=sequence, sweep=None) for case, name in named).encode()
