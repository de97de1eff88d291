"""The ONNX standard's node cases, from Debian's libonnx-testdata. As a script it prints how satu does on them."""

import sys
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

import satu

FOLDER = Path("/usr/share/libonnx-testdata/data/node")
NUMERIC = {*range(1, 8), *range(9, 14)}


def is_numeric(model):
    return all(port.type.tensor_type.elem_type in NUMERIC for port in [*model.graph.input, *model.graph.output])


def read_case(folder):
    """The model, its inputs and its outputs, or None if it has other values than numeric tensors."""
    model = onnx.load(folder / "model.onnx")
    if not is_numeric(model):
        return None
    data = folder / "test_data_set_0"
    return model, *(
        [numpy_helper.to_array(onnx.load_tensor(str(data / f"{side}_{i}.pb"))) for i in range(len(ports))]
        for side, ports in (("input", model.graph.input), ("output", model.graph.output))
    )


def agree(actual, expected):
    """By the standard's own tolerance, and for floats also within 1e-6 of the largest magnitude."""
    for a, e in zip(actual, expected, strict=True):
        a, e = np.asarray(a), np.asarray(e)
        if a.shape != e.shape or a.dtype != e.dtype:
            return False
        floor = 1e-7 + 1e-6 * float(np.abs(e[np.isfinite(e)]).max(initial=0)) if e.dtype.kind == "f" else 0
        if not (np.allclose(a, e, rtol=1e-3, atol=floor, equal_nan=True) if floor else np.array_equal(a, e)):
            return False
    return True


def verdict(model, inputs, expected, **options):
    """ "right", "wrong", "refused" when it is opened, or "failed" in its run, and the message."""
    stage = "refused"
    try:
        opened = satu.load(model.SerializeToString(), **options)
        stage = "failed"
        return "right" if agree(opened.session().run(*inputs), expected) else "wrong", ""
    except satu.Error as error:
        return stage if error.status == satu.Status.UNSUPPORTED else "failed", str(error)


def peer_is_right(model, inputs, expected):
    import onnxruntime

    onnxruntime.set_default_logger_severity(4)
    try:
        session = onnxruntime.InferenceSession(model.SerializeToString())
        return agree(session.run(None, {p.name: x for p, x in zip(model.graph.input, inputs, strict=True)}), expected)
    except Exception:
        return False


def report(cases):
    counts = Counter()
    for name, case in cases:
        if peer_is_right(*case):
            result, message = verdict(*case)
            counts[result] += 1
            if result != "right":
                print(f"{name}: {result} {' '.join(message.split())}")
    print(f"Of the {counts.total()} cases that ONNX Runtime gets right: {dict(counts)}")


if __name__ == "__main__":
    folders = sorted(FOLDER.glob(sys.argv[1] if len(sys.argv) > 1 else "*"))
    report((folder.name, case) for folder in folders if (case := read_case(folder)))
