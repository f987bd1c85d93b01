import os
from unittest import mock

import pytest

from tests.support.tiny_wheels import only_index


@pytest.fixture(autouse=True)
def index(tmp_path):
    with mock.patch.dict(os.environ):
        yield only_index(os.environ, tmp_path / "the index")
