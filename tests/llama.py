"""Tiny seeded checkpoints, the same as GGUF, and a Llama's logits in NumPy."""

import json

import gguf
import ml_dtypes
import numpy as np
from safetensors.numpy import load_file, save_file
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

START, END = "<|start|>", "<|end|>"
TEMPLATE = (
    "{% for turn in messages %}{{ bos_token + turn.role + ':' + turn.content + eos_token }}{% endfor %}"
    "{% if add_generation_prompt %}{{ bos_token }}assistant:{% endif %}"
)
CONFIG = {
    "model_type": "llama",
    "vocab_size": 258,
    "hidden_size": 128,
    "intermediate_size": 160,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 640,
    "rms_norm_eps": 1e-5,
    "rope_theta": 500.0,
    "tie_word_embeddings": False,
}


def layer_shapes(config):
    family, width, hidden = config["model_type"], config["hidden_size"], config["intermediate_size"]
    norms = ["input_layernorm", "post_attention_layernorm"]
    norms += ["pre_feedforward_layernorm", "post_feedforward_layernorm"] if family == "gemma3_text" else []
    layer = dict.fromkeys(norms, (width,)) | {"mlp.down_proj": (width, hidden)}
    if family == "phi3":
        joined = {"self_attn.qkv_proj": (2 * width, width), "mlp.gate_up_proj": (2 * hidden, width)}
        return layer | joined | {"self_attn.o_proj": (width, width)}
    layer |= {f"self_attn.{part}_proj": (width // 2 if part in "kv" else width, width) for part in "qkvo"}
    layer |= {f"self_attn.{part}_norm": (width // 4,) for part in "qk" if family in ("qwen3", "gemma3_text")}
    return layer | {f"mlp.{part}_proj": (hidden, width) for part in ("gate", "up")}


def write_checkpoint(folder, **changes):
    """Its tokens are the bytes, and then START and END."""
    config, rng = CONFIG | changes, np.random.default_rng(0)
    vocabulary, width = config["vocab_size"], config["hidden_size"]
    shapes = {"model.embed_tokens": (vocabulary, width), "model.norm": (width,)}
    shapes |= {} if config["tie_word_embeddings"] else {"lm_head": (vocabulary, width)}
    shapes |= {f"model.layers.{i}.{name}": shape for i in range(2) for name, shape in layer_shapes(config).items()}
    tensors = {
        f"{name}.weight": rng.normal(0, shape[1] ** -0.5, shape) if len(shape) == 2 else rng.uniform(0.5, 1.5, shape)
        for name, shape in shapes.items()
    }
    folder.mkdir(parents=True, exist_ok=True)
    save_file({name: array.astype(ml_dtypes.bfloat16) for name, array in tensors.items()}, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps(config))
    tokenizer = Tokenizer(
        models.BPE({text: i for i, text in enumerate(sorted(pre_tokenizers.ByteLevel.alphabet()))}, [])
    )
    tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    tokenizer.add_special_tokens([START, END])
    tokenizer.save(str(folder / "tokenizer.json"))
    settings = {"chat_template": TEMPLATE, "bos_token": START, "eos_token": {"content": END}}
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))
    return folder


def write_gguf(folder, path, kind="f32", edit=lambda writer: None, **splitting):
    """A Llama's or a Mistral's checkpoint. `kind` is the type of its matrices, or gives that from a matrix's name."""
    config = json.loads((folder / "config.json").read_text())
    writer = gguf.GGUFWriter(path, "llama", **splitting)
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(2)
    writer.add_head_count(4)
    writer.add_head_count_kv(2)
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("gpt-2")
    if config["vocab_size"] == 258:  # GGUF needs a merge, which is that of two NULs.
        writer.add_token_list([*sorted(pre_tokenizers.ByteLevel.alphabet()), START, END, "\u0100\u0100"])
        writer.add_token_types([1] * 256 + [3, 3, 1])
        writer.add_token_merges(["\u0100 \u0100"])
    writer.add_bos_token_id(256)
    writer.add_eos_token_id(257)
    writer.add_add_bos_token(False)
    writer.add_chat_template(TEMPLATE)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, 2)
    for name, stored in load_file(folder / "model.safetensors").items():
        array = np.float32(stored)
        if "q_proj" in name or "k_proj" in name:  # GGUF's Llama rotates neighbours, and not the halves of a head.
            array = array.reshape(-1, 2, config["hidden_size"] // 8, array.shape[1]).swapaxes(1, 2).reshape(array.shape)
        own = "f32" if array.ndim == 1 else kind(name) if callable(kind) else kind
        ggml_type = gguf.GGMLQuantizationType[own.upper()]
        writer.add_tensor(names.get_name(name, [".weight"]), gguf.quantize(array, ggml_type), raw_dtype=ggml_type)
    edit(writer)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def rounded(x, kind):
    ggml_type = gguf.GGMLQuantizationType[kind.upper()]
    return np.float64(gguf.dequantize(gguf.quantize(np.float32(x), ggml_type), ggml_type))


def logits(folder, tokens, kind="f32", window=None):
    """After each token. With block weights, the input of each product is rounded to q8_0."""
    arrays = {
        name.removesuffix(".weight"): np.float32(array)
        for name, array in load_file(folder / "model.safetensors").items()
    }
    w = {name: rounded(array, kind if array.ndim == 2 else "f32") for name, array in arrays.items()}
    x, depth = w["model.embed_tokens"][tokens], 32
    turns = np.exp(1j * np.arange(len(x))[:, None, None] * CONFIG["rope_theta"] ** (-np.arange(0, depth, 2) / depth))

    def norm(x, name):
        return x / np.sqrt(np.mean(x * x, 1, keepdims=True) + 1e-5) * w[name]

    def linear(x, name):
        return rounded(x, "f32" if kind == "f32" else "q8_0") @ w[name].T

    def rotate(x):
        turned = (x[..., : depth // 2] + 1j * x[..., depth // 2 :]) * turns
        return np.concatenate([turned.real, turned.imag], -1)

    for prefix in ("model.layers.0.", "model.layers.1."):
        h = norm(x, prefix + "input_layernorm")
        q, k, v = (linear(h, f"{prefix}self_attn.{part}_proj").reshape(len(x), -1, depth) for part in "qkv")
        q, k, v = (part.swapaxes(0, 1) for part in (rotate(q), np.repeat(rotate(k), 2, 1), np.repeat(v, 2, 1)))
        k, v = (k, v) if kind == "f32" else (np.float16(k), np.float16(v))
        weights = np.tril(np.exp(q @ k.swapaxes(1, 2) / np.sqrt(depth)))
        weights = np.triu(weights, 1 - window) if window else weights
        attended = (weights / weights.sum(2, keepdims=True) @ v).swapaxes(0, 1).reshape(x.shape)
        x = x + linear(attended, prefix + "self_attn.o_proj")
        h = norm(x, prefix + "post_attention_layernorm")
        gate, up = (linear(h, f"{prefix}mlp.{part}_proj") for part in ("gate", "up"))
        x = x + linear(gate / (1 + np.exp(-gate)) * up, prefix + "mlp.down_proj")
    return np.float32(linear(norm(x, "model.norm"), "lm_head" if "lm_head" in w else "model.embed_tokens"))
