"""SmolLM2-135M in both of litert-torch's forms, on satu and on LiteRT with XNNPACK.

Each runtime gets one buffer for each cache, as both its input and its output, which is the fastest way on either.
"""

import ctypes as c
import subprocess
import time
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert.compiled_model import CompiledModel
from ai_edge_litert.options import CpuOptions, Options
from huggingface_hub import snapshot_download
from numpy.typing import NDArray
from tokenizers import Tokenizer

from bench import report
from bench.cases import CACHE, ROOT
from bench.machine import COMMAND
from bench.reference import ONE_INPUT_ALLOWANCE
from bench.timing import in_fresh_process, settle, tenth_percentile

TRAINED = "HuggingFaceTB/SmolLM2-135M-Instruct"
FILES = {"export_hf": CACHE / "llm/135m-export_hf.litertlm", "generative": CACHE / "llm/135m-generative.tflite"}
BATCH, DECODED, FILLED = 128, 16, (128, 1024)
HIDDEN = np.float32(-0.7) * np.finfo(np.float32).max
PASSAGE = "The ferry leaves the harbour at seven, unless fog lies on the water and the captain decides to wait. "
PASSAGE += "Interest rates rose for the third time this year, and house prices began to fall in most cities. "

Array = NDArray[Any]
Clock = Callable[[], float]


def prepare() -> Path:
    """Converts what is missing, which takes minutes, and gives the checkpoint's folder."""
    checkpoint = Path(snapshot_download(TRAINED, allow_patterns=["*.json", "*.txt", "model.safetensors"]))
    if missing := [path for path in FILES.values() if not path.exists()]:
        missing[0].parent.mkdir(parents=True, exist_ok=True)
        subprocess.run(["make", "converters"], cwd=ROOT, check=True)
        script = Path(__file__).with_name("litert_exports.py")
        subprocess.run([ROOT / ".venv-convert/bin/python", "-P", script, checkpoint, *missing], check=True)
    return checkpoint


