"""Language models against `transformers`, and the Circle files of Samsung's exporter against PyTorch."""

import json
import subprocess
import sys

import numpy as np
import pytest
from bench.downloads import llama_cpp_source

from oracle import assert_same, check
from satu.llm import Conversation, Generator, download, export

pytestmark = pytest.mark.full

SMALL = {
    "vocab_size": 200,
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 128,
}
LLAMA3_ROPE = {
    "rope_type": "llama3",
    "rope_theta": 1000.0,
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 64,
}


@pytest.fixture(scope="module")
def torch():
    import torch

    torch.set_num_threads(1)
    with torch.no_grad():
        yield torch


@pytest.fixture(scope="module")
def transformers():
    import transformers

    return transformers


def seeded(torch, transformers, family, **settings):
    """Biases and gains are random too, so that leaving one out shows."""
    torch.manual_seed(0)
    model = transformers.AutoModelForCausalLM.from_config(transformers.AutoConfig.for_model(family, **SMALL | settings))
    for parameter in model.parameters():
        parameter.add_(0.1 * torch.randn_like(parameter))
    return model.eval()


def scaled(kind, **settings):
    return {"rope_parameters": {"rope_type": kind, "rope_theta": 100.0, **settings}}


GEMMA = {"head_dim": 32, "query_pre_attn_scalar": 32, "sliding_window": 20, "num_hidden_layers": 7}
GEMMA_ROPE = {
    "full_attention": scaled("linear", factor=8.0)["rope_parameters"],
    "sliding_attention": {"rope_type": "default"},
}
PHI = {"pad_token_id": 0, "eos_token_id": 1, "original_max_position_embeddings": 128}
PHI_LONG = scaled("longrope", short_factor=[1.0, 1.1, 1.2, 1.5, 2.0, 3.0], long_factor=[1.0, 2.0, 4.0, 6.0, 8.0, 9.0])
# GGUF has no keys for what the names in capitals have.
FAMILIES = {
    "llama3": ("llama", {"rope_parameters": LLAMA3_ROPE, "tie_word_embeddings": True}),
    "linear": ("llama", scaled("linear", factor=2.0)),
    "biased": ("llama", {"attention_bias": True, "mlp_bias": True, "num_key_value_heads": 4}),
    "yarn": ("qwen2", scaled("yarn", factor=4.0, original_max_position_embeddings=32)),
    "YARN": ("llama", scaled("yarn", factor=2.0, beta_fast=4.0, mscale=0.7, mscale_all_dim=1.3, truncate=False)),
    "DYNAMIC": ("llama", scaled("dynamic", factor=4.0) | {"max_position_embeddings": 32}),
    "mistral": ("mistral", {"head_dim": 32}),
    "MISTRAL": ("mistral", {"sliding_window": 50, "head_dim": 32}),
    "qwen2": ("qwen2", {}),
    "QWEN2": ("qwen2", {"use_sliding_window": True, "sliding_window": 30, "max_window_layers": 1}),
    "qwen3": ("qwen3", {"head_dim": 48}),
    "gemma3": ("gemma3_text", GEMMA | {"rope_parameters": GEMMA_ROPE}),
    "GEMMA3": ("gemma3_text", GEMMA | {"query_pre_attn_scalar": 20, "final_logit_softcapping": 3.0}),
    "phi3": ("phi3", PHI | {"sliding_window": 40}),
    "phi4": ("phi3", PHI | PHI_LONG | {"original_max_position_embeddings": 32, "partial_rotary_factor": 0.75}),
}
# llama.cpp's own converter, but for the tokenizer, which these models lack.
CONVERT = """
import sys
from pathlib import Path
sys.path[:0] = [sys.argv[1], sys.argv[1] + "/gguf-py"]
import gguf
from conversion import get_model_class
for folder, architecture in zip(map(Path, sys.argv[2::2]), sys.argv[3::2]):
    kind = get_model_class(architecture)
    kind.set_vocab = lambda self: self.gguf_writer.add_tokenizer_model("none")
    kind._create_vocab_sentencepiece = lambda self: [range(200)]
    (folder / "tokenizer.model").touch()
    kind(folder, gguf.LlamaFileType.ALL_F32, folder.with_suffix(".gguf")).write()
"""


@pytest.fixture(scope="module")
def families(torch, transformers, tmp_path_factory):
    folder, models, words = tmp_path_factory.mktemp("families"), {}, []
    for i, (name, (family, settings)) in enumerate(FAMILIES.items()):
        models[name] = seeded(torch, transformers, family, **settings), folder / str(i)
        models[name][0].save_pretrained(folder / str(i))
        words += [folder / str(i), type(models[name][0]).__name__] if name.islower() else []
    subprocess.run([sys.executable, "-c", CONVERT, llama_cpp_source(), *words], check=True)
    return models


