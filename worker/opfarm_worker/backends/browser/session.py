"""One target in one browser."""

from collections.abc import Iterator, Mapping, Sequence

from opfarm_suites.graph import Graph
from opfarm_suites.tensor import Array
from opfarm_worker.backend import Outputs, Setup, Unavailable
from opfarm_worker.backends.browser import inspection
from opfarm_worker.backends.browser.conversation import Conversation, Window
from opfarm_worker.browser import wire
from opfarm_worker.browser.backend import Program, Translate
from opfarm_worker.browser.facts import Api, Facts
from opfarm_worker.browser.site import Site

_OPEN_SECONDS = 100.0


class BrowserSession:
    def __init__(self, site: Site, window: Window, setup: Setup, api: Api, translate: Translate) -> None:
        self._site = site
        self._window = window
        self._setup = setup
        self._api = api
        self._translate = translate
        try:
            self.reset()
        except BaseException:
            self.close()
            raise

    def reset(self) -> None:
        """A new iframe has a new copy of the library, with new flags and an empty shader cache."""
        assert self._site.script
        self._page = Conversation(self._site, self._window)
        self._page.send({"kind": "facts", "apis": [self._api]})
        self._confirm(self._page.receive(_OPEN_SECONDS)[0].facts)
        setup = self._setup
        settings: wire.Settings = {
            "variant": setup.device.variant,
            "version": setup.version,
            "options": setup.options,
            "flags": setup.flags,
            "files": self._site.library_files,
        }
        self._page.send({"kind": "open", "script": self._site.script.name, "settings": settings})
        self._page.receive(_OPEN_SECONDS)

    def run(self, graph: Graph, inputs: Mapping[str, Array]) -> Outputs:
        answer = next(self.run_batch([(graph, inputs)]))
        if isinstance(answer, Exception):
            raise answer
        return answer

    def run_batch(self, cases: Sequence[tuple[Graph, Mapping[str, Array]]]) -> Iterator[Outputs | Exception]:
        """The page finds its next case waiting whenever it hands in an answer."""
        for sent in [self._send(graph, inputs) for graph, inputs in cases]:
            yield sent if isinstance(sent, Exception) else self._receive(sent)

    def close(self) -> None:
        self._window.close()
        self._site.close()

    def _send(self, graph: Graph, inputs: Mapping[str, Array]) -> Program | Exception:
        try:
            program = self._translate(graph, inputs, self._setup)
            self._page.send({"kind": "run", "calls": program.calls}, program.tensors)
        except Exception as error:
            return error
        return program

    def _receive(self, program: Program) -> Outputs | Exception:
        try:
            arrays = self._page.receive()[1]
            taken = program.kernel_time(arrays)
            return Outputs(program.finish(arrays), program.computed_as, program.decomposed, taken)
        except Exception as error:
            return error

    def _confirm(self, facts: Facts | None) -> None:
        """A browser updates itself, and turns to software rendering once its GPU process has crashed."""
        now = facts.dimensions(self._api) if facts and self._api in facts.apis else {}
        planned = self._setup.device.dimensions
        changes = [
            f"{key} is now {value!r}, not {planned.get(key)!r}"
            for key, value in now.items()
            if value != planned.get(key)
        ]
        if changes or not now:
            inspection.forget()
            raise Unavailable(f"the browser has changed: {', '.join(changes) or f'it has lost {self._api}'}")
