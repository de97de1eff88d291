"""One training step in each runtime: Adam on a cross-entropy, from a batch in memory to its loss as a number.

As a program, it prints the bytes by which some steps raise the peak memory of a process that has done its imports.
"""

import ctypes
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from bench import memory
from bench.train.networks import NETWORKS, Network

RATE, EPSILON = 1e-4, 1e-7
RUNNERS = ("satu", "pytorch", "pytorch-channels-last")

Step = Callable[[], float]


def satu_step(network: Network, data: Any, path: Path, threads: int) -> Step:
    import satu

    layers = sum(layer.learns for layer in network.layers if layer.weights)
    settings: dict[str, Any] = {"loss": "sparse_cross_entropy", "learning_rate": RATE, "epsilon": EPSILON}
    trainer = satu.Trainer(path, batch_size=network.batch, layers=layers, threads=threads, **settings)
    return lambda: trainer.step(*data).loss


def torch_step(network: Network, data: Any, threads: int, channels_last: bool) -> Step:
    """With the fused optimizer, activations in place, and subnormal numbers flushed."""
    import torch

    functions = torch.nn.functional
    torch.set_num_threads(threads)
    torch.set_flush_denormal(True)
    layout = torch.channels_last if channels_last else torch.contiguous_format

    def arranged(array: Any, order: tuple[int, ...] = (0, 3, 1, 2)) -> Any:
        tensor = torch.from_numpy(array)
        return tensor.permute(order).clone(memory_format=layout) if array.ndim == 4 else tensor

    parameters = {}
    for index, layer in enumerate(network.layers):
        order = (3, 0, 1, 2) if layer.kind == "DEPTHWISE_CONV_2D" else (0, 3, 1, 2)
        if layer.weights:
            parameters[index] = [arranged(array, order).requires_grad_(layer.learns) for array in network.arrays(index)]
    learning = [tensor for pair in parameters.values() for tensor in pair if tensor.requires_grad]
    optimizer = torch.optim.Adam(learning, RATE, eps=EPSILON, fused=True)
    pictures, classes = arranged(data[0]), torch.from_numpy(data[1]).long()
    last_reader = {value: index for index, layer in enumerate(network.layers) for value in layer.inputs}

    def forward() -> Any:
        values = {0: pictures}
        for index, layer in enumerate(network.layers):
            x, *rest = (values.pop(i) if last_reader[i] == index else values[i] for i in layer.inputs)
            if layer.kind == "FULLY_CONNECTED":
                x = functions.linear(x, *parameters[index])
            elif layer.weights:
                groups = 1 if layer.kind == "CONV_2D" else layer.shape[-1]
                x = functions.conv2d(x, *parameters[index], layer.stride, layer.weights[1] // 2, 1, groups)
            else:
                x = x + rest[0] if rest else functions.adaptive_avg_pool2d(x, 1).flatten(1)
            if layer.activation != "NONE":
                x = getattr(functions, layer.activation.lower())(x, inplace=True)
            values[index + 1] = x
        return x

    def step() -> float:
        optimizer.zero_grad()
        loss = functions.cross_entropy(forward(), classes)
        loss.backward()
        optimizer.step()
        return float(loss.item())

    return step


def make_step(runner: str, network: Network, data: Any, path: Path, threads: int) -> Step:
    if runner == "satu":
        return satu_step(network, data, path, threads)
    return torch_step(network, data, threads, runner == "pytorch-channels-last")


def main(runner: str, name: str, path: str, threads: str) -> None:
    __import__("satu" if runner == "satu" else "torch._dynamo")  # An optimizer would import this part later.
    data = NETWORKS[name].data()
    ctypes.CDLL(None).malloc_trim(0)  # Or what the imports freed would serve for nothing.
    before = memory.restart_peak()
    step = make_step(runner, NETWORKS[name], data, Path(path), int(threads))
    for _ in range(3):
        step()
    print(round((memory.peak() - before) * 2**20))


if __name__ == "__main__":
    main(*sys.argv[1:])
