"""The built-in cases.

A case's variant starts with the name of its family, so that `*/*/tails*` selects that family.
Released ids never change, and their inputs only with the numerics: to test something else, add a case.
"""
