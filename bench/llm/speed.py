"""Prefill, decode, the first token and peak memory."""

import functools
import time
from pathlib import Path

import numpy as np

import satu
from bench import memory
from bench.llm.bandwidth import bandwidth
from bench.llm.models import FOLDER, SHAPES, cache_donor, prepare
from bench.llm.runners import BATCH, Logits, Peer, PeerModel, Satu, SatuFarIn
from bench.report import Row, Table
from bench.timing import Call, in_fresh_process, settle, tenth_percentile

DECODED, FAR_IN, SHORT_PROMPT = 12, 4096, 32
TOKENS: list[int] = np.random.default_rng(0).integers(0, 49152, BATCH + DECODED).tolist()
LEAST_CORRELATION = 0.99


class Trial:
    """One runner's times, in seconds."""

    def __init__(self, runner: Satu | SatuFarIn | Peer, position: int = BATCH) -> None:
        self.runner, self.position = runner, position
        self.prefills: list[float] = []
        self.decodes: list[float] = []

    def prefill(self) -> Logits:
        settle()
        start = time.perf_counter()
        logits = self.runner.run(TOKENS[:BATCH], 0)
        self.prefills.append(time.perf_counter() - start)
        return logits

    def decode(self) -> Logits:
        settle()
        for position, token in enumerate(TOKENS[BATCH:], self.position):
            start = time.perf_counter()
            logits = self.runner.run([token], position)
            self.decodes.append(time.perf_counter() - start)
        return logits

    @property
    def prefill_rate(self) -> float:
        return BATCH / min(self.prefills)

    @property
    def decode_rate(self) -> float:
        return 1 / tenth_percentile([self.decodes])


def take_turns(first: Call, second: Call, seconds: float) -> None:
    """Each has at least one."""
    end = time.perf_counter() + seconds
    while True:
        first()
        second()
        if time.perf_counter() >= end:
            return


def full_cache(size: str, flash: bool) -> bytes:
    """llama.cpp's state after FAR_IN tokens."""
    path = FOLDER / f"{size}-{flash}.state"
    if not path.exists():
        donor = Peer(PeerModel(cache_donor(size)), 2, flash, FAR_IN + 256)
        for position in range(0, FAR_IN, BATCH):
            donor.run([token % 256 for token in TOKENS[:BATCH]], position)
        path.write_bytes(donor.save())
    return path.read_bytes()


def race_at_decoding(
    size: str, file_bytes: int, ours: Trial, theirs: list[Trial], threads: int, seconds: float
) -> tuple[float, float, str]:
    """Gives satu's rate, the ratio to the faster of llama.cpp's, and the share of the memory's bandwidth."""
    for trial in theirs:
        trial.decode()
    decoder, shape = max(theirs, key=lambda trial: trial.decode_rate), SHAPES[size]
    take_turns(ours.decode, decoder.decode, seconds)
    read = file_bytes + ours.position * shape.layers * 2 * shape.groups * shape.depth * 2
    return (
        ours.decode_rate,
        ours.decode_rate / decoder.decode_rate,
        f"{ours.decode_rate * read / bandwidth(threads):.0%}",
    )


def race(size: str, file_bytes: int, model: satu.Model, peer: PeerModel, threads: int, seconds: float) -> Row | str:
    """The first round checks the logits, and finds out whether flash attention suits each of llama.cpp's jobs."""
    ours, theirs = Trial(Satu(model, threads)), [Trial(Peer(peer, threads, flash)) for flash in (True, False)]
    got, want = ([trial.prefill(), trial.decode()] for trial in (ours, theirs[0]))
    correlation = float(min(np.corrcoef(a, b)[0, 1] for a, b in zip(got, want, strict=True)))
    if not correlation >= LEAST_CORRELATION:
        return f"the logits have a correlation of only {correlation:.4f} with llama.cpp's"
    for trial in (theirs[1], ours):
        trial.prefill()
    prefiller = max(theirs, key=lambda trial: trial.prefill_rate)
    if prefiller.prefills[0] < seconds:
        take_turns(prefiller.prefill, ours.prefill, seconds)
    row: Row = {"Prefill": ours.prefill_rate, "Prefill ratio": ours.prefill_rate / prefiller.prefill_rate}
    row |= zip(
        ("Decode", "Decode ratio", "Of bandwidth"),
        race_at_decoding(size, file_bytes, ours, theirs, threads, seconds),
        strict=True,
    )
    ours, theirs = Trial(SatuFarIn(model, threads, FAR_IN), FAR_IN), []
    for flash in (True, False):
        runner = Peer(peer, threads, flash, FAR_IN + 256)
        runner.restore(full_cache(size, flash))
        theirs.append(Trial(runner, FAR_IN))
    far_in = race_at_decoding(size, file_bytes, ours, theirs, threads, seconds)
    return row | dict(zip((f"At {FAR_IN}", "Its ratio", "Its bandwidth"), far_in, strict=True))


def speed(cases: list[tuple[str, str]], thread_counts: list[int], seconds: float) -> Table:
    table = Table("Speed", f"satu's tokens a second: a prompt of {BATCH}, then one at a time. The memory reads")
    for size, recipe in cases:
        path = prepare(size, recipe)
        model, peer = satu.load(path), PeerModel(path)
        for threads in thread_counts:
            result = race(size, path.stat().st_size, model, peer, threads, seconds)
            if isinstance(result, str):
                table.failures.append(f"{size} {recipe}: {result}")
            else:
                table.rows.append({"Model": size, "Weights": recipe, "Threads": threads, **result})
    table.note += ",".join(f" {bandwidth(n) / 1e9:.1f} GB/s on {n}" for n in thread_counts) + " threads."
    return table


def start(path: Path, way: str, threads: int, tokenizes: bool) -> tuple[float, float]:
    """The seconds to the first token after a short prompt, and the peak MiB once a long one has run too."""
    before, begun = memory.restart_peak(), time.perf_counter()
    held = satu.Tokenizer(path) if way == "satu" and tokenizes else None  # llama.cpp's model includes its own.
    runner = Satu(satu.load(path), threads) if way == "satu" else Peer(PeerModel(path, way == "mapped"), threads)
    runner.run(TOKENS[:SHORT_PROMPT], 0)
    seconds, trial = time.perf_counter() - begun, Trial(runner)
    trial.prefill()
    trial.decode()
    del held
    return seconds, memory.peak() - before


def startup(cases: list[tuple[str, str]], threads: int) -> Table:
    note = f"A new process, with the file in the page cache: seconds to the first token after {SHORT_PROMPT}, and the"
    table = Table(
        "Start", f"{note} peak MiB with a prompt of {BATCH}. llama.cpp maps its file by default, or reads it."
    )
    for size, recipe in cases:
        path = prepare(size, recipe)
        row: Row = {"Model": size, "Weights": recipe, "File": len(path.read_bytes()) / 2**20}
        for way in ("satu", "mapped", "read"):
            figures = in_fresh_process(functools.partial(start, path, way, threads, size == "135m"))
            row |= zip((f"Seconds, {way}", f"MiB, {way}"), figures, strict=True)
        table.rows.append(row)
    return table
