"""From a graph to the source of a function named `graph`."""

from dataclasses import dataclass

from opfarm_suites.graph import Graph, Step
from opfarm_worker.translation.torch import rules
from opfarm_worker.translation.torch.call import Body, Operand, Rule, TorchCall
from opfarm_worker.walker import WEBNN_TYPES, Rulebook, Walk, rules_in

_RULEBOOK: Rulebook[Rule] = Rulebook("torch", rules_in(rules), WEBNN_TYPES)


@dataclass(frozen=True)
class Function:
    lines: list[str]
    """It takes the graph's inputs in their order, and returns a list of its outputs."""
    decomposed: tuple[str, ...]


def translate(graph: Graph) -> Function:
    walk, body = Walk(graph, _RULEBOOK), Body()

    def operand(variable: str, name: str) -> Operand:
        return Operand(variable, walk.types[name].dtype, walk.types[name].shape)

    def apply(rule: Rule, step: Step) -> list[Operand]:
        named = {role: operands[name] for role, name in step.named.items()}
        types = [walk.types[name] for name in step.outputs]
        call = TorchCall(step, named, types[0], body, [each.shape for each in types])
        results = rule(call, *(operands[name] for name in step.inputs))
        pairs = zip([results] if isinstance(results, str) else results, step.outputs, strict=True)
        return [operand(call.let(result), name) for result, name in pairs]

    operands = {name: operand(f"x{i}", name) for i, name in enumerate(graph.inputs)}
    heading = f"def graph({', '.join(map(str, operands.values()))}):"
    walk.visit(operands, apply)
    body.lines.append(f"return [{', '.join(str(operands[name]) for name in graph.outputs)}]")
    return Function([heading, *(f"    {line}" for line in body.lines)], walk.decomposed)
