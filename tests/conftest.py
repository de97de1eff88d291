"""Makes the built package and the test helpers importable, and every random test repeatable."""

import os
import sys
import zlib
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

TESTS = Path(__file__).parent
sys.path.insert(0, str(TESTS))
sys.path.insert(0, str(Path(os.environ.get("SATU_BUILD", TESTS.parent / "build")) / "python"))
pytest.register_assert_rewrite("oracle", "real_models")

settings.register_profile("satu", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck)
settings.load_profile("satu")


def pytest_collection_modifyitems(items):
    for item in items:
        if item.get_closest_marker("full"):  # Some download models or build for another system first.
            item.add_marker(pytest.mark.timeout(3600))


@pytest.fixture
def rng(request):
    """A generator seeded by the test's name and parameters. Set SATU_TEST_SEED to explore other cases."""
    return np.random.default_rng([zlib.crc32(request.node.name.encode()), int(os.environ.get("SATU_TEST_SEED", "0"))])
