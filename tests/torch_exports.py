"""Writes small networks of several families into a folder, through litert-torch in the converters' environment."""

import os
import sys

os.environ["USE_HUB_KERNELS"] = "0"

import litert_torch
import torch
import transformers
from litert_torch.generative.layers.scaled_dot_product_attention import scaled_dot_product_attention_with_hlfb
from torch import nn


class Call(nn.Module):
    def __init__(self, function, module=None):
        super().__init__()
        self.function, self.module = function, module

    def forward(self, *inputs):
        return self.function(self.module, *inputs)


def export(name, module, *shapes):
    inputs = tuple(torch.randn(shape) for shape in shapes)
    litert_torch.convert(module.eval(), inputs).export(f"{sys.argv[1]}/{name}.tflite")


def hidden_states(model):
    return Call(lambda module, x: module(inputs_embeds=x, use_cache=False).last_hidden_state, model)


TOKENS = (1, 40, 64)
DECODER = {"hidden_size": 64, "intermediate_size": 128, "num_hidden_layers": 1, "vocab_size": 9, "head_dim": 16}
GROUPS = {"num_attention_heads": 4, "num_key_value_heads": 2}

torch.manual_seed(1)
torch.set_grad_enabled(False)
export("llama", hidden_states(transformers.LlamaModel(transformers.LlamaConfig(**DECODER, **GROUPS))), TOKENS)
export(
    "gpt2",
    hidden_states(
        transformers.GPT2Model(transformers.GPT2Config(vocab_size=9, n_positions=64, n_embd=64, n_layer=1, n_head=4))
    ),
    TOKENS,
)
layer = nn.MultiheadAttention(64, 4, batch_first=True)
export("torch-layer", Call(lambda module, x: module(x, x, x, need_weights=False)[0], layer), (2, 40, 64))
composite = Call(lambda _, q, k, v, mask: scaled_dot_product_attention_with_hlfb(q, k, v, 16, mask=mask))
export("odml", composite, (1, 40, 4, 16), (1, 48, 2, 16), (1, 48, 2, 16), (1, 1, 40, 48))
export("torch-groups", nn.Sequential(nn.Conv2d(8, 32, 1), nn.GroupNorm(4, 32), nn.SiLU()), (1, 8, 10, 12))
