"""Float sums of many terms stay within 1e-5 of float64, where adding them up in a float would drift by percents."""

import numpy as np
import pytest

from builder import Tensor, fed, ints, single_op
from oracle import check

TOLERANCE = 1e-5


def picture(rng, *shape):
    """Bright and nearly flat, so that every rounding goes the same way."""
    return np.float32(0.7) + rng.integers(0, 2, shape).astype(np.float32) / 255


def check_sum(name, inputs, expected, **options):
    model = single_op(name, inputs, Tensor(expected.shape), **options)
    check(model, expected=np.float32(expected), tolerance=TOLERANCE)


@pytest.mark.parametrize(("name", "function"), [("MEAN", np.mean), ("SUM", np.sum)])
@pytest.mark.parametrize(
    ("shape", "axes"),
    [
        ([1, 2160, 3840, 3], (1, 2)),
        ([1, 3, 700, 900], (2, 3)),
        ([1, 200, 300, 35], (1, 2)),
        ([500, 2, 500, 2], (0, 2)),
    ],
    ids=["4K", "planes", "channels", "apart"],
)
def test_reductions(rng, name, function, shape, axes):
    x = picture(rng, *shape)
    check_sum(name, [fed(x), ints(*axes)], function(x, axes, np.float64))


@pytest.mark.parametrize("name", ["AVERAGE_POOL_2D", "L2_POOL_2D"])
@pytest.mark.parametrize("shape", [[1, 2160, 3840, 3], [2, 90000, 1, 20]], ids=["4K", "column"])
def test_pools(rng, name, shape):
    x = picture(rng, *shape)
    power = 2 if name == "L2_POOL_2D" else 1
    expected = np.mean(x**power, (1, 2), np.float64, keepdims=True) ** (1 / power)
    window = {"filter_height": shape[1], "filter_width": shape[2], "stride_h": 1, "stride_w": 1, "padding": "VALID"}
    check_sum(name, [fed(x)], expected, **window)


def test_infinities_and_nan_pass_through_a_long_sum(rng):
    x = picture(rng, 1, 20, 20, 5)
    x[0, 0, 0, :3] = np.inf, -np.inf, np.nan
    x[0, :, :, 3] = 3e36  # Overflows on the way.
    with np.errstate(over="ignore"):
        check_sum("SUM", [fed(x), ints(1, 2)], np.sum(x, (1, 2), np.float64))


def test_running_sums(rng):
    x = picture(rng, 300000)
    check_sum("CUMSUM", [fed(x), np.int32(0)], np.cumsum(x, dtype=np.float64))


def test_segment_sums(rng):
    x, ids = picture(rng, 300000, 2), rng.integers(0, 2, 300000, np.int32)
    expected = np.stack([x[ids == segment].sum(0, np.float64) for segment in range(2)])
    check_sum("UNSORTED_SEGMENT_SUM", [fed(x), fed(ids), np.int32(2)], expected)


def test_softmax_of_a_large_vocabulary():
    x = np.full([1, 500003], -0.35, np.float32)
    x[0, 7] = 0
    powers = np.exp(np.float64(x))
    check_sum("SOFTMAX", [fed(x)], powers / powers.sum(), beta=1.0)
