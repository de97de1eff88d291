"""Each format and type of weights meets each backend and tool. A pair gives the right result, or is refused by name.

REFUSED lists every refusal, so a pair that stops working fails. `make sanitize` runs this under AddressSanitizer.
"""

import json
import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from onnxruntime import quantization

import exported
import llama
import satu
import satu.llm
from command import BUILD, ROOT
from litert_models import Language
from onnx_files.onnx_models import W, parse

SHAPE, CLASSES = (1, 3, 8, 8), 32
FORMS = ["float32", "float16", "dynamic", "int4", "int8", "16x8", "uint8", "int16", "int8_wo", "int16_wo"]
NETWORKS = [f"{form}.{suffix}" for form in FORMS for suffix in ("tflite", "circle")]
NETWORKS += ["float32.onnx", "dynamic.onnx", "int8.onnx", "float32.package", "int8.zip", "int4.task"]
LANGUAGE_MODELS = ["f16.gguf", "q8_0.gguf", "q4_0.gguf", "q5_1.gguf", "bf16.checkpoint", "q4_0.llm", "float32.litertlm"]
BACKENDS = ["cpu", "reference", "micro:65536", f"{BUILD}/tests/c/mock.so,cpu"]
BACKENDS += [] if "asan" in os.environ.get("LD_PRELOAD", "") else ["opencl,cpu"]  # PoCL's LLVM fails under ASan.

# The tool, the file, and the words that must be in the message. The first two are patterns.
LANGUAGE = r"\.(gguf|checkpoint|llm)"
REFUSED = [
    (r"\w+ micro", r"^int4\.", "blockwise"),
    (r"\w+ micro", LANGUAGE, "no state between signatures"),
    ("convert .tflite", LANGUAGE, "ROPE"),
    ("convert .circle", "q5_1", "q5_1"),
    ("quantize", r"\.(gguf|llm)", "from its checkpoint"),
    ("quantize", r"^int4\.", "start from the float model"),
    ("quantize", r"^(dynamic|u?int8|16x8|int16|int8_wo)\.", "quantized already"),
    ("train", LANGUAGE, "language model"),
    ("train", r"\.(task|litertlm)", "bundle"),
    ("train all", r"^(dynamic|int4|u?int8|16x8|int16|int8_wo|int16_wo)\.", "no layer with float weights"),
]


@dataclass
class Case:
    path: Path
    samples: np.ndarray | None = None  # None for a language model.

    def results(self, source=None, **load):
        """Real values, for the first samples or for a few tokens."""
        model = satu.load(source or self.path, **load)
        if self.samples is None:
            return satu.llm.Generator(model).score([3, 1, 4, 1, 5])
        session = model.session()
        return np.concatenate([session.run_floats(x[None])[0] for x in self.samples[:3]])

    def stored_samples(self):
        """In the type of the model's input."""
        (port,) = satu.load(self.path).session().inputs
        if port.dtype.kind == "f":
            return self.samples
        limits = np.iinfo(port.dtype)
        return np.rint(self.samples / port.scale + port.zero_point).clip(limits.min, limits.max).astype(port.dtype)

    def check(self, got, exact=False):
        """Where activations are rounded, backends and batches may round them otherwise."""
        want = self.results(backends="reference")
        rounds = self.samples is None or re.match("dynamic|int4", self.path.name)
        tolerance = 1e-4 if exact or not rounds else 0.03
        np.testing.assert_allclose(got, want, rtol=0, atol=tolerance * np.abs(want).max())


class Samples(quantization.CalibrationDataReader):
    def __init__(self, samples):
        self.rest = iter({"x": x[None]} for x in samples)

    def get_next(self):
        return next(self.rest, None)


def write_network(path, samples):
    form, original = path.stem, path.with_name("original.onnx")
    graph = f"""g (float{list(SHAPE)} x) => (float[1,{CLASSES}] y) {{
      a = Conv <pads = [1,1,1,1]> (x, w1, b1)
      b = Relu (a)
      c = Conv <pads = [1,1,1,1], group = 32> (b, w2)
      d = Add (b, c)
      e = GlobalAveragePool (d)
      f = Flatten (e)
      g = Gemm <transB = 1> (f, w3, b3)
      y = Softmax (g)
    }}"""
    weights = {
        "w1": W(32, 3, 3, 3) / 4,
        "b1": W(32),
        "w2": W(32, 1, 3, 3) / 4,
        "w3": W(CLASSES, 32) / 6,
        "b3": W(CLASSES),
    }
    original.write_bytes(parse(graph, **weights).SerializeToString())
    if path.suffix == ".onnx":
        writers = {
            "float32": shutil.copy,
            "dynamic": quantization.quantize_dynamic,
            "int8": lambda *paths: quantization.quantize_static(*paths, Samples(samples)),
        }
        writers[form](original, path)
    elif path.suffix in (".package", ".zip", ".task"):
        folder = path if path.suffix == ".package" else path.with_name("unpacked")
        folder.mkdir()
        write_network(folder / f"{form}.tflite", samples)
        (folder / "original.onnx").unlink()
        if path.suffix != ".task":
            (folder / "metadata").mkdir()
            (folder / "metadata/MANIFEST").write_text(json.dumps({"models": [f"{form}.tflite"]}))
        if folder != path:
            Path(shutil.make_archive(folder, "zip", folder)).rename(path)
    elif form == "float32":
        satu.convert(original, path)
    else:
        satu.quantize(original, path, form, x=samples)


