"""`operators`: what each operator's record says."""

from typing import Annotated

import typer

from opfarm_orchestrator.cli import completion, output
from opfarm_orchestrator.cli.options import example
from opfarm_suites.errors import unknown

app = typer.Typer()


@app.command(epilog=example("opfarm operators", "opfarm operators conv2d"))
def operators(
    name: Annotated[
        str | None, typer.Argument(metavar="[NAME]", help="An operator.", autocompletion=completion.operators)
    ] = None,
) -> None:
    """List the operators, or describe one.

    That shows its operands, options, types, budget and decomposition, and the backends that run it.
    """
    from opfarm_suites.generators.description import described, example_of
    from opfarm_suites.operators import EXTENSIONS, OPERATORS
    from opfarm_worker.coverage import coverage

    def source(operator: str) -> str:
        return "extension" if operator in EXTENSIONS else "WebNN"

    if name is None:
        rows = ((each.name, source(each.name), " ".join(each.dtypes)) for each in OPERATORS.values())
        output.print_table(("OPERATOR", "FROM", "TYPES"), rows)
    elif name in OPERATORS:
        backends = [(way, " ".join(names)) for way, names in coverage(example_of(OPERATORS[name])).items()]
        output.print_table(
            ("operator", name), [("from", source(name)), *described(OPERATORS[name]), *backends]
        )
    else:
        raise unknown("operator", name, OPERATORS)
