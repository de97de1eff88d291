"""The two runtimes behind one interface: tokens at a position in, logits out."""

import ctypes
from pathlib import Path

import gguf
import llama_cpp
import numpy as np
from numpy.typing import NDArray

import satu
from satu.llm import Generator

BATCH = 512
Logits = NDArray[np.float32]

_silence = llama_cpp.llama_log_callback(lambda level, text, context: None)
llama_cpp.llama_log_set(_silence, None)


def peer_description() -> str:
    features = [
        part.removesuffix(" = 1").split()[-1]
        for part in llama_cpp.llama_print_system_info().decode().split(" | ")
        if part.endswith(" = 1")
    ]
    return f"llama-cpp-python {llama_cpp.__version__} ({' '.join(features)})"


def quantize_gguf(source: Path, target: Path, recipe: str) -> None:
    """What `llama-quantize` does."""
    settings = llama_cpp.llama_model_quantize_default_params()
    settings.ftype = getattr(llama_cpp, f"LLAMA_FTYPE_MOSTLY_{recipe.upper()}")
    if llama_cpp.llama_model_quantize(bytes(source), bytes(target), ctypes.byref(settings)) != 0:
        raise RuntimeError(f"llama.cpp cannot quantize {source}")


def quantize_rows(rows: NDArray[np.float32], kind: str) -> NDArray[np.uint8]:
    """With llama.cpp's own rounding."""
    ggml_type = gguf.GGMLQuantizationType[kind.upper()]
    blocks = np.empty(gguf.quant_shape_to_byte_shape(rows.shape, ggml_type), np.uint8)
    ggml = ctypes.CDLL(str(Path(llama_cpp.__file__).parent / "lib/libggml-base.so"))
    ggml.ggml_quantize_chunk(ggml_type.value, rows.ctypes, blocks.ctypes, *map(ctypes.c_int64, (0, *rows.shape)), None)
    return blocks


class Satu:
    def __init__(self, model: satu.Model, threads: int) -> None:
        self.generator = Generator(model, threads)

    def run(self, tokens: list[int], position: int, each: bool = False) -> Logits:
        self.generator.rewind(position)
        return self.generator.score(tokens) if each else self.generator.feed(tokens)


class SatuFarIn:
    """Decodes after `count` tokens that have never run: their keys and values are random."""

    def __init__(self, model: satu.Model, threads: int, count: int) -> None:
        self.session = model.session(threads, signature="decode")
        self.run([0], count)
        noise = np.random.default_rng(0).normal(size=self.session.state[0].shape).astype(np.float16)
        for cache in self.session.state:
            cache.write(noise)

    def run(self, tokens: list[int], position: int) -> Logits:
        return np.asarray(self.session.run(tokens, position)[0][0])


class PeerModel:
    def __init__(self, path: Path, mapped: bool = False) -> None:
        llama_cpp.llama_backend_init()
        settings = llama_cpp.llama_model_default_params()
        settings.load_mode = llama_cpp.LLAMA_LOAD_MODE_MMAP if mapped else llama_cpp.LLAMA_LOAD_MODE_NONE
        self.handle = llama_cpp.llama_model_load_from_file(bytes(path), settings)
        if not self.handle:
            raise RuntimeError(f"llama.cpp cannot load {path}")
        self.vocabulary = llama_cpp.llama_vocab_n_tokens(llama_cpp.llama_model_get_vocab(self.handle))

    def __del__(self) -> None:
        llama_cpp.llama_model_free(self.handle)


class Peer:
    def __init__(
        self, model: PeerModel, threads: int, flash_attention: bool = True, context: int = BATCH + 256
    ) -> None:
        settings = llama_cpp.llama_context_default_params()
        settings.n_ctx, settings.n_batch, settings.n_ubatch = context, BATCH, BATCH
        settings.n_threads = settings.n_threads_batch = threads
        settings.flash_attn_type = int(flash_attention)
        self.model, self.context = model, llama_cpp.llama_init_from_model(model.handle, settings)

    def __del__(self) -> None:
        llama_cpp.llama_free(self.context)

    def save(self) -> bytes:
        saved = (ctypes.c_uint8 * llama_cpp.llama_state_seq_get_size(self.context, 0))()
        llama_cpp.llama_state_seq_get_data(self.context, saved, len(saved), 0)
        return bytes(saved)

    def restore(self, saved: bytes) -> None:
        array = (ctypes.c_uint8 * len(saved)).from_buffer_copy(saved)
        if llama_cpp.llama_state_seq_set_data(self.context, array, len(saved), 0) == 0:
            raise RuntimeError("llama.cpp cannot restore the cache")

    def run(self, tokens: list[int], position: int, each: bool = False) -> Logits:
        llama_cpp.llama_memory_seq_rm(llama_cpp.llama_get_memory(self.context), 0, position, -1)
        ids, wanted = (llama_cpp.llama_token * len(tokens))(*tokens), (ctypes.c_int8 * len(tokens))(*[1] * len(tokens))
        batch = llama_cpp.llama_batch_get_one(ids, len(tokens))
        if each:
            batch.logits = wanted
        if llama_cpp.llama_decode(self.context, batch) != 0:
            raise RuntimeError("llama.cpp cannot decode")
        shape = (len(tokens), self.model.vocabulary) if each else (self.model.vocabulary,)
        return np.ctypeslib.as_array(llama_cpp.llama_get_logits(self.context), shape).copy()
