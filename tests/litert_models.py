"""Small language models in the forms that litert-torch exports, and the containers that hold them."""

import io
import math
import struct
import zipfile
import zlib
from dataclasses import dataclass

import flatbuffers
import numpy as np

from builder import Model, Tensor, ints

MODEL, PIECES, METADATA, JSON, WEIGHTS, EXECUTOR = 3, 4, 5, 6, 7, 9


def varint(number):
    number %= 1 << 64
    return bytes([number & 127 | 128]) + varint(number >> 7) if number > 127 else bytes([number])


def field(number, *values):
    """A field of a protocol buffer. Several values are joined."""
    if len(values) == 1 and isinstance(values[0], int):
        return varint(number << 3) + varint(values[0])
    if len(values) == 1 and isinstance(values[0], float):
        return varint(number << 3 | 5) + struct.pack("<f", values[0])
    body = b"".join(value.encode() if isinstance(value, str) else value for value in values)
    return varint(number << 3 | 2) + varint(len(body)) + body


def token_ids(*ids):
    return field(1, field(1, *map(varint, ids)))


def packed_json(text):
    return struct.pack("<Q", len(text)) + zlib.compress(text)


def container(*sections, version=1, places=None):
    """Each section is its type, its bytes and perhaps its model's type. `places` may replace their starts and ends."""
    start = 512 + 192 * len(sections)
    builder, body, tables = flatbuffers.Builder(), b"", []

    def table(**slots):
        builder.StartObject(4)
        for key, (kind, value) in slots.items():
            getattr(builder, f"Prepend{kind}Slot")(int(key[1]), value, 0)
        return "UOffsetTRelative", builder.EndObject()

    def vector(items):
        builder.StartVector(4, len(items), 4)
        for _, item in reversed(items):
            builder.PrependUOffsetTRelative(item)
        return "UOffsetTRelative", builder.EndVector()

    def text(string):
        return "UOffsetTRelative", builder.CreateString(string)

    for index, (kind, data, *model) in enumerate(sections):
        body += bytes(-len(body) % 64)
        begin, end = (places or {}).get(index, (start + len(body), start + len(body) + len(data)))
        items = [table(s0=text("model_type"), s1=("Uint8", 9), s2=table(s0=text(f"tf_lite_{m}"))) for m in model]
        tables.append(table(s0=vector(items), s1=("Uint64", begin), s2=("Uint64", end), s3=("Uint8", kind)))
        body += data
    builder.Finish(table(s1=table(s0=vector(tables)))[1])
    header = bytes(builder.Output())
    return (b"LITERTLM" + struct.pack("<4IQ", version, 7, 0, 0, 32 + len(header)) + header).ljust(start, b"\0") + body


def task(**members):
    """As MediaPipe writes it, with zeros before the first member."""
    stream = io.BytesIO(bytes(4))
    stream.seek(4)
    with zipfile.ZipFile(stream, "w") as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return stream.getvalue()


