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


# A test may skip only for what the machine lacks. The seeds of the fuzzers are the one other reason.
MAY_SKIP = ["ASan", "AddressSanitizer", "x86-64", "this machine", "this platform", "this CPU", "the processor", "AVX2"]
MAY_SKIP += ["Wine", "Linux", "make converters", "requirements-llm.txt", "no more seeds"]
MAY_SKIP_WITHOUT_DATA = ["empty parameter set", "shared", "real models"]


def pytest_configure():
    from command import DATA

    if "SATU_TEST_DATA" in os.environ and not (DATA / "models").is_dir():
        raise pytest.UsageError(f"SATU_TEST_DATA is {DATA}, which has no folder models")
    MAY_SKIP.extend([] if (DATA / "models").is_dir() else MAY_SKIP_WITHOUT_DATA)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and not any(words in str(report.longrepr[-1]) for words in MAY_SKIP):
        report.outcome, report.longrepr = "failed", f"this is no reason to skip: {report.longrepr[-1]}"
    return report


def pytest_collection_modifyitems(items):
    for item in items:
        if item.get_closest_marker("full"):  # Some download models or build for another system first.
            item.add_marker(pytest.mark.timeout(3600))


@pytest.fixture
def rng(request):
    """A generator seeded by the test's name and parameters. Set SATU_TEST_SEED to explore other cases."""
    return np.random.default_rng([zlib.crc32(request.node.name.encode()), int(os.environ.get("SATU_TEST_SEED", "0"))])
