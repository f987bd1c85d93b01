"""Drawn graphs around a chief operator. Start at `drawing.py`.

The operators and types that these modules name are part of the edition. Naming another changes released ids.
"""
