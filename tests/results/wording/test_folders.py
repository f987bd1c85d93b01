"""The folder in which a report's command starts."""

import pytest

from opfarm_results.wording.commands import reproduce
from tests.results.wording.test_evidence import failure


@pytest.mark.parametrize(
    ("folder", "word"), [("~", "~"), ("~/$(a); b", "~/'$(a); b'"), ("~$(a)/b", "'~$(a)/b'")]
)
def test_a_shell_expands_nothing_but_the_users_own_folder(store, folder, word):
    assert reproduce(failure(store, folder=folder)).startswith(f"cd {word} && opfarm run ")
