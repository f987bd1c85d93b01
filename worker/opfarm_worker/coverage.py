"""Which built-in backends can express a graph. Their rulebooks tell, so no runtime or driver is loaded."""

from collections import defaultdict
from pkgutil import resolve_name

from opfarm_suites.graph import Graph
from opfarm_worker.backend import Unsupported
from opfarm_worker.registry import BUILT_IN
from opfarm_worker.walker import Walk


def coverage(graph: Graph) -> dict[str, list[str]]:
    """The names of the backends, under words for how they run the graph."""
    found = defaultdict(list)
    for name, manifest in BUILT_IN.items():
        if manifest.rulebook:
            found[_way(graph, manifest.rulebook)].append(name)
    return dict(sorted(found.items()))


def _way(graph: Graph, rulebook: str) -> str:
    try:
        return "runs decomposed on" if Walk(graph, resolve_name(rulebook)).decomposed else "runs by a rule on"
    except Unsupported:
        return "unsupported on"
    except ModuleNotFoundError as missing:
        return f"unknown without {missing.name}"
