"""A language model at four bits, calibrated on sayings and judged on a licence, beside plain Q4_0."""

import time
from pathlib import Path

import numpy as np

import satu
import satu.llm
from bench.cases import ROOT, Array
from bench.quantize.networks import FOLDER
from bench.quantize.samples import sayings
from bench.report import Table
from satu.llm import download

MODEL, TOKENS, PASSAGE = "HuggingFaceTB/SmolLM2-135M-Instruct", 2048, 512


def log_probabilities(model: Path, passages: Array, threads: int) -> Array:
    session = satu.load(model, threads).session(signature="score")
    logits = np.concatenate([session.run(passage, np.int32(0))[0] for passage in passages])
    logits -= logits.max(-1, keepdims=True)
    return np.asarray(logits - np.log(np.exp(logits).sum(-1, keepdims=True)))


def measure(threads: int) -> Table:
    checkpoint, plain, ours = download(MODEL), FOLDER / "plain-q4_0", FOLDER / "calibrated-q4_0"
    satu.llm.export(checkpoint, plain, weights="q4_0")
    text = "\n\n".join(sayings("science", "literature", "computers", "politics", "work")[::9])
    start = time.perf_counter()
    report = satu.quantize(checkpoint, ours, "int4", text=text, threads=threads)
    seconds = time.perf_counter() - start
    tokens = satu.Tokenizer(checkpoint).encode(" ".join((ROOT / "LICENSE").read_text().split()))[:TOKENS]
    passages = np.array(tokens[: len(tokens) // PASSAGE * PASSAGE], np.int32).reshape(-1, PASSAGE)
    exact = log_probabilities(checkpoint, passages, threads)
    own, others = (
        float(np.mean(np.sum(np.exp(exact) * (exact - log_probabilities(model, passages, threads)), -1)))
        for model in (ours, plain)
    )
    sizes = [(model / "model.circle").stat().st_size for model in (ours, plain)]
    row = {"Passages": report.calibration_samples, "Calibrated": own, "Plain": others, "Ratio": own / others}
    note = f"{MODEL}: the mean KL divergence from the checkpoint over {passages.size} tokens of LICENSE."
    return Table("A language model", note, [row | {"Size ratio": sizes[0] / sizes[1], "Seconds": seconds}])