def write_language_model(path):
    checkpoint = llama.write_checkpoint(path if path.suffix == ".checkpoint" else path.with_name("checkpoint"))
    if path.suffix == ".gguf":
        llama.write_gguf(checkpoint, path, path.stem)
    elif path.suffix == ".llm":
        satu.llm.export(checkpoint, path, weights=path.stem)
    elif path.suffix == ".litertlm":
        path.write_bytes(Language().container())


@pytest.fixture(scope="module", params=NETWORKS + LANGUAGE_MODELS)
def case(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("case") / request.param
    if request.param in LANGUAGE_MODELS:
        write_language_model(path)
        return Case(path)
    samples = np.random.default_rng(1).uniform(-1, 1, (20, *SHAPE[1:])).astype(np.float32)
    write_network(path, samples)
    return Case(path, samples)


def attempt(tool, case, work):
    words = [words for tools, files, words in REFUSED if re.match(tools, tool) and re.search(files, case.path.name)]
    if not words:
        work()
        return
    with pytest.raises(satu.Error, match=words[0]) as caught:
        work()
    assert caught.value.status in (satu.Status.UNSUPPORTED, satu.Status.INVALID_ARGUMENT)


@pytest.fixture(autouse=True)
def keep_opencl_caches_in_the_build(monkeypatch):
    monkeypatch.setenv("SATU_CACHE_DIR", str(BUILD / "opencl-cache"))
    monkeypatch.setenv("POCL_CACHE_DIR", str(BUILD / "opencl-cache/pocl"))
    monkeypatch.setenv("POCL_WORK_GROUP_SPECIALIZATION", "0")
    monkeypatch.setenv("SATU_OPENCL_TILES", "gpu")


each_backend = pytest.mark.parametrize("backends", BACKENDS, ids=lambda name: name.rpartition("/")[2])


@each_backend
def test_run(case, backends):
    attempt(f"run {backends}", case, lambda: case.check(case.results(backends=backends, threads=2)))


@each_backend
def test_resize(case, backends):
    """A batch of three, or a prompt in parts of other lengths."""

    def work():
        model = satu.load(case.path, backends=backends)
        if case.samples is not None:
            return case.check(model.session().run_floats(case.samples[:3])[0])
        generator = satu.llm.Generator(model)
        case.check(np.concatenate([generator.score(part) for part in ([3, 1, 4], [1], [5])]))

    attempt(f"resize {backends}", case, work)


@pytest.mark.parametrize("suffix", [".tflite", ".circle"])
def test_convert(case, suffix, tmp_path):
    def work():
        satu.convert(case.path, tmp_path / f"new{suffix}")
        case.check(case.results(tmp_path / f"new{suffix}"))

    attempt(f"convert {suffix}", case, work)


@pytest.mark.parametrize("form", ["int8", "int4"])
def test_quantize(case, form, tmp_path):
    def work():
        output = tmp_path / ("new" if case.path.suffix == ".checkpoint" else "new.circle")
        if case.path.suffix == ".checkpoint":
            satu.quantize(case.path, output, form, text=(ROOT / "LICENSE").read_text())
        elif case.samples is None:
            satu.quantize(case.path, output, "dynamic" if form == "int8" else form)
        else:
            satu.quantize(case.path, output, form, x=case.stored_samples())
        got, want = case.results(output), case.results()
        assert np.linalg.norm(got - want) < 0.35 * np.linalg.norm(want)

    attempt(f"quantize {form}", case, work)


@pytest.mark.parametrize("new_head", [None, ["left", "right"]], ids=["all", "new head"])
def test_train(case, new_head, tmp_path):
    """The loss falls, and the exported model gives what the trainer does."""

    def work():
        trainer = satu.Trainer(
            case.path, batch_size=5, loss="sparse_cross_entropy", learning_rate=0.01, new_head=new_head
        )
        x = case.stored_samples()
        history = trainer.fit(x, np.ones((len(x), 1), np.int32), epochs=3)
        assert history[-1].loss < history[0].loss
        trainer.export(tmp_path / "trained")
        (want,) = trainer.predict(x[:3])
        np.testing.assert_allclose(satu.load(tmp_path / "trained").session().run(x[:3])[0], want, atol=0.01)

    attempt(f"train {'head' if new_head else 'all'}", case, work)


def test_export(case, tmp_path):
    def work():
        satu.export_c(case.path, tmp_path / "c")
        session = satu.load(case.path, backends="reference").session()
        inputs = [np.zeros(port.shape, port.dtype) for port in session.inputs]
        if case.samples is not None:
            session.run_floats(case.samples[:1])
            inputs = [session.inputs[0].read()]
        (outputs,) = exported.run(tmp_path, case.path, [inputs], "-O0")
        for got, want in zip(outputs, session.run(*inputs), strict=True):
            np.testing.assert_allclose(got, want, rtol=0, atol=1e-4 * np.abs(want).max() * (want.dtype.kind == "f"))

    attempt("export", case, work)