class OnSatu:
    """Through the C interface, since Python's does not bind buffers."""

    def __init__(self, path: Path, threads: int) -> None:
        self.library, self.error = c.CDLL(str(COMMAND.with_name("libsatu.so"))), c.create_string_buffer(2048)
        self.session, model = c.c_void_p(), c.c_void_p()
        options = (c.c_size_t * 2)(2 * c.sizeof(c.c_size_t), threads)  # The size, and the first option.
        self.check("satu_model_open", bytes(path), None, c.byref(model))
        self.check("satu_session_create", model, options, c.byref(self.session))
        self.library.satu_model_close(model)
        self.prefix = "prefill_decode:" if path.suffix == ".litertlm" else ""
        self.library.satu_session_find_input.restype = self.library.satu_session_find_output.restype = c.c_void_p
        self.buffers: dict[str, Array] = {}

    def __del__(self) -> None:
        self.library.satu_session_destroy(self.session)

    def check(self, function: str, *arguments: object) -> None:
        if getattr(self.library, function)(*arguments, self.error) != 0:
            raise RuntimeError(self.error.value.decode())

    def bind(self, side: str, name: str, array: Array) -> None:
        tensor = c.c_void_p(getattr(self.library, f"satu_session_find_{side}")(self.session, name.encode()))
        self.check("satu_tensor_bind", tensor, c.c_void_p(array.ctypes.data), c.c_size_t(array.nbytes))

    def set_up(self, signature: str, inputs: dict[str, Any], outputs: dict[str, Any]) -> None:
        self.check("satu_session_select", self.session, (self.prefix + signature).encode())
        for name, details in outputs.items():
            if name not in self.buffers:
                size = int(np.prod(details["shape"]))
                room = np.zeros(size + 16, np.float32)
                self.buffers[name] = room[-room.ctypes.data % 64 // 4 :][:size]  # At the start of a cache line.
            self.bind("output", name, self.buffers[name])
            if name in inputs:
                self.bind("input", name, self.buffers[name])

    def run(self, signature: str, feeds: dict[str, Array]) -> None:
        self.check("satu_session_select", self.session, (self.prefix + signature).encode())
        for name, array in feeds.items():
            self.bind("input", name, array)
        self.check("satu_session_run", self.session)

    def logits(self) -> Array:
        return self.buffers["logits"].copy()


class OnLiteRT:
    def __init__(self, path: Path, threads: int) -> None:
        data = path.read_bytes()
        start = next(at for at in range(0, len(data), 1 << 14) if data[at + 4 : at + 8] == b"TFL3")
        self.data = data[start:]
        self.model = CompiledModel.from_buffer(self.data, options=Options(cpu_options=CpuOptions(num_threads=threads)))
        self.buffers: dict[str, Any] = {}
        self.ports: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {}

    def details(self, signature: str) -> tuple[dict[str, Any], dict[str, Any]]:
        return self.model.get_input_tensor_details(signature), self.model.get_output_tensor_details(signature)

    def set_up(self, signature: str, inputs: dict[str, Any], outputs: dict[str, Any]) -> None:
        for name, details in outputs.items():
            if name not in self.buffers:
                self.buffers[name] = self.model.create_output_buffer_by_name(signature, name)
                self.buffers[name].write(np.zeros(details["shape"], np.float32))
        self.ports[signature] = (
            {
                name: self.buffers.get(name) or self.model.create_input_buffer_by_name(signature, name)
                for name in inputs
            },
            {name: self.buffers[name] for name in outputs},
        )

    def run(self, signature: str, feeds: dict[str, Array]) -> None:
        inputs, outputs = self.ports[signature]
        for name, array in feeds.items():
            inputs[name].write(array)
        self.model.run_by_name(signature, inputs, outputs)

    def logits(self) -> Array:
        return np.asarray(
            self.buffers["logits"].read(int(np.prod(self.details("decode")[1]["logits"]["shape"])), np.float32)
        )


def timed(runner: OnSatu | OnLiteRT, tokens: Array, position: int, context: int | None, clock: Clock) -> float:
    """Runs some tokens. `context` is the width of the mask, if the model takes one."""
    positions = np.arange(position, position + len(tokens), dtype=np.int32)
    feeds = {"tokens": tokens[None], "input_pos": positions}
    if context:
        feeds["mask"] = np.where(np.arange(context) <= positions[:, None], np.float32(0), HIDDEN)[None, None]
    start = clock()
    runner.run("decode" if len(tokens) == 1 else f"prefill_{BATCH}", feeds)
    return clock() - start


def original_logits(checkpoint: Path, tokens: Array) -> Array:
    """In float, at the positions that are decoded."""
    import torch
    import transformers

    network = transformers.AutoModelForCausalLM.from_pretrained(checkpoint, dtype=torch.float32)
    kept = torch.tensor([filled + i for filled in FILLED for i in range(DECODED)])
    with torch.no_grad():
        logits = network(torch.from_numpy(tokens)[None].long(), logits_to_keep=kept).logits
    return np.asarray(logits).reshape(len(FILLED), DECODED, -1)


def error(got: list[Array], want: Array) -> float:
    """The root mean square. Adding a number to all of a token's logits changes nothing, and is no error."""
    return float(np.sqrt((np.array(got[-DECODED:]) - want).var(axis=1).mean()))


def race(form: str, threads: int, tokens: Array, original: Array, rounds: int, clock: Clock) -> list[report.Row]:
    peer = OnLiteRT(FILES[form], threads)
    runners: list[OnSatu | OnLiteRT] = [OnSatu(FILES[form], threads), peer]
    for signature in (f"prefill_{BATCH}", "decode"):
        for runner in runners:
            runner.set_up(signature, *peer.details(signature))
    mask = peer.details("decode")[0].get("mask")
    context = mask["shape"][-1] if mask else None
    rows, done = [], 0
    for filled, want in zip(FILLED, original, strict=True):
        logits: list[list[Array]] = [[], []]
        prefills: list[list[float]] = [[], []]
        decodes: list[list[float]] = [[], []]
        for runner in runners:
            for at in range(done, filled - BATCH, BATCH):
                timed(runner, tokens[at : at + BATCH], at, context, clock)
        for _ in range(rounds):
            for side, runner in enumerate(runners):
                settle()
                prefills[side].append(timed(runner, tokens[filled - BATCH : filled], filled - BATCH, context, clock))
                for at in range(filled, filled + DECODED):
                    decodes[side].append(timed(runner, tokens[at : at + 1], at, context, clock))
                    logits[side].append(runner.logits())
        done = filled
        row: report.Row = {"export": form, "threads": threads, "tokens so far": filled}
        rates = {
            "prefill": [BATCH / min(times) for times in prefills],
            "decode": [1 / tenth_percentile([times]) for times in decodes],
        }
        for job, (ours, theirs) in rates.items():
            row |= {f"{job}, satu": ours, f"{job}, LiteRT": theirs, f"{job} ratio": ours / theirs}
        rows.append(row | {"error ratio": error(logits[0], want) / error(logits[1], want)})
    return rows


def measure(threads: Iterable[int] = (1, 2), rounds: int = 3, clock: Clock = time.perf_counter) -> report.Table:
    checkpoint = prepare()
    ids = Tokenizer.from_file(str(checkpoint / "tokenizer.json")).encode(PASSAGE).ids
    tokens = np.resize(np.array(ids, np.int32), max(FILLED) + DECODED)
    original = in_fresh_process(partial(original_logits, checkpoint, tokens))
    note = f"Tokens a second, with the converters' default int8 weights. Prefill takes the last {BATCH} tokens so far. "
    note += "The error ratio is satu's distance from the logits in float, over LiteRT's."
    table = report.Table("Exports of litert-torch, beside LiteRT", note)
    for form in FILES:
        for count in threads:
            table.rows += in_fresh_process(partial(race, form, count, tokens, original, rounds, clock))
    wrong = [row for row in table.rows if not row["error ratio"] <= ONE_INPUT_ALLOWANCE]
    table.failures = [
        f"{row['export']}: the logits are {row['error ratio']:.2f} times as far off as LiteRT's" for row in wrong
    ]
    return table
