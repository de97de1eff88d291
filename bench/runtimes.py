"""Opens a model in each runtime behind one interface. A runtime is imported only by the process that measures it."""

import importlib
import operator
import os
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from bench.cases import EXPORT_FORMS, Array, Case, export_case


@dataclass(frozen=True)
class Runner:
    outputs: list[Array]  # Of the first run.
    invoke: Callable[[], object]  # Runs again on the same inputs, by the binding's cheapest call.


@dataclass(frozen=True)
class Runtime:
    name: str
    package: str
    module: str
    opener: Callable[..., Runner]
    export_forms: tuple[str, ...] = ()  # Those of PyTorch's exports that a further peer is timed on.
    file_for: Callable[[Case], Path] = operator.attrgetter("path")

    def load(self) -> ModuleType:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]  # OpenVINO then uses a stub.
        return importlib.import_module(self.module)

    def open(self, path: Path, inputs: list[Array], threads: int, **options: Any) -> Runner:
        return self.opener(self.load(), path, inputs, threads, **options)


def open_satu(satu: ModuleType, path: Path, inputs: list[Array], threads: int, **options: Any) -> Runner:
    pool = options.pop("pool", None)
    session = satu.load(str(path), threads=threads, **options).session(pool=pool)
    return Runner([np.array(output) for output in session.run(*inputs)], session.invoke)


def open_litert(litert: ModuleType, path: Path, inputs: list[Array], threads: int) -> Runner:
    interpreter = litert.Interpreter(str(path), num_threads=threads)  # XNNPACK is its default delegate.
    for details, array in zip(interpreter.get_input_details(), inputs, strict=True):
        if array.shape != tuple(details["shape"]):
            interpreter.resize_tensor_input(details["index"], array.shape)
    interpreter.allocate_tensors()
    for details, array in zip(interpreter.get_input_details(), inputs, strict=True):
        interpreter.set_tensor(details["index"], array)
    interpreter.invoke()
    outputs = [interpreter.get_tensor(details["index"]) for details in interpreter.get_output_details()]
    return Runner(outputs, interpreter.invoke)


def open_openvino(openvino: ModuleType, path: Path, inputs: list[Array], threads: int) -> Runner:
    settings = {
        "INFERENCE_PRECISION_HINT": "f32",  # The default is bf16 where the CPU has it.
        "INFERENCE_NUM_THREADS": threads,
        "PERFORMANCE_HINT": "LATENCY",
        "ENABLE_CPU_PINNING": False,  # It would pin the calling thread, which the other runtime shares.
    }
    request = openvino.Core().compile_model(str(path), "CPU", settings).create_infer_request()
    outputs = list(request.infer(inputs).to_tuple())
    return Runner(outputs, lambda: request.infer(share_outputs=True))


def converted_to_onnx(path: Path) -> Path:
    """ONNX Runtime cannot read the file itself. The result, or the converter's complaint, is kept beside it."""
    converted, complaint = path.with_suffix(".onnx"), path.with_suffix(".onnx-error")
    if not converted.exists() and not complaint.exists():
        arguments = ["--tflite", str(path), "--output", str(converted), "--opset", "18"]
        done = subprocess.run([sys.executable, "-m", "tf2onnx.convert", *arguments], capture_output=True, text=True)
        if done.returncode:
            complaint.write_text(done.stderr.splitlines()[-1])
    if complaint.exists():
        raise RuntimeError(f"tf2onnx: {complaint.read_text()}")
    return converted


def onnx_file(case: Case) -> Path:
    """For PyTorch's networks, its own export, and what ONNX Runtime's own dynamic quantizer makes of that."""
    if case.network not in EXPORT_FORMS:
        return converted_to_onnx(case.path)
    path = case.path.with_suffix(".onnx")
    if not path.exists():
        onnx, quantization = importlib.import_module("onnx"), importlib.import_module("onnxruntime.quantization")
        original = onnx.load(export_case(case.network, "f32").path.with_suffix(".onnx"))
        del original.graph.value_info[:]  # The quantizer transposes some weights, and would trip over their old shapes.
        quantization.quantize_dynamic(original, path)
    return path


def open_onnxruntime(onnxruntime: ModuleType, path: Path, inputs: list[Array], threads: int) -> Runner:
    onnxruntime.disable_telemetry_events()
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(path, settings, providers=["CPUExecutionProvider"])
    feed = {details.name: array for details, array in zip(session.get_inputs(), inputs, strict=True)}
    return Runner(session.run(None, feed), lambda: session.run(None, feed))


def open_onert(onert: ModuleType, path: Path, inputs: list[Array], threads: int) -> Runner:
    os.environ["NUM_THREADS"] = str(threads)  # Read once in a process.
    session = onert.infer.session(str(path))
    outputs = [np.array(output) for output in session.infer(inputs)]
    return Runner(outputs, lambda: session.run())  # The closure keeps the session's input buffers alive.


SATU = Runtime("satu", "satu", "satu", open_satu)
LITERT = Runtime("LiteRT", "ai-edge-litert", "ai_edge_litert.interpreter", open_litert)
FURTHER_PEERS = (
    Runtime("OpenVINO", "openvino", "openvino", open_openvino, ("f32", "dynamic", "weight-only", "int8")),
    Runtime("ONNX Runtime", "onnxruntime", "onnxruntime", open_onnxruntime, ("f32", "dynamic"), onnx_file),
    Runtime("onert", "onert", "onert", open_onert),
)
