import itertools

import pytest
from quantized import Result

import satu
from builder import Model


@pytest.fixture
def quantize(tmp_path):
    numbers = itertools.count()

    def run(model, form="int8", suffix=".tflite", **options):
        path = tmp_path / f"quantized-{next(numbers)}{suffix}"
        return Result(path, satu.quantize(model.build() if isinstance(model, Model) else model, path, form, **options))

    return run
