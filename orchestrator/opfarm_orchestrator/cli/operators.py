"""`operators`: what each operator's record says."""

from typing import Annotated

import typer

from opfarm_orchestrator.cli import completion, output
from opfarm_orchestrator.cli.options import example

app = typer.Typer()


@app.command(epilog=example("opfarm operators", "opfarm operators conv2d"))
def operators(
    name: Annotated[
        str | None,
        typer.Argument(
            metavar="[NAME]",
            help="The operator to describe. Without one, all are listed.",
            autocompletion=completion.operators,
        ),
    ] = None,
) -> None:
    """List the operators, or describe one.

    That shows its other names, operands, options, types, budget and decomposition, and the backends that
    run it.
    """
    from opfarm_suites.generators.description import described, example_of
    from opfarm_suites.operators import EXTENSIONS, OPERATOR_NAMES, OPERATORS
    from opfarm_worker.coverage import coverage

    def source(operator: str) -> str:
        return "extension" if operator in EXTENSIONS else "WebNN"

    if name is None:
        rows = ((each.name, source(each.name), " ".join(each.dtypes)) for each in OPERATORS.values())
        output.print_table(("OPERATOR", "FROM", "TYPES"), rows)
        return
    operator = OPERATORS[OPERATOR_NAMES.find(name)]
    backends = [(way, " ".join(names)) for way, names in coverage(example_of(operator)).items()]
    output.print_table(
        ("operator", operator.name), [("from", source(operator.name)), *described(operator), *backends]
    )
