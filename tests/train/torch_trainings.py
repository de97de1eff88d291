"""torch_trainings.py FOLDER: converts small PyTorch networks, and trains each there for three steps of SGD.

It runs in the converters' environment, and writes NAME.tflite and NAME.npz.
"""

import sys
from pathlib import Path

import litert_torch
import numpy as np
import torch
from torch import nn

STEPS, DEPTH = 5, 8


class Network(nn.Module):
    """A layer between two dense ones. `call` applies it to [batch, time, depth]."""

    def __init__(self, layer, call, width=DEPTH):
        super().__init__()
        self.first, self.layer, self.call, self.last = nn.Linear(3, DEPTH), layer, call, nn.Linear(width, 2)

    def forward(self, x):
        return self.last(self.call(self.layer, self.first(x).tanh())).mean(1)


def steps_first(call):
    return lambda layer, x: call(layer, x.transpose(0, 1)).transpose(0, 1)


def recur(layer, x):
    return layer(x)[0]


def attend(layer, x):
    return x + layer(x, x, x)[0]


def folded_heads(layer, x):
    q, k, v = (t.unflatten(2, (2, -1)).transpose(1, 2).flatten(0, 1) for t in layer(x).chunk(3, -1))
    mixed = torch.bmm((torch.bmm(q, k.transpose(1, 2)) / 2).softmax(-1), v)
    return x + mixed.unflatten(0, (-1, 2)).transpose(1, 2).flatten(2)


def encoder(batch_first):
    """The norms' gains and biases are frozen: the converter would fold them into the next dense layers."""
    layer = nn.TransformerEncoderLayer(DEPTH, 2, 16, dropout=0, batch_first=batch_first)
    for norm in (layer.norm1, layer.norm2):
        norm.requires_grad_(False)
    return layer


def networks():
    return {
        "lstm": Network(nn.LSTM(DEPTH, DEPTH, batch_first=True), recur),
        "lstm-steps-first": Network(nn.LSTM(DEPTH, DEPTH, 2), steps_first(recur)),
        "gru": Network(nn.GRU(DEPTH, DEPTH, batch_first=True, bidirectional=True), recur, 2 * DEPTH),
        "rnn": Network(nn.RNN(DEPTH, DEPTH, batch_first=True), recur),
        "attention": Network(nn.MultiheadAttention(DEPTH, 2, batch_first=True), attend),
        "attention-steps-first": Network(nn.MultiheadAttention(DEPTH, 2), steps_first(attend)),
        "folded-heads": Network(nn.Linear(DEPTH, 3 * DEPTH), folded_heads),
        "encoder": Network(encoder(True), nn.Module.__call__),
        "encoder-steps-first": Network(encoder(False), steps_first(nn.Module.__call__)),
    }


def main(folder):
    torch.manual_seed(0)
    for name, network in networks().items():
        with torch.no_grad():  # A converter drops biases of zero and gains of one.
            for weights in network.parameters():
                weights += 0.2 * torch.randn_like(weights) * weights.requires_grad
        x, y = torch.randn(4, STEPS, 3), torch.randn(4, 2)
        (folder / f"{name}.tflite").write_bytes(litert_torch.convert(network.eval(), (x[:1],)).model_content())
        before, optimizer = network(x), torch.optim.SGD(network.parameters(), 0.1)
        for _ in range(3):
            optimizer.zero_grad()
            nn.functional.mse_loss(network(x), y).backward()
            optimizer.step()
        np.savez(folder / f"{name}.npz", x=x, y=y, before=before.detach(), after=network(x).detach())


if __name__ == "__main__":
    main(Path(sys.argv[1]))
