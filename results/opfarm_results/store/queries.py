"""The statements of the .sql files in this folder, by name."""

from importlib.resources import files

from opfarm_results.store.database import statements

_FILES = [file for file in files(__package__).iterdir() if file.name.endswith(".sql")]
SQL = {name: text for file in _FILES for name, text in statements(file).items()}
