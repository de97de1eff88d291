"""One small program for each common layer or function of PyTorch, Keras and JAX, through their own converters."""

import re

import pytest
from bench.sweep import FRAMEWORKS, sweep_cases

import satu
from command import ROOT
from oracle import FLOAT_TOLERANCE, assert_same, check, invoke, litert

pytestmark = pytest.mark.full

HALF_TOLERANCE = 2**-9  # Keras rounds to float16 after each layer, and satu only at the ends.


@pytest.fixture(scope="module")
def cases():
    return [case for framework in FRAMEWORKS for case in sweep_cases(framework)]


def tolerance(case):
    return HALF_TOLERANCE if "mixed-precision" in case.name else FLOAT_TOLERANCE


def litert_is_right(case):
    try:
        for got, want in zip(invoke(litert(case.path, False), case.inputs()), case.stored("expected"), strict=True):
            assert_same(got, want, tolerance=tolerance(case))
    except (AssertionError, RuntimeError, ValueError):
        return False
    return True


def test_each_program_is_right_or_is_listed_as_refused(cases, subtests):
    page = (ROOT / "docs/operators.md").read_text().partition("### Converted programs")[2].partition("\n#")[0]
    listed = set(re.findall(r"^\| `([\w-]+)`", page, re.MULTILINE))
    assert len(cases) >= 150
    assert len(listed) <= 0.05 * len(cases)
    assert listed <= {case.name for case in cases}
    for case in cases:
        with subtests.test(case.name):
            if case.name not in listed:
                check(case.path, case.inputs(), case.stored("expected"), tolerance(case))
                continue
            with pytest.raises(satu.Error, match="the model cannot run"):
                satu.load(case.path)
            assert not litert_is_right(case)
