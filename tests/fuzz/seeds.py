"""A pytest plug-in that keeps what the tests feed to satu as seeds: `pytest -p fuzz.seeds --seeds FOLDER`.

It keeps a few models of each form, and skips the rest of a test whose models have stopped showing new forms. The
seeds are all that such a run is good for: its failures mean nothing.
"""

import collections
import hashlib
import math
from pathlib import Path

import pytest

MOST_BYTES = 16 << 10
MOST_ELEMENTS = 2048
MOST_PER_FORM = 2
PATIENCE = 3
FORMS = collections.Counter()
BY_SUFFIX = {".txt": "text", ".cfg": "text", ".pbtxt": "text", ".npz": "npy", ".checkpoint-seed": "safetensors"}
BY_START = {b"\x93NUMPY": "npy", b"PK": "package", b"\0\0PK": "package", b"SATUCKPT": "train", b"GGUF": "gguf"}
BY_START |= {b"LITERTLM": "litertlm", b"\0\0\0\0PK": "litertlm"}
BY_START |= {bytes([8, version]): "onnx" for version in range(3, 16)}
BY_START |= dict.fromkeys([b"\x89PNG", b"\xff\xd8", b"BM", b"RIFF", b"GIF8"], "picture")
BY_START |= dict.fromkeys([b"fLaC", b"OggS", b"FORM", b"ID3"], "sound")


def pytest_addoption(parser):
    parser.addoption("--seeds", type=Path, required=True)


def form(model):
    """The first operators with their numbers of inputs, the types of the tensors, and whether a fuzzer can run it."""
    names = [(name, len(lists["inputs"])) for graph in model.graphs for name, *_, lists in graph.operators]
    types = {
        (str(tensor.dtype), tensor.data is None, tensor.scale is None, tensor.variable) for tensor in model.tensors
    }
    small = all(math.prod(tensor.shape or ()) <= MOST_ELEMENTS for tensor in model.tensors)
    return tuple(names[:4]), frozenset(types), bool(model.metadata), small


def target_of(data):
    if data[8:12] == b"WAVE" or b'"wake_word"' in data:
        return "sound"
    if b"TFLITE_METADATA" in data or (data[4:8] == b"TFL3" and b"imgsz" in data):
        return "description"
    if data.startswith(b"GGUF") and b"tokenizer.ggml.model" in data and b"block_count" not in data:
        return "tokenizer"
    return next((target for start, target in BY_START.items() if data.startswith(start)), None)


@pytest.fixture(autouse=True)
def keep_seeds(request, monkeypatch):
    import builder
    import oracle
    import satu

    stale = 0

    def keep(target, data, write=Path.write_bytes):
        if target and len(data) <= MOST_BYTES:
            path = request.config.option.seeds / target / hashlib.sha1(data).hexdigest()
            path.parent.mkdir(parents=True, exist_ok=True)
            write(path, data)

    def build(model, external_buffers=False, edit=None, build=builder.Model.build):
        def describe(root):
            feeds = [t.feed for t in model.inputs if t.feed is not None]
            packed = (builder.pack(feed, builder.type_name(feed.dtype)) for feed in feeds)
            root.description = b"".join(packed)[:1024] or bytes(range(1, 64, 3))
            if edit:
                edit(root)

        nonlocal stale
        key = form(model), edit and request.node.name
        FORMS[key] += 1
        stale = stale + 1 if FORMS[key] > MOST_PER_FORM else 0
        if stale > PATIENCE and "tmp_path" not in request.fixturenames:
            pytest.skip("it gives no more seeds")
        if stale == 0:
            with monkeypatch.context() as patch:  # The mutator can change only the fields that are stored.
                patch.setattr(builder, "FORCE_DEFAULTS", True)
                keep("model", build(model, external_buffers, describe))
        return build(model, external_buffers, edit)

    def load(source, *arguments, load=satu.load, **options):
        if isinstance(source, bytes):
            keep(target_of(source), source)
        return load(source, *arguments, **options)

    def template(source, parse=satu.Template):
        keep("template", source.encode(errors="surrogateescape"))
        return parse(source)

    def open_tokenizer(source, tokenizer=satu.Tokenizer):
        if isinstance(source, bytes):
            keep("tokenizer", source)
        return tokenizer(source)

    def write_bytes(path, data, write=Path.write_bytes):
        keep(target_of(bytes(data[: MOST_BYTES + 1])), data)
        return write(path, data)

    monkeypatch.setattr(builder.Model, "build", build)
    monkeypatch.setattr(satu, "load", load)
    monkeypatch.setattr(satu, "Template", template)
    monkeypatch.setattr(satu, "Tokenizer", open_tokenizer)
    monkeypatch.setattr(Path, "write_bytes", write_bytes)
    monkeypatch.setattr(oracle, "configurations", lambda: [{"backends": "reference"}])
    yield
    folder = request.node.funcargs.get("tmp_path")
    for path in folder.glob("*") if folder else []:
        if path.is_file() and path.stat().st_size <= MOST_BYTES:
            keep(BY_SUFFIX.get(path.suffix) or target_of(path.read_bytes()), path.read_bytes())
