"""Generates the benchmark suite into the cache: `python -m bench.suite [NETWORK...]`.

Each model gets a folder with `model.tflite` and `input_0.npy`. Delete a folder to have it made again.
"""

import contextlib
import io
import os
import sys

import numpy as np
from ai_edge_litert.interpreter import Interpreter
from numpy.typing import NDArray

from bench.cases import SUITE, SUITE_FORMS, suite_case


def encode(interpreter: Interpreter, sample: NDArray[np.float32]) -> NDArray[np.generic]:
    """The sample in the type of the model's input."""
    (details,) = interpreter.get_input_details()
    scale, zero_point = details["quantization"]
    if not scale:
        return sample
    quantized: NDArray[np.int8] = np.clip(np.rint(sample / scale) + zero_point, -128, 127).astype(np.int8)
    return quantized


def require_alive(name: str, interpreter: Interpreter, samples: list[NDArray[np.float32]]) -> None:
    """Refuses a model whose output hardly follows its input: checking a runtime on it would prove nothing."""
    outputs = []
    for sample in samples:
        interpreter.set_tensor(interpreter.get_input_details()[0]["index"], encode(interpreter, sample))
        interpreter.invoke()
        outputs.append(interpreter.get_tensor(interpreter.get_output_details()[0]["index"]).astype(np.float64))
    share = np.std(outputs[0] - outputs[1]) / (np.std(outputs[0]) or np.inf)
    if not share > 0.05:
        raise SystemExit(f"{name}: activations collapsed; another input moves the output by {share:.1%} of its spread")
    print(f"{name}: another input moves the output by {share:.0%} of its spread", file=sys.stderr)


def generate(network: str) -> None:
    missing = [form for form in SUITE_FORMS if not suite_case(network, form).path.exists()]
    if not missing:
        return
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    from bench import networks  # TensorFlow takes seconds to load, and a full cache does not need it.

    model, calibration, sample = networks.build(network)
    for form in missing:
        with contextlib.redirect_stdout(io.StringIO()):  # The converter lists every variable.
            content = networks.convert(model, form, calibration)
        interpreter = Interpreter(model_content=content)
        interpreter.allocate_tensors()
        path = suite_case(network, form).path
        require_alive(path.parent.name, interpreter, [sample, calibration[:1]])
        path.parent.mkdir(parents=True, exist_ok=True)
        np.save(path.with_name("input_0.npy"), encode(interpreter, sample))
        partial = path.with_suffix(".partial")
        partial.write_bytes(content)
        partial.rename(path)


if __name__ == "__main__":
    for requested in sys.argv[1:] or SUITE:
        if requested not in SUITE:
            raise SystemExit(f"unknown network {requested!r}; the suite has {', '.join(SUITE)}")
        generate(requested)
