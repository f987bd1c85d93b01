"""Puts the coordinator's own opfarm on a machine that has only Python."""

from opfarm_orchestrator.joining.installer.lines import PasteLines, paste_lines

__all__ = ["PasteLines", "paste_lines"]