@dataclass
class Language:
    """Embeddings, one layer of attention with positions, and logits."""

    context: int = 150
    prefills: tuple = (4, 32)
    vocabulary: int = 50
    groups: int = 2
    group_heads: int = 3
    depth: int = 12
    generative: bool = False  # The older converter's form: another layout, and the mask is made inside.
    mask_type: str = "float32"  # Or "bool", or "added bool" for the exporter's mistake.
    window: int | None = None  # With a local mask.
    ring: int | None = None  # The size of the caches, with a window.
    recurrent: bool = False  # The logits also depend on the sum of all embeddings.
    embedder: bool = False
    open_shapes: bool = False
    extra_input: str | None = None

    def __post_init__(self):
        rng, self.heads = np.random.default_rng(1), self.groups * self.group_heads
        self.width = self.heads * self.depth
        self.table, self.places = (rng.standard_normal([n, self.width], np.float32) for n in (self.vocabulary, 4096))
        self.places = self.places[: self.context] / 2
        rows = {"q": self.width, "k": self.groups * self.depth, "v": self.groups * self.depth, "out": self.vocabulary}
        self.weights = {k: rng.standard_normal([n, self.width], np.float32) / 8 for k, n in rows.items()}

    def logits(self, tokens):
        """After the last token, by NumPy."""
        x = np.float64(self.table[tokens] + self.places[: len(tokens)])
        seen = x[-(self.window or len(x)) :]
        q = (x[-1] @ self.weights["q"].T).reshape(self.groups, self.group_heads, self.depth)
        k, v = ((seen @ self.weights[n].T).reshape(len(seen), self.groups, self.depth) for n in "kv")
        weights = np.exp(np.einsum("ghd,sgd->ghs", q, k) / math.sqrt(self.depth))
        y = np.einsum("ghs,sgd->ghd", weights / weights.sum(-1, keepdims=True), v).ravel()
        return np.float32((y + self.recurrent * x.sum(0) / 16) @ self.weights["out"].T)

    def embedding_model(self):
        model = Model()
        ids = model.input([1, 1], "int32")
        rows = model.op("GATHER", [self.table, ids], Tensor([1, 1, self.width]))
        return model.output(rows).signature("decode_embedder", {"token_ids": ids}, {"embeddings": rows}).build()

    def model(self):
        model = Model()
        for tokens in (*self.prefills, 1):
            graph = model.subgraph() if model.signatures else model
            inputs, outputs = _Signature(self, graph, tokens).build()
            graph.output(*outputs.values())
            model.signature("decode" if tokens == 1 else f"prefill_{tokens}", inputs, outputs, graph)
        return model

    def container(self):
        sections = [(MODEL, self.model().build(), "prefill_decode"), (METADATA, field(5, self.context))]
        sections += [(EXECUTOR, field(1, field(3, field(3, self.window))))] if self.window else []
        return container(*[(MODEL, self.embedding_model(), "embedder")] * self.embedder, *sections)


