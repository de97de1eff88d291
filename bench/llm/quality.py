"""How far each runtime strays from what the same weights give in float."""

import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import gguf
import numpy as np
from numpy.typing import NDArray

import satu
from bench.cases import ROOT
from bench.llm.models import FOLDER, SHAPES, Stored, trained_floats, write_gguf
from bench.llm.runners import BATCH, Logits, Peer, PeerModel, Satu, quantize_rows
from bench.report import Table

TYPES = ["q4_0", "q4_1", "q5_0", "q5_1", "q8_0", "iq4_nl", "mxfp4", "q4_k", "q5_k", "q6_k", "iq4_xs", "f16", "bf16"]
TOKENS = 2048  # A few tokens carry the mean, so that over 512 it moves by a tenth with any change in rounding.
# Rows of 576 cannot take blocks of 256, so zeros widen the model. Its norms make up for them.
SHARE = 576 / 768
WIDENED = replace(SHAPES["135m"], width=768, heads=12, groups=4, epsilon=1e-5 * SHARE)


def log_softmax(logits: Logits) -> NDArray[np.float64]:
    shifted = logits.astype(np.float64) - logits.max(-1, keepdims=True)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(-1, keepdims=True)))


def divergence(want: Logits, got: Logits) -> float:
    """The Kullback-Leibler divergence of one token's distribution, in nats."""
    exact = log_softmax(want)
    return float(np.exp(exact) @ (exact - log_softmax(got)))


def widened_tensors(kind: str) -> Iterator[Stored]:
    trained = {tensor.name: tensor.data for tensor in gguf.GGUFReader(trained_floats()).tensors}
    for name, sizes in WIDENED.tensors():
        padded = np.pad(trained[name], [(0, size - old) for size, old in zip(sizes, trained[name].shape, strict=True)])
        yield (
            (name, padded * np.float32(SHARE**0.5), "f32")
            if len(sizes) == 1
            else (name, quantize_rows(padded, kind), kind)
        )


def scored(runner: Satu | Peer, tokens: list[int]) -> Iterator[Logits]:
    return (row for at in range(0, len(tokens), BATCH) for row in runner.run(tokens[at : at + BATCH], at, True))


def exact_model(path: Path) -> satu.Model:
    """The floats that the `gguf` package gives for the blocks. Tests hold satu's float kernels to `transformers`."""
    floats = ((t.name, gguf.dequantize(t.data, t.tensor_type), "f32") for t in gguf.GGUFReader(path).tensors)
    with tempfile.TemporaryDirectory(dir=FOLDER) as folder:
        return satu.load(write_gguf(Path(folder, "floats.gguf"), WIDENED, floats))


def measure(kinds: list[str], threads: int) -> Table:
    tokens = list(satu.Tokenizer(trained_floats()).encode(" ".join((ROOT / "LICENSE").read_text().split())))[:TOKENS]
    table = Table(
        "Quality", f"Mean KL divergence from the same weights in float32, over {len(tokens)} tokens of LICENSE."
    )
    for kind in kinds:
        path = FOLDER / f"widened-{kind}.gguf"
        if not path.exists():
            write_gguf(path, WIDENED, widened_tensors(kind))
        runners: list[Satu | Peer] = [Satu(model, threads) for model in (exact_model(path), satu.load(path))]
        runners.append(Peer(PeerModel(path), threads, context=TOKENS))
        rows = zip(*(scored(runner, tokens) for runner in runners), strict=True)
        ours, theirs = np.mean([[divergence(want, row) for row in got] for want, *got in rows], axis=0).tolist()
        table.rows.append(
            {"Weights": kind, "satu": f"{ours:.2e}", "llama.cpp": f"{theirs:.2e}", "Ratio": ours / theirs}
        )
        if ours > 1.1 * theirs:
            table.failures.append(f"{kind} strays more than 1.1 times as far as llama.cpp")
    return table
