"""What goes out when a run has ended: the files of `-o`, and the notices of `--notify`."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from opfarm_orchestrator.cli import gate, output
from opfarm_orchestrator.cli.exits import Exit
from opfarm_orchestrator.cli.notices import Recipients
from opfarm_orchestrator.cli.report import write_bundle
from opfarm_orchestrator.farm.farm import Farm
from opfarm_orchestrator.protocol import ReportRequest
from opfarm_results.records.statuses import FAILURES, among
from opfarm_results.reports.formats import Format
from opfarm_results.text import plural
from opfarm_results.wording.doubts import doubts
from opfarm_results.wording.folding import Page
from opfarm_results.wording.wording import title
from opfarm_suites.errors import BadInput, OpfarmError


class Delivery:
    """It refuses at once what it can tell would fail at the end."""

    def __init__(self, files: Sequence[Path] | None = None, urls: Sequence[str] | None = None) -> None:
        self._files = {file: _format_of(file) for file in files or ()}
        self._recipients = Recipients(urls or ())

    @contextmanager
    def on_watch(self) -> Iterator[None]:
        """An error within the block is news too. A farm that is down must not seem a quiet night."""
        try:
            yield
        except OpfarmError as error:
            self._recipients.send("opfarm: the run has no verdict", str(error), failed=True)
            raise

    def notify(self, farm: Farm, run_id: str, verdict: Exit | None, page: Page) -> None:
        """With a gate's verdict, news is whatever keeps it from passing. Otherwise any failure or gap is.

        The page holds what the gate or an exploration has said, which is then the text of the notice.
        """
        if not self._recipients or verdict is Exit.DONE:
            return
        with farm.matrix(ReportRequest(runs=(run_id,))) as matrix:
            if verdict is None:
                if (
                    matrix.complete
                    and matrix.passed
                    and not (matrix.failed or matrix.absent or matrix.inconclusive)
                ):
                    return
                verdict = Exit.FAILED if matrix.failed else Exit.INCOMPLETE
                if not page:
                    failures, page = among(matrix.grid["status"], FAILURES), Page()
                    page.say(f"{plural(int(failures.sum()), 'failure')}.", *doubts(matrix))
                    gate.tell_results(page, matrix, failures, {}, "measured")
            name = matrix.runs[-1].label or run_id
            text = "\n".join([title(matrix), f"`opfarm report {run_id}` shows all.", *page.usual()])
        self._recipients.send(f"opfarm: {name} {gate.OUTCOMES[verdict]}", text, failed=verdict is Exit.FAILED)

    def write(self, farm: Farm, run_id: str) -> bool:
        """Writes each file that it can, and returns whether that was all."""
        written = []
        for file, format in self._files.items():
            content = farm.report(ReportRequest(runs=(run_id,), format=format)).content
            try:
                if format is Format.ZIP:
                    write_bundle(content, file, None)
                else:
                    output.write(content, file)
            except BadInput as error:
                output.note(f"opfarm: {error}. `opfarm report {run_id} -o FILE` writes it again.")
            else:
                written.append(file)
        for file in written:  # These come last, so that they never keep a failure off the screen.
            output.note(f"Wrote {file}.")
        return len(written) == len(self._files)


def _format_of(file: Path) -> Format:
    if file.is_dir():
        raise BadInput(f"-o {file} is a folder. Name a file, such as report.html.")
    nearest = next(each for each in file.resolve().parents if each.exists())
    if not (output.is_stream(file) or (nearest.is_dir() and os.access(nearest, os.W_OK))):
        raise BadInput(f"cannot write {file}: {nearest} is not a folder that you may write to.")
    return output.format_of(file, {each: each.suffix for each in Format})
