"""Random graphs with shared tensors: every backend agrees with the reference, and the file's order changes nothing."""

import numpy as np
import pytest

import satu
from command import ROOT
from oracle import MICRO, PLUGIN, assert_same, configurations, pick, random_data
from random_net import SIZE, Net
from shuffled import shuffled, steps_of


@pytest.mark.parametrize("dtype", ["float32", "int8"])
@pytest.mark.parametrize("seed", range(25))
def test_backends_agree(seed, dtype):
    rng = np.random.default_rng(seed)
    net = Net(rng, dtype)
    for _ in range(rng.integers(5, 41)):
        net.grow()
    contents = net.model.output(*net.unread, pick(rng, *net.tensors[1:])).build()
    runs = [
        random_data(rng, [batch, *size, 4], dtype) for batch, size in [(1, (SIZE, SIZE)), (2, (5, 11)), (1, (1, 1))]
    ]
    reference, *tuned = configurations()
    expected = [satu.load(contents, **reference).session().run(x) for x in runs]
    for configuration in [*tuned, PLUGIN, MICRO]:
        session = satu.load(contents, **configuration).session()
        for x, wanted in list(zip(runs, expected, strict=True))[: 1 if configuration is MICRO else None]:
            for got, want in zip(session.run(x), wanted, strict=True):
                assert_same(got, want, f"an output for {x.shape} on {configuration}")
    assert steps_of(shuffled(contents, rng)) == steps_of(contents)


def test_a_language_model_has_the_same_steps_in_any_order(rng):
    original = (ROOT / "tests/released/llm-1/package/model.circle").read_bytes()
    steps = steps_of(original)
    assert any("CACHED_ATTENTION" in step for step in steps)
    for _ in range(5):
        other = shuffled(original, rng)
        assert other != original
        assert steps_of(other) == steps