@pytest.mark.parametrize("name", FAMILIES)
def test_families(torch, families, rng, tmp_path, name):
    """A short sequence, a long one, and then a token that is decoded."""
    model, folder = families[name]
    export(folder, tmp_path, weights="f32")
    tokens = torch.tensor(rng.integers(0, 200, (1, 128)))
    short, long = model(tokens[:, :25]), model(tokens[:, :127], use_cache=True)
    last = model(tokens[:, 127:], past_key_values=long.past_key_values)
    for path in (folder, tmp_path, *([folder.with_suffix(".gguf")] if name.islower() else [])):
        generator = Generator(path)
        assert_same(generator.score(tokens[0, :25].tolist()), short.logits[0].numpy(), str(path))
        generator.rewind(0)
        assert_same(generator.score(tokens[0, :127].tolist()), long.logits[0].numpy(), str(path))
        assert_same(generator.feed(tokens[0, 127:].tolist()), last.logits[0, 0].numpy(), str(path))


def test_a_gemma_that_also_sees_pictures(torch, transformers, rng, tmp_path):
    """Its config.json is then rewritten in the words of version 4, as those on the hub are."""
    vision = {
        "hidden_size": 16,
        "intermediate_size": 16,
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
        "image_size": 28,
        "patch_size": 14,
    }
    config = transformers.Gemma3Config(
        text_config=SMALL | GEMMA | {"rope_parameters": GEMMA_ROPE}, vision_config=vision, mm_tokens_per_image=4
    )
    model, tokens = transformers.Gemma3ForConditionalGeneration(config).eval(), rng.integers(0, 200, 60).tolist()
    for parameter in model.parameters():
        parameter.add_(0.1 * torch.randn_like(parameter))
    model.save_pretrained(tmp_path)
    want = model(torch.tensor([tokens])).logits[0].numpy()
    assert_same(Generator(tmp_path).score(tokens), want)
    text = SMALL | GEMMA | {"rope_theta": 100.0, "rope_scaling": {"rope_type": "linear", "factor": 8.0}}
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "gemma3", "text_config": text}))
    assert_same(Generator(tmp_path).score(tokens), want)


def test_a_trained_model_gives_the_same_logits_and_greedy_tokens(torch, transformers):
    name, question = "HuggingFaceTB/SmolLM2-135M-Instruct", "Tell me a long story about a lighthouse."
    conversation = Conversation(download(name))
    text = "".join(conversation.reply(question, limit=65))
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    prompt = tokenizer.apply_chat_template([{"role": "user", "content": question}], add_generation_prompt=True)[
        "input_ids"
    ]
    tokens = conversation.generator.tokens  # The last token of a reply is not run.
    assert (tokens[: len(prompt)], len(tokens)) == (prompt, len(prompt) + 64)

    # If each token is the likeliest after those before it, greedy generation gives the same ones.
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    want = model(torch.tensor([tokens])).logits[0].numpy()
    greedy = want[len(prompt) - 1 :].argmax(1).tolist()
    assert (greedy[:64], tokenizer.decode(greedy)) == (tokens[len(prompt) :], text)
    got = Generator(download(name)).score(tokens)
    print(f"largest difference: {np.abs(got - want).max() / np.abs(want).max():.2g} of the largest logit")
    assert_same(got, want)


def check_tico(module, *inputs):
    import tico

    check(
        bytes(tico.convert(module.eval(), inputs).circle_binary), [x.numpy() for x in inputs], module(*inputs).numpy()
    )


def test_a_llama_from_tico(torch, transformers):
    class Logits(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.llama = seeded(torch, transformers, "llama", attn_implementation="eager")

        def forward(self, tokens):
            return self.llama(tokens, use_cache=False).logits

    check_tico(Logits(), torch.randint(0, 200, (1, 12)))


def test_a_cnn_from_tico(torch):
    nn = torch.nn
    torch.manual_seed(0)
    layers = [
        nn.Conv2d(3, 16, 3, 2, 1),
        nn.BatchNorm2d(16),
        nn.ReLU(),
        nn.Conv2d(16, 16, 3, 1, 1, groups=16),
        nn.ReLU6(),
    ]
    layers += [nn.MaxPool2d(2), nn.Conv2d(16, 24, 1), nn.GELU(), nn.AvgPool2d(2), nn.Flatten(), nn.Linear(384, 10)]
    module = nn.Sequential(*layers)
    module(torch.randn(8, 3, 32, 32))  # Gives the batch norm its statistics.
    check_tico(module, torch.randn(1, 3, 32, 32))