class _Signature:
    def __init__(self, language, graph, tokens):
        self.m, self.graph, self.tokens, self.inputs, self.outputs = language, graph, tokens, {}, {}

    def input(self, name, shape, dtype="float32", open_axis=None):
        """With open shapes, the file has 1 for the axis of the context."""
        fields = {}
        if self.m.open_shapes and open_axis is not None:
            fields["shape_signature"] = [-1 if axis == open_axis else n for axis, n in enumerate(shape)]
            shape = [1 if axis == open_axis else n for axis, n in enumerate(shape)]
        self.inputs[name] = self.graph.input(shape, dtype, **fields)
        return self.inputs[name]

    def op(self, name, inputs, shape, dtype="float32", **options):
        return self.graph.op(name, inputs, Tensor(list(shape), dtype), **options)

    def reshape(self, x, *shape):
        return self.op("RESHAPE", [x, ints(*shape)], shape, x.dtype)

    def transpose(self, x, *order):
        return self.op("TRANSPOSE", [x, ints(*order)], [x.shape[axis] for axis in order])

    def dense(self, x, name):
        weights = self.m.weights[name]
        return self.op("FULLY_CONNECTED", [x, weights, None], [1, x.shape[1], len(weights)], keep_num_dims=True)

    def store(self, name, update, axis):
        """Gives the cache to attend to. A ring takes its tokens one by one, and prefilling sees it as it was."""
        ring = self.m.ring
        shape = [(ring or self.m.context) if a == axis else n for a, n in enumerate(update.shape)]
        old = cache = self.input(name, shape, open_axis=axis)
        for i in range(self.tokens if ring else 1):
            start = self.op("SLICE", [self.inputs["input_pos"], ints(i), ints(1)], [1], "int32")
            part, at = update, np.eye(4, dtype=np.int32)[axis]
            if ring:
                start = self.op("FLOOR_MOD", [start, ints(ring)], [1], "int32")
                sizes = np.where(at, 1, update.shape)
                part = self.op("SLICE", [update, at * i, ints(*sizes)], sizes)
            cache = self.op("DYNAMIC_UPDATE_SLICE", [cache, part, self.op("MUL", [start, at], [4], "int32")], old.shape)
        self.outputs[name] = cache
        if not ring or self.tokens == 1:
            return cache
        shape = [n + self.tokens * (a == axis) for a, n in enumerate(shape)]
        return self.op("CONCATENATION", [old, update], shape, axis=axis)

    def attend_transposed(self, q, k, v):
        m, rows = self.m, self.m.group_heads * self.tokens
        k = self.store("kv_cache_k_0", self.transpose(k, 0, 2, 1, 3), 2)
        v = self.store("kv_cache_v_0", self.transpose(v, 0, 2, 3, 1), 3)
        dtype, keys = m.mask_type.split()[-1], k.shape[2]
        mask = self.input("mask", [1, 1, self.tokens, m.context], dtype, open_axis=3)
        if m.window:
            mask = self.input("local_mask", [1, 1, self.tokens, keys], dtype)
        mask = self.op("CONCATENATION", [mask] * m.group_heads, [1, 1, rows, keys], dtype, axis=2)
        q = self.op(
            "MUL", [self.transpose(q, 0, 2, 1, 3), np.float32(m.depth**-0.5)], [1, m.heads, self.tokens, m.depth]
        )
        shape = [1, m.groups, rows, keys]
        scores = self.op("BATCH_MATMUL", [self.reshape(q, 1, m.groups, rows, m.depth), k], shape, adj_y=True)
        if m.mask_type == "bool":
            scores = self.op("SELECT_V2", [mask, scores, np.float32(-2e38)], shape)
        else:
            scores = self.op("ADD", [scores, self.op("CAST", [mask], mask.shape) if dtype == "bool" else mask], shape)
        weights = self.op("SOFTMAX", [scores], shape, beta=1.0)
        y = self.op("BATCH_MATMUL", [weights, v], [1, m.groups, rows, m.depth], adj_y=True)
        return self.reshape(y, 1, m.heads, self.tokens, m.depth)

    def repeat(self, cache):
        m = self.m
        x = self.reshape(self.transpose(cache, 0, 2, 1, 3), 1, m.groups, 1, m.context, m.depth)
        wide = [1, m.groups, m.group_heads, m.context, m.depth]
        return self.reshape(self.op("BROADCAST_TO", [x, ints(*wide)], wide, version=2), 1, m.heads, m.context, m.depth)

    def attend_generative(self, q, k, v):
        m, root = self.m, np.float32(self.m.depth**-0.25)
        k, v = self.repeat(self.store("kv_cache_k_0", k, 1)), self.repeat(self.store("kv_cache_v_0", v, 1))
        causal = np.triu(np.full([m.context, m.context], -np.inf, np.float32), 1)
        mask = self.op("GATHER", [causal, self.inputs["input_pos"]], [self.tokens, m.context])
        q = self.reshape(self.transpose(self.op("MUL", [q, root], q.shape), 0, 2, 1, 3), m.heads, self.tokens, m.depth)
        k = self.reshape(self.transpose(self.op("MUL", [k, root], k.shape), 0, 1, 3, 2), m.heads, m.depth, m.context)
        shape = [m.heads, self.tokens, m.context]
        scores = self.op("ADD", [self.op("BATCH_MATMUL", [q, k], shape), mask], shape)
        weights = self.op("SOFTMAX", [scores], shape, beta=1.0)
        y = self.op("BATCH_MATMUL", [weights, self.reshape(v, m.heads, m.context, m.depth)], q.shape)
        return self.reshape(y, 1, m.heads, self.tokens, m.depth)

    def build(self):
        m, shape = self.m, [1, self.tokens, self.m.width]
        if m.embedder:
            x = self.input("embeddings", shape)
        else:
            x = self.op("GATHER", [m.table, self.input("tokens", shape[:2], "int32")], shape)
        places = self.op("GATHER", [m.places, self.input("input_pos", [self.tokens], "int32")], shape[1:])
        x = self.op("ADD", [x, places], shape)
        if m.extra_input:
            self.input(m.extra_input, [1])
        q, k, v = (self.reshape(y := self.dense(x, n), *shape[:2], y.shape[2] // m.depth, m.depth) for n in "qkv")
        y = (self.attend_generative if m.generative else self.attend_transposed)(q, k, v)
        y = self.reshape(self.transpose(y, 0, 2, 1, 3), *shape)
        if m.recurrent:
            added = self.op("SUM", [x, ints(1)], [1, 1, m.width], keep_dims=True)
            total = self.op("ADD", [self.input("kv_cache_r_0", added.shape), added], added.shape)
            self.outputs["kv_cache_r_0"] = total
            y = self.op("ADD", [y, self.op("MUL", [total, np.float32(1 / 16)], total.shape)], shape)
        self.outputs["logits" if self.tokens == 1 else "hidden"] = self.dense(y, "out") if self.tokens == 1 else y
        return self.inputs, self.outputs
