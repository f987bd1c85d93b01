"""Run inside a new environment: every module imports there, and comes from there."""

import importlib
import pkgutil
import sys

from opfarm_orchestrator.joining.installer.wheel import PACKAGES

for package in PACKAGES:
    for found in pkgutil.walk_packages(importlib.import_module(package).__path__, f"{package}."):
        assert importlib.import_module(found.name).__file__.startswith(sys.prefix), found.name
