"""Writes small language models into a folder, in litert-torch's forms, in the converters' environment.

Beside each `NAME.litertlm` or `NAME.tflite`, `NAME.npy` has PyTorch's logits for the tokens of `tokens.npy`.
"""

# ruff: noqa: E402
import os
import shutil
import sys
from pathlib import Path

os.environ["USE_HUB_KERNELS"] = "0"
sys.modules["kernels"] = None  # Once disabled, it breaks some of transformers' models.

import numpy as np
import tokenizers
import torch
import transformers
from litert_torch.generative.examples.smollm import smollm
from litert_torch.generative.export_hf import export
from litert_torch.generative.layers import kv_cache
from litert_torch.generative.utilities import converter, export_config

VOCABULARY, CACHE, PREFILLS = 128, 200, [8, 32]
SIZES = {"vocab_size": VOCABULARY, "hidden_size": 64, "intermediate_size": 96, "num_hidden_layers": 2, "head_dim": 16}
SIZES |= {"num_attention_heads": 4, "num_key_value_heads": 2, "initializer_range": 0.15, "eos_token_id": [2, 5]}
TEMPLATE = "{% for m in messages %}<s>{{ m.role }} {{ m.content }}</s>{% endfor %}"
TEMPLATE += "{% if add_generation_prompt %}<s>assistant {% endif %}"
FOLDER = Path(sys.argv[1])
TOKENS = np.random.default_rng(1).integers(0, VOCABULARY, (1, CACHE))


def export_hf(name, config, **options):
    torch.manual_seed(1)
    network, work = transformers.AutoModelForCausalLM.from_config(config).eval(), FOLDER / name
    np.save(FOLDER / name, network(torch.from_numpy(TOKENS)).logits[0].numpy())
    network.save_pretrained(work)
    words = ["<pad>", "<s>", "</s>", *(f"w{i}" for i in range(3, VOCABULARY))]
    plain = tokenizers.Tokenizer(tokenizers.models.WordLevel({word: i for i, word in enumerate(words)}, "<pad>"))
    transformers.PreTrainedTokenizerFast(
        tokenizer_object=plain, pad_token="<pad>", bos_token="<s>", eos_token="</s>", chat_template=TEMPLATE
    ).save_pretrained(work)
    options = {"prefill_lengths": PREFILLS, "cache_length": CACHE, "quantization_recipe": "", **options}
    export.export(str(work), str(work / "out"), **options)
    shutil.move(next((work / "out").glob("*.litertlm")), FOLDER / f"{name}.litertlm")


def generative(name, **options):
    torch.manual_seed(1)
    config = smollm.get_fake_model_config_v2()
    settings = export_config.ExportConfig(**options)
    network = smollm.SmolLM2(config, mask_cache_size=0 if settings.mask_as_input else CACHE).eval()
    for weights in network.parameters():
        weights.normal_(0, 0.08) if weights.ndim > 1 else weights.normal_(1, 0.1)
    cache = kv_cache.KVCache.from_model_config(CACHE, config, kv_layout=settings.kvcache_layout)
    mask = torch.full((1, 1, CACHE, CACHE), -torch.inf).triu(1)
    result = network(torch.from_numpy(TOKENS).int(), torch.arange(CACHE).int(), cache, mask)
    np.save(FOLDER / name, result["logits"][0].numpy())
    converter.convert_to_tflite(network, str(FOLDER), name, PREFILLS, CACHE, quantize="none", export_config=settings)
    next(FOLDER.glob(f"{name}_*.tflite")).rename(FOLDER / f"{name}.tflite")


with torch.no_grad():
    np.save(FOLDER / "tokens", TOKENS[0])
    export_hf("llama", transformers.LlamaConfig(**SIZES))
    generative("generative")
    gemma = transformers.Gemma3TextConfig(
        **SIZES, sliding_window=24, layer_types=["sliding_attention", "full_attention"], query_pre_attn_scalar=16
    )
    export_hf("gemma", gemma, externalize_embedder=True)
    export_hf("composites", transformers.LlamaConfig(**SIZES), apply_gpu_composites=True, use_bool_mask=True)
    generative("transposed", mask_as_input=True, kvcache_layout=kv_cache.KV_LAYOUT_TRANSPOSED)
