"""The lists of commands in `--help`: grouped by job, and with each summary whole."""

from collections.abc import Iterable
from typing import Any

from typer.core import TyperGroup

JOBS = {
    "Measure": ("run", "try", "wait", "cancel", "resume"),
    "See what there is to run": ("devices", "operators", "suite"),
    "Read and keep results": ("report", "runs", "diff", "import", "prune"),
    "Get from a failure to a bug report": ("explain", "causes", "shrink", "bisect"),
    "Gate CI and choose tolerances": ("expect", "tolerances"),
    "Set up a farm": ("serve", "invite", "join", "work", "allow", "guests"),
    "Use a farm": ("login", "logout", "open", "token"),
    "Look after a farm": ("workers", "backup", "restore", "certificate"),
}
_NO_LIMIT = 10_000


class Commands(TyperGroup):
    """Wraps a long summary, where click would cut it off.

    The parameters are click's context and formatter, of which newer versions of typer have their own copy.
    """

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        """Newer versions of typer would print a Python type, such as `<list[str]>`, after each argument."""
        command = super().get_command(ctx, cmd_name)
        for parameter in command.params if command else ():
            if parameter.param_type_name == "argument":
                vars(parameter)["display_type_rich"] = lambda ctx: None
        return command

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, self.commands))
        for heading, names in self._sections():
            with formatter.section(heading):
                formatter.write_dl([(name.ljust(width), self._summary(name)) for name in names])

    def _sections(self) -> Iterable[tuple[str, Iterable[str]]]:
        return [("Commands", self.commands)]

    def _summary(self, name: str) -> str:
        return self.commands[name].get_short_help_str(_NO_LIMIT)


class CommandsByJob(Commands):
    def _sections(self) -> Iterable[tuple[str, Iterable[str]]]:
        return JOBS.items()
