import shutil

import pytest

from netferry.system import runtimes

runtimes.silence_telemetry()
pytest.register_assert_rewrite("support")


@pytest.fixture
def tmp_path(tmp_path):
    """Removed after each test: converted models add up to gigabytes."""
    yield tmp_path
    shutil.rmtree(tmp_path, ignore_errors=True)
