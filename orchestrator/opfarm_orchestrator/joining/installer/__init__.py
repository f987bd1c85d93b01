"""Puts the coordinator's own opfarm on a machine that has only Python."""
