import pytest

from opfarm_orchestrator.cli.exits import exit_status
from opfarm_orchestrator.protocol import Standing


@pytest.mark.parametrize(
    ("complete", "failed", "passed", "plain", "checked"),
    [
        (True, False, True, 0, 0),
        (True, True, True, 0, 1),
        (False, True, False, 3, 1),
        (False, False, True, 3, 3),
        (True, False, False, 0, 3),
    ],
)
def test_a_check_is_green_only_if_something_passed_and_nothing_is_amiss(
    complete, failed, passed, plain, checked
):
    standing = Standing(complete=complete, failed=failed, passed=passed)
    statuses = [exit_status(check, standing) for check in (False, True)]

    assert statuses == [plain, checked]
