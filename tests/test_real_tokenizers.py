"""Published tokenizers: those of hub models against `tokenizers`, and llama.cpp's vocabularies against its vectors."""

import struct
from pathlib import Path

import pytest
import sentencepiece
import tokenizers
from bench.downloads import llama_cpp_source
from huggingface_hub import hf_hub_download

import satu
import texts
from test_tokenizers import check, check_sentencepiece

pytestmark = pytest.mark.full

HUB_MODELS = """google-bert/bert-base-uncased google-bert/bert-base-multilingual-cased
sentence-transformers/all-MiniLM-L6-v2 sentence-transformers/all-mpnet-base-v2
sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2 openai-community/gpt2 FacebookAI/roberta-base
FacebookAI/xlm-roberta-base google-t5/t5-small google/flan-t5-small facebook/bart-large-cnn openai/whisper-tiny
HuggingFaceTB/SmolLM2-135M-Instruct"""
VECTORS = """bert-bge command-r deepseek-coder deepseek-llm falcon gemma-4 gpt-2 llama-bpe llama-spm mpt phi-3 qwen2
qwen35 refact starcoder"""
SEPARATOR = b"\n__ggml_vocab_test__\n"
RULES_WITHOUT_VECTORS = """phi-2 roberta-bpe olmo smollm codeshell exaone minerva-7b default llama3 llama-v3 falcon3
falcon-h1 lfm2 glm4 dbrx smaug-bpe chatglm-bpe deepseek-r1-qwen stablelm2 hunyuan tekken pixtral gpt-4o llama4
deepseek-v3 hunyuan-dense"""


def vocabulary_path(name):
    return llama_cpp_source() / f"models/ggml-vocab-{name}.gguf"


def vector_texts(name):
    return Path(f"{vocabulary_path(name)}.inp").read_bytes().removesuffix(SEPARATOR).split(SEPARATOR)


def hub_tokenizer(path):
    peer = tokenizers.Tokenizer.from_file(path)
    peer.no_truncation()
    peer.no_padding()
    return peer


@pytest.mark.parametrize("model", HUB_MODELS.split())
def test_hub_models(model):
    path = hf_hub_download(model, "tokenizer.json")
    check(hub_tokenizer(path), satu.Tokenizer(path), count=2000)


@pytest.mark.parametrize(
    "file", ["google-t5/t5-small/spiece.model", "FacebookAI/xlm-roberta-base/sentencepiece.bpe.model"]
)
def test_sentencepiece_models(file):
    path = Path(hf_hub_download(*file.rsplit("/", 1)))
    check_sentencepiece(path.read_bytes(), satu.Tokenizer(path), count=2000)


@pytest.mark.parametrize("name", VECTORS.split())
def test_llama_cpp_vectors(name):
    ours = satu.Tokenizer(vocabulary_path(name))
    lines = Path(f"{vocabulary_path(name)}.out").read_text().splitlines()
    assert len(lines) > 40
    for text, line in zip(vector_texts(name), lines, strict=True):
        ids = list(map(int, line.split()))
        assert ours.encode(text, bare=True, plain=True) == ids, text
        assert name == "bert-bge" or ours.decode(ids) == text.decode()


def test_gguf_rules_against_their_models(tmp_path):
    for model, rule in ("HuggingFaceTB/SmolLM2-135M-Instruct", "smollm"), ("openai-community/gpt2", "gpt-2"):
        peer = hub_tokenizer(hf_hub_download(model, "tokenizer.json"))
        path = texts.write_gguf_vocabulary(tmp_path / "a.gguf", model="gpt2", pre=rule, **texts.gguf_keys(peer))
        check(peer, satu.Tokenizer(path), count=1000)


def test_unigram_gguf_against_its_model():
    """That file has XLM-RoBERTa's vocabulary, whose ids are SentencePiece's plus one."""
    peer = sentencepiece.SentencePieceProcessor(
        hf_hub_download("FacebookAI/xlm-roberta-base", "sentencepiece.bpe.model")
    )
    ours = satu.Tokenizer(vocabulary_path("nomic-bert-moe"))
    for text in texts.seeded_texts(1000):
        assert ours.encode(text) == [0, *(token + 1 if token else 3 for token in peer.encode(text)), 2], ascii(text)


@pytest.mark.parametrize("rule", RULES_WITHOUT_VECTORS.split())
def test_other_rules_against_llama_cpp(tmp_path, rule):
    """Llama 3's vocabulary under another rule's name. llama.cpp knows only ASCII's capitals, and skips NFC."""
    llama_cpp = pytest.importorskip("llama_cpp", reason="it is in requirements-llm.txt")
    key = b"tokenizer.ggml.pre" + struct.pack("<I", 8)
    old, new = (key + struct.pack("<Q", len(name)) + name.encode() for name in ("llama-bpe", rule))
    path = tmp_path / "vocabulary.gguf"
    path.write_bytes(vocabulary_path("llama-bpe").read_bytes().replace(old, new))
    ours, peer = satu.Tokenizer(path), llama_cpp.Llama(str(path), vocab_only=True, verbose=False)
    samples = vector_texts("llama-bpe") + [text.encode("ascii", "ignore") for text in texts.seeded_texts(300)]
    for text in samples:
        assert ours.encode(text, bare=True) == peer.tokenize(text, add_bos=False), text
