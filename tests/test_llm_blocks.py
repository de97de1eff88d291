"""Every block type in a GGUF file, against the same weights as the `gguf` package turns them into floats."""

import gguf
import numpy as np
import pytest

import llama
import satu
from oracle import assert_same, configurations
from satu.llm import Generator

TYPES = gguf.GGMLQuantizationType
TOKENS = np.random.default_rng(1).integers(0, 256, 12).tolist()
# Where a block's float16 factors lie, each with a size that keeps the weights near 1 and around 0.
FACTORS = {
    "q4_0": {0: 0.2},
    "q4_1": {0: 0.2, 2: -1.5},
    "q5_0": {0: 0.1},
    "q5_1": {0: 0.1, 2: -1.55},
    "q8_0": {0: 0.013},
    "iq4_nl": {0: 0.015},
    "mxfp4": {},
    "q4_k": {0: 0.004, 2: 0.03},
    "q5_k": {0: 0.002, 2: 0.031},
    "q6_k": {208: 0.0007},
    "iq4_xs": {0: 0.0008},
}


def random_blocks(shape, kind, rng):
    weights, size = gguf.GGML_QUANT_SIZES[TYPES[kind.upper()]]
    blocks = rng.integers(0, 256, (shape[0], shape[1] // weights, size), np.uint8)
    scales = rng.uniform(0.5, 1, (*blocks.shape[:2], 1)) / np.sqrt(shape[1])
    for at, factor in FACTORS[kind].items():
        blocks[..., at : at + 2] = np.float16(scales * factor).view(np.uint8)
    if kind == "mxfp4":
        blocks[..., 0] = rng.integers(120, 122, blocks.shape[:2])
    return blocks.reshape(shape[0], -1)


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    folder = tmp_path_factory.mktemp("checkpoint")
    return llama.write_checkpoint(folder, hidden_size=256, intermediate_size=512, tie_word_embeddings=True)


# The rounding of each product's input moves the logits by about 1%. A bit out of place moves them by far more.
@pytest.mark.parametrize("kind", FACTORS)
def test_block_types_give_the_logits_of_their_floats(checkpoint, tmp_path, monkeypatch, kind):
    rng, floats = np.random.default_rng(0), []

    def blocks_in_place_of(array, ggml_type):
        stored = array if array.ndim == 1 else random_blocks(array.shape, ggml_type.name.lower(), rng)
        floats.append(gguf.dequantize(stored, ggml_type))
        return stored

    monkeypatch.setattr(gguf, "quantize", blocks_in_place_of)
    blocks = llama.write_gguf(checkpoint, tmp_path / "blocks.gguf", lambda name: "q6_k" if "v_proj" in name else kind)
    monkeypatch.setattr(gguf, "quantize", lambda array, ggml_type: floats.pop(0))
    want = Generator(llama.write_gguf(checkpoint, tmp_path / "floats.gguf")).score(TOKENS)
    for configuration in configurations():
        generator = Generator(satu.load(blocks, **configuration))
        got = np.concatenate([generator.score(TOKENS[:-1]), generator.feed(TOKENS[-1:])[None]])
        assert_same(got, want, f"logits on {configuration}", 0.03)
