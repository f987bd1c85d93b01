"""The pages of the reference that are made from the code. To write them: python -m tests.docs.generated"""

from collections import defaultdict

from opfarm_orchestrator.cli.help import JOBS
from opfarm_suites.operators import EXTENSIONS, OPERATORS
from tests.support.command_line import commands
from tests.support.needs import ROOT

FOLDER = ROOT / "docs" / "reference"
MARK = "<!-- Written by `python -m tests.docs.generated`. -->"


def _code(names):
    return ", ".join(f"`{name}`" for name in names)


def _command_line(path, command):
    summary = command.get_short_help_str(limit=100)
    options = [each for each in command.params if each.param_type_name == "option" and not each.hidden]
    flags = _code(max(each.opts, key=len) for each in options)
    return f"- **`{path}`**: {summary}" + (f"<br>{flags}" if flags else "")


def commands_page():
    everything = [(path.split()[1], path, each) for path, each in commands().items() if path != "opfarm"]
    sections = []
    for job, names in JOBS.items():
        lines = [_command_line(path, each) for name in names for top, path, each in everything if top == name]
        sections += [f"## {job}", "\n".join(lines)]
    introduction = (
        "Each command's `--help` explains its flags, and has an example. Data goes to standard output, "
        "and notes to standard error.\n`opfarm --install-completion` sets up your shell's Tab key."
    )
    return "\n\n".join(("# Commands", MARK, introduction, *sections)) + "\n"


def _operator_table(operators):
    """Operators with the same operands and options share a row."""
    alike = defaultdict(list)
    for each in operators:
        alike[(*each.operands, *(f"[{name}]" for name in each.named)), each.options].append(each.name)
    rows = (
        f"| {_code(names)} | {', '.join(operands)} | {', '.join(options)} |"
        for (operands, options), names in alike.items()
    )
    return "\n".join(("| Operator | Operands | Options |", "|---|---|---|", *rows))


def operators_page():
    everything = [OPERATORS[name] for name in sorted(OPERATORS)]
    parts = (
        "# Operators",
        MARK,
        "An operand in brackets is optional. To see an operator's types, defaults, budget and backends:",
        "    opfarm operators conv2d",
        "## WebNN",
        _operator_table(each for each in everything if each.name not in EXTENSIONS),
        "## Extensions",
        _operator_table(each for each in everything if each.name in EXTENSIONS),
    )
    return "\n\n".join(parts) + "\n"


GENERATED = {"commands.md": commands_page, "operators.md": operators_page}

if __name__ == "__main__":
    for name, page in GENERATED.items():
        (FOLDER / name).write_text(page(), encoding="utf-8", newline="\n")
