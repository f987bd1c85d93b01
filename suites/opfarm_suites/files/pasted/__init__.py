"""Values as they are typed, pasted from what a program printed, or saved from a spreadsheet.

`try` and a model's `--input` both read theirs here. What can be read in two ways is refused with both.
"""

from opfarm_suites.files.pasted.reading import Paste, Pasted, spelt_shape

__all__ = ["Paste", "Pasted", "spelt_shape"]
