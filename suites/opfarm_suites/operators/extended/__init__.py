"""Operators that WebNN lacks. Any module here defines some, as its `FAMILY`.

The record alone gives an operator its validation, reference, allowance, built-in cases and drawn ones.
A backend runs its decomposition, unless `opfarm_worker/translation/` has a rule for the library's own.
Cases that the typical call cannot give go in `generators/extensions.py`. Where shapes and options depend on
each other in more ways than the samples show, a drawer in `exploring/drawers/` reaches the rest.
"""
