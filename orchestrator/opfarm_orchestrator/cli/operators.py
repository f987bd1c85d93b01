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

    That shows its operands, options, types, budget and decomposition.
    """
    from opfarm_suites.generators.description import described
    from opfarm_suites.operators import OPERATORS

    if name is None:
        rows = ((each.name, " ".join(each.dtypes)) for each in OPERATORS.values())
        output.print_table(("OPERATOR", "TYPES"), rows)
    elif name in OPERATORS:
        output.print_table(("operator", name), described(OPERATORS[name]))
    else:
        raise unknown("operator", name, OPERATORS)
